/* The calling convention, and the generated code that every tier shares.
 *
 * r15 is the thread and r14 the isolate's base, always. rbp links the frames. A call saves no other register, and the
 * stack is only aligned to 8.
 *
 * A call puts the struct method in rbx and goes to its `entry`. Argument slot i, counted as the JVM counts locals,
 * travels in the ith of rsi, rdx, rcx, r8, r9, rdi, r12, r13, and from 8 on in thread->arguments[i], which the callee
 * reads before its first safepoint. A long or double lies in the first of its two slots. Floating-point values travel
 * as their bits, and all 32-bit values zero-extended (a boolean, byte, char or short has been narrowed and widened to
 * an int first). The result comes back in rax in the same form. rax, r10 and r11 are free on entry.
 *
 * A poll compares rsp with thread->poll_limit and, if it is lower, calls runtime_poll. That is also the stack check.
 * An exception never returns to the call: unwinding jumps to the handler. */
#pragma once

#include "vm/link/shape.h"

struct thread;

enum { REGISTER_ARGUMENTS = 8 };
/* In a frame of stubs.call_java, fp[SAVED_ANCHOR] is the thread's anchor from before the call. */
enum { SAVED_ANCHOR = -1 };

extern struct stubs {
    /* From C. thread->arguments holds all argument slots. Returns early if an exception is pending. */
    uint64_t (*call_java)(struct thread *self, struct method *method);
    const void *call_java_return; /* the return address of the frame that it calls */
    const void *call_java_unwind; /* leaves it with an exception; needs only rbp */

    /* `call` it with a C function in rax: it passes the thread first, then rsi, rdx, rcx, r8 and r9, and returns rax.
     * It builds a frame (fp[0], fp[1]) and makes it thread->anchor, so the call is a safepoint at the caller's return
     * address. It unwinds if the function leaves an exception pending. */
    const void *call_runtime;
    /* `call` it, with thread->exception set and rbp at such an anchor frame, to unwind. It returns, with rax zero and
     * rbx, r12 and r13 kept, only if the thread was being suspended: by then the frames may have moved, and r15
     * changed. */
    const void *unwind;
    const void *proceed; /* within it: where a thread goes on that need not be suspended after all */
    /* As the entry of a method for call_java, with a count of bytes as its argument: has continuation_thaw put that
     * much stack in place, and returns from the `unwind` that it was suspended in. */
    const void *thaw;

    const void *entries[METHOD_LINK_TO_INTERFACE + 1]; /* the first `entry` of each kind of method */
    const void *redirect;                              /* the entry of a method that has a redirect */
    const void *interpret;                             /* the entry of a prepared method */
    const void *interpret_profiled;                    /* the same, for the struct profile in rax */
    const void *ask_compiler; /* the same, but it first lets the compiler send the call elsewhere */
    /* For building interpreted frames: the return address of one that is in a call, and where to jump, with rbp and rsp
     * set, to run the frame's current instruction. */
    const void *interpreter_return, *interpreter_resume;
    const void *interpreter_catch; /* as interpreter_resume, but it pushes rax and does not poll */
    const uint8_t *interpreter_start, *interpreter_end;
} stubs;

bool stubs_generate(void);
/* The rest, whose code holds the offsets of known fields. Call it before any Java code runs. */
bool stubs_generate_handle_intrinsics(void);
