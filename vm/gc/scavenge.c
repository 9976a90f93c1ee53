/* The young collection: a depth-first copy, which leaves objects beside those that they name.
 * An object that has moved has zero for its shape, and its new reference for its mark. */
#include "vm/gc/references.h"
#include "vm/heap/root_tables.h"
#include "vm/heap/sizing.h"

#include <string.h>

enum {
    ARRAY_STEP = 64, /* elements of a long array to take at a time */
    RANGE_TAG = 1,   /* on the stack: the start of a range of places, whose end lies below it */
    RESIDENT_STACK_ENTRIES = 2048,
};

/* What the inner loop keeps in registers. */
struct copier {
    char *base;
    ref from_start, from_count;
    uintptr_t *next; /* the stack holds the places in copied objects that still name the space being emptied */
    size_t survivor_top, old_top;
};

struct scavenge {
    struct trace trace;
    struct copier copier;
    uintptr_t *stack;
    size_t survivor_end;
    uint32_t tenure_bits;
    size_t bytes_of_age[MAXIMUM_TENURE];
};

static ALWAYS_INLINE bool is_condemned(const struct copier *copier, ref object)
{
    return object - copier->from_start < copier->from_count;
}

static ALWAYS_INLINE void push_place(void *context, ref *place)
{
    struct copier *copier = context;
    if (is_condemned(copier, *place)) {
        __builtin_prefetch(object_address(copier->base, *place), 1);
        *copier->next++ = (uintptr_t)place;
    }
}

static ALWAYS_INLINE void push_range(struct copier *copier, ref *start, ref *end)
{
    if (end - start > ARRAY_STEP) {
        *copier->next++ = (uintptr_t)end;
        end = start + ARRAY_STEP;
        *copier->next++ = (uintptr_t)end | RANGE_TAG;
    }
    while (end > start)
        push_place(copier, --end);
}

static ALWAYS_INLINE void push_contents(struct scavenge *scavenge, struct copier *copier, size_t offset,
                                        const struct shape *shape)
{
    char *object = copier->base + offset;
    if (shape->kind == SHAPE_REFERENCE_ARRAY) {
        push_range(copier, elements_at(object), elements_at(object) + length_at(object));
        return;
    }
    gc_each_field(object, shape, push_place, copier);
    if (unlikely(shape->strength != STRENGTH_NONE)) {
        ref *referent = (ref *)(object + known.Reference_referent);
        if (is_condemned(copier, *referent) && !references_discover(&scavenge->trace, offset_ref(offset), shape))
            push_place(copier, referent);
    }
}

static ALWAYS_INLINE ref evacuate(struct scavenge *scavenge, struct copier *copier, ref object)
{
    char *from = object_address(copier->base, object);
    const struct shape *shape = shape_at(from);
    uint32_t mark = *(uint32_t *)from;
    if (!shape)
        return mark;
    size_t bytes = bytes_at(from, shape), offset;
    if ((mark & AGE_MASK) < scavenge->tenure_bits && copier->survivor_top + bytes <= scavenge->survivor_end) {
        offset = copier->survivor_top;
        copier->survivor_top += bytes;
        scavenge->bytes_of_age[(mark & AGE_MASK) >> AGE_SHIFT] += bytes;
        mark += 1 << AGE_SHIFT;
    } else {
        offset = copier->old_top;
        copier->old_top += bytes;
        heap_record_start(copier->base, offset, bytes);
    }
    char *to = copier->base + offset;
    memcpy(to, from, COPY_OVERRUN);
    if (bytes > 8 * (size_t)COPY_OVERRUN)
        memcpy(to, from, bytes);
    else
        for (size_t done = COPY_OVERRUN; done < bytes; done += COPY_OVERRUN)
            memcpy(to + done, from + done, COPY_OVERRUN);
    *(uint32_t *)to = mark;
    *(uint64_t *)from = offset_ref(offset);
    if (shape->kind != SHAPE_PRIMITIVE_ARRAY)
        push_contents(scavenge, copier, offset, shape);
    return offset_ref(offset);
}

static void drain(struct scavenge *scavenge)
{
    struct copier copier = scavenge->copier;
    for (const uintptr_t *bottom = scavenge->stack; copier.next > bottom;) {
        uintptr_t entry = *--copier.next;
        if (unlikely(entry & RANGE_TAG)) {
            ref *end = (ref *)*--copier.next;
            push_range(&copier, (ref *)(entry - RANGE_TAG), end);
            continue;
        }
        ref *place = (ref *)entry;
        ref moved = evacuate(scavenge, &copier, *place);
        *place = moved;
        size_t offset = (size_t)((char *)place - copier.base);
        if (offset < YOUNG_START && moved >= FIRST_YOUNG_REF)
            card_mark(copier.base, offset);
    }
    scavenge->copier = copier;
}

static void keep(struct ref_visitor *visitor, ref *place)
{
    struct scavenge *scavenge = (struct scavenge *)visitor;
    if (is_condemned(&scavenge->copier, *place)) {
        *place = evacuate(scavenge, &scavenge->copier, *place);
        drain(scavenge);
    }
}

static bool has_reached(struct trace *trace, ref *place)
{
    const char *object = object_address(trace->heap->base, *place);
    if (shape_at(object))
        return false;
    *place = *(const ref *)object;
    return true;
}

/* Objects are promoted at the age that leaves half of a survivor space to the next newcomers. */
static unsigned next_tenure(const struct scavenge *scavenge, size_t capacity)
{
    size_t total = 0;
    for (unsigned age = 0; age < MAXIMUM_TENURE; age++) {
        total += scavenge->bytes_of_age[age];
        if (total > capacity / 2)
            return age + 1;
    }
    return MAXIMUM_TENURE;
}

void gc_scavenge(struct heap *heap)
{
    struct space *from = &heap->survivors[heap->occupied], *to = &heap->survivors[!heap->occupied];
    size_t low = LESSER(from->start, EDEN_START), high = GREATER(from->top, heap->eden_top);
    size_t capacity = sizing_survivor_bytes(heap);
    uintptr_t *stack = (uintptr_t *)(heap->base - COPY_STACK_BELOW);
    struct scavenge scavenge = {
        .trace = { .keep = { keep }, .has_reached = has_reached, .heap = heap, .soft_limit = INT64_MIN },
        .copier = { heap->base, offset_ref(low), offset_ref(high - low), stack, to->start, heap->old.top },
        .stack = stack,
        .survivor_end = to->start + capacity,
        .tenure_bits = heap->tenure << AGE_SHIFT,
    };
    struct ref_visitor *visitor = &scavenge.trace.keep;
    gc_visit_runtime_roots(heap, visitor);
    roots_visit_young(heap->roots, visitor);
    gc_visit_dirty_cards(heap, heap->old.top, visitor);
    references_process(&scavenge.trace);

    if (scavenge.copier.old_top != heap->old.top)
        memset(heap->base + scavenge.copier.old_top, 0, COPY_OVERRUN);
    heap->old.top = scavenge.copier.old_top;
    to->top = scavenge.copier.survivor_top;
    from->top = from->start;
    heap->occupied = !heap->occupied;
    heap->tenure = next_tenure(&scavenge, capacity);
    if (stack[RESIDENT_STACK_ENTRIES])
        heap_discard((char *)(stack + RESIDENT_STACK_ENTRIES), (char *)stack + COPY_STACK_BYTES);
}
