#include "vm/heap/old_space.h"

#include <string.h>

#define HUGE_PAGE_REGIONS (HUGE_PAGE_BYTES >> REGION_SHIFT)
/* A region with less than this free is taken for full. */
#define WORTH_FILLING_BYTES (REGION_BYTES / 64)

enum {
    SMALLEST_HOLE = 16,
    EXACT_BINS_END = 128, /* below this many bytes a bin holds one size, and above it a quarter of a doubling */
    /* How many holes an object passes over before it takes a fresh region, which the small ones then share. */
    SMALL_OBJECT_PATIENCE = 512,
    MEDIUM_OBJECT_PATIENCE = 16,
    MEDIUM_OBJECT_BYTES = 4096,
    HOLE_LOOKAHEAD = 6,
    SWEEP_STEP_REGIONS = 4,
    POISON = 0xdd,
};

/* At the start of free bytes. */
struct hole {
    ref next;
    uint32_t bytes;
    ref ahead; /* a later hole, to prefetch */
};

static struct hole *hole_at(const struct heap *heap, ref hole)
{
    return object_address(heap->base, hole);
}

static uint32_t first_region(const struct heap *heap)
{
    return (uint32_t)(heap->old.start >> REGION_SHIFT);
}

static uint32_t end_region(const struct heap *heap)
{
    return (uint32_t)(heap->old.top >> REGION_SHIFT);
}

static void forget_hints(struct old_space *old, uint32_t freed)
{
    old->first_free = LESSER(old->first_free, freed);
    old->run_hint_length = UINT32_MAX;
}

void old_open(struct heap *heap, size_t start)
{
    struct old_space *old = &heap->old;
    old->top = old->packed_top = old->start = align_up(start, REGION_BYTES);
    old->parity = REGION_EVEN;
    old->first_free = first_region(heap);
    forget_hints(old, old->first_free);
}

/* Regions. All of this is under the space's lock, or in a pause on one thread. */

static uint32_t commit_unit(const struct heap *heap)
{
    return heap->has_huge_pages ? HUGE_PAGE_REGIONS : 1;
}

static void commit(struct heap *heap, uint32_t index)
{
    uint32_t unit = commit_unit(heap), first = index / unit * unit;
    for (uint32_t i = GREATER(first, first_region(heap)); i < first + unit; i++) {
        struct region *region = region_at(heap->base, i);
        heap->old.committed += region->is_committed ? 0 : REGION_BYTES;
        region->is_committed = true;
    }
    heap->old.top = GREATER(heap->old.top, (size_t)(first + unit) << REGION_SHIFT);
}

void old_commit_huge_pages(struct heap *heap)
{
    pthread_mutex_lock(&heap->old.lock);
    for (uint32_t i = first_region(heap); i < end_region(heap); i++) {
        if (region_at(heap->base, i)->is_committed) {
            commit(heap, i);
            i |= HUGE_PAGE_REGIONS - 1;
        }
    }
    pthread_mutex_unlock(&heap->old.lock);
}

void old_commit_ahead(struct heap *heap, size_t bytes)
{
    struct old_space *old = &heap->old;
    pthread_mutex_lock(&old->lock);
    uint32_t first = old->first_free;
    while (region_at(heap->base, first)->is_committed)
        first++;
    uint32_t end = first;
    for (; (size_t)(end - first) << REGION_SHIFT < bytes && !region_at(heap->base, end)->is_committed; end++)
        continue;
    for (uint32_t i = first; i < end; i++)
        if (!region_at(heap->base, i)->is_committed)
            commit(heap, i);
    pthread_mutex_unlock(&old->lock);
    prefault_request(heap, PREFAULT_OLD, (size_t)first << REGION_SHIFT, (size_t)end << REGION_SHIFT);
}

/* The lowest run of free regions. No run of `run_hint_length` or more begins below `run_hint`. */
static uint32_t find_run(struct heap *heap, uint32_t length)
{
    struct old_space *old = &heap->old;
    uint32_t end = end_region(heap);
    while (old->first_free < end && region_at(heap->base, old->first_free)->state != REGION_FREE)
        old->first_free++;
    uint32_t first = length >= old->run_hint_length ? GREATER(old->run_hint, old->first_free) : old->first_free;
    for (uint32_t i = first; i < end && i < first + length; i++)
        if (region_at(heap->base, i)->state != REGION_FREE)
            first = i + 1;
    if (length > 1 && length <= old->run_hint_length) {
        old->run_hint = first;
        old->run_hint_length = length;
    }
    return first;
}

