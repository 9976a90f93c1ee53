/* Reordering a template's objects before it is sealed. It is done once, to a small heap, so it is simple. */
#include "vm/gc/gc.h"
#include "vm/gc/root_walk.h"
#include "vm/heap/old_space.h"

#include <string.h>

struct regrouping {
    struct ref_visitor visitor;
    ref *moved_to; /* by reference */
};

static void update(void *regrouping, ref *place)
{
    *place = ((struct regrouping *)regrouping)->moved_to[*place];
}

static void update_root(struct ref_visitor *visitor, ref *place)
{
    update(visitor, place);
}

bool gc_regroup(struct heap *heap, unsigned (*group_of)(const struct shape *shape), unsigned group_count)
{
    char *base = heap->base;
    const struct space *old = &(struct space){ .start = heap->old.start, .top = heap->old.packed_top };
    AUTO_FREE ref *moved_to = calloc(offset_ref(old->top), sizeof *moved_to);
    AUTO_FREE char *before = malloc(old->top);
    if (!moved_to || !before)
        return false;
    memcpy(before + old->start, base + old->start, space_used(old));
    size_t top = old->start;
    for (unsigned group = 0; group < group_count; group++) {
        for (size_t at = old->start, bytes; at < old->top; at += bytes) {
            bytes = bytes_at(before + at, shape_at(before + at));
            if (!moved_to[offset_ref(at)] && group_of(shape_at(before + at)) == group) {
                moved_to[offset_ref(at)] = offset_ref(top);
                top += bytes;
            }
        }
    }
    memset(heap_starts(base), 0, align_up(old->top, CARD_BYTES) >> BITMAP_SHIFT);
    struct regrouping regrouping = { { update_root }, moved_to };
    gc_visit_roots(heap, ALL_ROOTS, &regrouping.visitor);
    for (size_t at = old->start, bytes; at < old->top; at += bytes) {
        size_t to = ref_offset(moved_to[offset_ref(at)]);
        bytes = bytes_at(before + at, shape_at(before + at));
        gc_each_reference(before + at, shape_at(before + at), update, &regrouping);
        memcpy(base + to, before + at, bytes);
        old_publish(base, to, bytes, EXCLUSIVE);
    }
    return true;
}
