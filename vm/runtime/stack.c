#include "vm/runtime/stack.h"

#include "vm/classfile/descriptor.h"
#include "vm/classfile/reference_map.h"
#include "vm/interp/interp_frame.h"
#include "vm/interp/prepare.h"
#include "vm/jit/jit.h"
#include "vm/link/class.h"
#include "vm/runtime/continuation.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"
#include "vm/x86/stubs.h"

#include <stdio.h>
#include <unistd.h>

static struct frame caller_of(uint64_t *fp)
{
    return (struct frame){ .pc = (const uint8_t *)fp[1], .fp = (uint64_t *)fp[0], .sp = fp + 2 };
}

static bool frame_above(uint64_t *fp, struct frame *frame)
{
    for (; fp; fp = (uint64_t *)frame->fp[SAVED_ANCHOR]) {
        *frame = caller_of(fp);
        if (frame->pc != stubs.call_java_return)
            return true;
    }
    return false;
}

bool frame_first(const struct thread *thread, struct frame *frame)
{
    return frame_above(thread->anchor, frame);
}

bool frame_next(struct frame *frame)
{
    return frame_above(frame->fp, frame);
}

bool frame_is_interpreted(const struct frame *frame)
{
    return frame->pc >= stubs.interpreter_start && frame->pc < stubs.interpreter_end;
}

static uint32_t bci_of(const struct interp_frame *frame)
{
    return frame->code ? (uint32_t)(frame->code - interp_frame_prepared(frame)->code) : 0;
}

static bool next_activation(const struct frame *frame, struct activation_cursor *cursor, struct activation *activation)
{
    if (!frame_is_interpreted(frame))
        return jit_frame_activation(frame, cursor, activation);
    if (cursor->has_begun)
        return false;
    const struct interp_frame *state = interp_frame_at(frame->fp);
    *activation = (struct activation){ state->method, bci_of(state) };
    return cursor->has_begun = true;
}

struct stack_walk stack_walk_between(uint64_t *anchor, const uint64_t *end)
{
    struct stack_walk walk = { .end = end };
    walk.has_frame = frame_above(anchor, &walk.frame);
    return walk;
}

struct stack_walk stack_walk(const struct thread *thread)
{
    const struct continuation *mounted = continuation_of_virtual_thread(thread);
    return stack_walk_between(thread->anchor, mounted ? mounted->anchor : (uint64_t *)UINTPTR_MAX);
}

struct stack_walk stack_walk_carrier(const struct thread *thread)
{
    const struct continuation *mounted = continuation_of_virtual_thread(thread);
    return stack_walk_between(mounted ? mounted->anchor : thread->anchor, (uint64_t *)UINTPTR_MAX);
}

bool stack_walk_next(struct stack_walk *walk)
{
    for (; walk->has_frame && walk->frame.fp < walk->end; walk->has_frame = frame_next(&walk->frame)) {
        struct activation activation;
        if (next_activation(&walk->frame, &walk->cursor, &activation)) {
            walk->method = activation.method;
            walk->bci = activation.bci;
            return true;
        }
        walk->cursor.has_begun = false;
    }
    return false;
}

bool method_is_hidden(const struct method *method)
{
    return method->holder->flags & SHAPE_HIDDEN || method->info->member.annotated & ANNOTATED_HIDDEN;
}

bool method_is_call_machinery(const struct method *method)
{
    const struct shape *holder = method->holder, *super = holder->super;
    return method->info->member.annotated & ANNOTATED_COMPILED_LAMBDA_FORM ||
           (holder == known.Method && strcmp(method_name(method), "invoke") == 0) ||
           (super && super->flags & SHAPE_BOOT && strcmp(super->name, "jdk/internal/reflect/MethodAccessorImpl") == 0);
}

void stack_print(const struct thread *thread, int descriptor)
{
    struct stack_walk walk = stack_walk(thread);
    for (unsigned depth = 0; depth < 64 && stack_walk_next(&walk); depth++)
        dprintf(descriptor, "\tat %s.%s (line %d, bci %u%s)\n", walk.method->holder->name, method_name(walk.method),
                code_line_number(&walk.method->info->code, walk.bci), walk.bci,
                frame_is_interpreted(&walk.frame) ? "" : ", compiled");
}

