#include "vm/gc/cards.h"

#include <string.h>

static ALWAYS_INLINE uint64_t wanted_in_line(const uint8_t *cards, uint8_t wanted)
{
    const __m128i *line = (const __m128i *)cards;
    __m128i mask = _mm_set1_epi8((char)wanted), any = (line[0] | line[1] | line[2] | line[3]) & mask;
    if (likely((any[0] | any[1]) == 0))
        return 0;
    uint64_t unwanted = 0;
    for (size_t i = 0; i < CACHE_LINE / sizeof *line; i++)
        unwanted |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(line[i] & mask, _mm_setzero_si128())) << (16 * i);
    return ~unwanted;
}

uint64_t cards_in_line(const uint8_t *cards, uint8_t wanted)
{
    return wanted_in_line(cards, wanted);
}

size_t cards_find(const struct heap *heap, size_t first, size_t end, uint8_t wanted)
{
    const uint8_t *cards = heap_cards(heap->base);
    for (; first < end; first += CACHE_LINE)
        if (wanted_in_line(cards + first, wanted))
            return first;
    return end;
}

/* The exchange pairs with the store to a card that follows each store of a reference. */
static void clean(uint8_t *card, uint8_t kept, uint8_t if_dirty, enum sharing sharing)
{
    for (uint8_t before = __atomic_load_n(card, __ATOMIC_RELAXED);;) {
        uint8_t after = (before & kept) | (before & CARD_DIRTY ? if_dirty : 0);
        if (sharing == EXCLUSIVE) {
            *card = after;
            return;
        }
        if (__atomic_compare_exchange_n(card, &before, after, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
            return;
    }
}

size_t cards_take(struct heap *heap, size_t first, size_t end, struct card_rule rule, enum sharing sharing,
                  struct card_batch *batch)
{
    uint8_t *cards = heap_cards(heap->base);
    size_t count = 0, first_old = heap->old.start >> CARD_SHIFT;
    for (; first < end && count + CACHE_LINE <= CARD_BATCH; first += CACHE_LINE) {
        for (uint64_t found = wanted_in_line(cards + first, rule.wanted); found; found &= found - 1) {
            size_t card = first + (size_t)__builtin_ctzll(found);
            uint8_t lasting = card < first_old ? CARD_OUTWARD : 0;
            clean(cards + card, rule.kept | lasting, rule.if_dirty | lasting, sharing);
            batch->cards[count++] = (uint32_t)card;
        }
    }
    batch->count = count;
    return first;
}

static void visit_outward(void *context, ref *place)
{
    const struct window *window = context;
    struct ref_visitor *visitor = window->context;
    if (*place >= window->lowest)
        visitor->visit(visitor, place);
}

static void visit_template_object(const struct window *window, char *object)
{
    window_each_reference(window, object, visit_outward);
}

void cards_visit_template(struct heap *heap, struct ref_visitor *visitor)
{
    struct window outward = { .lowest = offset_ref(heap->old.start), .context = visitor };
    struct card_rule rule = { .wanted = CARD_DIRTY | CARD_OUTWARD, .kept = UINT8_MAX };
    struct card_batch batch;
    for (size_t card = NULL_GUARD_BYTES >> CARD_SHIFT, end = heap->old.start >> CARD_SHIFT; card < end;) {
        card = cards_take(heap, card, end, rule, EXCLUSIVE, &batch);
        for (size_t i = 0; i < batch.count; i++) {
            char *low = heap->base + card_batch_offset(heap->base, &batch, i);
            struct window window = { low, low + CARD_BYTES, outward.lowest, &outward };
            window_each_object(heap, &window, UNLESS_DEAD, visit_template_object);
        }
    }
}

void cards_clear(struct heap *heap)
{
    char *cards = (char *)heap_cards(heap->base);
    heap_zero(cards + (heap->old.start >> CARD_SHIFT), cards + (heap->old.top >> CARD_SHIFT));
}
