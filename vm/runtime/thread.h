/* A thread of an isolate.
 *
 * A *managed* thread runs Java or VM code, may hold raw references, and must reach a poll soon. A *safe* one runs
 * foreign code or is blocked, and leaves the heap alone. Objects move only while all other threads are safe. A function
 * that is a "safepoint" (any that allocates, throws, blocks or runs Java) may let that happen: keep references in
 * handles across it. */
#pragma once

#include "vm/runtime/isolate.h"

#include <jni.h>
#include <stdatomic.h>

enum { LOCK_STACK_DEPTH = 12, MAX_ARGUMENT_SLOTS = 256 };
/* In a server, long waits end at multiples of this, so that idle apps wake a processor together. */
enum { WAKING_GRID_MILLIS = 32 };

/* The values of java.lang.Thread's threadStatus. */
enum thread_status {
    STATUS_RUNNABLE = 0x5,
    STATUS_SLEEPING = 0xe1,
    STATUS_WAITING = 0x191,
    STATUS_TIMED_WAITING = 0x1a1,
    STATUS_PARKED = 0x291,
    STATUS_TIMED_PARKED = 0x2a1,
    STATUS_BLOCKED = 0x401,
    STATUS_TERMINATED = 0x2,
};

/* See turns.h. */
enum turn { TURN_NONE, TURN_DUE, TURN_WAITING, TURN_HELD };

struct thread {
    JNIEnv jni;                   /* first, so that a JNIEnv pointer is a thread pointer */
    _Atomic uintptr_t poll_limit; /* stack_limit, or all ones to make the next poll stop */
    /* The allocation buffer, as byte offsets from the base. It is zeroed. An object fits if top + size <= end. */
    uint64_t buffer_top, buffer_end;
    uint64_t *anchor; /* while C code runs: the frame that links to the last Java frame, or NULL if there is none */
    ref exception;
    ref object;  /* Thread.currentThread() */
    ref carrier; /* the platform thread's own object */
    ref scoped_value_cache;
    /* Light locks, oldest first. An object is here once for each time it was entered, and its entries are adjacent. */
    uint32_t lock_count;
    ref locks[LOCK_STACK_DEPTH];

    char *base;
    struct isolate *isolate;
    ref *next_handle, *handles_end;
    _Atomic uint32_t is_safe;
    _Atomic uint32_t turn; /* an enum turn, and a futex; written under the isolate's lock */
    /* The stack is charged as it grows: `stack_limit` steps down to `stack_floor`, where StackOverflowError begins. */
    uintptr_t stack_limit, stack_floor;
    uint32_t error_depth; /* how many VM errors are being constructed on this thread */
    bool is_transforming; /* it is in an agent's transformer */
    uint32_t hash_state;
    uint64_t allocation_bias;        /* with buffer_top added, the bytes that it has allocated */
    size_t eden_bytes_taken;         /* since the last collection */
    struct fault_guard *fault_guard; /* the innermost; see fault.h */
    uint8_t fault_signal;
    bool has_signal_stack;
    struct initialisation *initialising; /* the classes that it is initialising */
    struct jdk_thread *jdk;              /* jdk/'s own; one malloc'd block, freed with the thread */
    struct outcome_of_throw *throws;     /* jit/'s own, likewise */

    _Atomic uint32_t wakeups; /* a futex: see thread_block */
    _Atomic bool permit;      /* LockSupport's */
    bool is_daemon;
    struct monitor *entering, *waiting_on;
    struct continuation *continuation;                              /* the innermost that it runs, or NULL */
    uint64_t blocked_count, waited_count;                           /* how often it has entered those states */
    int64_t blocked_nanos, waited_nanos, *timed_total, timed_since; /* while the isolate `times_contention` */

    struct thread *next, *previous; /* under the isolate's lock */
    struct thread *next_in_queue;   /* and so are these, which are turns.c's */
    int64_t cpu_seen;
    bool is_dormant, is_held, is_seen_awake, is_seen_waiting, used_whole_turn;
    /* Its frames and handles name nothing young. It lapses as the thread next runs: its poll stays armed till then. */
    bool has_old_stack;
    pthread_t pthread;
    pid_t task;
    void (*body)(struct thread *self, void *argument); /* NULL if it attached itself */
    void *argument;
    char *mapping;
    size_t mapping_bytes, stack_bytes, charged_bytes;

    uint64_t arguments[MAX_ARGUMENT_SLOTS];
    ref handles[]; /* up to handles_end */
};

