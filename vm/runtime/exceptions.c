#include "vm/runtime/exceptions.h"

#include "vm/base/low_memory.h"
#include "vm/gc/dump.h"
#include "vm/link/class.h"
#include "vm/link/loader.h"
#include "vm/link/resolve.h"
#include "vm/runtime/call.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/stack.h"
#include "vm/runtime/strings.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_TRACE_DEPTH = 1024, MAX_ERROR_DEPTH = 6, OUT_OF_MEMORY_EXIT_CODE = 3 };

/* In a dying isolate, whatever is thrown becomes its death. */
void *throw_object(struct thread *self, handle exception)
{
    ref death = self->isolate->dying ? *slot_address(self->base, SLOT_DEATH) : 0;
    self->exception = death ? death : deref(exception);
    return NULL;
}

handle exception_take(struct thread *self)
{
    if (self->isolate->dying)
        return throw_object(self, NULL);
    handle exception = handle_new(self, self->exception);
    self->exception = 0;
    return exception;
}

bool exception_is(struct thread *self, const struct shape *shape)
{
    return self->exception && !self->isolate->dying &&
           shape_is_subtype(object_shape(self->base, self->exception), shape);
}

static void throw_formatted(struct thread *self, const char *class_name, bool has_cause, const char *format,
                            va_list list)
{
    HANDLE_SCOPE(self);
    handle cause = exception_take(self);
    if (thread_failed(self))
        return;
    if (self->error_depth >= MAX_ERROR_DEPTH) {
        throw_stack_overflow(self);
        return;
    }
    AUTO_FREE char *text = NULL;
    if (format && vasprintf(&text, format, list) < 0)
        text = NULL;
    self->error_depth++;
    handle exception = text ? call_constructor(self, class_name, "(Ljava/lang/String;)V", string_new(self, text))
                            : call_constructor(self, class_name, "()V");
    self->error_depth--;
    if (!exception)
        return;
    if (has_cause && cause)
        field_set(self, exception, known.Throwable_cause, cause);
    throw_object(self, exception);
}

void *throw_new(struct thread *self, const char *class_name, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    throw_formatted(self, class_name, false, format, list);
    va_end(list);
    return NULL;
}

void *throw_caused(struct thread *self, const char *class_name, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    throw_formatted(self, class_name, true, format, list);
    va_end(list);
    return NULL;
}

void *throw_null_pointer(struct thread *self)
{
    return throw_new(self, "java/lang/NullPointerException", NULL);
}

/* There may be no room to run a constructor, in the stack or in the heap. If even this fails, the isolate's spare
 * OutOfMemoryError is thrown. */
static void *throw_without_constructor(struct thread *self, const struct shape *shape, const char *message)
{
    HANDLE_SCOPE(self);
    exception_take(self);
    if (thread_failed(self))
        return NULL;
    uint32_t depth = self->error_depth;
    self->error_depth = UINT32_MAX;
    handle error = object_new(self, shape);
    if (error) {
        field_set(self, error, known.Throwable_cause, error);
        if (message)
            field_set(self, error, known.Throwable_detailMessage, string_new(self, message));
        if (!thread_failed(self))
            exception_fill_backtrace(self, error);
    }
    self->error_depth = depth;
    bool is_whole = error && (!message || FIELD(self, error, known.Throwable_detailMessage, ref));
    return is_whole ? throw_object(self, error) : NULL;
}

static void dump_heap(struct thread *self, const char *message)
{
    const char *given = self->isolate->options.dump_path;
    struct stat status;
    bool is_folder = !given || (stat(given, &status) == 0 && S_ISDIR(status.st_mode));
    AUTO_FREE char *path =
        is_folder ? format_text("%s%sjava_pid%d.hprof", given ? given : "", given ? "/" : "", getpid()) : strdup(given);
    if (!path)
        return;
    dprintf(STDOUT_FILENO, "java.lang.OutOfMemoryError: %s\nDumping heap to %s ...\n", message, path);
    int error = heap_dump(self, path);
    if (error)
        dprintf(STDOUT_FILENO, "Unable to create %s: %s\n", path, strerror(error));
    else
        dprintf(STDOUT_FILENO, "Heap dump file created\n");
}

void *throw_out_of_memory(struct thread *self, const char *message)
{
    struct isolate *isolate = self->isolate;
    if (isolate->dying && thread_failed(self)) /* it was killed while it waited for room */
        return NULL;
    if (isolate->out_of_memory_count++ == 0 && isolate->options.dump_on_out_of_memory)
        dump_heap(self, message);
    if (isolate->options.exit_on_out_of_memory && !isolate->dying) {
        dprintf(STDOUT_FILENO, "Terminating due to java.lang.OutOfMemoryError: %s\n", message);
        isolate_end(isolate, OUT_OF_MEMORY_EXIT_CODE);
        if (!isolate->is_hosted)
            _exit(OUT_OF_MEMORY_EXIT_CODE);
    }
    handle spare = slot_get(self, SLOT_OUT_OF_MEMORY);
    if (!spare) {
        dprintf(STDERR_FILENO, "Error occurred during initialization of VM\nToo little memory: %s\n", message);
        isolate_end(isolate, 1);
    }
    if (self->error_depth == UINT32_MAX || !spare)
        return throw_object(self, spare);
    return throw_without_constructor(self, known.OutOfMemoryError, message);
}

void *throw_stack_overflow(struct thread *self)
{
    return throw_without_constructor(self, known.StackOverflowError, NULL);
}

bool ensure_stack(struct thread *self)
{
    return thread_grow_stack(self, (uintptr_t)__builtin_frame_address(0));
}

