/* Finding the references under marked cards. An array is scanned only where its cards are marked. Any other object is
 * scanned whole, whichever of its cards is marked. */
#include "vm/gc/gc.h"

#include <emmintrin.h>

enum { QUEUE_LENGTH = 8, LINE = 64 /* bytes in a cache line */ };

struct found_place {
    ref *place;
    size_t holder;
};

struct card_scan {
    char *base;
    const ref *starts;
    size_t start, top; /* of the objects */
    uint8_t wanted;    /* the bits that make a card worth scanning */
    bool cleans;
    uint8_t cleaned; /* what a scanned card then becomes */
    ref lowest;      /* references below this are of no interest */
    struct ref_visitor *visitor;
    size_t holder; /* the offset whose card stands for the place in hand */
    /* Places wait here while the processor fetches their objects. */
    struct found_place queue[QUEUE_LENGTH];
    size_t found_count;
};

static ALWAYS_INLINE void enqueue(struct card_scan *scan, ref *place)
{
    struct found_place *entry = &scan->queue[scan->found_count++ % QUEUE_LENGTH];
    if (entry->place) {
        scan->visitor->visit(scan->visitor, entry->place);
        if (scan->cleans && *entry->place >= FIRST_YOUNG_REF)
            card_mark(scan->base, entry->holder);
    }
    entry->place = place;
    entry->holder = scan->holder;
}

static ALWAYS_INLINE void scan_place(void *context, ref *place)
{
    struct card_scan *scan = context;
    if (*place < scan->lowest)
        return;
    __builtin_prefetch(object_address(scan->base, *place), 1);
    enqueue(scan, place);
}

/* Objects below `done` have been scanned, unless they are arrays. Returns the new value of that. */
static size_t scan_card(struct card_scan *scan, size_t card, size_t done)
{
    size_t low = card << CARD_SHIFT, high = LESSER(low + CARD_BYTES, scan->top), at = ref_offset(scan->starts[card]);
    /* Each header tells where the next one is, so the walk would otherwise wait for one line at a time. */
    for (size_t line = low; line < high; line += LINE)
        __builtin_prefetch(scan->base + line);
    while (at < high) {
        char *object = scan->base + at;
        const struct shape *shape = shape_at(object);
        if (shape->kind == SHAPE_REFERENCE_ARRAY) {
            ref *place = GREATER(elements_at(object), (ref *)(scan->base + low));
            ref *end = LESSER(elements_at(object) + length_at(object), (ref *)(scan->base + high));
            for (scan->holder = low; place < end; place++)
                scan_place(scan, place);
        } else if (at >= done) {
            scan->holder = at;
            gc_each_reference(object, shape, scan_place, scan);
        }
        at += bytes_at(object, shape);
    }
    return at;
}

static bool line_has(const uint8_t *cards, uint8_t wanted)
{
    const __m128i *line = (const __m128i *)cards;
    __m128i any = (line[0] | line[1] | line[2] | line[3]) & _mm_set1_epi8((char)wanted);
    return (any[0] | any[1]) != 0;
}

static void scan_cards(struct card_scan *scan)
{
    uint8_t *cards = heap_cards(scan->base);
    size_t done = 0, end = (scan->top + CARD_BYTES - 1) >> CARD_SHIFT;
    for (size_t card = scan->start >> CARD_SHIFT; card < end; card++) {
        if (card % LINE == 0 && !line_has(cards + card, scan->wanted)) {
            card += LINE - 1;
        } else if (cards[card] & scan->wanted) {
            /* A last card that is not full stays dirty: objects promoted onto it may already have marked it. */
            if (scan->cleans && (card + 1) << CARD_SHIFT <= scan->top)
                cards[card] = scan->cleaned;
            done = scan_card(scan, card, done);
        }
    }
    for (size_t i = 0; i < QUEUE_LENGTH; i++)
        enqueue(scan, NULL);
}

static void scan_template(struct heap *heap, struct card_scan scan)
{
    if (!heap->image)
        return;
    scan.starts = heap->image->starts;
    scan.start = NULL_GUARD_BYTES;
    scan.top = heap->image->top;
    scan.cleaned = CARD_OUTWARD;
    scan_cards(&scan);
}

void gc_visit_dirty_cards(struct heap *heap, size_t old_top, struct ref_visitor *visitor)
{
    struct card_scan scan = {
        .base = heap->base,
        .starts = heap_starts(heap->base),
        .start = heap->old.start,
        .top = old_top,
        .wanted = CARD_DIRTY,
        .cleans = true,
        .lowest = FIRST_YOUNG_REF,
        .visitor = visitor,
    };
    scan_template(heap, scan);
    scan_cards(&scan);
}

void gc_visit_template(struct heap *heap, struct ref_visitor *visitor)
{
    scan_template(heap, (struct card_scan){ .base = heap->base,
                                            .wanted = CARD_DIRTY | CARD_OUTWARD,
                                            .lowest = offset_ref(heap->old.start),
                                            .visitor = visitor });
}
