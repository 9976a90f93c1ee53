#include "vm/gc/cycle.h"

#include "vm/gc/evacuation.h"
#include "vm/gc/lifetimes.h"
#include "vm/gc/mark.h"
#include "vm/gc/refine.h"
#include "vm/heap/sizing.h"

enum {
    FINISHING_SHARE = 4, /* of the pause goal; it doubles with each attempt that runs out of time */
    MOST_DOUBLINGS = 16,
    ASSIST_NANOS = 250000,
    ASSIST_NANOS_PER_BYTE = 8,
    IDLE_WAIT_NANOS = 100000,
};

static bool sweep(struct worker *worker, void *context UNUSED)
{
    while (old_sweep_next(worker->heap))
        if (!worker_goes_on(worker))
            return true;
    return false;
}

static bool work_in_background(struct worker *worker, void *context UNUSED)
{
    struct heap *heap = worker->heap;
    bool has_more = false, is_drained = false;
    if (refine_some_cards(worker))
        return true;
    if (heap->phase == PHASE_MARKING) {
        has_more = mark_in_background(worker, &is_drained);
    } else if (heap->phase == PHASE_CLEARING) {
        has_more = mark_clear_dead(worker, NULL);
        is_drained = !has_more && !references_await(&heap->marking->trace, STRENGTH_SOFT, STRENGTH_PHANTOM);
        /* Enqueuing the references has written to each. */
        if (is_drained && refine_begin_pass(heap, heap->pace.refinements)) {
            heap->pace.refinements++;
            return true;
        }
    } else if (heap->phase == PHASE_SWEEPING) {
        has_more = sweep(worker, NULL);
    }
    if (is_drained)
        heap->pace.wants_pause = true;
    return has_more;
}

bool cycle_open(struct heap *heap)
{
    heap->marking = calloc(1, sizeof *heap->marking);
    heap->team = team_open(heap, work_in_background);
    return heap->marking && heap->team;
}

void cycle_close(struct heap *heap)
{
    prefault_stop(heap);
    team_close(heap->team);
    free(heap->marking);
    lifetimes_forget(heap);
    heap->team = NULL;
    heap->marking = NULL;
}

/* `work` bytes are to be marked or swept before the old space has grown by its allowance. */
static void enter(struct heap *heap, enum phase phase, size_t work)
{
    heap->phase = phase;
    heap->pace = (struct pace){ .used = heap->old.used, .work = work + 1, .allowance = sizing_allowance(heap) + 1 };
}

void cycle_begin(struct heap *heap)
{
    evacuation_choose(heap);
    mark_begin(heap, heap->clears_soft);
    mark_roots(heap, true);
    sizing_cycle_begins(heap);
    enter(heap, PHASE_MARKING, (LESSER(heap->live, heap->old.used) + heap->old.used) / 2);
}

static void begin_clearing(struct heap *heap)
{
    size_t traced = heap->marking->bytes;
    heap->old.used = traced + heap->pace.promoted;
    sizing_marking_ends(heap, traced, heap->pace.promoted + heap->pace.allocated);
    lifetimes_judge(heap);
    mark_hide_unmarked(heap, true);
    enter(heap, PHASE_CLEARING, 0);
    mark_unload_classes(heap);
}

static bool finish_clearing(struct heap *heap, int64_t deadline)
{
    if (!team_run(heap->team, mark_clear_dead, NULL, deadline))
        return false;
    mark_hide_unmarked(heap, false);
    team_empty_allocators(heap->team);
    old_begin_sweep(heap);
    enter(heap, PHASE_SWEEPING, heap->old.top - heap->old.start);
    return true;
}

static void end(struct heap *heap)
{
    old_end_sweep(heap);
    enter(heap, PHASE_IDLE, 0);
}

static bool is_swept(const struct heap *heap)
{
    return heap->phase == PHASE_SWEEPING && heap->old.swept >= heap->old.sweep_end;
}

const char *cycle_advance(struct heap *heap)
{
    struct pace *pace = &heap->pace;
    pace->promoted += heap->promoted;
    if (is_swept(heap) && !heap->groups) {
        end(heap);
        sizing_cycle_ends(heap);
        return "Concurrent End";
    }
    if (!atomic_exchange(&pace->wants_pause, false))
        return NULL;
    int64_t deadline = monotonic_nanos() + (heap->pause_goal / FINISHING_SHARE << pace->attempts);
    pace->attempts += pace->attempts < MOST_DOUBLINGS;
    if (heap->phase == PHASE_MARKING) {
        mark_roots(heap, false);
        if (!mark_finish(heap, deadline))
            return heap->marking->is_judging ? "Remark, Judging" : "Remark, Unfinished";
        begin_clearing(heap);
        if (heap_is_stressed(heap, STRESS_MARK))
            return "Remark, Clearing";
    }
    return finish_clearing(heap, deadline) ? "Remark" : "Remark, Clearing";
}

