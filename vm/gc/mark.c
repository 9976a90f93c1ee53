/* An object's first bit is set when it is found, which does not touch it. The rest are set when it is scanned, by which
 * time a short queue has given the processor a chance to fetch it. */
#include "vm/gc/mark.h"
#include "vm/gc/references.h"
#include "vm/heap/root_tables.h"
#include "vm/link/class.h"

#include <string.h>

enum { QUEUE_LENGTH = 8, ARRAY_STEP = 256 };

/* What the inner loop keeps in registers. */
struct finder {
    uint64_t *bits;
    ref *next; /* objects to scan; a zero lies on top of an array and the index to go on from */
    ref lowest;
};

struct marker {
    struct trace trace;
    struct finder finder;
    ref *stack;
};

static ALWAYS_INLINE bool is_marked(const struct finder *finder, ref object)
{
    return object < finder->lowest || (finder->bits[object / WORD_BITS] >> (object % WORD_BITS) & 1);
}

static ALWAYS_INLINE void find(struct finder *finder, ref object)
{
    if (!is_marked(finder, object)) {
        finder->bits[object / WORD_BITS] |= (uint64_t)1 << (object % WORD_BITS);
        *finder->next++ = object;
    }
}

static ALWAYS_INLINE void find_in_place(void *finder, ref *place) // NOLINT(readability-non-const-parameter)
{
    find(finder, *place);
}

static ALWAYS_INLINE void set_bits(uint64_t *bits, size_t first, size_t count)
{
    size_t last = first + count - 1, first_word = first / WORD_BITS, last_word = last / WORD_BITS;
    uint64_t head = ~(uint64_t)0 << (first % WORD_BITS), tail = ~(uint64_t)0 >> (WORD_BITS - 1 - last % WORD_BITS);
    if (likely(first_word == last_word)) {
        bits[first_word] |= head & tail;
        return;
    }
    bits[first_word] |= head;
    for (size_t word = first_word + 1; word < last_word; word++)
        bits[word] = ~(uint64_t)0;
    bits[last_word] |= tail;
}

static ALWAYS_INLINE void scan_elements(struct finder *finder, char *base, ref array, size_t index)
{
    char *object = object_address(base, array);
    size_t end = length_at(object);
    if (end - index > ARRAY_STEP) {
        end = index + ARRAY_STEP;
        *finder->next++ = array;
        *finder->next++ = (ref)end;
        *finder->next++ = 0;
    }
    while (end > index)
        find(finder, elements_at(object)[--end]);
}

static ALWAYS_INLINE void scan(struct marker *marker, struct finder *finder, char *base, ref found)
{
    char *object = object_address(base, found);
    const struct shape *shape = shape_at(object);
    set_bits(finder->bits, found, bytes_at(object, shape) >> REF_SHIFT);
    if (shape->kind == SHAPE_PRIMITIVE_ARRAY)
        return;
    if (!(shape->flags & SHAPE_BOOT))
        find(finder, class_mirror_ref(base, shape));
    if (shape->kind == SHAPE_REFERENCE_ARRAY) {
        scan_elements(finder, base, found, 0);
        return;
    }
    gc_each_field(object, shape, find_in_place, finder);
    if (unlikely(shape->strength != STRENGTH_NONE)) {
        ref referent = *(ref *)(object + known.Reference_referent);
        if (!is_marked(finder, referent) && !references_discover(&marker->trace, found, shape))
            find(finder, referent);
    }
}

static void drain(struct marker *marker)
{
    struct finder finder = marker->finder;
    char *base = marker->trace.heap->base;
    ref queue[QUEUE_LENGTH];
    for (size_t head = 0, tail = 0;;) {
        while (tail - head < QUEUE_LENGTH && finder.next > marker->stack) {
            ref found = *--finder.next;
            if (likely(found)) {
                __builtin_prefetch(object_address(base, found));
                queue[tail++ % QUEUE_LENGTH] = found;
            } else {
                finder.next -= 2;
                scan_elements(&finder, base, finder.next[0], finder.next[1]);
            }
        }
        if (head == tail)
            break;
        scan(marker, &finder, base, queue[head++ % QUEUE_LENGTH]);
    }
    marker->finder = finder;
}

static void find_root(struct ref_visitor *visitor, ref *place)
{
    find_in_place(&((struct marker *)visitor)->finder, place);
}

static void keep(struct ref_visitor *visitor, ref *place)
{
    find_root(visitor, place);
    drain((struct marker *)visitor);
}

static bool has_reached(struct trace *trace, ref *place) // NOLINT(readability-non-const-parameter)
{
    return is_marked(&((struct marker *)trace)->finder, *place);
}

static void clear_if_dead(struct ref_visitor *visitor, ref *place)
{
    if (!has_reached((struct trace *)visitor, place))
        *place = 0;
}

void gc_mark(struct heap *heap, uint64_t *bits, ref *stack, bool clear_soft)
{
    struct marker marker = { .trace = { .has_reached = has_reached, .heap = heap, .soft_limit = INT64_MAX } };
    marker.finder.bits = bits;
    marker.finder.next = marker.stack = stack;
    marker.finder.lowest = offset_ref(heap->old.start);
    struct ref_visitor *visitor = &marker.trace.keep;
    if (!clear_soft)
        references_age_soft(&marker.trace);

    visitor->visit = find_root;
    gc_visit_runtime_roots(heap, visitor);
    roots_visit(heap->roots, ROOT_STRONG, visitor);
    gc_visit_template(heap, visitor);
    drain(&marker);

    visitor->visit = keep;
    references_process(&marker.trace);

    visitor->visit = clear_if_dead;
    roots_visit(heap->roots, ROOT_WEAK, visitor);
}