static uint32_t regions_for(size_t bytes)
{
    return (uint32_t)(align_up(bytes, REGION_BYTES) >> REGION_SHIFT);
}

bool old_has_addresses(struct heap *heap, size_t bytes)
{
    if (heap->old.top + bytes <= OLD_SOFT_END)
        return true;
    pthread_mutex_lock(&heap->old.lock);
    size_t start = (size_t)find_run(heap, regions_for(bytes)) << REGION_SHIFT;
    pthread_mutex_unlock(&heap->old.lock);
    return heap->old.top <= OLD_SOFT_END && start + bytes <= OLD_SOFT_END;
}

static size_t take_run(struct heap *heap, uint32_t length)
{
    struct old_space *old = &heap->old;
    pthread_mutex_lock(&old->lock);
    uint32_t first = find_run(heap, length);
    ASSERT((size_t)(first + length) << REGION_SHIFT <= YOUNG_START);
    for (uint32_t i = first; i < first + length; i++) {
        struct region *region = region_at(heap->base, i);
        if (!region->is_committed)
            commit(heap, i);
        region->free_bytes = 0;
        region->state = old->parity;
    }
    old->occupied += (size_t)length << REGION_SHIFT;
    pthread_mutex_unlock(&old->lock);
    return (size_t)first << REGION_SHIFT;
}

static void enqueue(struct heap *heap, uint32_t index)
{
    struct old_space *old = &heap->old;
    region_at(heap->base, index)->next = 0;
    *(old->queue_first ? &region_at(heap->base, old->queue_last)->next : &old->queue_first) = index;
    old->queue_last = index;
    old->swept_hole_bytes += (size_t)region_at(heap->base, index)->free_bytes;
    old->hole_bytes += (size_t)region_at(heap->base, index)->free_bytes;
}

static ref take_holes(struct old_space *old, struct region *region)
{
    ref holes = region->holes;
    region->holes = 0;
    old->hole_bytes -= holes ? (size_t)region->free_bytes : 0;
    return holes;
}

static ref dequeue(struct heap *heap)
{
    struct old_space *old = &heap->old;
    ref holes = 0;
    pthread_mutex_lock(&old->lock);
    while (!holes && old->queue_first) {
        struct region *region = region_at(heap->base, old->queue_first);
        old->queue_first = region->next;
        holes = take_holes(old, region);
    }
    pthread_mutex_unlock(&old->lock);
    return holes;
}

void old_withhold(struct heap *heap, struct region *region, uint8_t candidate)
{
    take_holes(&heap->old, region);
    region->candidate = candidate;
    region->remembered = 0;
}

static bool is_spare(const struct heap *heap, uint32_t first, uint32_t end)
{
    bool has_pages = false;
    for (uint32_t i = first; i < end; i++) {
        if (region_at(heap->base, i)->state != REGION_FREE)
            return false;
        has_pages |= region_at(heap->base, i)->is_committed;
    }
    return has_pages;
}

static void discard_table(void *table, size_t shift, size_t start, size_t end)
{
    heap_discard((char *)table + (start >> shift), (char *)table + (end >> shift));
}

static void discard_regions(struct heap *heap, uint32_t first, uint32_t end)
{
    if (first == end)
        return;
    size_t from = (size_t)first << REGION_SHIFT, to = (size_t)end << REGION_SHIFT;
    heap_discard(heap->base + from, heap->base + to);
    /* Nothing lies above the top, so there the tables' last pages can go too. */
    to = to == heap->old.top ? LESSER(align_up(to, HUGE_PAGE_BYTES), YOUNG_START) : to;
    discard_table(heap_cards(heap->base), CARD_SHIFT, from, to);
    discard_table(heap_starts(heap->base), BITMAP_SHIFT, from, to);
    discard_table(heap_marks(heap->base), BITMAP_SHIFT, from, to);
}

