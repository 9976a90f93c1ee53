/* An active Reference's `discovered` field is free, so a trace links those that it finds through it, and the last one
 * to itself; the same field then links the pending list. A FinalReference keeps its referent, and is inactive once
 * `next` is set. */
#include "vm/gc/references.h"

#include "vm/gc/gc.h"
#include "vm/heap/sizing.h"
#include "vm/link/class.h"

enum { REFERENCES_BETWEEN_LOOKS = 128 };
/* The list that no strength needs holds the FinalReferences whose objects are to be revived. */
#define CHOSEN STRENGTH_NONE

static ref *field_of(const struct trace *trace, ref reference, uint32_t offset)
{
    return (ref *)((char *)object_address(trace->heap->base, reference) + offset);
}

static void set_field(const struct trace *trace, ref reference, uint32_t offset, ref value)
{
    gc_store(field_of(trace, reference, offset), value);
    card_mark(trace->heap->base, ref_offset(reference) + offset);
}

static int64_t *soft_clock(const struct heap *heap)
{
    ref mirror = known.SoftReference ? class_mirror_ref(heap->base, known.SoftReference) : 0;
    return mirror ? (int64_t *)((char *)object_address(heap->base, mirror) + known.SoftReference_clock) : NULL;
}

int64_t references_soft_limit(const struct heap *heap)
{
    const int64_t *clock = soft_clock(heap);
    return (clock ? *clock : 0) - (int64_t)(minus(sizing_budget(heap), heap->live) / MIB) * 1000;
}

/* False if it is on a list already. */
static bool push(const struct trace *trace, ref *list, ref reference)
{
    ref *link = field_of(trace, reference, known.Reference_discovered);
    if (!__sync_bool_compare_and_swap(link, 0, *list ? *list : reference))
        return false;
    *list = reference;
    return true;
}

static ref pop(const struct trace *trace, ref *list)
{
    ref reference = *list, *link = field_of(trace, reference, known.Reference_discovered);
    gc_store(list, *link == reference ? 0 : *link);
    gc_store(link, 0);
    return reference;
}

bool references_discover(const struct trace *trace, struct worker *worker, ref reference, const struct shape *shape)
{
    if (shape->strength == STRENGTH_FINAL &&
        (trace->is_reviving || gc_load(field_of(trace, reference, known.Reference_next))))
        return false;
    if (shape->strength == STRENGTH_SOFT &&
        *(volatile int64_t *)field_of(trace, reference, known.SoftReference_timestamp) >= trace->soft_limit)
        return false;
    /* Marking meets a Reference again whenever its card is written. */
    return push(trace, &worker->discovered[trace->generation][shape->strength], reference) ||
           trace->generation == GENERATION_OLD;
}

static void make_pending(const struct trace *trace, ref reference)
{
    ref pending = trace->heap->pending_references;
    do
        set_field(trace, reference, known.Reference_discovered, pending);
    while (!atomic_compare_exchange_weak(&trace->heap->pending_references, &pending, reference));
}

/* The program may clear it at the same moment, and then it is not to be enqueued. */
static void judge_first(const struct trace *trace, ref *lists, enum reference_strength strength)
{
    ref reference = pop(trace, &lists[strength]), *referent = field_of(trace, reference, known.Reference_referent);
    if (trace->has_reached(trace, referent))
        return;
    if (strength == STRENGTH_FINAL)
        push(trace, &lists[CHOSEN], reference);
    else if (__atomic_exchange_n(referent, 0, __ATOMIC_SEQ_CST))
        make_pending(trace, reference);
}

static bool judge_lists(const struct trace *trace, struct worker *worker, ref *lists, enum reference_strength last)
{
    for (unsigned strength = STRENGTH_SOFT, count = 0; strength <= last; strength++) {
        while (lists[strength]) {
            if (++count % REFERENCES_BETWEEN_LOOKS == 0 && !worker_goes_on(worker))
                return false;
            judge_first(trace, lists, strength);
        }
    }
    return true;
}

static bool judge_up_to(const struct trace *trace, struct worker *worker, enum reference_strength last)
{
    FOR_WORKERS (owner, worker->team) {
        if (atomic_exchange(&owner->lists_are_claimed, true))
            continue;
        bool is_done = judge_lists(trace, worker, owner->discovered[trace->generation], last);
        owner->lists_are_claimed = false;
        if (!is_done)
            return true;
    }
    return false;
}

bool references_await(const struct trace *trace, enum reference_strength first, enum reference_strength last)
{
    FOR_WORKERS (worker, trace->heap->team)
        for (unsigned strength = first; strength <= last; strength++)
            if (gc_load(&worker->discovered[trace->generation][strength]))
                return true;
    return false;
}

/* All are judged before any is revived, so that objects that only reach each other are finalized together. */
bool references_judge(struct worker *worker, void *context)
{
    return judge_up_to(context, worker, STRENGTH_FINAL);
}

bool references_revive_some(const struct trace *trace, struct worker *worker, struct ref_visitor *keep)
{
    unsigned count = 0;
    FOR_WORKERS (owner, worker->team) {
        ref *list = &owner->discovered[trace->generation][CHOSEN];
        if (count || !trace->is_reviving || atomic_exchange(&owner->lists_are_claimed, true))
            continue;
        for (; *list && count < REFERENCES_BETWEEN_LOOKS; count++) {
            ref reference = pop(trace, list);
            set_field(trace, reference, known.Reference_next, reference);
            keep->visit(keep, field_of(trace, reference, known.Reference_referent));
            card_mark(trace->heap->base, ref_offset(reference) + known.Reference_referent);
            make_pending(trace, reference);
        }
        owner->lists_are_claimed = false;
    }
    return count;
}

bool references_clear(struct worker *worker, void *context)
{
    return judge_up_to(context, worker, STRENGTH_PHANTOM);
}

void references_forget(const struct trace *trace)
{
    FOR_WORKERS (worker, trace->heap->team)
        for (unsigned list = CHOSEN; list <= STRENGTH_PHANTOM; list++)
            while (worker->discovered[trace->generation][list])
                pop(trace, &worker->discovered[trace->generation][list]);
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
    if (!heap->pending_references)
        return;
    heap->last_enqueued = monotonic_nanos();
    wake_waiter(heap);
}

int64_t heap_last_enqueued(const struct isolate *isolate)
{
    return isolate->heap->last_enqueued;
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
