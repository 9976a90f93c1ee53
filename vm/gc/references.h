/* java.lang.ref, for young collections and for marking. Each worker keeps lists of the References that it has met. */
#pragma once

#include "vm/gc/team.h"

/* A trace of one generation. Embed it to give it a context. */
struct trace {
    /* Whether the trace has reached a place's object, or it is null; if so, the place is brought up to date. */
    bool (*has_reached)(const struct trace *trace, ref *place);
    struct heap *heap;
    enum generation generation;
    int64_t soft_limit; /* soft references last used before this time may be cleared */
    bool is_reviving;   /* the finalizable objects have been chosen */
};

/* By HotSpot's rule: a soft reference lasts a second unused for each free MiB. */
int64_t references_soft_limit(const struct heap *heap);
/* Call it after the Reference's other fields have been traced, if the referent has not been reached. False if the
 * referent is to be traced like any field. */
bool references_discover(const struct trace *trace, struct worker *worker, ref reference, const struct shape *shape);
/* Whether any of these strengths have been found, and are yet to be judged. */
bool references_await(const struct trace *trace, enum reference_strength first, enum reference_strength last);
/* If final ones await once all that is strongly reachable is traced: a team's job, whose context is the trace, while no
 * more is traced: clears the soft and weak references, and chooses those objects. */
bool references_judge(struct worker *worker, void *trace);
/* Then, with `is_reviving` set, these are roots: shows some to `keep`. False if it found none. */
bool references_revive_some(const struct trace *trace, struct worker *worker, struct ref_visitor *keep);
/* Last, another job: clears all other references to what has not been reached. */
bool references_clear(struct worker *worker, void *trace);
/* In a pause: empties the lists of a trace that will not be finished. */
void references_forget(const struct trace *trace);
/* After a pause: advances SoftReference's clock, and wakes the thread that enqueues. */
void references_publish(struct heap *heap);
