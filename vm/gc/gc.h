/* The collector. All of it runs on one of the isolate's own threads, while the others are stopped. */
#pragma once

#include "vm/heap/spaces.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum collection_kind {
    COLLECT_YOUNG,
    COLLECT_FULL,
    COLLECT_EVERYTHING, /* also clears all soft references */
};

/* One collection, with its log line and the resizing that follows. Eden is empty afterwards. */
void gc_collect(struct heap *heap, enum collection_kind kind, const char *cause);

/* Copies the live young objects to the empty survivor space, or to the old one. */
void gc_scavenge(struct heap *heap);
/* Slides all live objects to the bottom of the old space. False, with nothing changed, if the kernel refuses its
 * tables. */
MUST_CHECK bool gc_compact(struct heap *heap, bool clear_soft);
/* Straight after a full collection, with one thread: sorts all objects into groups, by number. False, with nothing
 * changed, when the system has no memory. */
MUST_CHECK bool gc_regroup(struct heap *heap, unsigned (*group_of)(const struct shape *shape), unsigned group_count);
/* Checks the heap's invariants, and aborts on a broken one. */
void gc_verify(struct heap *heap, const char *when);

/* The strong roots outside the root tables and the cards, each once. */
void gc_visit_runtime_roots(struct heap *heap, struct ref_visitor *visitor);

/* The old and template places that hold young references; cleans the cards that lead to none afterwards. The visitor
 * may add objects to the old space, above `old_top`. */
void gc_visit_dirty_cards(struct heap *heap, size_t old_top, struct ref_visitor *visitor);
/* The template's places that lead out of it, each once. */
void gc_visit_template(struct heap *heap, struct ref_visitor *visitor);

/* Calls `visit` for each reference field of an object that is not an array, but for a Reference's referent. The last
 * field comes first, so that a stack yields them in order. */
static ALWAYS_INLINE void gc_each_field(char *object, const struct shape *shape, void (*visit)(void *, ref *),
                                        void *context)
{
    const uint32_t *offsets = shape->reference_offsets;
    for (uint32_t i = shape->reference_count; i-- > 0;)
        visit(context, (ref *)(object + offsets[i]));
    if (unlikely(shape->kind == SHAPE_MIRROR) && mirrored_at(object)) {
        const struct shape *mirrored = mirrored_at(object);
        for (uint32_t i = mirrored->static_reference_count; i-- > 0;)
            visit(context, (ref *)(object + mirrored->static_references_offset) + i);
    }
}

/* Each reference in any object, a referent too. */
static ALWAYS_INLINE void gc_each_reference(char *object, const struct shape *shape, void (*visit)(void *, ref *),
                                            void *context)
{
    if (shape->kind == SHAPE_REFERENCE_ARRAY) {
        for (ref *place = elements_at(object), *end = place + length_at(object); place < end; place++)
            visit(context, place);
    } else if (shape->kind != SHAPE_PRIMITIVE_ARRAY) {
        gc_each_field(object, shape, visit, context);
        if (unlikely(shape->strength != STRENGTH_NONE))
            visit(context, (ref *)(object + known.Reference_referent));
    }
}

/* Just after a full collection: shows the visitor a reference to each object. */
void gc_walk(struct heap *heap, struct ref_visitor *visitor);
