#include "vm/heap/sizing.h"

#include "vm/heap/old_space.h"

#include <sys/mman.h>

#define EDEN_SMALLEST (16 * KIB)
#define EDEN_FIRST_HOSTED (128 * KIB)
#define EDEN_FIRST_ALONE MIB
#define HUGE_PAGE_EDEN (16 * MIB)
#define HUGE_PAGE_OLD (64 * MIB)
#define HUGE_PAGE_BUDGET (128 * MIB)
#define MILLISECOND_BUDGET (64 * MIB)
#define WORTH_PREFAULTING (256 * KIB)
#define LARGEST_FORESEEN (16 * MIB)
#define RELEASED_IN_A_PAUSE (4 * MIB)

enum {
    /* Cards, starts, mark bits and the table of regions take less than this fraction of the heap. */
    SIDE_TABLE_SHARE = 28,
    /* Eden grows while collecting it takes more than 1/40 of the time, and shrinks while it takes less than 1/400. */
    BUSY_SHARE = 40,
    QUIET_SHARE = 400,
    SLIGHT_EDEN_SHARE = 32, /* of the old space: an eden below this grows four times as readily */
    /* The same for the growth of the old space between cycles. */
    BUSY_CYCLE_SHARE = 12,
    QUIET_CYCLE_SHARE = 64,
    /* Fresh pages take the kernel about this long to supply, so eden doubles only once collecting has cost as much. */
    NANOS_PER_FRESH_PAGE = 2000,
    /* What a pause takes beyond this is due to the tables, whatever eden's size. */
    MOST_NANOS_PER_SURVIVING_BYTE = 10,
    MOST_NANOS_PER_YOUNG_CARD = 400,
    PAUSE_GOAL_MILLIS = 10,
    /* If less than this fraction of the promoted objects outlive the horizon, that is taken to hold
     * for so many collections. */
    BRIEF_SHARE = 3,
    BRIEF_COLLECTIONS = 32,
    /* The goal gives way by this factor if pauses take more than that share of the time, and longer ones would not. */
    GOAL_STRETCH = 4,
    SWAMPED_SHARE = 5,
    /* A cycle that leaves less than this fraction of the budget for the old space has the next clear soft references.
     */
    PRESSED_SHARE = 8,
    /* With less than this fraction of the budget free, full collections are futile; and cycles with less than that. */
    FUTILE_SHARE = 50,
    FUTILE_CYCLE_SHARE = 12,
    FUTILE_CYCLES_ALLOWED = 2,
    FREQUENT_LARGE_OBJECTS = 4,
    COPIED_BYTES_PER_NANO = 5,
    BULKY_TRIAL_CYCLES = 32,
};

static size_t first_eden(const struct heap *heap)
{
    return heap->isolate->is_hosted || heap->image ? EDEN_FIRST_HOSTED : EDEN_FIRST_ALONE;
}

static size_t first_growth(const struct heap *heap)
{
    return 16 * first_eden(heap);
}

static size_t between(size_t least, size_t value, size_t most)
{
    return LESSER(GREATER(value, least), most);
}

void sizing_start(struct heap *heap)
{
    const struct isolate *isolate = heap->isolate;
    heap->machine_bytes = heap->image ? isolate->origin->heap->machine_bytes : options_machine_memory();
    heap->eden_wanted = first_eden(heap);
    heap->least_growth = GREATER(first_growth(heap), isolate->options.initial_heap_bytes / 2);
    heap->runway = SIZE_MAX;
    heap->cycle_ended = monotonic_nanos();
    heap->tenure = MAXIMUM_TENURE;
    sizing_resize(heap, 0);
}

size_t sizing_budget(const struct heap *heap)
{
    const struct isolate *isolate = heap->isolate;
    const struct vm_options *options = &isolate->options;
    size_t limit = isolate_memory_limit(isolate), budget = options->max_heap_bytes;
    if (!budget && options->max_ram_percentage > 0)
        budget = (size_t)((double)(limit ? limit : heap->machine_bytes) * options->max_ram_percentage / 100);
    if (!budget)
        budget = limit ? limit : GREATER(heap->machine_bytes / 4, options->initial_heap_bytes);
    if (limit) {
        size_t left = minus(limit, minus(isolate->memory_used, heap->charged));
        budget = LESSER(budget, left - left / SIDE_TABLE_SHARE);
    }
    return LESSER(budget, HEAP_MAXIMUM);
}

