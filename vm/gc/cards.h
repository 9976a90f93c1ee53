/* Finding marked cards, and the objects and places under them. */
#pragma once

#include "vm/gc/gc.h"
#include "vm/heap/old_space.h"

#include <emmintrin.h>

enum { CARD_BATCH = 256, CARD_LOOKAHEAD = 3, CACHE_LINE = 64 };
/* About what it takes to look at the objects under a card that is not in the cache. */
enum { NANOS_PER_CARD = 200 };

/* A card with a `wanted` bit is left with its `kept` bits, and with `if_dirty` if the program has written under it. */
struct card_rule {
    uint8_t wanted, kept, if_dirty;
};

struct card_batch {
    size_t count;
    uint32_t cards[CARD_BATCH];
};

/* A bit for each card of a cache line that has a wanted bit. It may miss what another thread writes meanwhile. */
uint64_t cards_in_line(const uint8_t *cards, uint8_t wanted);
/* The first cache line of cards from `first` on that has a wanted bit, or `end`. */
size_t cards_find(const struct heap *heap, size_t first, size_t end, uint8_t wanted);
/* Lists and cleans the wanted cards from `first`, a multiple of CACHE_LINE, until `end` or until the batch is full.
 * Returns where to go on. What is read under a card afterwards has every store that the card stood for. */
size_t cards_take(struct heap *heap, size_t first, size_t end, struct card_rule rule, enum sharing sharing,
                  struct card_batch *batch);
/* The template's places that lead out of it, each once. */
void cards_visit_template(struct heap *heap, struct ref_visitor *visitor);
/* All of the old space's. */
void cards_clear(struct heap *heap);

static ALWAYS_INLINE void card_add(char *base, size_t offset, uint8_t bits, enum sharing sharing)
{
    uint8_t *card = heap_cards(base) + (offset >> CARD_SHIFT);
    if (sharing == SHARED)
        __atomic_fetch_or(card, bits, __ATOMIC_SEQ_CST);
    else
        *card |= bits;
}

/* The offset of a batch's card. The processor is meanwhile set to fetch a later one. */
static ALWAYS_INLINE size_t card_batch_offset(char *base, const struct card_batch *batch, size_t index)
{
    if (index + CARD_LOOKAHEAD < batch->count) {
        size_t card = batch->cards[index + CARD_LOOKAHEAD];
        __builtin_prefetch(heap_starts(base) + card);
        for (size_t line = 0; line < CARD_BYTES; line += CACHE_LINE)
            __builtin_prefetch(base + (card << CARD_SHIFT) + line);
    }
    return (size_t)batch->cards[index] << CARD_SHIFT;
}

/* Whole cards of the template or of the old space, and what to do with the places in them. */
struct window {
    char *low, *high;
    ref lowest; /* an array's elements below this may be passed over */
    void *context;
};

static ALWAYS_INLINE bool window_has(const struct window *window, const ref *place)
{
    return (size_t)((const char *)place - window->low) < (size_t)(window->high - window->low);
}

/* A bit for each of 16 places that holds `lowest` or more. */
static ALWAYS_INLINE unsigned places_at_least(const ref *places, ref lowest)
{
    const __m128i *quads = (const __m128i *)places;
    __m128i sign = _mm_set1_epi32(INT32_MIN), bound = _mm_set1_epi32((int32_t)lowest) ^ sign, below[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < COUNT_OF(below); i++)
        below[i] = _mm_cmpgt_epi32(bound, _mm_loadu_si128(quads + i) ^ sign);
    __m128i packed = _mm_packs_epi16(_mm_packs_epi32(below[0], below[1]), _mm_packs_epi32(below[2], below[3]));
    return (uint16_t)~_mm_movemask_epi8(packed);
}

/* The places of one object that lie in the window, but for a referent. */
static ALWAYS_INLINE void window_each_place(const struct window *window, char *object, const struct shape *shape,
                                            place_visitor *visit)
{
    if (shape->kind == SHAPE_REFERENCE_ARRAY) {
        ref *place = GREATER(elements_at(object), (ref *)window->low);
        ref *end = LESSER(elements_at(object) + length_at(object), (ref *)window->high);
        for (; end - place >= 16; place += 16)
            for (unsigned found = places_at_least(place, window->lowest); found; found &= found - 1)
                visit(window->context, place + __builtin_ctz(found));
        for (; place < end; place++)
            visit(window->context, place);
        return;
    }
    const uint32_t *offsets = shape->reference_offsets;
    for (uint32_t i = shape->reference_count; i-- > 0;)
        if (window_has(window, (ref *)(object + offsets[i])))
            visit(window->context, (ref *)(object + offsets[i]));
    const struct shape *mirrored = unlikely(shape->kind == SHAPE_MIRROR) ? mirrored_at(object) : NULL;
    for (uint32_t i = 0; mirrored && i < mirrored->static_reference_count; i++)
        if (window_has(window, (ref *)(object + mirrored->static_references_offset) + i))
            visit(window->context, (ref *)(object + mirrored->static_references_offset) + i);
}

/* The same, with a referent taken for a field like any other. */
static ALWAYS_INLINE void window_each_reference(const struct window *window, char *object, place_visitor *visit)
{
    const struct shape *shape = shape_at(object);
    window_each_place(window, object, shape, visit);
    if (unlikely(shape->strength != STRENGTH_NONE) && window_has(window, referent_at(object)))
        visit(window->context, referent_at(object));
}

enum object_choice { UNLESS_DEAD, ONLY_MARKED };

/* Each object that lies wholly or partly in the window. */
static ALWAYS_INLINE void window_each_object(const struct heap *heap, const struct window *window,
                                             enum object_choice choice,
                                             void (*visit)(const struct window *window, char *object))
{
    char *base = heap->base;
    size_t low = (size_t)(window->low - base), high = (size_t)(window->high - base);
    size_t first = old_object_over(heap, low).start;
    if (first && first < low && (choice == UNLESS_DEAD || bitmap_test(heap_marks(base), offset_ref(first))))
        visit(window, base + first);
    for (size_t card = low >> CARD_SHIFT; card < high >> CARD_SHIFT; card++) {
        uint64_t starts = old_live_starts(heap, card);
        if (choice == ONLY_MARKED)
            starts &= bitmap_word(heap_marks(base), card);
        for (; starts; starts &= starts - 1)
            visit(window, base + (card << CARD_SHIFT) + ref_offset((ref)__builtin_ctzll(starts)));
    }
}
