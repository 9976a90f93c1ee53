/* What Java sees of stacks: stack traces, StackWalker and callers. */
#include "vm/classfile/null_message.h"
#include "vm/jdk/internal.h"
#include "vm/runtime/continuation.h"

/* StackStreamFactory's modes. */
enum { WALK_CLASSES_ONLY = 0x2, WALK_SHOW_HIDDEN = 0x20, WALK_LIVE_FRAMES = 0x100 };
enum { NATIVE_LINE = -2 };

static void describe_frame(struct thread *self, handle element, struct activation frame)
{
    HANDLE_SCOPE(self);
    const struct shape *holder = frame.method->holder;
    handle loader = class_loader(self, holder), module = class_module(self, holder);
    const char *source = holder->file->source_file;
    FIELD(self, element, known.StackTraceElement_lineNumber, jint) =
        frame.method->kind == METHOD_NATIVE ? NATIVE_LINE : code_line_number(&frame.method->info->code, frame.bci);
    field_set(self, element, known.StackTraceElement_declaringClassObject, class_mirror(self, holder));
    if (loader)
        field_set(self, element, known.StackTraceElement_classLoaderName,
                  field_get(self, loader, known.ClassLoader_name));
    if (module) {
        field_set(self, element, known.StackTraceElement_moduleName, field_get(self, module, known.Module_name));
        field_set(self, element, known.StackTraceElement_moduleVersion,
                  field_get(self, module, known.Module_vm_version));
    }
    field_set(self, element, known.StackTraceElement_declaringClass, class_name_string(self, holder));
    if (!thread_failed(self))
        field_set(self, element, known.StackTraceElement_methodName, string_interned(self, method_name(frame.method)));
    if (source && !thread_failed(self))
        field_set(self, element, known.StackTraceElement_fileName, string_interned(self, source));
}

bool stack_capture(struct thread *self, struct stack_walk walk, size_t limit, activation_list *frames)
{
    const struct shape *kept = NULL;
    while (frames->count < limit && stack_walk_next(&walk)) {
        if (method_is_hidden(walk.method))
            continue;
        if (!VECTOR_PUSH(frames, ((struct activation){ walk.method, walk.bci })))
            return false;
        if (walk.method->holder != kept && !(walk.method->holder->flags & SHAPE_BOOT)) {
            if (self->handles_end - self->next_handle < SPARE_HANDLES)
                return false;
            kept = walk.method->holder;
            class_mirror(self, kept);
        }
    }
    return true;
}

handle stack_trace_new(struct thread *self, const activation_list *frames)
{
    handle trace = thread_failed(self) ? NULL : array_new(self, known.StackTraceElement, (int32_t)frames->count);
    for (size_t i = 0; i < frames->count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        handle element = instance_allocate(self, known.StackTraceElement);
        if (element)
            describe_frame(self, element, frames->items[i]);
        element_set(self, trace, (int32_t)i, element);
    }
    return trace;
}

static handle fill_in_stack_trace(struct thread *self, handle exception)
{
    exception_fill_backtrace(self, exception);
    return exception;
}

static void describe_backtrace(struct thread *self, handle elements, handle backtrace, jint depth)
{
    for (jint i = 0; backtrace && i < depth && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        describe_frame(self, element_get(self, elements, i), backtrace_at(self, backtrace, i));
    }
}

static handle explain_null_pointer(struct thread *self, handle exception)
{
    handle backtrace = field_get(self, exception, known.Throwable_backtrace);
    if (self->isolate->options.no_null_messages || !backtrace || !FIELD(self, exception, known.Throwable_depth, jint) ||
        backtrace_hides_top(self, backtrace))
        return NULL;
    struct activation top = backtrace_at(self, backtrace, 0);
    if (top.method->kind != METHOD_BYTECODE)
        return NULL;
    AUTO_FREE char *message = null_pointer_message(top.method->holder->file, top.method->info, top.bci);
    return optional_string(self, message);
}

static bool is_boot_class(const struct shape *shape, const char *name)
{
    return shape && shape->flags & SHAPE_BOOT && strcmp(shape->name, name) == 0;
}

static handle get_caller_class(struct thread *self)
{
    struct stack_walk walk = stack_walk(self);
    stack_walk_next(&walk); /* getCallerClass itself */
    if (!stack_walk_next(&walk))
        return NULL;
    if (!(walk.method->info->member.annotated & ANNOTATED_CALLER_SENSITIVE))
        return throw_new(self, INTERNAL_ERROR, "CallerSensitive annotation expected at frame 1");
    while (stack_walk_next(&walk))
        if (!method_is_call_machinery(walk.method))
            return class_mirror(self, walk.method->holder);
    return NULL;
}

static handle latest_user_defined_loader(struct thread *self)
{
    for (struct stack_walk walk = stack_walk(self); stack_walk_next(&walk);) {
        ref loader = *(ref *)((char *)object_address(self->base, class_mirror_ref(self->base, walk.method->holder)) +
                              known.Class_classLoader);
        if (loader && loader != *slot_address(self->base, SLOT_PLATFORM_LOADER))
            return handle_new(self, loader);
    }
    return NULL;
}

/* A StackWalker's place. It lives in callStackWalk's C frame, and its address is the walker's `anchor`. */
struct walker {
    uint64_t *copy; /* of a suspended continuation's frames */
    struct stack_walk walk;
    bool has_frame; /* `walk` is at a frame that has not been handed over */
};

