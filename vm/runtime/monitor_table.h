/* Inflated locks, and the table that finds one by its object's hash. Private to the monitor*.c files. */
#pragma once

#include "vm/runtime/monitor.h"

/* An owner is a platform thread's struct thread, or a virtual thread's id shifted left with VIRTUAL_OWNER set. */
enum { NO_OWNER = 0, UNKNOWN_OWNER = 1, VIRTUAL_OWNER = 2 };

struct queue {
    struct waiter *first, *last;
};

/* A thread that waits for a monitor or in it. While it blocks a platform thread it is on that one's stack; for an
 * unmounted virtual thread it is malloc'd. */
struct waiter {
    struct monitor *monitor;
    struct queue *queue; /* the monitor's that it is in, or NULL */
    struct waiter *next, *previous;
    struct thread *thread; /* NULL while it is unmounted */
    ref *virtual_thread;   /* only then: a global */
    bool is_wait, notified;
    int64_t millis;
    uint64_t recursions;
};

struct monitor {
    ref *object; /* a global */
    uint32_t hash;
    _Atomic uintptr_t owner;
    uint64_t recursions;        /* entries beyond the first; the owner's to change */
    _Atomic uint32_t users;     /* its waiters, queued or not */
    _Atomic bool has_entrants;  /* `entrants` is not empty */
    _Atomic bool heir_is_awake; /* an entrant has been woken, and has yet to try the lock */
    pthread_mutex_t lock;       /* guards the queues */
    struct queue entrants, waiters;
};

static inline _Atomic uint32_t *mark_of(char *base, ref object)
{
    return object_address(base, object);
}

/* NULL unless the lock is inflated. A monitor is good until the next safepoint, or while it has an owner or a user. */
struct monitor *monitor_find(struct isolate *isolate, ref object);
/* Makes sure that the object has a monitor. A safepoint, which fails with an exception pending. */
MUST_CHECK bool monitor_inflate(struct thread *self, handle object);