size_t old_release(struct heap *heap, size_t bytes)
{
    struct old_space *old = &heap->old;
    pthread_mutex_lock(&old->lock);
    size_t before = old->committed;
    uint32_t unit = commit_unit(heap), low = end_region(heap), high = low;
    while (low > first_region(heap) && before - old->committed < bytes && old->committed > old->occupied) {
        uint32_t next = GREATER((low - 1) / unit * unit, first_region(heap));
        if (!is_spare(heap, next, low)) {
            discard_regions(heap, low, high);
            high = low = next;
        }
        while (low > next) {
            struct region *region = region_at(heap->base, --low);
            old->committed -= region->is_committed ? REGION_BYTES : 0;
            region->is_committed = region->is_dirty = false;
        }
    }
    discard_regions(heap, low, high);
    while (old->top > old->start && !region_at(heap->base, end_region(heap) - 1)->is_committed)
        old->top -= REGION_BYTES;
    forget_hints(old, end_region(heap));
    size_t released = before - old->committed;
    pthread_mutex_unlock(&old->lock);
    return released;
}

/* Allocation */

static unsigned bin_of(size_t bytes)
{
    if (bytes < EXACT_BINS_END)
        return (unsigned)(bytes >> REF_SHIFT);
    unsigned power = 63U - (unsigned)__builtin_clzll(bytes);
    return LESSER(4 * (power - 3) + (unsigned)(bytes >> (power - 2) & 3), WORD_BITS - 1);
}

static void put_in_bin(struct heap *heap, struct old_allocator *allocator, ref hole, size_t bytes)
{
    unsigned bin = bin_of(bytes);
    *hole_at(heap, hole) = (struct hole){ allocator->bins[bin], (uint32_t)bytes, 0 };
    allocator->bins[bin] = hole;
    allocator->filled_bins |= (uint64_t)1 << bin;
}

/* About the smallest that fits. */
static ref take_from_bins(struct heap *heap, struct old_allocator *allocator, size_t bytes)
{
    unsigned bin = bin_of(bytes);
    uint64_t fitting = allocator->filled_bins & bits_from(bin);
    if (bytes >= EXACT_BINS_END && allocator->bins[bin] && hole_at(heap, allocator->bins[bin])->bytes < bytes)
        fitting &= fitting - 1;
    if (!fitting)
        return 0;
    bin = (unsigned)__builtin_ctzll(fitting);
    ref hole = allocator->bins[bin];
    allocator->bins[bin] = hole_at(heap, hole)->next;
    if (allocator->bins[bin])
        __builtin_prefetch(hole_at(heap, allocator->bins[bin]), 1);
    else
        allocator->filled_bins &= ~((uint64_t)1 << bin);
    return hole;
}

static ref next_unseen(struct heap *heap, struct old_allocator *allocator)
{
    if (!allocator->unseen)
        allocator->unseen = dequeue(heap);
    /* A little sweeping may turn up holes or free regions; the rest is not for a pause to wait for. */
    if (!allocator->unseen && heap->old.committed == heap->old.occupied && old_sweep_next(heap))
        allocator->unseen = dequeue(heap);
    ref hole = allocator->unseen;
    if (hole) {
        const char *ahead = (char *)hole_at(heap, hole_at(heap, hole)->ahead);
        __builtin_prefetch(ahead, 1);
        __builtin_prefetch(ahead + 64, 1);
        __builtin_prefetch(ahead + 128, 1);
        allocator->unseen = hole_at(heap, hole)->next;
    }
    return hole;
}

static ref find_hole(struct heap *heap, struct old_allocator *allocator, size_t bytes)
{
    ref hole = take_from_bins(heap, allocator, bytes);
    unsigned patience = bytes < MEDIUM_OBJECT_BYTES ? SMALL_OBJECT_PATIENCE : MEDIUM_OBJECT_PATIENCE;
    while (!hole && patience-- && (hole = next_unseen(heap, allocator))) {
        if (hole_at(heap, hole)->bytes < bytes) {
            put_in_bin(heap, allocator, hole, hole_at(heap, hole)->bytes);
            hole = 0;
        }
    }
    return hole;
}

static void move_to(struct heap *heap, struct old_allocator *allocator, size_t start, size_t bytes)
{
    size_t rest = allocator->end - allocator->top;
    if (rest >= SMALLEST_HOLE) {
        put_in_bin(heap, allocator, offset_ref(allocator->top), rest);
        region_of(heap->base, offset_ref(allocator->top))->free_bytes += (int32_t)LESSER(rest, REGION_BYTES);
    }
    allocator->top = start;
    allocator->end = start + bytes;
}

