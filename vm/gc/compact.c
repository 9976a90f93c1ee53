/* A full collection slides live objects down in address order. An object's new place follows from the mark bits alone:
 * the count of bits before it (Kermany and Petrank, "The Compressor", PLDI 2006). The team goes over the regions three
 * times: to count their bits, to update the references in them, and to move their bytes. */
#include "vm/gc/cards.h"
#include "vm/gc/team.h"
#include "vm/heap/root_tables.h"

#include <sched.h>
#include <string.h>

enum { GAP_SHARE = 32, REGIONS_AT_A_TIME = 4 };

struct compaction;
typedef void region_step(const struct compaction *compaction, size_t index);

struct compaction {
    struct ref_visitor visitor;
    struct heap *heap;
    char *base;
    ref first_moved; /* all below is live */
    bool has_gaps;   /* the move will touch so many new pages that it must give others back as it goes */
    region_step *step;
    size_t at_a_time;
    _Atomic size_t cursor;
};

/* For each word of marks, how many are set before it in its region. */
static ALWAYS_INLINE uint16_t *counts_before(char *base)
{
    return (uint16_t *)(base - TABLES_BELOW);
}

static bool take_steps(struct worker *worker, void *context)
{
    struct compaction *compaction = context;
    size_t index, end;
    while (
        team_claim(&compaction->cursor, compaction->at_a_time, worker->heap->old.top >> REGION_SHIFT, &index, &end)) {
        for (; index < end; index++)
            if (region_at(compaction->base, index)->state != REGION_FREE)
                compaction->step(compaction, index);
        if (!worker_goes_on(worker))
            return true;
    }
    return false;
}

static void for_each_region(struct compaction *compaction, region_step *step, size_t at_a_time)
{
    compaction->step = step;
    compaction->at_a_time = at_a_time;
    compaction->cursor = compaction->heap->old.start >> REGION_SHIFT;
    team_run(compaction->heap->team, take_steps, compaction, TO_THE_END);
}

static COUNTS_BITS void count_marks(const struct compaction *compaction, size_t index)
{
    char *base = compaction->base;
    ref count = 0;
    for (size_t word = index * REGION_WORDS; word < (index + 1) * REGION_WORDS; word++) {
        counts_before(base)[word] = (uint16_t)count;
        count += (ref)__builtin_popcountll(heap_marks(base)[word]);
    }
    region_at(base, index)->free_bytes = (int32_t)(REGION_BYTES - ref_offset(count));
    region_at(base, index)->is_moving = true;
}

static size_t live_bytes(const struct region *region)
{
    return region->state == REGION_FREE ? 0 : REGION_BYTES - (size_t)region->free_bytes;
}

/* Returns the new top. */
static size_t plan(struct compaction *compaction)
{
    const struct old_space *old = &compaction->heap->old;
    size_t top = old->start;
    for (size_t index = old->start >> REGION_SHIFT; index < old->top >> REGION_SHIFT; index++) {
        region_at(compaction->base, index)->destination = offset_ref(top);
        top += live_bytes(region_at(compaction->base, index));
    }
    compaction->first_moved =
        (ref)bitmap_find(heap_marks(compaction->base), offset_ref(old->start), offset_ref(old->top), false);
    compaction->has_gaps = old->top - old->start - old->committed > old->committed / GAP_SHARE;
    return top;
}

static ALWAYS_INLINE COUNTS_BITS ref forwarded(char *base, ref object)
{
    uint64_t before = heap_marks(base)[object / WORD_BITS] & ~bits_from(object);
    return region_of(base, object)->destination + counts_before(base)[object / WORD_BITS] +
           (ref)__builtin_popcountll(before);
}

static ALWAYS_INLINE COUNTS_BITS void forward(void *context, ref *place)
{
    const struct compaction *compaction = context;
    if (*place >= compaction->first_moved)
        *place = forwarded(compaction->base, *place);
}

static COUNTS_BITS void forward_root(struct ref_visitor *visitor, ref *place)
{
    forward(visitor, place);
}

