/* What surrounds every collection, and the ways to ask for one. */
#include "vm/gc/cards.h"
#include "vm/gc/cycle.h"
#include "vm/gc/lifetimes.h"
#include "vm/gc/mark.h"
#include "vm/heap/root_tables.h"
#include "vm/heap/sizing.h"
#include "vm/jdk/jdk.h"
#include "vm/link/class.h"
#include "vm/runtime/monitor.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>

#define COLLECTOR_STACK_BYTES (32 * KIB)
#define QUICK_TO_COMPACT_BYTES (32 * MIB)
#define QUIET_BYTES (256 * KIB)
#define TRIM_WORTH_BYTES (48 * KIB)
#define LIVE_BYTES_PER_QUIET_LOOK (256 * MIB) /* the longer a trim takes, the longer it waits */

enum {
    /* Under stress, collections take up to this many times as long as the program. */
    STRESS_SLOWDOWN = 8,
    STRESS_VERIFY_PERIOD = 16,
    STRESS_CYCLE_PERIOD = 13,
    STRESS_FULL_PERIOD = 61,
    POISON = 0xdb,
    TRIM_WORTH_SHARE = 8, /* of what is live */
    LONG_PAUSE_NANOS = 1000000,
};

static void collect_young(struct heap *heap, bool promotes_all)
{
    gc_scavenge(heap, promotes_all);
    for (struct thread *thread = heap->isolate->threads; thread; thread = thread->next) {
        set_allocation_buffer(thread, 0, 0);
        thread->eden_bytes_taken = 0;
    }
    if (heap_is_stressed(heap, STRESS_COLLECTOR))
        memset(heap->base + EDEN_START, POISON, heap->eden_top - EDEN_START);
    heap->allocated = heap_allocated(heap);
    heap->eden_touched = GREATER(heap->eden_touched, heap->eden_top);
    heap->eden_top = EDEN_START;
}

/* Returns a word on what it did for the cycle, or NULL. */
static const char *collect_young_in_cycle(struct heap *heap, enum collection_kind kind)
{
    bool is_idle = heap->phase == PHASE_IDLE, is_mixed = heap->phase == PHASE_SWEEPING && heap->groups;
    collect_young(heap, is_idle && kind == COLLECT_BEGIN_WHOLE_CYCLE);
    lifetimes_watch(heap);
    if (is_idle && (kind != COLLECT_YOUNG || heap_is_stressed(heap, STRESS_MARK))) {
        cycle_begin(heap);
        return "Concurrent Start";
    }
    const char *step = cycle_advance(heap);
    return is_mixed ? "Mixed" : step;
}

static void collect_all(struct heap *heap, enum collection_kind kind)
{
    cycle_abandon(heap);
    collect_young(heap, true);
    cards_clear(heap);
    mark_begin(heap, kind == COLLECT_EVERYTHING);
    mark_roots(heap, true);
    mark_finish(heap, TO_THE_END);
    team_run(heap->team, mark_clear_dead, NULL, TO_THE_END);
    gc_compact(heap, kind == COLLECT_FULL);
    mark_unload_classes(heap);
    team_run(heap->team, mark_clear_dead, NULL, TO_THE_END);
    roots_shrink(heap->roots);
    lifetimes_forget(heap);
}

struct pause {
    bool is_full;
    const char *cause, *step;
    int64_t start, nanos, cpu_nanos;
    struct heap_usage before;
};

static void log_pause(struct heap *heap, const struct pause *pause)
{
    size_t committed = sizing_committed(heap), unit = committed < 16 * MIB ? KIB : MIB;
    char letter = unit == KIB ? 'K' : 'M';
    isolate_log(heap->isolate, "gc", "GC(%" PRIu64 ") Pause %s%s%s (%s) %zu%c->%zu%c(%zu%c) %.3fms, CPU %.3fms",
                heap_pause_count(heap) - 1, pause->is_full ? "Full" : "Young", pause->step ? ", " : "",
                pause->step ? pause->step : "", pause->cause, pause->before.used / unit, letter, heap_used(heap) / unit,
                letter, committed / unit, letter, (double)pause->nanos / 1e6,
                (double)(heap->cpu_nanos - heap->cpu_logged) / 1e6);
    heap->cpu_logged = heap->cpu_nanos;
}

static void account_for(struct heap *heap, const struct pause *pause)
{
    struct collector_counts *counts = &heap->counts;
    pthread_mutex_lock(&heap->lock);
    *(pause->is_full ? &counts->full_collections : &counts->young_collections) += 1;
    *(pause->is_full ? &counts->full_nanos : &counts->young_nanos) += pause->nanos;
    counts->longest_pause_nanos = GREATER(counts->longest_pause_nanos, pause->nanos);
    heap->cpu_nanos += pause->cpu_nanos;
    heap->last_pause_nanos = pause->is_full ? 0 : pause->cpu_nanos;
    /* A change to eden would not shorten the time spent waiting for a processor. */
    if (pause->is_full)
        sizing_compaction_ends(heap);
    else if (pause->before.eden_used >= pause->before.eden_committed / 2)
        sizing_observe(heap, pause->before.eden_used, pause->cpu_nanos, pause->start - heap->last_pause_end);
    sizing_resize(heap, 0);
    pthread_mutex_unlock(&heap->lock);
}

static bool wants_verifying(const struct heap *heap, enum collection_kind kind)
{
    bool is_plain =
        kind == COLLECT_YOUNG && !heap->pace.wants_pause && !(heap->phase == PHASE_SWEEPING && heap->groups);
    if (heap_is_stressed(heap, STRESS_VERIFY))
        return true;
    return heap_is_stressed(heap, STRESS_GC) && (!is_plain || heap_pause_count(heap) % STRESS_VERIFY_PERIOD == 0);
}