/* A small heap's goal is shorter: 0.8 ms up to 64 MiB, and the full 10 ms from about 230 MiB. */
static int64_t pause_goal(const struct heap *heap, size_t budget)
{
    double size = (double)budget / MILLISECOND_BUDGET, millis = heap->isolate->options.pause_goal_millis;
    return (int64_t)(1e6 * (millis > 0 ? millis : LESSER(0.8 * GREATER(size * size, 1), PAUSE_GOAL_MILLIS)));
}

size_t sizing_survivor_bytes(const struct heap *heap)
{
    return heap_eden_bytes(heap) / 4;
}

static size_t young_committed(const struct heap *heap)
{
    size_t bytes = heap->eden_committed - EDEN_START;
    for (size_t i = 0; i < COUNT_OF(heap->survivors); i++)
        bytes += heap->survivors[i].committed - heap->survivors[i].start;
    return bytes;
}

size_t sizing_committed(const struct heap *heap)
{
    return young_committed(heap) + heap->old.committed;
}

/* Room */

/* Eden, the survivors, and a copy of all that is in them. */
static size_t needed_for_eden(size_t eden)
{
    return eden / 2 * 5;
}

/* What no region and no survivor takes. Holes do not count here: what is promoted might fit none of them. */
static size_t spare(const struct heap *heap, size_t budget)
{
    return minus(budget, heap->old.occupied + space_used(&heap->survivors[heap->occupied]));
}

/* The part of the budget that the old space is to leave alone. */
static size_t young_reserve(const struct heap *heap, size_t budget)
{
    size_t free = minus(budget, heap->live);
    return between(free / 8, needed_for_eden(heap->eden_wanted), free / 3);
}

static size_t room(const struct heap *heap, size_t budget)
{
    return minus(spare(heap, budget) + heap->old.hole_bytes, young_reserve(heap, budget));
}

size_t sizing_room(const struct heap *heap)
{
    return room(heap, sizing_budget(heap));
}

bool sizing_has_room(struct heap *heap, size_t bytes)
{
    size_t budget = sizing_budget(heap);
    return room(heap, budget) > bytes &&
           spare(heap, budget) >= bytes + GREATER(young_reserve(heap, budget) / 4, EDEN_SMALLEST) &&
           old_has_addresses(heap, bytes);
}

bool sizing_old_may_take(struct heap *heap, size_t bytes)
{
    return sizing_has_room(heap, bytes) && !sizing_cycle_is_due(heap, bytes) &&
           spare(heap, sizing_budget(heap)) >= bytes + 2 * heap_eden_bytes(heap);
}

bool sizing_fits(struct heap *heap, size_t bytes)
{
    return spare(heap, sizing_budget(heap)) >= bytes + EDEN_SMALLEST && old_has_addresses(heap, bytes);
}

bool sizing_is_tight(const struct heap *heap, size_t bytes)
{
    size_t budget = sizing_budget(heap);
    return minus(spare(heap, budget), bytes) < budget / FUTILE_SHARE;
}

/* Cycles */

/* By how much the old space may outgrow what is live before a cycle begins, if the budget is far off. */
static size_t growth(const struct heap *heap)
{
    return GREATER(heap->live, heap->least_growth) + 2 * heap->eden_wanted;
}

/* A bulky object in eden costs a copy if it survives. In the old space it brings the next cycle nearer. */
static bool bulky_objects_are_cheaper_old(const struct heap *heap)
{
    double cycle_nanos = (double)(heap->counts.cycles ? (size_t)heap->cycle_nanos : heap->old.used);
    return heap->bulky_survival / COPIED_BYTES_PER_NANO >
           cycle_nanos / (double)LESSER(growth(heap), sizing_budget(heap) / 2);
}

