/* An isolate: one Java virtual machine's worth of mutable state. */
#pragma once

#include "vm/base/table.h"
#include "vm/heap/object.h"
#include "vm/runtime/options.h"

#include <pthread.h>

struct isolate;
struct method;
struct thread;

/* Slots that every isolate has, for the references that the VM itself needs. */
enum fixed_slot {
    SLOT_MAIN_GROUP = -4,
    SLOT_BASE_MODULE = -8,
    SLOT_BOOT_UNNAMED_MODULE = -12,
    SLOT_OUT_OF_MEMORY = -16, /* an error to throw when there is no room for a new one */
    SLOT_DEATH = -20,         /* what is pending in a dying thread; no handler catches it */
    SLOT_PLATFORM_LOADER = -24,
    SLOT_APP_LOADER = -28,
    SLOT_NOTHING = -32, /* always zero */
    /* -52 and -56 are the collector's: see heap/object.h */
    SLOT_UNBLOCKED = -60, /* an Object[1] with a list of the virtual threads that may try a monitor again */
    FIXED_SLOT_BYTES = 64,
};

/* The threads that the JDK starts as it boots. */
enum service { SERVICE_REFERENCES, SERVICE_FINALIZER, SERVICE_CLEANER, SERVICE_COUNT };

enum isolate_resource { ISOLATE_MEMORY, ISOLATE_THREADS };

struct turns {
    uint32_t count, taken;
    struct turn_queue {
        struct thread *first, *last;
    } queues[2]; /* the second is for those that used all of their last turn */
    bool last_served;
};

/* How the VM reaches up. Any of them may be NULL. */
struct isolate_hooks {
    /* The accounts above the isolate's. `charge` is told of every change, and can refuse a rise if `may_refuse`. */
    bool (*charge)(struct isolate *isolate, enum isolate_resource resource, int64_t change, bool may_refuse);
    size_t (*memory_ceiling)(const struct isolate *isolate); /* what they would let its account rise to; not 0 */
    /* A thread runs in an isolate that was dormant (see turns.h). The isolate's lock is held. */
    void (*stirred)(struct isolate *isolate);
    /* isolate_end has been called. Any thread may call it, with no lock held. */
    void (*dying)(struct isolate *isolate);
    /* The last thread has left Java for good. Called on that thread. */
    void (*ended)(struct isolate *isolate);
    void (*entered_main)(struct isolate *isolate);
    /* A JNI library has been opened, and none of its natives has run. False refuses it. */
    bool (*opened_library)(void *library);
    /* Whether the code is in such a library. It is called in a signal handler. */
    bool (*owns_code)(const void *address);
    /* A class that is not the JDK's is about to join one of the JDK's modules. False, with an exception, refuses it. */
    bool (*admit_to_jdk)(struct thread *self, const char *class_name);
    /* A JNI function of the JDK's, outside java.base, is about to run. False skips it, with or without an exception. */
    bool (*admit_native)(struct thread *self, const struct method *method);
    /* Answers heap_call_attendant, on a managed thread of the isolate. It may run Java code. */
    void (*attend)(struct thread *self);
};

struct isolate {
    char *base;
    struct heap *heap;       /* heap/ and gc/ */
    struct linkage *linkage; /* link/ */
    struct monitor_table *monitors;
    struct jdk_state *jdk;    /* jdk/ */
    struct jit_isolate *jit;  /* jit/ */
    struct isolate *origin;   /* the sealed template that this is a copy of, or NULL */
    struct heap_image *image; /* if this is a sealed template */
    struct vm_options options;
    const struct isolate_hooks *hooks;
    char **environment; /* the owner's; NULL for the process's */
    void *owner;        /* for the hooks */
    bool is_hosted;     /* one of a server's, not the process's only one */
    bool is_template;   /* the threads that Java starts wait in `services`, for each copy to start */
    ref *services[SERVICE_COUNT];
    _Atomic bool has_started[SERVICE_COUNT];
    ref main_thread;         /* a sealed template's */
    _Atomic uint32_t copies; /* of a template */

