#include "vm/gc/evacuation.h"

#include "vm/gc/team.h"
#include "vm/heap/sizing.h"

enum {
    /* A step is to take a third of the pause goal, and moving a byte with the places that name it takes about 6 ns. */
    GOAL_NANOS_PER_BYTE = 18,
    UNFILLED_SHARE = 8, /* with less than this fraction of the old space in holes, nothing is moved */
    STRESSED_SHARE = 3,
    STRESSED_GROUP_BYTES = 256 << 10,
};

/* Free bytes that make a region worth emptying: the sparsest are taken first. */
static const size_t thresholds[] = { REGION_BYTES / 8 * 7, REGION_BYTES / 2 };

static bool begins_large_object(char *base, size_t index)
{
    return ref_offset(region_at(base, index + 1)->large) >> REGION_SHIFT == index;
}

static bool is_worth_emptying(const struct heap *heap, size_t index, size_t threshold)
{
    const struct region *region = region_at(heap->base, index);
    if (region->state == REGION_FREE || region->candidate || begins_large_object(heap->base, index))
        return false;
    if (heap_is_stressed(heap, STRESS_MARK))
        return (index + heap->counts.cycles) % STRESSED_SHARE == 0;
    return region->free_bytes >= (int32_t)threshold;
}

void evacuation_choose(struct heap *heap)
{
    struct old_space *old = &heap->old;
    bool is_stressed = heap_is_stressed(heap, STRESS_MARK);
    /* Holes that promotion is filling need no help. */
    if (old->hole_bytes < GREATER(old->occupied / UNFILLED_SHARE, old->swept_hole_bytes / 2) && !is_stressed)
        return;
    size_t most = is_stressed ? STRESSED_GROUP_BYTES : (size_t)heap->pause_goal / GOAL_NANOS_PER_BYTE, bytes = 0;
    uint8_t group = CARD_FIRST_GROUP;
    for (size_t i = 0; i < COUNT_OF(thresholds); i++) {
        for (size_t index = old->top >> REGION_SHIFT; group && index-- > old->start >> REGION_SHIFT;) {
            if (!is_worth_emptying(heap, index, thresholds[i]))
                continue;
            struct region *region = region_at(heap->base, index);
            /* Sweeping a region costs a little, however empty it is. */
            bytes += minus(REGION_BYTES, (size_t)GREATER(region->free_bytes, 0)) + KIB;
            old_withhold(heap, region, group);
            heap->groups |= group;
            if (bytes >= most) {
                bytes = 0;
                group = (uint8_t)(group << 1);
            }
        }
    }
    if (heap->groups)
        team_empty_allocators(heap->team);
}

/* The sweep has passed over candidates. */
static void give_back(struct heap *heap, size_t index)
{
    struct region *region = region_at(heap->base, index);
    if (old_is_unswept(heap, region))
        old_sweep_region(heap, index);
    region->candidate = 0;
    region->is_moving = false;
}

uint8_t evacuation_begin_step(struct heap *heap)
{
    uint8_t group = heap->groups & (uint8_t)-heap->groups;
    size_t room = sizing_room(heap);
    for (size_t index = heap->old.start >> REGION_SHIFT; index < heap->old.top >> REGION_SHIFT; index++) {
        struct region *region = region_at(heap->base, index);
        if (region->candidate != group)
            continue;
        size_t bytes = minus(REGION_BYTES, (size_t)GREATER(region->free_bytes, 0));
        region->is_moving = region->remembered <= MOST_REMEMBERED && bytes < room;
        if (region->is_moving)
            room -= bytes;
        else
            give_back(heap, index);
    }
    return group;
}

/* Every object that began in the region has moved or is dead. The marks before the first belong to a neighbour's. */
static void unmark_moved(struct heap *heap, size_t index)
{
    uint64_t *marks = heap_marks(heap->base);
    size_t end = offset_ref((index + 1) << REGION_SHIFT), bytes = 0;
    size_t first = bitmap_find(heap_starts(heap->base), offset_ref(index << REGION_SHIFT), end, true);
    if (first == end)
        return;
    for (size_t word = first / WORD_BITS; word < end / WORD_BITS; word++) {
        uint64_t moved = marks[word] & (word == first / WORD_BITS ? bits_from(first) : ALL_BITS);
        bytes += ref_offset((ref)__builtin_popcountll(moved));
        marks[word] &= ~moved;
    }
    heap->old.used = minus(heap->old.used, bytes);
}

void evacuation_end_step(struct heap *heap, uint8_t group)
{
    for (size_t index = heap->old.start >> REGION_SHIFT; index < heap->old.top >> REGION_SHIFT; index++) {
        if (region_at(heap->base, index)->is_moving) {
            unmark_moved(heap, index);
            give_back(heap, index);
            heap->counts.evacuated_regions++;
        }
    }
    heap->groups &= (uint8_t)~group;
}

void evacuation_abandon(struct heap *heap)
{
    for (size_t index = heap->old.start >> REGION_SHIFT; heap->groups && index < heap->old.top >> REGION_SHIFT; index++)
        if (region_at(heap->base, index)->candidate)
            give_back(heap, index);
    heap->groups = 0;
}
