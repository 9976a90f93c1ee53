/* A request passes through several threads in turn, and waking one on another processor costs more than a quick answer
 * does. So while one processor is ample, the front door and the apps that answer quickly are *gathered* on one.
 *
 * Locking: the supervisor's lock guards all that is not atomic. */
#pragma once

#include "vm/base/vector.h"

#include <pthread.h>

struct app;
struct governor;

struct app_gathering {
    _Atomic int64_t answers, answer_nanos; /* since the last review */
    int64_t cpu_seen, cpu_reviewed; /* of its own threads: the compiler's and the collector's are never gathered */
    int64_t barred_until;
    bool is_quick, is_gathered;
};

struct gathering {
    VECTOR(pthread_t) doors;
    int64_t reviewed_at, door_cpu;
    unsigned members;
    int processor; /* while there are members */
};

/* After the governor has looked at the apps that are awake. Returns whether any is gathered. */
bool gathering_review(struct governor *governor, int64_t now);
/* For an app that the governor will no longer look at. */
void gathering_release(struct gathering *gathering, struct app *app);