/* The calling thread, or NULL if it is not an isolate's. */
struct thread *thread_current(void);
/* In a forked child: from now on the calling thread is no isolate's. */
void thread_disown(void);

/* Starts a managed thread that has no java.lang.Thread yet; it inherits the caller's descriptors. The caller may be any
 * thread. False at a limit, or if the isolate is dying. */
MUST_CHECK bool thread_spawn(struct isolate *isolate, size_t stack_bytes, void (*body)(struct thread *, void *),
                             void *argument);
/* Makes the calling thread, which foreign code started, a safe thread of the isolate, with a java.lang.Thread. NULL if
 * that fails. The thread must detach, while safe and with no Java frame, before it ends. */
struct thread *thread_attach(struct isolate *isolate, const char *name, bool is_daemon);
void thread_detach(struct thread *self);
/* Thread.start0. Fails with an exception pending. */
bool thread_start(struct thread *self, jobject object);
/* In a copy of a template, starts one of the JDK's threads unless it runs already. */
MUST_CHECK bool thread_start_service(struct thread *self, enum service service);
/* Gives a spawned thread a new java.lang.Thread in the main group. */
MUST_CHECK bool thread_create_object(struct thread *self, const char *name, bool is_daemon);
/* Makes an existing java.lang.Thread that of `thread`, as a copy of the template does with the main thread. */
void thread_bind_object(struct thread *self, struct thread *thread, jobject object);
/* Does what the end of a Java thread does: reports a pending exception, leaves the group and wakes its joiners. A
 * spawned thread's body need not call it. */
void thread_retire_object(struct thread *self);
/* The live thread behind a java.lang.Thread, or NULL. Valid until the caller's next safepoint. */
struct thread *thread_of(struct thread *self, jobject object);

/* Lets a handler run after foreign code has used up the stack. */
void thread_use_signal_stack(struct thread *self);

/* The CPU time of a thread that is in its isolate's list. */
int64_t thread_cpu_nanos(const struct thread *thread);

static inline bool thread_failed(const struct thread *self)
{
    return self->exception != 0;
}

void thread_become_safe(struct thread *self);
/* Waits out a safepoint or a pause. In a dying isolate it leaves SLOT_DEATH pending. */
void thread_become_managed(struct thread *self);
/* A safepoint for long loops in C. False if the thread is dying. */
MUST_CHECK bool thread_poll(struct thread *self);

/* Makes room for Java code down to `sp`, or throws StackOverflowError or OutOfMemoryError. */
MUST_CHECK bool thread_grow_stack(struct thread *self, uintptr_t sp);

/* Waits, as a safe thread, until thread_wake has been called since `wakeups` was read as `seen`, or until the monotonic
 * `deadline` (0: none). Read `wakeups`, test the condition, then block; it may also return for no reason.
 * False if the thread is dying. */
MUST_CHECK bool thread_block(struct thread *self, uint32_t seen, int64_t deadline);
/* The deadline that lies so far ahead; it saturates. */
int64_t deadline_after(int64_t nanos);
void thread_wake(struct thread *thread);
void thread_wake_all(struct isolate *isolate);

/* Tests, and may clear, the current platform thread's interrupt flag. */
bool thread_is_interrupted(struct thread *self, bool clear);
void thread_set_status(struct thread *self, enum thread_status status);
void thread_set_status_of(struct thread *self, struct thread *thread, enum thread_status status);
/* The native halves of Thread.sleep, Thread.interrupt, Unsafe.park and Unsafe.unpark. */
void thread_sleep(struct thread *self, int64_t nanos);
void thread_interrupt(struct thread *thread);
void thread_park(struct thread *self, bool is_absolute, int64_t time);
void thread_unpark(struct thread *thread);

/* Stops all the isolate's other threads at safepoints, and lets them go on. Between the two the caller may walk the
 * thread list and the stacks with no lock. While it waits its turn the caller is safe, so objects may move. */
void safepoint_begin(struct thread *self);
/* Returns whether any other thread was waiting to go on. */
bool safepoint_end(struct thread *self);
/* With the isolate's lock held, after a change to what its threads should stop for. */
void safepoint_update_polls(struct isolate *isolate);
void safepoint_update_poll(struct thread *thread);
/* Waits for the ended threads to leave the system, and frees them. No thread may still use what thread_of gave it. */
void threads_free_ended(struct isolate *isolate);
