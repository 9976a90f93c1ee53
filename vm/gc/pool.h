/* The process's collector threads. They take turns of about a millisecond at the work that isolates offer, and the
 * time goes on each isolate's account. No isolate depends on them. */
#pragma once

#include "vm/runtime/isolate.h"

enum { POOL_MOST_THREADS = 16 };

struct offer {
    struct isolate *isolate;
    /* One turn, to end at about `deadline`. False if there is nothing more for a helper to do. */
    bool (*serve)(struct offer *offer, int64_t deadline);
    bool is_urgent; /* the isolate's threads are stopped meanwhile */

    /* The pool's. */
    unsigned wanted;
    _Atomic unsigned helpers;
    _Atomic bool is_listed;
    struct offer *next;
};

/* Call it once, on a thread whose descriptors and restrictions are the process's own. */
MUST_CHECK bool pool_start(void);
unsigned pool_size(void);
/* Asks for up to `wanted` threads at a time, until they find nothing to do. */
void pool_offer(struct offer *offer, unsigned wanted);
/* Returns once no thread serves it. */
void pool_withdraw(struct offer *offer);
