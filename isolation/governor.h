/* The CPU governor: limits for apps and tenants, a burst for starting, and fair shares. Times are in nanoseconds.
 *
 * Locking: the supervisor's lock guards all that is not atomic. */
#pragma once

#include "isolation/gathering.h"
#include "isolation/shares.h"

#include <sys/queue.h>

struct app;

/* CPU time that fills at a limit's rate. Debt is never forgiven, so the average is exact however late a look comes. */
struct bucket {
    double cores; /* 0: no limit */
    double credit, spent;
    int64_t settled_at;
    bool is_empty;
};

/* CPU time that was used outside a limit, to start. It drains at a fraction of the limit's rate. */
struct burst {
    double spent;
    int64_t drained_at;
};

struct tenant_governor {
    struct bucket bucket;
    struct share share;
    struct burst burst;
    _Atomic int64_t cpu_nanos, throttled_nanos;
};

struct app_governor {
    struct bucket bucket;
    struct share share;
    struct app_gathering gathering;
    _Atomic bool is_ready;
    bool is_starting; /* until the first look after it is ready */
    double overdraft; /* what it has used beyond its turns */
    int64_t cpu_seen, used;
    unsigned runnable, computing, turns;
    bool is_awake, is_dormant, is_throttled, is_paused, is_narrowed;
    LIST_ENTRY(app) link;
    _Atomic int64_t throttled_nanos, waited_nanos;
};

struct governor {
    LIST_HEAD(, app) awake; /* those that have run since they were last looked at, or are being held back */
    struct share all;
    struct gathering gathering;
    int64_t stepped_at;
};

void bucket_set_limit(struct bucket *bucket, double cores);

void governor_wake(struct governor *governor, struct app *app);
/* For an app that has ended: charges its tenant for the last of its time. */
void governor_forget(struct governor *governor, struct app *app);
/* Looks at the apps that are awake, and pauses, narrows or frees them. Returns how long they can be left alone, which
 * is INT64_MAX if none is busy. */
int64_t governor_step(struct governor *governor, int64_t now);