/* Roots */

static void visit_arguments(const struct method *method, uint64_t *locals, struct ref_visitor *visitor)
{
    if (!(method->access & ACC_STATIC))
        visitor->visit(visitor, (ref *)locals--);
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type)) {
        if (descriptor_is_reference(*type))
            visitor->visit(visitor, (ref *)locals);
        locals -= descriptor_slots(*type);
    }
}

static void visit_interpreted(const struct frame *frame, struct ref_visitor *visitor)
{
    struct interp_frame *state = interp_frame_at(frame->fp);
    uint64_t *locals = interp_locals(frame->fp);
    visitor->visit(visitor, &state->locked);
    if (!state->code) {
        visit_arguments(state->method, locals, visitor);
        return;
    }
    const struct code_attribute *code = &state->method->info->code;
    const struct reference_maps *maps;
    /* A collection cannot be left half done, so it waits for the system to have memory again. */
    while (!(maps = method_reference_maps(state->method)))
        usleep(1000);
    uint64_t bits[(code->max_locals + code->max_stack) / 64 + 1];
    size_t count = code->max_locals + reference_maps_at(maps, bci_of(state), bits);
    /* The instruction may have taken its operands off already. */
    count = LESSER(count, (size_t)(locals + 1 - frame->sp));
    for (size_t first = 0; first < count; first += 64)
        for (uint64_t rest = bits[first / 64]; rest && first + __builtin_ctzll(rest) < count; rest &= rest - 1)
            visitor->visit(visitor, (ref *)(locals - first - __builtin_ctzll(rest)));
}

void frame_visit(char *base, const struct frame *frame, struct ref_visitor *visitor)
{
    if (frame_is_interpreted(frame))
        visit_interpreted(frame, visitor);
    else
        jit_frame_visit(frame, base, visitor);
    struct activation activation;
    for (struct activation_cursor cursor = { 0 }; next_activation(frame, &cursor, &activation);) {
        const struct shape *holder = activation.method->holder;
        ref mirror = holder->flags & SHAPE_BOOT ? 0 : class_mirror_ref(base, holder);
        visitor->visit(visitor, &mirror);
    }
}

void stack_visit(struct thread *thread, struct ref_visitor *visitor)
{
    struct frame frame;
    for (bool more = frame_first(thread, &frame); more; more = frame_next(&frame))
        frame_visit(thread->base, &frame, visitor);
}

/* Unwinding */

static bool interpreted_frame_catch(struct thread *self, struct frame *frame)
{
    HANDLE_SCOPE(self);
    struct interp_frame *state = interp_frame_at(frame->fp);
    struct method *method = state->method;
    int index = state->code ? exception_find_handler(self, method, bci_of(state)) : -1;
    if (index < 0) {
        if (state->locked)
            monitor_exit(self, handle_new(self, state->locked));
        return false;
    }
    state->code = interp_frame_prepared(state)->code + method->info->code.handlers[index].handler;
    frame->sp = interp_locals(frame->fp) + 1 - method->prepared->local_count;
    frame->pc = stubs.interpreter_catch;
    return true;
}

ref stack_unwind(struct thread *self, struct frame *frame, uint64_t *lowest)
{
    if (continuation_suspend(self, frame, lowest))
        return 0;
    /* A loop can be made of handlers alone. If this fails the isolate is dying, which is seen below. */
    (void)!thread_poll(self);
    /* A frame's own link to its caller has the form of an anchor, so moving the anchor there drops the frame. */
    for (;; self->anchor = frame->fp) {
        *frame = caller_of(self->anchor);
        if (frame->pc == stubs.call_java_return) {
            frame->pc = stubs.call_java_unwind;
            return 0;
        }
        if (self->isolate->dying)
            continue;
        if (frame_is_interpreted(frame) ? interpreted_frame_catch(self, frame) : jit_frame_catch(self, frame)) {
            /* Looking for the handler may have run Java code, and the isolate may have ended meanwhile. */
            if (self->isolate->dying)
                continue;
            ref exception = self->exception;
            self->exception = 0;
            return exception;
        }
    }
}
