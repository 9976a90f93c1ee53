/* Emptying sparse regions. A cycle picks its candidates as it begins, in a few small groups, each of which has a bit in
 * the cards. Whoever sees an old place that names a candidate's object sets that bit. Once marking has ended, each
 * young collection takes one group along, and finds the places to update under the cards with its bit. */
#pragma once

#include "vm/gc/cards.h"

/* A region whose objects are named from more places than this stays where it is. */
enum { MOST_REMEMBERED = 4096 };

/* As a cycle begins. It sets the heap's `groups`. */
void evacuation_choose(struct heap *heap);
/* Around a young collection, while sweeping. The first returns the bit of the group whose turn it is. */
uint8_t evacuation_begin_step(struct heap *heap);
void evacuation_end_step(struct heap *heap, uint8_t group);
/* Leaves all the candidates where they are. */
void evacuation_abandon(struct heap *heap);

/* For any place, in the heap or not, that holds an old object. */
static ALWAYS_INLINE void evacuation_remember(char *base, const ref *place, ref object)
{
    struct region *region = region_of(base, object);
    size_t offset = (uintptr_t)place - (uintptr_t)base;
    if (unlikely(region->candidate) && offset < YOUNG_START && region->remembered <= MOST_REMEMBERED) {
        region->remembered++;
        card_add(base, offset, region->candidate, SHARED);
    }
}