void gc_collect(struct heap *heap, enum collection_kind kind, const char *cause)
{
    struct pause pause = { .is_full = kind >= COLLECT_FULL, .cause = cause, .start = monotonic_nanos() };
    int64_t cpu_start = thread_clock_nanos();
    team_begin_pause(heap->team, heap->last_pause_nanos > LONG_PAUSE_NANOS);
    heap->refine_end = 0;
    bool verifies = wants_verifying(heap, kind);
    if (verifies) {
        gc_verify(heap, "before a collection");
        cpu_start = thread_clock_nanos();
    }
    heap_get_usage(heap->isolate, &pause.before);
    monitors_drop_idle(heap->isolate, pause.is_full);
    if (pause.is_full)
        collect_all(heap, kind);
    else
        pause.step = collect_young_in_cycle(heap, kind);
    worklist_release_packets(heap->team);
    references_publish(heap);
    pause.nanos = monotonic_nanos() - pause.start;
    pause.cpu_nanos = thread_clock_nanos() - cpu_start;
    account_for(heap, &pause);

    if (heap->isolate->jdk)
        jdk_note_collection(heap->isolate, &pause.before, cause, pause.start);
    if (heap->isolate->options.verbose_gc)
        log_pause(heap, &pause);
    if (verifies)
        gc_verify(heap, "after a collection");
    team_end_pause(heap->team);
    heap->last_pause_end = monotonic_nanos();
}

/* The program's threads are woken first, to find the idle processors. One that is queued behind this thread instead
 * could wait until the next pause, so after a long one it is let in. */
void gc_resume(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    bool has_held_any = safepoint_end(self);
    cycle_resume(heap);
    if (has_held_any && heap->last_pause_nanos > LONG_PAUSE_NANOS)
        sched_yield();
}

void heap_collect(struct thread *self, const char *cause)
{
    safepoint_begin(self);
    gc_collect(self->isolate->heap, COLLECT_FULL, cause);
    gc_resume(self);
}

void heap_collect_beside(struct thread *self, const char *cause)
{
    if (heap_retained(self->isolate->heap) <= QUICK_TO_COMPACT_BYTES)
        heap_collect(self, cause);
    else
        (void)!cycle_run(self, cause);
}

void heap_begin_cycle(struct thread *self, const char *cause)
{
    safepoint_begin(self);
    gc_collect(self->isolate->heap, COLLECT_BEGIN_WHOLE_CYCLE, cause);
    gc_resume(self);
}

bool heap_is_in_cycle(const struct thread *self)
{
    return self->isolate->heap->phase != PHASE_IDLE;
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
    gc_resume(self);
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
    walk_range(heap->base, heap->old.start, heap->old.packed_top, visitor);
}

void heap_walk(struct thread *self, struct ref_visitor *visitor)
{
    safepoint_begin(self);
    gc_collect(self->isolate->heap, COLLECT_PACKED, "Heap Inspection");
    gc_walk(self->isolate->heap, visitor);
    gc_resume(self);
}

void heap_squeeze(struct thread *self)
{
    collect_and_release(self, COLLECT_EVERYTHING, "Memory Limit");
}

/* A large heap is compacted only if a cycle leaves much of it in holes, or in huge pages that are partly free. */
void heap_trim(struct thread *self)
{
    const struct heap *heap = self->isolate->heap;
    bool is_large = heap_retained(heap) > QUICK_TO_COMPACT_BYTES;
    if (is_large && !cycle_run(self, "Idle"))
        return;
    if (is_large)
        collect_and_release(self, COLLECT_YOUNG, "Idle");
    if (!is_large || minus(heap->old.committed, heap->old.used) > heap->old.used / TRIM_WORTH_SHARE)
        collect_and_release(self, COLLECT_PACKED, "Idle");
    char *frame = __builtin_frame_address(0); /* below it lie the collector's own */
    if (self->body)
        heap_discard(GREATER(frame - COLLECTOR_STACK_BYTES, (char *)self->stack_floor), frame - KIB);
}

bool heap_wants_trim(struct isolate *isolate)
{
    struct heap *heap = isolate->heap;
    pthread_mutex_lock(&heap->lock);
    uint64_t allocated = heap_allocated(heap);
    uint64_t lately = allocated - heap->allocated_at_look, since_trim = allocated - heap->allocated_at_trim;
    size_t live = heap->live;
    heap->allocated_at_look = allocated;
    pthread_mutex_unlock(&heap->lock);
    heap->quiet_looks = lately < LESSER(since_trim / 8, QUIET_BYTES) ? heap->quiet_looks + 1 : 0;
    return since_trim > TRIM_WORTH_BYTES + live / TRIM_WORTH_SHARE &&
           heap->quiet_looks > live / LIVE_BYTES_PER_QUIET_LOOK;
}

void heap_stress(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    if (likely(!heap_is_stressed(heap, STRESS_GC)) || monotonic_nanos() < heap->next_stress)
        return;
    safepoint_begin(self);
    int64_t start = monotonic_nanos();
    uint64_t count = heap_pause_count(heap);
    if (count % STRESS_FULL_PERIOD == 0 || !sizing_has_room(heap, 0))
        gc_collect(heap, COLLECT_FULL, "Stress");
    else
        gc_collect(heap, count % STRESS_CYCLE_PERIOD == 0 ? COLLECT_BEGIN_CYCLE : COLLECT_YOUNG, "Stress");
    heap->next_stress = heap->last_pause_end + (heap->last_pause_end - start) / STRESS_SLOWDOWN;
    gc_resume(self);
}