/* A backtrace is an Object[]: first an int[], and then the mirrors that keep its methods' classes loaded. */
struct trace {
    uint32_t hides_top;
    struct {
        uint32_t method, bci;
    } entries[MAX_TRACE_DEPTH];
};

static bool is_making(const struct method *method, const struct shape *exception, const char *name)
{
    return shape_is_subtype(exception, method->holder) && strcmp(method_name(method), name) == 0;
}

static bool is_load_class(uint32_t number, const char *holder)
{
    const struct method *method = low_pointer(number);
    return method->holder->flags & SHAPE_BOOT && strcmp(method_name(method), "loadClass") == 0 &&
           strcmp(method->holder->name, holder) == 0 && strstr(method_descriptor(method), ";Z)");
}

/* A loader asks its parent first, and drops the exception with which one of the JDK's says no. That happens for each
 * class that it defines, deep in a stack. */
static bool is_parents_refusal(const struct trace *trace, const struct shape *exception)
{
    return is_load_class(trace->entries[0].method, "jdk/internal/loader/BuiltinClassLoader") &&
           is_load_class(trace->entries[1].method, "java/lang/ClassLoader") &&
           strcmp(exception->name, "java/lang/ClassNotFoundException") == 0;
}

static int32_t walk_trace(struct thread *self, const struct shape *exception, struct trace *trace)
{
    struct stack_walk walk = stack_walk(self);
    bool more = stack_walk_next(&walk);
    while (more && is_making(walk.method, exception, "fillInStackTrace"))
        more = stack_walk_next(&walk);
    while (more && is_making(walk.method, exception, "<init>"))
        more = stack_walk_next(&walk);
    trace->hides_top = more && method_is_hidden(walk.method);
    int32_t depth = 0;
    for (; more && depth < MAX_TRACE_DEPTH; more = stack_walk_next(&walk)) {
        if (!method_is_hidden(walk.method)) {
            trace->entries[depth].method = low_number(walk.method);
            trace->entries[depth++].bci = walk.bci;
            if (depth == 2 && is_parents_refusal(trace, exception))
                break;
        }
    }
    return depth;
}

static const struct shape *holder_at(const struct trace *trace, int32_t index)
{
    return ((const struct method *)low_pointer(trace->entries[index].method))->holder;
}

static bool needs_keeping(const struct trace *trace, int32_t index)
{
    return !(holder_at(trace, index)->flags & SHAPE_BOOT) &&
           (index == 0 || holder_at(trace, index) != holder_at(trace, index - 1));
}

void exception_fill_backtrace(struct thread *self, handle exception)
{
    HANDLE_SCOPE(self);
    struct trace trace;
    int32_t depth = walk_trace(self, shape_of(self, exception), &trace), length = 1;
    for (int32_t i = 0; i < depth; i++)
        length += needs_keeping(&trace, i);
    handle numbers = array_new(self, shape_primitive('I'), 1 + 2 * depth);
    handle backtrace = numbers ? array_new(self, known.Object, length) : NULL;
    if (!backtrace) {
        /* The exception matters more than its trace. */
        exception_take(self);
        return;
    }
    memcpy(array_data(self, numbers), &trace, (1 + 2 * depth) * sizeof(uint32_t));
    element_set(self, backtrace, 0, numbers);
    for (int32_t i = 0; i < depth; i++)
        if (needs_keeping(&trace, i))
            element_set(self, backtrace, --length, class_mirror(self, holder_at(&trace, i)));
    field_set(self, exception, known.Throwable_backtrace, backtrace);
    FIELD(self, exception, known.Throwable_depth, int32_t) = depth;
}

static const struct trace *trace_of(struct thread *self, handle backtrace)
{
    HANDLE_SCOPE(self);
    return array_data(self, element_get(self, backtrace, 0));
}

struct activation backtrace_at(struct thread *self, handle backtrace, int32_t index)
{
    const struct trace *trace = trace_of(self, backtrace);
    return (struct activation){ low_pointer(trace->entries[index].method), trace->entries[index].bci };
}

bool backtrace_hides_top(struct thread *self, handle backtrace)
{
    return trace_of(self, backtrace)->hides_top;
}

/* Whether the other class's name is sure to resolve to it, which spares taking the linker's lock. */
static bool is_within_reach(struct thread *self, const struct shape *from, const struct shape *other)
{
    if (other->access & ACC_PUBLIC && deref(class_module(self, from)) == deref(class_module(self, other)))
        return true;
    return class_same_package(self, from, other);
}

int exception_find_handler(struct thread *self, struct method *method, uint32_t bci)
{
    const struct code_attribute *code = &method->info->code;
    for (uint32_t i = 0; i < code->handler_count && !self->isolate->dying; i++) {
        const struct exception_handler *handler = &code->handlers[i];
        if (bci < handler->start || bci >= handler->end)
            continue;
        if (!handler->catch_type)
            return (int)i;
        /* Only a class whose name the exception has among its own can catch it, and no other needs loading. */
        const char *name = method->holder->file->constants[handler->catch_type].text;
        const struct shape *named = shape_super_named(object_shape(self->base, self->exception), name);
        if (!named)
            continue;
        HANDLE_SCOPE(self);
        if (strncmp(name, "java/", 5) == 0 || is_within_reach(self, method->holder, named))
            return (int)i;
        handle exception = exception_take(self);
        const struct shape *type = exception ? resolve_class(self, method->holder, handler->catch_type) : NULL;
        if (type)
            throw_object(self, exception);
        if (type && exception_is(self, type))
            return (int)i;
    }
    return -1;
}