/* Once marking has ended, classes are gone whose dead instances remain: the cycle must then be seen through. */
void cycle_abandon(struct heap *heap)
{
    if (heap->phase == PHASE_MARKING)
        mark_abandon(heap);
    if (heap->phase == PHASE_CLEARING)
        finish_clearing(heap, TO_THE_END);
    if (heap->phase == PHASE_SWEEPING)
        team_run(heap->team, sweep, NULL, TO_THE_END);
    evacuation_abandon(heap);
    end(heap);
}

void cycle_resume(struct heap *heap)
{
    if (heap->phase != PHASE_IDLE && !is_swept(heap))
        team_offer_background(heap->team);
}

/* What is in eden counts at the rate at which the last collection promoted. */
static bool is_behind(const struct heap *heap, size_t bytes)
{
    const struct pace *pace = &heap->pace;
    size_t eden_used = heap->eden_top - EDEN_START;
    double filled = (double)eden_used / (double)heap_eden_bytes(heap);
    double grown = (double)(minus(heap->old.used, pace->used) + bytes) + filled * (double)heap->promoted;
    if (is_swept(heap))
        return false;
    if (heap_is_stressed(heap, STRESS_MARK) && heap_pause_count(heap) % 4 == 0)
        return true;
    size_t done = heap->phase == PHASE_SWEEPING ? heap->old.swept - heap->old.start : heap->marking->bytes;
    /* A quarter of the allowance is the pool's head start. */
    return grown / (double)pace->allowance - 0.25 > 0.75 * (double)LESSER(done, pace->work) / (double)pace->work;
}

static bool assist(struct thread *self, int64_t nanos)
{
    struct heap *heap = self->isolate->heap;
    bool has_more = team_assist(heap->team, self, nanos);
    if (has_more)
        team_offer_background(heap->team);
    return has_more;
}

/* Of the threads that have seen the same need, only the first collects. */
static void pause_once(struct thread *self, enum collection_kind kind, const char *cause)
{
    struct heap *heap = self->isolate->heap;
    uint64_t seen = heap_pause_count(heap);
    if (!prefault_catch_up(self))
        return;
    safepoint_begin(self);
    if (heap_pause_count(heap) == seen)
        gc_collect(heap, kind, cause);
    gc_resume(self);
}

void cycle_keep_pace(struct thread *self, size_t bytes)
{
    struct heap *heap = self->isolate->heap;
    if (likely(heap->phase == PHASE_IDLE))
        return;
    /* A program that dirties cards as fast as marking looks at them is held back, more at each pass. */
    unsigned setbacks = heap->phase == PHASE_MARKING ? heap->marking->passes + heap->pace.attempts : 0;
    if (!heap->pace.wants_pause && (setbacks > 1 || is_behind(heap, bytes)))
        assist(self, GREATER(ASSIST_NANOS << LESSER(setbacks, 4), (int64_t)bytes * ASSIST_NANOS_PER_BYTE));
    /* The end of a sweep waits for the next young collection, unless the program is not filling eden. */
    if (heap->pace.wants_pause || (bytes && is_swept(heap)))
        pause_once(self, COLLECT_YOUNG, "Cycle");
}

/* Takes the cycle a little further. False if the thread is dying. */
static bool drive(struct thread *self, const char *cause)
{
    struct heap *heap = self->isolate->heap;
    if (heap->phase == PHASE_IDLE)
        pause_once(self, COLLECT_BEGIN_WHOLE_CYCLE, cause);
    else if (heap->pace.wants_pause || is_swept(heap))
        pause_once(self, COLLECT_YOUNG, cause);
    else if (!assist(self, 4 * (int64_t)ASSIST_NANOS) && !heap->pace.wants_pause)
        return thread_block(self, self->wakeups, deadline_after(IDLE_WAIT_NANOS));
    return thread_poll(self);
}

/* The cycle that is under way may keep what died before now; the one after it does not. */
static uint64_t count_after_whole_cycle(const struct heap *heap)
{
    return heap->counts.cycles + (heap->phase == PHASE_IDLE ? 1 : 2);
}

bool cycle_make_room(struct thread *self, size_t bytes)
{
    struct heap *heap = self->isolate->heap;
    uint64_t cycles = count_after_whole_cycle(heap), full = heap->counts.full_collections;
    while (heap->counts.cycles < cycles && heap->counts.full_collections == full && !sizing_has_room(heap, bytes) &&
           (heap->phase != PHASE_IDLE || sizing_cycle_may_help(heap, bytes)))
        if (!drive(self, "Allocation Stall"))
            return false;
    return true;
}

bool cycle_run(struct thread *self, const char *cause)
{
    struct heap *heap = self->isolate->heap;
    uint64_t cycles = count_after_whole_cycle(heap), full = heap->counts.full_collections;
    while (heap->counts.cycles < cycles && heap->counts.full_collections == full)
        if (!drive(self, cause))
            return false;
    return true;
}
