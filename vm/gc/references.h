/* java.lang.ref, for both kinds of collection. */
#pragma once

#include "vm/gc/gc.h"

/* A trace of the heap that is under way. Embed it to give it a context. */
struct trace {
    struct ref_visitor keep; /* keeps a place's object alive, with all that it leads to */
    /* Whether the trace has reached a place's object; if so, the place is brought up to date. */
    bool (*has_reached)(struct trace *trace, ref *place);
    struct heap *heap;
    int64_t soft_limit; /* soft references last used before this time may be cleared */
    ref discovered[STRENGTH_PHANTOM + 1];
};

/* Sets the trace's soft_limit by HotSpot's rule: a soft reference lasts a second unused for each free MiB. */
void references_age_soft(struct trace *trace);
/* Call it after the Reference's other fields have been traced, if the referent has not been reached. False if the
 * referent is to be traced like any field. */
bool references_discover(struct trace *trace, ref reference, const struct shape *shape);
/* Once all that is strongly reachable is traced: clears references, revives what must be finalized, and adds to the
 * heap's pending list. */
void references_process(struct trace *trace);
/* After the collection: advances SoftReference's clock, and wakes the thread that enqueues. */
void references_publish(struct heap *heap);