bool sizing_cycle_may_help(const struct heap *heap, size_t bytes)
{
    size_t budget = sizing_budget(heap);
    return heap->clears_soft || (heap->futile_cycles < FUTILE_CYCLES_ALLOWED &&
                                 minus(budget, heap->live + bytes) > budget / FUTILE_CYCLE_SHARE);
}

bool sizing_cycle_is_due(const struct heap *heap, size_t bytes)
{
    if (heap->phase != PHASE_IDLE)
        return false;
    size_t budget = sizing_budget(heap), used = heap->old.used + bytes;
    size_t left = minus(room(heap, budget), bytes + heap->promoted), free = minus(budget, heap->live);
    size_t runway = between(free / 16, heap->runway, free / 3);
    bool is_near = left <= runway && minus(used, heap->used_after_marking) > left / 8;
    return (is_near || minus(used, heap->live) >= growth(heap)) && sizing_cycle_may_help(heap, 0);
}

size_t sizing_allowance(const struct heap *heap)
{
    return LESSER(sizing_room(heap) / 8 * 7, growth(heap) / 2);
}

void sizing_cycle_begins(struct heap *heap)
{
    heap->cpu_at_cycle = heap->background_nanos;
    heap->allocated_at_cycle = heap->allocated;
}

void sizing_marking_ends(struct heap *heap, size_t traced, size_t grown)
{
    heap->live = traced;
    heap->used_after_marking = heap->old.used;
    heap->runway = grown * 2;
    size_t budget = sizing_budget(heap);
    heap->clears_soft =
        !heap->clears_soft && minus(budget, heap->old.used + young_reserve(heap, budget)) < budget / PRESSED_SHARE;
}

void sizing_cycle_ends(struct heap *heap)
{
    int64_t now = monotonic_nanos(), work = heap->background_nanos - heap->cpu_at_cycle;
    size_t budget = sizing_budget(heap), gained = minus(heap->old.used, heap->used_after_marking);
    if (work * BUSY_CYCLE_SHARE > now - heap->cycle_ended)
        heap->least_growth = LESSER(2 * GREATER(heap->least_growth, heap->live / 2), budget);
    else if (work * QUIET_CYCLE_SHARE < now - heap->cycle_ended)
        heap->least_growth = GREATER(heap->least_growth / 2, first_growth(heap));
    heap->cycle_ended = now;
    heap->cycle_nanos = work;
    heap->bulky_cycles = heap->bulky_cycles && bulky_objects_are_cheaper_old(heap) ? heap->bulky_cycles - 1 : 0;
    heap->futile_cycles = room(heap, budget) + gained < budget / FUTILE_SHARE ? heap->futile_cycles + 1 : 0;
    heap->futile_collections = 0;
    pthread_mutex_lock(&heap->lock);
    heap->counts.cycles++;
    pthread_mutex_unlock(&heap->lock);
}

void sizing_compaction_ends(struct heap *heap)
{
    heap->live = heap->used_after_marking = heap->old.used;
    heap->futile_cycles = 0;
    heap->clears_soft = false;
    heap->promoted = heap->survived = 0;
    old_release(heap, SIZE_MAX);
}

/* Eden */

static size_t largest_eden(const struct heap *heap, size_t reserved)
{
    size_t bytes = minus(spare(heap, sizing_budget(heap)), reserved) / 5 * 2;
    if (heap_is_stressed(heap, STRESS_MARK))
        bytes = LESSER(bytes, EDEN_FIRST_ALONE / 2);
    return LESSER(LESSER(bytes, (YOUNG_START - heap->old.top) / 4), EDEN_MAXIMUM);
}

size_t sizing_horizon(const struct heap *heap)
{
    return GREATER(LESSER(minus(sizing_budget(heap), heap->live) / 4, EDEN_MAXIMUM), 4 * heap_eden_bytes(heap));
}

/* An eden as large as the horizon would have had only `living` to copy. A goal that the user has set does not give way.
 */
