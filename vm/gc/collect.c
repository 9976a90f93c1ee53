/* What surrounds every collection, and the ways to ask for one. */
#include "vm/gc/references.h"
#include "vm/heap/root_tables.h"
#include "vm/heap/sizing.h"
#include "vm/jdk/jdk.h"
#include "vm/link/class.h"
#include "vm/runtime/monitor.h"

#include <inttypes.h>
#include <string.h>

#define QUIET_BYTES (256 * KIB)
#define TRIM_WORTH_BYTES (48 * KIB)
#define LIVE_BYTES_PER_QUIET_LOOK (64 * MIB) /* the longer a trim takes, the longer it waits */

enum {
    /* Under stress, collections take up to this many times as long as the program. */
    STRESS_SLOWDOWN = 8,
    STRESS_VERIFY_PERIOD = 16,
    STRESS_FULL_PERIOD = 61,
    POISON = 0xdb,
};

void gc_visit_runtime_roots(struct heap *heap, struct ref_visitor *visitor)
{
    monitors_visit(heap->isolate, visitor);
    isolate_visit_threads(heap->isolate, visitor);
    visitor->visit(visitor, (ref *)&heap->pending_references);
}

static bool is_stressed(const struct heap *heap)
{
    return heap->isolate->options.stress & STRESS_GC;
}

static uint64_t collection_count(const struct heap *heap)
{
    return heap->young_collections + heap->full_collections;
}

static void empty_eden(struct heap *heap)
{
    for (struct thread *thread = heap->isolate->threads; thread; thread = thread->next)
        set_allocation_buffer(thread, 0, 0);
    if (is_stressed(heap))
        memset(heap->base + EDEN_START, POISON, heap->eden_top - EDEN_START);
    heap->eden_touched = GREATER(heap->eden_touched, heap->eden_top);
    heap->eden_top = EDEN_START;
}

static void log_collection(struct heap *heap, const char *kind, const char *cause, size_t before, int64_t nanos)
{
    size_t unit = sizing_committed(heap) < 16 * MIB ? KIB : MIB;
    char letter = unit == KIB ? 'K' : 'M';
    isolate_log(heap->isolate, "gc", "GC(%" PRIu64 ") Pause %s (%s) %zu%c->%zu%c(%zu%c) %.3fms",
                collection_count(heap) - 1, kind, cause, before / unit, letter, heap_used(heap) / unit, letter,
                sizing_committed(heap) / unit, letter, (double)nanos / 1e6);
}

void gc_collect(struct heap *heap, enum collection_kind kind, const char *cause)
{
    bool verifies = is_stressed(heap) && (kind != COLLECT_YOUNG || collection_count(heap) % STRESS_VERIFY_PERIOD == 0);
    if (verifies)
        gc_verify(heap, "before a collection");
    int64_t start = monotonic_nanos(), work = -thread_clock_nanos();
    size_t before = heap_used(heap);
    struct heap_usage usage;
    heap_get_usage(heap->isolate, &usage);
    bool was_filled = heap->eden_top - EDEN_START >= (heap->eden_end - EDEN_START) / 2;
    bool is_full = kind != COLLECT_YOUNG && gc_compact(heap, kind == COLLECT_EVERYTHING);
    if (is_full) {
        classes_unload_dead(heap->isolate);
        roots_sweep(heap->roots);
    } else {
        gc_scavenge(heap);
    }
    empty_eden(heap);
    references_publish(heap);
    int64_t pause = monotonic_nanos() - start;
    work += thread_clock_nanos(); /* a larger eden would not shorten the time spent waiting for a processor */

    pthread_mutex_lock(&heap->lock);
    if (is_full) {
        heap->live_after_full = space_used(&heap->old);
        heap->full_collections++;
        heap->full_nanos += pause;
    } else {
        if (was_filled)
            sizing_observe(heap, work, start - heap->last_collection_end);
        heap->young_collections++;
        heap->young_nanos += pause;
    }
    heap->allocated += before - heap->used_after_collection;
    heap->used_after_collection = heap_used(heap);
    sizing_settle(heap);
    sizing_resize(heap, 0);
    pthread_mutex_unlock(&heap->lock);

    if (heap->isolate->jdk)
        jdk_note_collection(heap->isolate, &usage, cause, start);
    if (heap->isolate->options.verbose_gc)
        log_collection(heap, is_full ? "Full" : "Young", cause, before, pause);
    if (verifies)
        gc_verify(heap, "after a collection");
    heap->last_collection_end = monotonic_nanos();
}

void heap_collect(struct thread *self, const char *cause)
{
    safepoint_begin(self);
    gc_collect(self->isolate->heap, COLLECT_FULL, cause);
    safepoint_end(self);
}

static void collect_and_release(struct thread *self, enum collection_kind kind, const char *cause)
{
    struct heap *heap = self->isolate->heap;
    safepoint_begin(self);
    gc_collect(heap, kind, cause);
    pthread_mutex_lock(&heap->lock);
    sizing_forget_activity(heap);
    sizing_resize(heap, 0);
    heap->allocated_at_trim = heap->allocated;
    pthread_mutex_unlock(&heap->lock);
    safepoint_end(self);
}

static void walk_range(char *base, size_t start, size_t end, struct ref_visitor *visitor)
{
    for (size_t at = start; at < end; at += heap_object_bytes(base, offset_ref(at)))
        visitor->visit(visitor, &(ref){ offset_ref(at) });
}

void gc_walk(struct heap *heap, struct ref_visitor *visitor)
{
    if (heap->image)
        walk_range(heap->base, NULL_GUARD_BYTES, heap->image->top, visitor);
    walk_range(heap->base, heap->old.start, heap->old.top, visitor);
}

void heap_walk(struct thread *self, struct ref_visitor *visitor)
{
    safepoint_begin(self);
    gc_collect(self->isolate->heap, COLLECT_FULL, "Heap Inspection");
    gc_walk(self->isolate->heap, visitor);
    safepoint_end(self);
}

void heap_squeeze(struct thread *self)
{
    collect_and_release(self, COLLECT_EVERYTHING, "Memory Limit");
}

void heap_trim(struct thread *self)
{
    collect_and_release(self, COLLECT_FULL, "Idle");
}

bool heap_wants_trim(struct isolate *isolate)
{
    struct heap *heap = isolate->heap;
    pthread_mutex_lock(&heap->lock);
    uint64_t allocated = heap->allocated + heap_used(heap) - heap->used_after_collection;
    uint64_t lately = allocated - heap->allocated_at_look, since_trim = allocated - heap->allocated_at_trim;
    size_t live = heap->live_after_full;
    heap->allocated_at_look = allocated;
    pthread_mutex_unlock(&heap->lock);
    heap->quiet_looks = lately < LESSER(since_trim / 8, QUIET_BYTES) ? heap->quiet_looks + 1 : 0;
    return since_trim > TRIM_WORTH_BYTES + live / 8 && heap->quiet_looks > live / LIVE_BYTES_PER_QUIET_LOOK;
}

void heap_stress(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    if (likely(!is_stressed(heap)) || monotonic_nanos() < heap->next_stress)
        return;
    safepoint_begin(self);
    int64_t start = monotonic_nanos();
    bool is_full = collection_count(heap) % STRESS_FULL_PERIOD == 0 || !sizing_old_may_grow(heap, 0);
    gc_collect(heap, is_full ? COLLECT_FULL : COLLECT_YOUNG, "Stress");
    heap->next_stress = heap->last_collection_end + (heap->last_collection_end - start) / STRESS_SLOWDOWN;
    safepoint_end(self);
}
