#include "isolation/governor.h"
#include "vm/base/machine_limits.h"

#include <time.h>

/* A paused app resumes with this much wall time's worth of credit; an idle one saves up to BURST's worth. */
static const double SLICE = 30e6, BURST = 100e6, SMALLEST_BURST = 40e6;

static int64_t cpu_nanos(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

struct governor_clock governor_clock(void)
{
    int64_t own_cpu = cpu_nanos(CLOCK_THREAD_CPUTIME_ID);
    return (struct governor_clock){ monotonic_nanos(), cpu_nanos(CLOCK_PROCESS_CPUTIME_ID), own_cpu,
                                    processors_allowed() };
}

static double capacity(const struct governor *governor)
{
    return GREATER(governor->cores * BURST, SMALLEST_BURST);
}

static void settle(struct governor *governor, struct isolate *isolate, const struct governor_clock *clock)
{
    int64_t cpu = isolate_cpu_nanos(isolate);
    double earned = governor->cores * (double)(clock->now - governor->looked_at);
    double credit = governor->credit + earned - (double)(cpu - governor->cpu_then);
    /* An app that is resumed late loses nothing by it. */
    governor->credit = governor->is_paused ? credit : LESSER(credit, GREATER(capacity(governor), governor->credit));
    governor->looked_at = clock->now;
    governor->cpu_then = cpu;
    governor->process_cpu_then = clock->process_cpu;
}

static void set_paused(struct governor *governor, struct isolate *isolate, bool paused)
{
    if (governor->is_paused != paused)
        isolate_set_paused(isolate, paused);
    governor->is_paused = paused;
}

void governor_set_limit(struct governor *governor, struct isolate *isolate, double cores)
{
    if (cores == governor->cores)
        return;
    struct governor_clock clock = governor_clock();
    bool was_free = governor->cores == 0;
    settle(governor, isolate, &clock);
    governor->cores = cores;
    governor->credit = was_free ? capacity(governor) : LESSER(governor->credit, capacity(governor));
    if (cores == 0)
        set_paused(governor, isolate, false);
}

int64_t governor_step(struct governor *governor, struct isolate *isolate, const struct governor_clock *clock)
{
    if (governor->cores == 0 || governor->cores >= clock->processors) {
        set_paused(governor, isolate, false);
        return INT64_MAX;
    }
    /* The app cannot have used more than the whole process has, so an idle server reads no thread's clock. */
    double left = governor->credit - (double)(clock->process_cpu - governor->process_cpu_then);
    double resume_at = governor->cores * SLICE;
    if (governor->is_paused || left < governor->credit / 4 || left <= 0) {
        settle(governor, isolate, clock);
        left = governor->credit;
        set_paused(governor, isolate, left < (governor->is_paused ? resume_at / 2 : 0));
    }
    double wait = governor->is_paused ? (resume_at - left) / governor->cores
                                      : left / ((double)clock->processors - governor->cores);
    return (int64_t)LESSER(wait, 1e9);
}
