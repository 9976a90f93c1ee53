/* The one stack walker. The thread is the caller's own, or stopped at a safepoint. */
#pragma once

#include "vm/runtime/handle.h"

/* A physical frame of Java code. sp[-2] and sp[-1] are its callee's copy of fp and pc. */
struct frame {
    const uint8_t *pc;
    uint64_t *fp, *sp;
};

/* A method in progress. A compiled frame holds several when it has inlined some. A native method's bci is 0. */
struct activation {
    struct method *method;
    uint32_t bci;
};

/* How far a walk has come through one frame's activations. It starts zeroed. */
struct activation_cursor {
    bool has_begun;
    const struct code *code;
    const struct position *next;
};

/* Both pass over the C code between Java frames, and return false when no frame is left. */
bool frame_first(const struct thread *thread, struct frame *frame);
bool frame_next(struct frame *frame);
bool frame_is_interpreted(const struct frame *frame);

/*     for (struct stack_walk walk = stack_walk(thread); stack_walk_next(&walk);)
 *         use(walk.method, walk.bci);
 * A walk stays valid across safepoints while the frames that it has yet to visit are there. */
struct stack_walk {
    struct method *method;
    uint32_t bci;
    struct frame frame;
    struct activation_cursor cursor;
    bool has_frame;
    const uint64_t *end; /* frames from this address up are left out */
};

/* The first shows the current thread: of a mounted virtual thread only its own frames. The second shows the rest. */
struct stack_walk stack_walk(const struct thread *thread);
struct stack_walk stack_walk_carrier(const struct thread *thread);
/* The frames above an anchor, up to `end`. */
struct stack_walk stack_walk_between(uint64_t *anchor, const uint64_t *end);
bool stack_walk_next(struct stack_walk *walk);

/* Left out of stack traces: a method of a hidden class, or one annotated @Hidden. */
bool method_is_hidden(const struct method *method);
/* Passed over when looking for a method's caller: the frames of reflection and of method handles. */
bool method_is_call_machinery(const struct method *method);

/* Finds where the pending exception is handled, dropping frames and their locks on the way, and returns what rax holds
 * there. If Java code does not handle it, that is stubs.call_java_unwind, and it stays pending. If what is pending is a
 * request to suspend, the stack from `lowest` up is put away. */
ref stack_unwind(struct thread *self, struct frame *frame, uint64_t *lowest);

/* Prints the Java frames without allocating, for crash reports. */
void stack_print(const struct thread *thread, int descriptor);
/* A frame's references, and copies of those to the mirrors of its methods. */
void frame_visit(char *base, const struct frame *frame, struct ref_visitor *visitor);
void stack_visit(struct thread *thread, struct ref_visitor *visitor);