void old_refill(struct heap *heap, struct old_allocator *allocator, size_t bytes)
{
    ref hole = bytes < REGION_BYTES ? find_hole(heap, allocator, bytes) : 0;
    if (hole) {
        size_t hole_bytes = hole_at(heap, hole)->bytes;
        region_of(heap->base, hole)->free_bytes -= (int32_t)LESSER(hole_bytes, REGION_BYTES);
        move_to(heap, allocator, ref_offset(hole), hole_bytes);
        return;
    }
    allocator->fresh = take_run(heap, regions_for(bytes));
    if (allocator->fresh == allocator->end)
        allocator->end += align_up(bytes, REGION_BYTES);
    else
        move_to(heap, allocator, allocator->fresh, align_up(bytes, REGION_BYTES));
}

void old_note_large(char *base, size_t offset, size_t bytes)
{
    for (size_t index = regions_for(offset); index << REGION_SHIFT < offset + bytes; index++)
        atomic_store_explicit(&region_at(base, index)->large, offset_ref(offset), memory_order_release);
}

void old_zero(struct heap *heap, size_t offset, size_t bytes, size_t fresh)
{
    size_t end = offset + bytes, dirty_from = offset;
    for (size_t at = fresh; at < end; at += REGION_BYTES) {
        if (!region_at(heap->base, at >> REGION_SHIFT)->is_dirty) {
            heap_zero(heap->base + dirty_from, heap->base + at);
            dirty_from = LESSER(at + REGION_BYTES, end);
        }
    }
    heap_zero(heap->base + dirty_from, heap->base + end);
}

/* Sweeping */

void old_begin_sweep(struct heap *heap)
{
    struct old_space *old = &heap->old;
    old->parity = REGION_EVEN + REGION_ODD - old->parity;
    old->is_sweeping = true;
    old->swept = old->sweep_cursor = old->start;
    old->sweep_end = old->top;
    old->queue_first = 0;
    old->hole_bytes = old->swept_hole_bytes = 0;
}

static void link_holes(struct heap *heap, struct region *region, size_t first, size_t end)
{
    const uint64_t *marks = heap_marks(heap->base);
    bool poisons = heap_is_stressed(heap, STRESS_COLLECTOR);
    ref *link = &region->holes;
    struct hole *recent[HOLE_LOOKAHEAD];
    for (size_t count = 0, at = first; (at = bitmap_find(marks, at, end, false)) < end;) {
        size_t start = at;
        at = bitmap_find(marks, at, end, true);
        uint32_t bytes = (uint32_t)((at - start) << REF_SHIFT);
        struct hole *hole = hole_at(heap, (ref)start);
        if (unlikely(poisons))
            memset(hole, POISON, bytes);
        if (bytes < SMALLEST_HOLE)
            continue;
        *hole = (struct hole){ 0, bytes, (ref)start };
        *link = (ref)start;
        link = &hole->next;
        if (count >= HOLE_LOOKAHEAD)
            recent[count % HOLE_LOOKAHEAD]->ahead = (ref)start;
        recent[count++ % HOLE_LOOKAHEAD] = hole;
        region->free_bytes += (int32_t)bytes;
    }
}

COUNTS_BITS void old_sweep_region(struct heap *heap, size_t index)
{
    struct old_space *old = &heap->old;
    struct region *region = region_at(heap->base, index);
    size_t first = index * REGION_WORDS, live = 0;
    uint64_t *starts = heap_starts(heap->base), *marks = heap_marks(heap->base);
    for (size_t word = first; word < first + REGION_WORDS; word++) {
        live += ref_offset((ref)__builtin_popcountll(marks[word]));
        if (starts[word] & ~marks[word])
            __atomic_store_n(&starts[word], starts[word] & marks[word], __ATOMIC_RELEASE);
    }
    region->holes = 0;
    region->free_bytes = 0;
    if (live == 0) {
        memset(heap_cards(heap->base) + first, 0, REGION_WORDS);
        pthread_mutex_lock(&old->lock);
        region->large = 0;
        region->is_dirty = true;
        region->state = REGION_FREE;
        old->occupied -= REGION_BYTES;
        forget_hints(old, (uint32_t)index);
        pthread_mutex_unlock(&old->lock);
        return;
    }
    if (live <= REGION_BYTES - WORTH_FILLING_BYTES)
        link_holes(heap, region, first * WORD_BITS, (first + REGION_WORDS) * WORD_BITS);
    region->state = old->parity;
    for (size_t word = first; word < first + REGION_WORDS; word++)
        __atomic_store_n(&marks[word], 0, __ATOMIC_RELEASE);
    if (region->holes) {
        pthread_mutex_lock(&old->lock);
        enqueue(heap, (uint32_t)index);
        pthread_mutex_unlock(&old->lock);
    }
}

