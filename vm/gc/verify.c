/* The heap verifier. It walks the packed spaces, and traces the rest from the roots. */
#include "vm/gc/gc.h"
#include "vm/heap/root_tables.h"
#include "vm/link/class.h"

#include <string.h>

struct verifier {
    struct ref_visitor visitor;
    struct heap *heap;
    const char *when;
    size_t holder; /* the object in hand, or 0 for a root */
    uint8_t *seen; /* for each 8 bytes of eden */
    VECTOR(ref) unscanned;
};

static _Noreturn void fail(const struct verifier *verifier, const char *fault, const ref *place)
{
    const char *holder = verifier->heap->base + verifier->holder;
    if (!verifier->holder)
        FATAL("heap verifier, %s: the root at %p %s: %#x", verifier->when, (const void *)place, fault, *place);
    FATAL("heap verifier, %s: offset %td of the %s at %#x %s: %#x", verifier->when, (const char *)place - holder,
          shape_at(holder)->name, offset_ref(verifier->holder), fault, *place);
}

static bool starts_packed_object(const struct heap *heap, size_t offset)
{
    const ref *starts = offset < heap->old.start ? heap->image->starts : heap_starts(heap->base);
    size_t at = ref_offset(starts[offset >> CARD_SHIFT]);
    while (at < offset)
        at += heap_object_bytes(heap->base, offset_ref(at));
    return at == offset;
}

static bool is_within(size_t offset, size_t start, size_t end)
{
    return offset >= start && offset < end;
}

static bool is_covered(const struct verifier *verifier, const ref *place, uint8_t wanted)
{
    char *base = verifier->heap->base;
    const uint8_t *cards = heap_cards(base);
    if (cards[(size_t)((const char *)place - base) >> CARD_SHIFT] & wanted)
        return true;
    if (shape_at(base + verifier->holder)->kind == SHAPE_REFERENCE_ARRAY)
        return false;
    size_t end = verifier->holder + heap_object_bytes(base, offset_ref(verifier->holder));
    for (size_t card = verifier->holder >> CARD_SHIFT; card << CARD_SHIFT < end; card++)
        if (cards[card] & wanted)
            return true;
    return false;
}

static void check_cards(const struct verifier *verifier, const ref *place)
{
    size_t old_start = verifier->heap->old.start, holder = verifier->holder;
    if (holder == 0 || holder >= YOUNG_START)
        return;
    if (*place >= FIRST_YOUNG_REF && !is_covered(verifier, place, CARD_DIRTY))
        fail(verifier, "names a young object under a clean card", place);
    if (holder < old_start && ref_offset(*place) >= old_start &&
        !is_covered(verifier, place, CARD_DIRTY | CARD_OUTWARD))
        fail(verifier, "leaves the template under a clean card", place);
}

static void check_place(void *context, ref *place)
{
    struct verifier *verifier = context;
    const struct heap *heap = verifier->heap;
    size_t offset = ref_offset(*place);
    if (offset == 0)
        return;
    const struct space *survivors = &heap->survivors[heap->occupied];
    bool in_eden = is_within(offset, EDEN_START, heap->eden_top);
    bool is_packed = is_within(offset, heap->old.start, heap->old.top) ||
                     (heap->image && is_within(offset, NULL_GUARD_BYTES, heap->image->top));
    if (!in_eden && !is_packed && !is_within(offset, survivors->start, survivors->top))
        fail(verifier, "points outside the heap", place);
    uintptr_t shape = (uintptr_t)object_shape(heap->base, *place);
    /* Walking a card for each field would take too long; a bad field mostly starts as a bad root. */
    if (shape < PAGE_BYTES || shape % 8 != 0 || shape >= 2 * GIB ||
        (is_packed && !verifier->holder && !starts_packed_object(heap, offset)))
        fail(verifier, "points at no object", place);
    check_cards(verifier, place);
    if (in_eden && !verifier->seen[offset_ref(offset - EDEN_START)] && VECTOR_PUSH(&verifier->unscanned, *place))
        verifier->seen[offset_ref(offset - EDEN_START)] = true;
}

static void check_root(struct ref_visitor *visitor, ref *place)
{
    check_place(visitor, place);
}

static size_t check_object(struct verifier *verifier, size_t offset)
{
    char *object = verifier->heap->base + offset;
    const struct shape *shape = shape_at(object);
    if (!shape || shape->kind >= SHAPE_PRIMITIVE)
        FATAL("heap verifier, %s: the object at %#x has no shape", verifier->when, offset_ref(offset));
    verifier->holder = offset;
    gc_each_reference(object, shape, check_place, verifier);
    return bytes_at(object, shape);
}

static void check_space(struct verifier *verifier, size_t at, size_t top)
{
    while (at < top)
        at += check_object(verifier, at);
    if (at != top)
        FATAL("heap verifier, %s: the object at %#x overruns its space", verifier->when, offset_ref(verifier->holder));
}

void gc_verify(struct heap *heap, const char *when)
{
    AUTO_FREE uint8_t *seen = calloc(offset_ref(heap->eden_top - EDEN_START) + 1, 1);
    if (!seen)
        return;
    struct verifier verifier = { .visitor = { check_root }, .heap = heap, .when = when, .seen = seen };
    gc_visit_runtime_roots(heap, &verifier.visitor);
    roots_visit(heap->roots, ROOT_STRONG, &verifier.visitor);
    roots_visit(heap->roots, ROOT_WEAK, &verifier.visitor);
    if (heap->image)
        check_space(&verifier, NULL_GUARD_BYTES, heap->image->top);
    check_space(&verifier, heap->old.start, heap->old.top);
    check_space(&verifier, heap->survivors[heap->occupied].start, heap->survivors[heap->occupied].top);
    while (verifier.unscanned.count > 0)
        check_object(&verifier, ref_offset(verifier.unscanned.items[--verifier.unscanned.count]));
    free(verifier.unscanned.items);
}
