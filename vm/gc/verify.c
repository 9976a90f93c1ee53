/* The heap verifier. It checks every template and old object that is not known to be dead, and traces the young ones.
 * Once marking has ended, an unmarked object counts as none, so a marked one that names it is a fault. */
#include "vm/gc/evacuation.h"
#include "vm/gc/root_walk.h"

struct verifier {
    struct ref_visitor visitor;
    struct heap *heap;
    const char *when;
    size_t holder;  /* the object in hand, or 0 for a root */
    uint64_t *seen; /* a bit for each young reference */
    VECTOR(ref) unscanned;
};

static _Noreturn void fail(const struct verifier *verifier, const char *fault, const ref *place)
{
    const char *holder = verifier->heap->base + verifier->holder;
    if (!verifier->holder)
        FATAL("heap verifier, %s in phase %d: the root at %p %s: %#x", verifier->when, verifier->heap->phase,
              (const void *)place, fault, *place);
    FATAL("heap verifier, %s in phase %d: offset %td of the %s at %#x %s: %#x", verifier->when, verifier->heap->phase,
          (const char *)place - holder, shape_at(holder)->name, offset_ref(verifier->holder), fault, *place);
}

static bool is_within(size_t offset, size_t start, size_t end)
{
    return offset >= start && offset < end;
}

static bool is_shape(const struct shape *shape)
{
    uintptr_t number = (uintptr_t)shape;
    return number >= PAGE_BYTES && number % 8 == 0 && number < 2 * GIB && shape->kind < SHAPE_PRIMITIVE;
}

static void check_card(const struct verifier *verifier, const ref *place)
{
    const struct heap *heap = verifier->heap;
    uint8_t card = heap_cards(heap->base)[(size_t)((const char *)place - heap->base) >> CARD_SHIFT];
    if (card & CARD_DIRTY)
        return;
    if (*place >= FIRST_YOUNG_REF && !(card & CARD_YOUNG))
        fail(verifier, "names a young object under a clean card", place);
    if (verifier->holder < heap->old.start && ref_offset(*place) >= heap->old.start && !(card & CARD_OUTWARD))
        fail(verifier, "leaves the template under a clean card", place);
    const struct region *region = heap_is_old(heap, *place) ? region_of(heap->base, *place) : NULL;
    if (heap->phase == PHASE_SWEEPING && region && region->candidate && region->remembered <= MOST_REMEMBERED &&
        !(card & (CARD_UNSHADED | region->candidate)))
        fail(verifier, "names an object that is to move, under a card that does not say so", place);
}

static bool awaits_clearing(const struct verifier *verifier, const ref *place)
{
    char *holder = verifier->heap->base + verifier->holder;
    return verifier->heap->phase == PHASE_CLEARING && verifier->holder && shape_at(holder)->strength &&
           place == referent_at(holder) && *(ref *)(holder + known.Reference_discovered);
}

static void check_place(void *context, ref *place)
{
    struct verifier *verifier = context;
    const struct heap *heap = verifier->heap;
    const struct space *survivors = &heap->survivors[heap->occupied];
    size_t offset = ref_offset(*place);
    if (offset == 0 || awaits_clearing(verifier, place))
        return;
    bool is_young =
        is_within(offset, EDEN_START, heap->eden_top) || is_within(offset, survivors->start, survivors->top);
    if (!is_young && !is_within(offset, NULL_GUARD_BYTES, heap->old.top))
        fail(verifier, "points outside the heap", place);
    if (!(is_young ? is_shape(object_shape(heap->base, *place)) : old_holds(heap, *place)))
        fail(verifier, "points at no object", place);
    if (verifier->holder && verifier->holder < YOUNG_START)
        check_card(verifier, place);
    if (is_young && !bitmap_test(verifier->seen, *place - FIRST_YOUNG_REF) && VECTOR_PUSH(&verifier->unscanned, *place))
        bitmap_set(verifier->seen, *place - FIRST_YOUNG_REF, EXCLUSIVE);
}

static void check_root(struct ref_visitor *visitor, ref *place)
{
    check_place(visitor, place);
}

/* Returns its end. */
static size_t check_object(struct verifier *verifier, size_t offset)
{
    char *object = verifier->heap->base + offset;
    const struct shape *shape = shape_at(object);
    if (!is_shape(shape))
        FATAL("heap verifier, %s: the object at %#x has no shape", verifier->when, offset_ref(offset));
    verifier->holder = offset;
    gc_each_reference(object, shape, check_place, verifier);
    return offset + bytes_at(object, shape);
}

static void check_old_objects(struct verifier *verifier)
{
    const struct heap *heap = verifier->heap;
    size_t end = 0;
    for (size_t card = NULL_GUARD_BYTES >> CARD_SHIFT; card < heap->old.top >> CARD_SHIFT; card++) {
        if (heap->phase == PHASE_IDLE && heap_marks(heap->base)[card])
            FATAL("heap verifier, %s: card %#zx has marks between cycles", verifier->when, card);
        for (uint64_t starts = old_live_starts(heap, card); starts; starts &= starts - 1) {
            size_t offset = (card << CARD_SHIFT) + ref_offset((ref)__builtin_ctzll(starts));
            if (offset < end)
                FATAL("heap verifier, %s: the object at %#x overlaps another", verifier->when, offset_ref(offset));
            end = check_object(verifier, offset);
            if (offset >= heap->old.start && (region_of(heap->base, offset_ref(offset))->state == REGION_FREE ||
                                              region_of(heap->base, offset_ref(end - 1))->state == REGION_FREE))
                FATAL("heap verifier, %s: the object at %#x is in a free region", verifier->when, offset_ref(offset));
        }
    }
}

void gc_verify(struct heap *heap, const char *when)
{
    /* The pages of the marks that stand for the young spaces have no other use. */
    uint64_t *seen = heap_marks(heap->base) + FIRST_YOUNG_REF / WORD_BITS;
    struct verifier verifier = { .visitor = { check_root }, .heap = heap, .when = when, .seen = seen };
    gc_visit_roots(heap, ALL_ROOTS, &verifier.visitor);
    check_old_objects(&verifier);
    while (verifier.unscanned.count > 0)
        check_object(&verifier, ref_offset(verifier.unscanned.items[--verifier.unscanned.count]));
    free(verifier.unscanned.items);
    heap_discard((char *)seen, (char *)heap_marks(heap->base) + BITMAP_BYTES);
}
