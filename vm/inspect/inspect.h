/* Looking into an isolate: thread dumps, class histograms and profiles.
 *
 * None of it runs Java code, allocates in the heap or is charged memory, so it works on an isolate that is hung or at
 * its limits. The caller is one of the isolate's managed threads, or an observer. */
#pragma once

#include "vm/runtime/thread.h"

#include <stdio.h>

/* An observer stands in for a thread where one is needed to hold a safepoint and read objects. It is in no list, and
 * its handles are no roots, so they last only while it holds the safepoint. isolate_free waits for it to be closed.
 * NULL when the system has no memory. */
struct thread *observer_open(struct isolate *isolate);
/* Charges the isolate for `cpu_nanos`. */
void observer_close(struct thread *observer, int64_t cpu_nanos);

/* In jstack's format, with any deadlocks. */
void inspect_threads(struct thread *self, FILE *output);
/* In the format of `jmap -histo:live`. These two are false when the system has no memory. */
MUST_CHECK bool inspect_histogram(struct thread *self, FILE *output);

struct profile_options {
    double seconds;
    bool counts_waiting;              /* elapsed time of every thread, in place of CPU time */
    const _Atomic bool *is_cancelled; /* ends it early, as the isolate's end does */
};
/* Collapsed stacks: on each line the frames from the root, joined by ";", a space, and milliseconds. For observers. */
MUST_CHECK bool inspect_profile(struct thread *self, const struct profile_options *options, FILE *output);