void sizing_note_lifetimes(struct heap *heap, size_t promoted, size_t living)
{
    if (living > promoted / 2)
        heap->brief_collections = heap->stretches_goal = false;
    if (living > promoted / BRIEF_SHARE)
        return;
    bool would_fit = (double)living * heap->nanos_per_survivor_byte < (double)(GOAL_STRETCH * heap->pause_goal);
    heap->brief_collections = BRIEF_COLLECTIONS;
    heap->stretches_goal |=
        heap->pause_share * SWAMPED_SHARE > 1 && would_fit && !heap->isolate->options.pause_goal_millis;
}

/* A long pause whose survivors do not last shows that the large eden is still of use. */
static void age_brief_lives(struct heap *heap, int64_t pause_nanos)
{
    if (!heap->brief_collections)
        return;
    bool is_confirmed = !heap->lasting_collections && pause_nanos > heap->pause_goal / 4;
    heap->brief_collections = is_confirmed ? BRIEF_COLLECTIONS : heap->brief_collections - 1;
    heap->stretches_goal &= heap->brief_collections > 0;
}

/* Pauses vary, so eden is sized for a part of the goal: a small one if a larger eden would spare no object its copy.
 * Where the threads alone take longer than that, eden may take as long again. */
static size_t eden_for_goal(const struct heap *heap)
{
    double share = heap->lasting_collections && !heap->brief_collections ? 0.25 : 0.6;
    double nanos = share * (heap->stretches_goal ? GOAL_STRETCH : 1) * (double)heap->pause_goal;
    double bytes = GREATER(nanos, heap->fixed_nanos) / GREATER(heap->nanos_per_eden_byte, 1e-6);
    return bytes < EDEN_MAXIMUM ? (size_t)bytes : EDEN_MAXIMUM;
}

static size_t granule(const struct heap *heap)
{
    return heap->has_huge_pages ? HUGE_PAGE_BYTES : PAGE_BYTES;
}

