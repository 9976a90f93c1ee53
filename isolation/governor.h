/* The CPU limit of one app: a bucket of CPU time that fills at the limit's rate. The app is paused while it is in debt.
 * Debt is never forgiven, so the average is exact however late the governor looks. Times are in nanoseconds. */
#pragma once

#include "vm/runtime/isolate.h"

struct governor {
    double cores; /* 0: no limit */
    double credit;
    bool is_paused;
    int64_t looked_at, cpu_then, process_cpu_then;
};

struct governor_clock {
    int64_t now, process_cpu, own_cpu;
    unsigned processors;
};

struct governor_clock governor_clock(void);
void governor_set_limit(struct governor *governor, struct isolate *isolate, double cores);
/* Pauses or resumes the isolate as need be. Returns how long it can be left alone; INT64_MAX if it has no limit. */
int64_t governor_step(struct governor *governor, struct isolate *isolate, const struct governor_clock *clock);