static ALWAYS_INLINE COUNTS_BITS void update_object(const struct window *window, char *object)
{
    window_each_reference(window, object, forward);
}

static COUNTS_BITS void update_region(const struct compaction *compaction, size_t index)
{
    struct compaction local = { .base = compaction->base, .first_moved = compaction->first_moved };
    char *low = local.base + (index << REGION_SHIFT);
    if (live_bytes(region_at(local.base, index)))
        window_each_object(compaction->heap, &(struct window){ low, low + REGION_BYTES, local.first_moved, &local },
                           ONLY_MARKED, update_object);
}

/* Regions are claimed in order, and each waits only for lower ones, so the lowest never waits. */
static void wait_for_destination(char *base, size_t index)
{
    const struct region *region = region_at(base, index);
    size_t to = ref_offset(region->destination), end = to + live_bytes(region);
    for (size_t lower = to >> REGION_SHIFT; lower < index && lower << REGION_SHIFT < end; lower++)
        while (__atomic_load_n(&region_at(base, lower)->is_moving, __ATOMIC_ACQUIRE))
            sched_yield();
}

static COUNTS_BITS void move_starts(char *base, size_t index)
{
    uint64_t *starts = heap_starts(base), moved[REGION_WORDS + 1] = { 0 };
    size_t first = region_at(base, index)->destination / WORD_BITS;
    for (size_t word = index * REGION_WORDS; word < (index + 1) * REGION_WORDS; word++) {
        for (uint64_t live = starts[word] & heap_marks(base)[word]; live; live &= live - 1) {
            ref to = forwarded(base, (ref)(word * WORD_BITS + (size_t)__builtin_ctzll(live)));
            moved[to / WORD_BITS - first] |= (uint64_t)1 << to % WORD_BITS;
        }
        starts[word] = 0;
    }
    wait_for_destination(base, index);
    for (size_t i = 0; i < COUNT_OF(moved); i++)
        if (moved[i])
            bitmap_or(&starts[first + i], moved[i], SHARED);
}

static void move_region(const struct compaction *compaction, size_t index)
{
    char *base = compaction->base;
    uint64_t *marks = heap_marks(base);
    size_t low = index << REGION_SHIFT, to = ref_offset(region_at(base, index)->destination);
    move_starts(base, index);
    for (size_t at = offset_ref(low), end = offset_ref(low + REGION_BYTES);
         (at = bitmap_find(marks, at, end, true)) < end;) {
        size_t from = ref_offset((ref)at);
        at = bitmap_find(marks, at, end, false);
        if (to != from)
            memmove(base + to, base + from, ref_offset((ref)at) - from);
        to += ref_offset((ref)at) - from;
    }
    memset(marks + index * REGION_WORDS, 0, REGION_WORDS * sizeof *marks);
    if (compaction->has_gaps && to <= low)
        heap_discard(base + low, base + low + REGION_BYTES);
    __atomic_store_n(&region_at(base, index)->is_moving, false, __ATOMIC_RELEASE);
}

void gc_compact(struct heap *heap)
{
    struct compaction compaction = { .visitor = { forward_root }, .heap = heap, .base = heap->base };
    for_each_region(&compaction, count_marks, 16 * (size_t)REGIONS_AT_A_TIME);
    size_t top = plan(&compaction);
    gc_visit_runtime_roots(heap, &compaction.visitor);
    roots_visit(heap->roots, ROOT_STRONG, &compaction.visitor);
    roots_visit(heap->roots, ROOT_WEAK, &compaction.visitor);
    cards_visit_template(heap, &compaction.visitor);
    for_each_region(&compaction, update_region, REGIONS_AT_A_TIME);
    for_each_region(&compaction, move_region, 1);
    cards_clear(heap);
    team_empty_allocators(heap->team);
    old_repack(heap, top);
    heap_discard(heap->base - TABLES_BELOW, heap->base - MARKS_BELOW);
}