size_t old_sweep_next(struct heap *heap)
{
    struct old_space *old = &heap->old;
    if (!old->is_sweeping || old->sweep_cursor >= old->sweep_end)
        return 0;
    size_t start = atomic_fetch_add(&old->sweep_cursor, SWEEP_STEP_REGIONS * REGION_BYTES);
    size_t bytes = LESSER(SWEEP_STEP_REGIONS * REGION_BYTES, minus(old->sweep_end, start));
    for (size_t index = start >> REGION_SHIFT; index < (start + bytes) >> REGION_SHIFT; index++)
        if (old_is_unswept(heap, region_at(heap->base, index)) && !region_at(heap->base, index)->candidate)
            old_sweep_region(heap, index);
    old->swept += bytes;
    return bytes;
}

void old_end_sweep(struct heap *heap)
{
    heap->old.is_sweeping = false;
}

/* Finding objects */

/* The last start bit at or before an offset, from card `lowest` on; or 0. */
static ref start_before(const uint64_t *starts, size_t offset, size_t lowest)
{
    size_t card = offset >> CARD_SHIFT;
    uint64_t bits = bitmap_word(starts, card) & bits_through(offset_ref(offset));
    while (!bits && card > lowest)
        bits = bitmap_word(starts, --card);
    return bits ? (ref)(card * WORD_BITS + WORD_BITS - 1 - (size_t)__builtin_clzll(bits)) : 0;
}

static struct extent extent_if_over(const struct heap *heap, ref object, size_t offset)
{
    if (!object || !old_holds(heap, object))
        return (struct extent){ 0, 0 };
    const char *header = object_address(heap->base, object);
    size_t end = ref_offset(object) + bytes_at(header, shape_at(header));
    return end > offset ? (struct extent){ ref_offset(object), end } : (struct extent){ 0, 0 };
}

struct extent old_object_over(const struct heap *heap, size_t offset)
{
    if (offset < heap->old.start)
        return extent_if_over(heap, heap->image ? start_before(heap->image->starts, offset, 0) : 0, offset);
    struct extent large = extent_if_over(heap, region_of(heap->base, offset_ref(offset))->large, offset);
    if (large.end)
        return large;
    size_t lowest = GREATER(offset - REGION_BYTES, heap->old.start) >> CARD_SHIFT;
    return extent_if_over(heap, start_before(heap_starts(heap->base), offset, lowest), offset);
}

static void note_large_objects(struct heap *heap, size_t top)
{
    for (size_t edge = heap->old.start; edge < top; edge += REGION_BYTES) {
        size_t lowest = GREATER(edge - REGION_BYTES, heap->old.start) >> CARD_SHIFT;
        struct extent object = extent_if_over(heap, start_before(heap_starts(heap->base), edge, lowest), edge);
        if (object.end - object.start >= REGION_BYTES) {
            old_note_large(heap->base, object.start, object.end - object.start);
            edge = align_up(object.end, REGION_BYTES) - REGION_BYTES;
        }
    }
}

void old_repack(struct heap *heap, size_t top)
{
    struct old_space *old = &heap->old;
    uint32_t end = regions_for(top);
    old->queue_first = 0;
    old->hole_bytes = old->committed = 0;
    for (uint32_t i = first_region(heap); i < end_region(heap); i++) {
        struct region *region = region_at(heap->base, i);
        /* The compaction may have written a huge page's other regions into being. */
        bool is_committed = region->is_committed || i < align_up(end, commit_unit(heap));
        *region = (struct region){ .is_committed = is_committed, .is_dirty = is_committed };
        region->state = i < end ? old->parity : REGION_FREE;
        old->committed += is_committed ? REGION_BYTES : 0;
    }
    old->packed_top = top;
    old->used = top - old->start;
    old->occupied = align_up(top, REGION_BYTES) - old->start;
    old->first_free = end;
    forget_hints(old, end);
    note_large_objects(heap, top);
    size_t rest = align_up(top, REGION_BYTES) - top;
    if (rest >= SMALLEST_HOLE) {
        struct region *last = region_at(heap->base, end - 1);
        heap_discard(heap->base + top, heap->base + top + (heap->has_huge_pages ? 0 : rest));
        last->holes = offset_ref(top);
        last->free_bytes = (int32_t)rest;
        *hole_at(heap, last->holes) = (struct hole){ 0, (uint32_t)rest, last->holes };
        enqueue(heap, end - 1);
    }
}