static void fill_frame_info(struct thread *self, handle info, const struct stack_walk *walk, jint mode)
{
    struct method *method = walk->method;
    handle member = class_mirror(self, method->holder);
    if (!(mode & WALK_CLASSES_ONLY)) {
        handle holder = member;
        if (!(member = instance_allocate(self, known.ResolvedMethodName)))
            return;
        field_set(self, member, known.ResolvedMethodName_vmholder, holder);
        FIELD(self, member, known.ResolvedMethodName_vm_method, uint32_t) = low_number(method);
        NAMED_FIELD(self, info, "bci", jint) = (jint)walk->bci;
    }
    named_set(self, info, "classOrMemberName", member);
    jint *flags = &NAMED_FIELD(self, info, "flags", jint);
    *flags = (*flags & ~0xffffff) | member_method_flags(method);
}

/* Returns how many frames it has put in the buffer. */
static jint fill_frames(struct thread *self, struct walker *walker, jint mode, jint end, jint start, handle buffer)
{
    jint index = start;
    for (; walker->has_frame && index < end && !thread_failed(self);
         walker->has_frame = stack_walk_next(&walker->walk)) {
        HANDLE_SCOPE(self);
        if (mode & WALK_SHOW_HIDDEN || !method_is_hidden(walker->walk.method))
            fill_frame_info(self, element_get(self, buffer, index++), &walker->walk, mode);
    }
    return index - start;
}

static bool is_walker_frame(const struct shape *holder)
{
    const char *base = "java/lang/StackStreamFactory$AbstractStackWalker";
    return is_boot_class(holder, "java/lang/StackWalker") || is_boot_class(holder, base) ||
           is_boot_class(holder->super, base);
}

static handle call_stack_walk(struct thread *self, handle stream, jint mode, jint skip, handle scope UNUSED,
                              handle continuation, jint end, jint start, handle buffer)
{
    if (mode & WALK_LIVE_FRAMES)
        return throw_new(self, UNSUPPORTED, "Sunda does not show the locals and operands of frames");
    struct walker walker = { .walk = stack_walk(self) };
    if (continuation)
        walker.copy = continuation_walk(self, continuation, &walker.walk);
    do
        walker.has_frame = stack_walk_next(&walker.walk);
    while (walker.has_frame && is_walker_frame(walker.walk.method->holder));
    for (jint i = 0; i < skip && walker.has_frame; i++)
        walker.has_frame = stack_walk_next(&walker.walk);
    jint count = fill_frames(self, &walker, mode, end, start, buffer);
    handle result =
        call_virtual_named(self, stream, "doStackWalk", NULL, (jlong)&walker, skip, count, start, start + count).l;
    free(walker.copy);
    return result;
}

static void walk_continuation(struct thread *self, handle stream UNUSED, struct walker *walker, handle buffer UNUSED,
                              handle continuation)
{
    free(walker->copy);
    walker->copy = continuation_walk(self, continuation, &walker->walk);
    walker->has_frame = stack_walk_next(&walker->walk);
}

static jint fetch_frames(struct thread *self, handle stream UNUSED, jint mode, struct walker *walker,
                         jint last_count UNUSED, jint end, jint start, handle buffer)
{
    return fill_frames(self, walker, mode, end, start, buffer);
}

static struct method *frame_info_method(struct thread *self, handle info)
{
    return low_pointer(
        FIELD(self, named_get(self, info, "classOrMemberName"), known.ResolvedMethodName_vm_method, uint32_t));
}

static void expand_frame_info(struct thread *self, handle info)
{
    const struct method *method = frame_info_method(self, info);
    named_set(self, info, "name", string_interned(self, method_name(method)));
    if (!named_get(self, info, "type"))
        named_set(self, info, "type", optional_string(self, method_descriptor(method)));
}

static void describe_frame_info(struct thread *self, handle element, handle info)
{
    describe_frame(self, element,
                   (struct activation){ frame_info_method(self, info), NAMED_FIELD(self, info, "bci", uint32_t) });
}

const struct binding stack_trace_bindings[] = {
    BIND_CLASS("java/lang/Throwable"),
    BIND("fillInStackTrace", fill_in_stack_trace),
    BIND_CLASS("java/lang/NullPointerException"),
    BIND("getExtendedNPEMessage", explain_null_pointer),
    BIND_CLASS("java/lang/StackTraceElement"),
    BIND("initStackTraceElements", describe_backtrace),
    BIND("initStackTraceElement", describe_frame_info),

    BIND_CLASS("jdk/internal/reflect/Reflection"),
    BIND("getCallerClass", get_caller_class),
    BIND_CLASS("jdk/internal/misc/VM"),
    BIND("latestUserDefinedLoader0", latest_user_defined_loader),

    BIND_CLASS("java/lang/StackStreamFactory"),
    BIND("checkStackWalkModes", native_true),
    BIND_CLASS("java/lang/StackStreamFactory$AbstractStackWalker"),
    BIND("setContinuation", walk_continuation),
    BIND("callStackWalk", call_stack_walk),
    BIND("fetchStackFrames", fetch_frames),
    BIND_CLASS("java/lang/StackFrameInfo"),
    BIND("expandStackFrameInfo", expand_frame_info),
    BIND_END,
};