    /* Limits; zero means none. They change while the isolate runs. */
    _Atomic size_t memory_limit, memory_used;
    _Atomic uint32_t thread_limit, processors;
    /* Refunded and not charged again: about what the C library keeps of the isolate's. Its owner may reset it. */
    _Atomic size_t memory_slack;

    _Atomic uint32_t out_of_memory_count; /* how many OutOfMemoryErrors the VM has thrown */
    _Atomic bool times_contention;
    int64_t started_nanos;
    _Atomic int64_t next_thread_id; /* java.lang.Thread counts here */

    /* `lock` guards all below, and is never held across a safepoint. `changed` is broadcast when any of it changes. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct thread *threads;
    uint32_t thread_count, user_thread_count, peak_thread_count;
    uint64_t started_thread_count;
    _Atomic int64_t ended_cpu_nanos; /* of the threads that are gone, and of those that served it */
    const void *stopped_by;          /* who holds the safepoint, or NULL */
    bool paused, is_stirred;
    struct turns turns;
    _Atomic bool dying;
    int exit_code;
    _Atomic int fatal_signal; /* if a fault has ended it */
    pthread_cond_t all_safe;  /* signalled, for the holder of the safepoint, as threads stop */
    struct thread *unblocker; /* the JDK's thread that waits for SLOT_UNBLOCKED */
    struct thread *ended;     /* threads whose memory is yet to be freed */
    uint32_t ended_count;
    uint32_t observer_count; /* see inspect/inspect.h */
};

/* Takes over `options`. With a template it is a copy of that, and takes over one count in its `copies`. It has no
 * thread yet. NULL when memory is short. */
struct isolate *isolate_new(struct vm_options *options, struct isolate *origin);
/* For an isolate that has no thread, or whose `ended` hook has been called. */
void isolate_free(struct isolate *isolate);

/* Every thread ends at its next poll or transition, and runs no more Java code. The first caller's code stands. It
 * wakes threads that wait in the VM; those blocked in a system call are the caller's to interrupt. From any thread. */
void isolate_end(struct isolate *isolate, int exit_code);
/* While paused, threads wait at their next poll or transition, holding nothing. From any thread. */
void isolate_set_paused(struct isolate *isolate, bool paused);
/* The CPU time of all its threads, past and present. */
int64_t isolate_cpu_nanos(struct isolate *isolate);

/* The memory account. isolate_charge only counts. The next two are safepoints, and over the limit they collect and wait
 * a little for cleaners; the last then throws an OutOfMemoryError that names `what`. */
MUST_CHECK bool isolate_charge(struct isolate *isolate, size_t bytes);
MUST_CHECK bool isolate_charge_or_collect(struct thread *self, size_t bytes);
MUST_CHECK bool isolate_charge_or_throw(struct thread *self, size_t bytes, const char *what);
void isolate_refund(struct isolate *isolate, size_t bytes);
/* For what cannot be refused. `change` may be negative. */
void isolate_charge_anyway(struct isolate *isolate, int64_t change);
/* What the account may rise to just now: its own limit, or less if those above it are nearly full. 0 for no limit. */
size_t isolate_memory_limit(const struct isolate *isolate);
/* Passes a change to the `charge` hook. */
bool isolate_charge_above(struct isolate *isolate, enum isolate_resource resource, int64_t change, bool may_refuse);

/* Takes its lock without keeping a place in the queue. That moves only as each thread in it gets a processor, which
 * takes seconds if hundreds of them compute, though the lock is free nearly all the while. */
void isolate_lock_from_outside(struct isolate *isolate);

/* A line on the isolate's standard output, in the form of HotSpot's log: "[0.012s][info][tags] text". */
void isolate_log(const struct isolate *isolate, const char *tags, const char *format, ...) PRINTF_LIKE(3, 4);

/* For the collector, at a safepoint: the strong roots in all threads, with the mirrors of the methods on their stacks.
 */
void isolate_visit_threads(struct isolate *isolate, struct ref_visitor *visitor);
void isolate_visit_thread(struct thread *thread, struct ref_visitor *visitor);
/* Only those of its roots that another thread may set. */
void isolate_visit_thread_fields(struct thread *thread, struct ref_visitor *visitor);