static void use_huge_pages_for(struct heap *heap, size_t eden)
{
    size_t least_eden = heap->has_huge_pages ? HUGE_PAGE_EDEN / 32 : HUGE_PAGE_EDEN;
    bool wanted =
        (eden >= least_eden || heap->old.occupied >= HUGE_PAGE_OLD) && sizing_budget(heap) >= HUGE_PAGE_BUDGET;
    if (wanted == heap->has_huge_pages)
        return;
    heap->has_huge_pages = wanted;
    (void)madvise(heap->base + heap->old.start, HEAP_RESERVED - heap->old.start,
                  wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    if (wanted)
        old_commit_huge_pages(heap);
}

/* It takes two more mappings, so it is for the part of the old space that only a large heap has. */
static void use_huge_pages_for_marks(struct heap *heap)
{
    size_t skipped = HUGE_PAGE_BUDGET >> BITMAP_SHIFT;
    if (heap->has_huge_marks || heap->old.top < 2 * HUGE_PAGE_BUDGET)
        return;
    heap->has_huge_marks = true;
    (void)madvise((char *)heap_marks(heap->base) + skipped, BITMAP_BYTES - skipped, MADV_HUGEPAGE);
}

static void release_young(struct heap *heap, size_t from, size_t to)
{
    char *cards = (char *)heap_cards(heap->base);
    if (from >= to)
        return;
    prefault_cut(heap, from, to);
    heap_discard(heap->base + from, heap->base + to);
    heap_discard(cards + (from >> CARD_SHIFT), cards + align_up(to >> CARD_SHIFT, PAGE_BYTES));
}

/* Eden's size wavers, so it keeps the pages of up to twice that, if there is room. */
static void set_eden(struct heap *heap, size_t bytes, size_t largest)
{
    use_huge_pages_for(heap, bytes);
    heap->eden_end = EDEN_START + GREATER(bytes & ~(PAGE_BYTES - 1), EDEN_SMALLEST);
    size_t needed = align_up(heap->eden_end, granule(heap));
    size_t allowed = align_up(EDEN_START + LESSER(2 * bytes << heap->eden_is_halved, largest), granule(heap));
    size_t end = GREATER(LESSER(heap->eden_committed, allowed), needed);
    release_young(heap, end, heap->eden_committed);
    if (end > heap->eden_committed && heap->eden_committed > EDEN_START)
        prefault_request(heap, PREFAULT_EDEN, heap->eden_committed, end);
    heap->eden_touched = LESSER(heap->eden_touched, end);
    heap->eden_committed = end;
}

bool sizing_grow_eden_for(struct heap *heap, size_t bytes)
{
    size_t wanted = 4 * bytes, largest = largest_eden(heap, 0);
    if (heap->bulky_cycles || ++heap->large_allocations < FREQUENT_LARGE_OBJECTS ||
        wanted > LESSER(largest, eden_for_goal(heap)) || wanted <= heap_eden_bytes(heap))
        return false;
    heap->eden_wanted = wanted;
    set_eden(heap, wanted, largest);
    sizing_settle(heap);
    return true;
}

void sizing_observe(struct heap *heap, size_t eden_used, int64_t pause_nanos, int64_t running_nanos)
{
    heap->pause_share += ((double)pause_nanos / (double)(pause_nanos + running_nanos + 1) - heap->pause_share) / 16;
    age_brief_lives(heap, pause_nanos);
    if (heap->eden_is_halved)
        return;
    size_t bytes = heap_eden_bytes(heap);
    int64_t busy_share = bytes < heap->old.used / SLIGHT_EDEN_SHARE ? 4 * BUSY_SHARE : BUSY_SHARE;
    heap->busy_nanos = pause_nanos * busy_share > running_nanos ? heap->busy_nanos + pause_nanos : 0;
    if ((size_t)heap->busy_nanos >= bytes / PAGE_BYTES * NANOS_PER_FRESH_PAGE) {
        heap->busy_nanos = 0;
        bytes *= 2;
    } else if (pause_nanos * QUIET_SHARE < running_nanos) {
        bytes -= bytes / 8;
    }
    if (heap->bulky_allocated > eden_used / 4) {
        heap->bulky_survival +=
            ((double)heap->bulky_survived / (double)heap->bulky_allocated - heap->bulky_survival) / 4;
        heap->bulky_cycles = bulky_objects_are_cheaper_old(heap) ? BULKY_TRIAL_CYCLES : 0;
    }
    size_t explained = heap->survived * MOST_NANOS_PER_SURVIVING_BYTE + heap->young_cards * MOST_NANOS_PER_YOUNG_CARD;
    int64_t fixed = LESSER(heap->thread_nanos, pause_nanos);
    heap->fixed_nanos += ((double)fixed - heap->fixed_nanos) / 4;
    double rate = (double)LESSER((size_t)(pause_nanos - fixed), explained) / (double)eden_used;
    if (heap->survived > eden_used / BUSY_SHARE)
        heap->nanos_per_survivor_byte = rate * (double)eden_used / (double)heap->survived;
    heap->nanos_per_eden_byte += (rate - heap->nanos_per_eden_byte) * (rate > heap->nanos_per_eden_byte ? 0.5 : 0.125);
    heap->eden_wanted =
        GREATER(LESSER(bytes, eden_for_goal(heap)), LESSER(first_eden(heap), (size_t)heap->pause_goal / 4));
    heap->large_allocations = 0;
}

void sizing_forget_activity(struct heap *heap)
{
    heap->eden_wanted = EDEN_FIRST_HOSTED;
    heap->least_growth = first_growth(heap);
    heap->brief_collections = heap->stretches_goal = false;
    heap->promoted = heap->survived = heap->large_allocations = 0;
    old_release(heap, SIZE_MAX);
    /* Whole ranges, so that the kernel can drop their page tables too. */
    bool has_survivors = space_used(&heap->survivors[heap->occupied]) > 0;
    release_young(heap, has_survivors ? EDEN_START : YOUNG_START, has_survivors ? heap->eden_committed : HEAP_RESERVED);
    heap->eden_committed = heap->eden_touched = EDEN_START;
    if (heap->phase == PHASE_IDLE)
        heap_discard(heap->base - SCRATCH_BELOW, heap->base - MARKS_BELOW + BITMAP_BYTES);
}

/* The spaces and the account */

static void trim_survivors(struct heap *heap, size_t largest_eden)
{
    size_t spare = heap->survived ? LESSER(2 * sizing_survivor_bytes(heap), largest_eden / 4) : 0;
    for (struct space *space = heap->survivors; space < heap->survivors + COUNT_OF(heap->survivors); space++) {
        size_t kept = align_up(space->start + GREATER(space_used(space), spare), granule(heap));
        release_young(heap, kept, space->committed);
        space->committed = LESSER(space->committed, kept);
    }
}

/* The most that the old space may have committed, and leave enough for the next young collection. */
static size_t old_ceiling(const struct heap *heap)
{
    return minus(sizing_budget(heap), GREATER(young_committed(heap), needed_for_eden(heap_eden_bytes(heap))));
}

/* The next collections are expected to copy as much as the last one did. */
static size_t expected_promotion(const struct heap *heap)
{
    return heap->promoted < WORTH_PREFAULTING ? 0 : 2 * heap->promoted + 2 * granule(heap);
}

static void commit_old_ahead(struct heap *heap, size_t bytes)
{
    const struct old_space *old = &heap->old;
    if (bytes >= WORTH_PREFAULTING && old->committed + bytes + granule(heap) <= old_ceiling(heap) &&
        old->top + bytes <= OLD_SOFT_END)
        old_commit_ahead(heap, bytes);
}

/* A larger object may well stay unwritten in part, and so take no pages. */
void sizing_expect_more_like(struct heap *heap, size_t bytes)
{
    if (heap->has_huge_pages && bytes <= LARGEST_FORESEEN)
        commit_old_ahead(heap,
                         LESSER(2 * bytes, minus(2 * LARGEST_FORESEEN, heap->old.committed - heap->old.occupied)));
}

static void commit_ahead(struct heap *heap)
{
    const struct old_space *old = &heap->old;
    struct space *next = &heap->survivors[!heap->occupied];
    size_t bytes = heap->tenure ? LESSER(heap->survived, sizing_survivor_bytes(heap)) : 0;
    size_t end = align_up(next->start + bytes, granule(heap));
    if (bytes >= WORTH_PREFAULTING && end > next->committed) {
        prefault_request(heap, PREFAULT_SURVIVORS + !heap->occupied, next->committed, end);
        next->committed = end;
    }
    commit_old_ahead(heap, minus(expected_promotion(heap), old->committed - old->occupied + old->hole_bytes / 2));
}

void sizing_resize(struct heap *heap, size_t reserved)
{
    struct space *survivors = &heap->survivors[heap->occupied];
    size_t largest = largest_eden(heap, reserved);
    heap->bulky_allocated = 0;
    survivors->committed = GREATER(survivors->committed, align_up(survivors->top, granule(heap)));
    heap->pause_goal = pause_goal(heap, sizing_budget(heap));
    /* While lasting survivors are put to the test, a pause copies what two edens leave. */
    heap->eden_is_halved = heap->lasting_collections && (heap->tenure || space_used(survivors));
    set_eden(heap, LESSER(heap->eden_wanted, largest) >> heap->eden_is_halved, largest);
    trim_survivors(heap, largest);
    /* Free regions that the old space will not grow into before the next cycle ends go back, a few at a time. */
    size_t needed = GREATER(heap->live + 2 * growth(heap), heap->old.occupied + 2 * expected_promotion(heap));
    size_t unneeded = minus(heap->old.committed, needed);
    if (unneeded && heap->old.committed > heap->old.occupied)
        old_release(heap, LESSER(unneeded, RELEASED_IN_A_PAUSE * (heap->has_huge_pages ? 8 : 1)));
    commit_ahead(heap);
    use_huge_pages_for_marks(heap);
    sizing_settle(heap);
}

void sizing_settle(struct heap *heap)
{
    size_t excess = minus(heap->old.committed, old_ceiling(heap));
    if (excess && heap->old.committed > heap->old.occupied)
        old_release(heap, excess);
    size_t bytes = sizing_committed(heap);
    bytes += bytes / SIDE_TABLE_SHARE;
    isolate_charge_anyway(heap->isolate, (int64_t)(bytes - heap->charged));
    heap->charged = bytes;
}
