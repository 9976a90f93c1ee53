/* jdk.internal.vm.Continuation: stacks that can be put away in the heap, and go on later on any thread.
 *
 * A continuation's frames lie above a frame of stubs.call_java. To suspend them, C code makes a request, which is
 * pending like an exception, and returns; so by the time that stubs.unwind sees it, only generated code is on that
 * stack. */
#pragma once

#include "vm/runtime/stack.h"

struct waiter;

/* A continuation that is running. It lives in the frame of continuation_enter. */
struct continuation {
    struct continuation *outer;
    handle object;
    uint64_t *anchor;    /* the thread's when it was entered */
    uint32_t lock_count; /* likewise */
    uint32_t pins;
    bool is_virtual_thread, wants_suspension;
    struct waiter *waiter; /* the monitor that it is suspended for, if any */
};

/* Continuation's native methods. */
void continuation_enter(struct thread *self, handle object, jboolean has_started, jboolean is_virtual_thread);
jint continuation_yield(struct thread *self);
jint continuation_pin_reason(struct thread *self);
void continuation_pin(struct thread *self);
void continuation_unpin(struct thread *self);

/* The mounted virtual thread's, or NULL. */
const struct continuation *continuation_of_virtual_thread(const struct thread *thread);
/* Whether the thread is a virtual one that can be unmounted where it stands. */
bool continuation_can_preempt(struct thread *self);
void continuation_request_suspension(struct thread *self, struct waiter *waiter);

/* Starts a walk of a suspended continuation, over a malloc'd copy of its frames, which it returns. */
uint64_t *continuation_walk(struct thread *self, handle object, struct stack_walk *walk);

/* For stack_unwind: if a request is pending, meets it and says where to go on. */
bool continuation_suspend(struct thread *self, struct frame *frame, uint64_t *lowest);
/* For stubs.thaw: puts the frames back from `lowest` up, under the call_java frame `fp`, and sets the anchor; then sees
 * whether they can go on. */
void continuation_thaw(struct thread *self, uint64_t *lowest, uint64_t *fp);
void continuation_resume(struct thread *self);
