/* A full collection slides live objects down in address order. An object's new place follows from the mark bits alone:
 * the count of bits before it (Kermany and Petrank, "The Compressor", PLDI 2006). The team goes over the regions three
 * times: to count their bits, to update the references in them, and to move their bytes. */
#include "vm/gc/cards.h"
#include "vm/gc/root_walk.h"
#include "vm/gc/team.h"

#include <sched.h>
#include <string.h>

enum { GAP_SHARE = 32, DENSE_WASTE_SHARE = 64, REGIONS_READ_AT_A_TIME = 32, REGIONS_MOVED_AT_A_TIME = 4 };

struct compaction;
typedef void region_step(const struct compaction *compaction, const struct worker *worker, size_t first, size_t end);

struct compaction {
    struct ref_visitor visitor;
    struct heap *heap;
    char *base;
    size_t dense_end; /* the regions below this one stay as they are */
    size_t waste;     /* their dead bytes */
    ref first_moved;
    bool has_gaps; /* the move will touch so many new pages that it must give others back as it goes */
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
        compaction->step(compaction, worker, index, end);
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

static COUNTS_BITS void count_marks(const struct compaction *compaction, const struct worker *worker UNUSED,
                                    size_t first, size_t end)
{
    char *base = compaction->base;
    for (size_t index = first; index < end; index++) {
        struct region *region = region_at(base, index);
        ref count = 0;
        bool is_used = region->state != REGION_FREE;
        region->is_moving = true;
        for (size_t word = index * REGION_WORDS; is_used && word < (index + 1) * REGION_WORDS; word++) {
            counts_before(base)[word] = (uint16_t)count;
            count += (ref)__builtin_popcountll(heap_marks(base)[word]);
        }
        region->free_bytes = (int32_t)(REGION_BYTES - ref_offset(count));
    }
}

static size_t live_bytes(const struct region *region)
{
    return REGION_BYTES - (size_t)region->free_bytes;
}

/* The most regions that waste little, and end with a full one. */
static void find_dense_part(struct compaction *compaction)
{
    const struct old_space *old = &compaction->heap->old;
    size_t waste = 0, bytes = 0;
    for (size_t index = old->start >> REGION_SHIFT; index < old->top >> REGION_SHIFT; index++) {
        size_t dead = (size_t)region_at(compaction->base, index)->free_bytes;
        waste += dead;
        bytes += REGION_BYTES;
        if (waste <= bytes / DENSE_WASTE_SHARE && dead <= REGION_BYTES / DENSE_WASTE_SHARE) {
            compaction->dense_end = index + 1;
            compaction->waste = waste;
        }
    }
}

/* Returns the new top. */
static size_t plan(struct compaction *compaction)
{
    const struct old_space *old = &compaction->heap->old;
    size_t start = compaction->dense_end << REGION_SHIFT, top = start;
    for (size_t index = compaction->dense_end; index < old->top >> REGION_SHIFT; index++) {
        region_at(compaction->base, index)->destination = offset_ref(top);
        top += live_bytes(region_at(compaction->base, index));
    }
    compaction->first_moved =
        (ref)bitmap_find(heap_marks(compaction->base), offset_ref(start), offset_ref(old->top), false);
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

static COUNTS_BITS void update_regions(const struct compaction *compaction, const struct worker *worker, size_t first,
                                       size_t end)
{
    struct compaction local = { .base = compaction->base, .first_moved = compaction->first_moved };
    struct window window = { local.base + (first << REGION_SHIFT), local.base + (end << REGION_SHIFT),
                             local.first_moved, &local };
    window_each_object(worker->heap, &window, ONLY_MARKED, update_object);
}

/* A few regions on the move. Their live bytes go to [to, end), of which what lies below `low` may still hold bytes that
 * another worker has yet to read. That part then waits in the stash, so that nobody has to wait for this worker. */
struct move {
    size_t low, high, to, end;
    size_t stashed;
    char *stash;
    uint64_t starts[REGIONS_MOVED_AT_A_TIME * REGION_WORDS + 2];
};

static bool destination_is_free(char *base, const struct move *move)
{
    for (size_t at = move->to & ~(REGION_BYTES - 1); at < LESSER(move->low, move->end); at += REGION_BYTES)
        if (__atomic_load_n(&region_at(base, at >> REGION_SHIFT)->is_moving, __ATOMIC_ACQUIRE))
            return false;
    return true;
}

static COUNTS_BITS void take_starts(char *base, struct move *move)
{
    uint64_t *starts = heap_starts(base);
    for (size_t word = move->low >> CARD_SHIFT; word < move->high >> CARD_SHIFT; word++) {
        if (!starts[word])
            continue;
        uint64_t marks = heap_marks(base)[word];
        size_t first = forwarded(base, (ref)(word * WORD_BITS)) - (move->to >> CARD_SHIFT) * WORD_BITS;
        uint64_t packed = marks == ALL_BITS ? starts[word] : 0;
        for (uint64_t live = marks == ALL_BITS ? 0 : starts[word] & marks; live; live &= live - 1)
            packed |= (uint64_t)1 << __builtin_popcountll(marks & ((live & -live) - 1));
        move->starts[first / WORD_BITS] |= packed << first % WORD_BITS;
        if (first % WORD_BITS)
            move->starts[first / WORD_BITS + 1] |= packed >> (WORD_BITS - first % WORD_BITS);
        starts[word] = 0;
    }
}

static void slide(char *base, const struct move *move)
{
    const uint64_t *marks = heap_marks(base);
    size_t done = 0;
    for (size_t at = offset_ref(move->low), end = offset_ref(move->high);
         (at = bitmap_find(marks, at, end, true)) < end;) {
        size_t from = ref_offset((ref)at);
        at = bitmap_find(marks, at, end, false);
        size_t bytes = ref_offset((ref)at) - from, stashed = LESSER(bytes, minus(move->stashed, done));
        if (stashed)
            memcpy(move->stash + done, base + from, stashed);
        if (move->to + done != from)
            memmove(base + move->to + done + stashed, base + from + stashed, bytes - stashed);
        done += bytes;
    }
}

static void leave_in_place(char *base, size_t index)
{
    for (size_t word = index * REGION_WORDS; word < (index + 1) * REGION_WORDS; word++) {
        if (heap_starts(base)[word] & ~heap_marks(base)[word])
            heap_starts(base)[word] &= heap_marks(base)[word];
        heap_marks(base)[word] = 0;
    }
}

static void move_regions(const struct compaction *compaction, const struct worker *worker, size_t first, size_t end)
{
    char *base = compaction->base;
    for (; first < LESSER(end, compaction->dense_end); first++)
        leave_in_place(base, first);
    if (first == end)
        return;
    struct move move = {
        .low = first << REGION_SHIFT,
        .high = end << REGION_SHIFT,
        .to = ref_offset(region_at(base, first)->destination),
        .end = ref_offset(region_at(base, end - 1)->destination) + live_bytes(region_at(base, end - 1)),
        .stash = base - MARKS_BELOW - (worker->number + 1) * (REGIONS_MOVED_AT_A_TIME * REGION_BYTES),
    };
    move.stashed = destination_is_free(base, &move) ? 0 : LESSER(move.low, move.end) - move.to;
    take_starts(base, &move);
    slide(base, &move);
    if (move.end > move.to)
        memset(heap_marks(base) + first * REGION_WORDS, 0, (move.high - move.low) >> BITMAP_SHIFT);
    if (compaction->has_gaps && move.end <= move.low)
        heap_discard(base + move.low, base + move.high);
    for (size_t index = first; index < end; index++)
        __atomic_store_n(&region_at(base, index)->is_moving, false, __ATOMIC_RELEASE);

    while (!destination_is_free(base, &move))
        sched_yield();
    memcpy(base + move.to, move.stash, move.stashed);
    for (size_t i = 0; i < COUNT_OF(move.starts); i++)
        if (move.starts[i])
            bitmap_or(&heap_starts(base)[(move.to >> CARD_SHIFT) + i], move.starts[i], SHARED);
}

void gc_compact(struct heap *heap, bool may_leave_gaps)
{
    struct compaction compaction = {
        .visitor = { forward_root }, .heap = heap, .base = heap->base, .dense_end = heap->old.start >> REGION_SHIFT
    };
    for_each_region(&compaction, count_marks, REGIONS_READ_AT_A_TIME);
    if (may_leave_gaps)
        find_dense_part(&compaction);
    size_t top = plan(&compaction);
    gc_visit_roots_together(heap, ALL_ROOTS, &compaction.visitor);
    cards_visit_template(heap, &compaction.visitor);
    for_each_region(&compaction, update_regions, REGIONS_READ_AT_A_TIME);
    for_each_region(&compaction, move_regions, REGIONS_MOVED_AT_A_TIME);
    cards_clear(heap);
    team_empty_allocators(heap->team);
    old_repack(heap, top);
    heap->old.used -= compaction.waste;
    heap_discard(heap->base - TABLES_BELOW, heap->base - MARKS_BELOW);
}
