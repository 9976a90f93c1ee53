/* The compiler, as the rest of the VM sees it. */
#pragma once

#include "vm/runtime/stack.h"

/* Call once, after stubs_generate. The compiler's threads start here, so that they have the process's descriptors. */
bool jit_start(void);

/* A prepared method's first `countdown`. The interpreter takes JIT_CALL_COST from it at each call and 1 at each
 * backward branch, and calls the next two functions, as safepoints, when it is negative. They set it again. */
enum { JIT_CALL_COST = 16 };
int32_t jit_first_countdown(void);
/* `counted` is NULL if the call has come by an empty version slot, or from code that counts. Returns whether the call
 * is to start over at the method's entry. */
bool jit_method_is_hot(struct thread *self, struct method *method, struct prepared_method *counted);
/* `bci` is the branch's target, where the top frame stands. Returns NULL, or code to jump to that takes over the
 * interpreted frame (rbp and rsp), with its locks, and returns to its caller. */
const void *jit_loop_is_hot(struct thread *self, struct method *method, uint32_t bci);

/* Compiled frames. The frame's pc is a safepoint's return address. */
/* The frame's next activation, innermost first. False past the last. */
bool jit_frame_activation(const struct frame *frame, struct activation_cursor *cursor, struct activation *activation);
void jit_frame_visit(const struct frame *frame, char *base, struct ref_visitor *visitor);
/* Offers self->exception to the top frame. True if `frame` now says where to go on, which is entered with the exception
 * in rax and no longer pending. False if the frame is to be dropped; it then holds no lock. May run Java code. */
bool jit_frame_catch(struct thread *self, struct frame *frame);
/* A continuation is taking the frame off the stack. */
void jit_frame_is_put_away(struct isolate *isolate, const struct frame *frame);

/* From the signal handler: true if the fault was compiled code's implicit check, and the ucontext now handles it. */
bool jit_handle_fault(struct thread *self, void *context);

MUST_CHECK bool jit_open_isolate(struct isolate *isolate);

struct jit_usage {
    size_t bytes; /* of the code and profiles that count towards its quota */
    uint64_t compilations, traps, evictions;
    int64_t compiler_nanos;
};
struct jit_usage jit_get_usage(struct isolate *isolate);

/* JNI or Unsafe may be about to write this field. If it is static and final, the isolate's calls from now on reach no
 * code that has folded it. No safepoint; false when memory is short. */
MUST_CHECK bool jit_final_may_change(struct isolate *isolate, const struct field *field);
/* In the pause in which classes have died: the isolate enters no more code that was made from their methods. */
void jit_forget_dying_classes(struct isolate *isolate);
/* Returns once any compiler that has read one of the isolate's slots has pinned what it found there. */
void jit_await_peeks(struct isolate *isolate);
/* No thread runs in the isolate any more: drops its requests, and returns once no compilation reads it. */
void jit_forget_isolate(struct isolate *isolate);
/* No isolate has the shape, nor will: frees its methods' code and drops the pins that the code holds. The shape's
 * memory lasts until its own pins are gone. No lock is held. */
void jit_forget_shape(struct shape *shape);

/* Gives a method its redirect if it has none. False when memory is short. */
MUST_CHECK bool jit_add_redirect(struct method *method);
/* From now on the isolate enters no code that was made from a method which it has redefined. */
void jit_honour_redirects(struct isolate *isolate);
