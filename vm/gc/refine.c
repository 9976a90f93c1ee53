#include "vm/gc/refine.h"

#include "vm/gc/evacuation.h"

enum { SAMPLE_STRIDE = 17 * CACHE_LINE, CARDS_AT_A_TIME = 512, MOST_PASSES = 3, TURN_NANOS = 1000000 };

struct refiner {
    char *base;
    ref lowest;
    bool has_young;
};

static ALWAYS_INLINE void look_at(void *context, ref *place)
{
    struct refiner *refiner = context;
    ref object = gc_load(place);
    if (object >= FIRST_YOUNG_REF)
        refiner->has_young = true;
    else if (object >= refiner->lowest)
        evacuation_remember(refiner->base, place, object);
}

static ALWAYS_INLINE void look_at_object(const struct window *window, char *object)
{
    window_each_reference(window, object, look_at);
}

/* What young collections leave for marking after it has ended falls to the first that evacuates. */
static uint8_t cards_to_refine(const struct heap *heap)
{
    return heap->groups && heap->phase != PHASE_MARKING ? CARD_DIRTY | CARD_UNSHADED : CARD_DIRTY;
}

/* Marking will look at these cards for itself. After it, only the evacuation needs to hear of old objects. */
static void refine(struct heap *heap, size_t card, size_t end)
{
    bool is_marking = heap->phase == PHASE_MARKING;
    uint8_t wanted = cards_to_refine(heap);
    struct card_rule rule = { wanted, (uint8_t)~wanted, is_marking ? CARD_UNSHADED : 0 };
    ref lowest = heap->groups && !is_marking ? offset_ref(heap->old.start) : FIRST_YOUNG_REF;
    struct card_batch batch;
    while (card < end) {
        card = cards_take(heap, card, end, rule, SHARED, &batch);
        for (size_t i = 0; i < batch.count; i++) {
            size_t offset = card_batch_offset(heap->base, &batch, i);
            struct refiner refiner = { heap->base, lowest, false };
            struct window window = { heap->base + offset, heap->base + offset + CARD_BYTES, lowest, &refiner };
            window_each_object(heap, &window, UNLESS_DEAD, look_at_object);
            if (refiner.has_young)
                card_add(heap->base, offset, CARD_YOUNG, SHARED);
        }
    }
}

bool refine_some_cards(struct worker *worker)
{
    struct heap *heap = worker->heap;
    size_t card, end;
    while (team_claim(&heap->refine_cursor, CARDS_AT_A_TIME, heap->refine_end, &card, &end)) {
        refine(heap, card, end);
        if (!worker_goes_on(worker))
            return true;
    }
    return false;
}

static size_t estimate_dirty_cards(const struct heap *heap)
{
    size_t count = 0;
    for (size_t card = heap->old.start >> CARD_SHIFT; card < heap->old.top >> CARD_SHIFT; card += SAMPLE_STRIDE)
        count += (size_t)__builtin_popcountll(cards_in_line(heap_cards(heap->base) + card, cards_to_refine(heap)));
    return count * (SAMPLE_STRIDE / CACHE_LINE);
}

static bool has_many_idle_cards(const struct heap *heap)
{
    if (heap_is_stressed(heap, STRESS_MARK))
        return heap_pause_count(heap) % 2;
    return estimate_dirty_cards(heap) > 2 * heap->young_cards + (size_t)heap->pause_goal / 4 / NANOS_PER_CARD;
}

bool refine_begin_pass(struct heap *heap, unsigned passes_made)
{
    if (passes_made >= MOST_PASSES || !has_many_idle_cards(heap))
        return false;
    if (heap->refine_cursor >= heap->refine_end) {
        heap->refine_cursor = heap->old.start >> CARD_SHIFT;
        heap->refine_end = heap->old.top >> CARD_SHIFT;
    }
    return true;
}

bool refine_cards(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    uint64_t seen = heap_pause_count(heap);
    for (unsigned pass = 0; heap_pause_count(heap) == seen && refine_begin_pass(heap, pass); pass++) {
        team_offer_background(heap->team);
        while (heap->refine_cursor < heap->refine_end) {
            team_assist(heap->team, self, TURN_NANOS);
            if (!thread_poll(self))
                return false;
        }
    }
    return true;
}
