/* An active Reference's `discovered` field is free, so a collection links those that it finds through it; the same
 * field then links the pending list. A FinalReference keeps its referent, and is inactive once `next` is set. */
#include "vm/gc/references.h"
#include "vm/heap/sizing.h"
#include "vm/link/class.h"

static ref *field_of(const struct trace *trace, ref reference, uint32_t offset)
{
    return (ref *)((char *)object_address(trace->heap->base, reference) + offset);
}

static int64_t *soft_clock(const struct heap *heap)
{
    ref mirror = known.SoftReference ? class_mirror_ref(heap->base, known.SoftReference) : 0;
    return mirror ? (int64_t *)((char *)object_address(heap->base, mirror) + known.SoftReference_clock) : NULL;
}

void references_age_soft(struct trace *trace)
{
    const int64_t *clock = soft_clock(trace->heap);
    size_t budget = sizing_budget(trace->heap), free = budget - LESSER(budget, trace->heap->live_after_full);
    trace->soft_limit = (clock ? *clock : 0) - (int64_t)(free / MIB) * 1000;
}

static void push(const struct trace *trace, ref *list, ref reference)
{
    *field_of(trace, reference, known.Reference_discovered) = *list;
    *list = reference;
}

/* The caller goes on to change the reference's fields, so its card is marked. */
static ref pop(const struct trace *trace, ref *list)
{
    ref reference = *list;
    ref *link = field_of(trace, reference, known.Reference_discovered);
    *list = *link;
    *link = 0;
    card_mark(trace->heap->base, ref_offset(reference));
    return reference;
}

bool references_discover(struct trace *trace, ref reference, const struct shape *shape)
{
    if (*field_of(trace, reference, known.Reference_discovered))
        return false;
    if (shape->strength == STRENGTH_FINAL && *field_of(trace, reference, known.Reference_next))
        return false;
    if (shape->strength == STRENGTH_SOFT &&
        *(int64_t *)field_of(trace, reference, known.SoftReference_timestamp) >= trace->soft_limit)
        return false;
    push(trace, &trace->discovered[shape->strength], reference);
    return true;
}

static void make_pending(struct trace *trace, ref reference)
{
    ref pending = trace->heap->pending_references;
    push(trace, &pending, reference);
    trace->heap->pending_references = pending;
}

static void clear_unreached(struct trace *trace, enum reference_strength strength)
{
    while (trace->discovered[strength]) {
        ref reference = pop(trace, &trace->discovered[strength]);
        ref *referent = field_of(trace, reference, known.Reference_referent);
        if (!trace->has_reached(trace, referent)) {
            *referent = 0;
            make_pending(trace, reference);
        }
    }
}

/* All are judged before any is revived, so that objects that only reach each other are finalized together. */
static bool revive_finalizable(struct trace *trace)
{
    ref unreached = 0;
    while (trace->discovered[STRENGTH_FINAL]) {
        ref reference = pop(trace, &trace->discovered[STRENGTH_FINAL]);
        if (!trace->has_reached(trace, field_of(trace, reference, known.Reference_referent)))
            push(trace, &unreached, reference);
    }
    bool any = unreached != 0;
    while (unreached) {
        ref reference = pop(trace, &unreached);
        *field_of(trace, reference, known.Reference_next) = reference;
        make_pending(trace, reference);
        trace->keep.visit(&trace->keep, field_of(trace, reference, known.Reference_referent));
    }
    return any;
}

void references_process(struct trace *trace)
{
    do {
        clear_unreached(trace, STRENGTH_SOFT);
        clear_unreached(trace, STRENGTH_WEAK);
    } while (revive_finalizable(trace));
    clear_unreached(trace, STRENGTH_PHANTOM);
}

static void set_waiter(struct heap *heap, struct thread *waiter)
{
    pthread_mutex_lock(&heap->lock);
    heap->reference_waiter = waiter;
    pthread_mutex_unlock(&heap->lock);
}

static void wake_waiter(struct heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    if (heap->reference_waiter)
        thread_wake(heap->reference_waiter);
    pthread_mutex_unlock(&heap->lock);
}

void references_publish(struct heap *heap)
{
    int64_t *clock = soft_clock(heap);
    if (clock)
        *clock = (monotonic_nanos() - heap->isolate->started_nanos) / 1000000;
    if (heap->pending_references)
        wake_waiter(heap);
}

void heap_call_attendant(struct isolate *isolate)
{
    isolate->heap->attendant_is_called = true;
    wake_waiter(isolate->heap);
}

ref heap_take_pending_references(struct thread *self)
{
    return atomic_exchange(&self->isolate->heap->pending_references, 0);
}

bool heap_has_pending_references(struct thread *self)
{
    return self->isolate->heap->pending_references != 0;
}

void heap_wait_for_pending_references(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    set_waiter(heap, self);
    for (;;) {
        uint32_t seen = self->wakeups;
        if (atomic_exchange(&heap->attendant_is_called, false))
            self->isolate->hooks->attend(self);
        if (thread_failed(self) || heap->pending_references || !thread_block(self, seen, 0))
            break;
    }
    set_waiter(heap, NULL);
}
