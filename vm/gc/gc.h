/* The collector: docs/gc.md has its design. All that is declared here runs while the isolate's other threads are
 * stopped, and all but gc_collect, gc_resume and gc_walk only within the team's pause. */
#pragma once

#include "vm/heap/spaces.h"

enum collection_kind {
    COLLECT_YOUNG,             /* with whatever step of a cycle is due */
    COLLECT_BEGIN_CYCLE,       /* the same, and begins a cycle if none is under way */
    COLLECT_BEGIN_WHOLE_CYCLE, /* promotes all first, so that the cycle finds everything that is dead by now */
    COLLECT_FULL,
    COLLECT_PACKED,     /* the same, but leaves no gap between objects */
    COLLECT_EVERYTHING, /* also clears all soft references */
};

/* One pause, with its log line and the resizing that follows. Eden is empty afterwards. */
void gc_collect(struct heap *heap, enum collection_kind kind, const char *cause);
/* In place of safepoint_end, after any such pauses. */
void gc_resume(struct thread *self);

/* Copies the live young objects to the empty survivor space, or to the old one. */
void gc_scavenge(struct heap *heap, bool promotes_all);
/* With nothing young, and all that is live marked: slides it to the bottom of the old space, and clears the marks.
 * With `may_leave_gaps`, a bottom part that is nearly all live stays as it is. */
void gc_compact(struct heap *heap, bool may_leave_gaps);
/* Straight after a packing collection, with one thread: sorts all objects into groups, by number. False, with nothing
 * changed, when the system has no memory. */
MUST_CHECK bool gc_regroup(struct heap *heap, unsigned (*group_of)(const struct shape *shape), unsigned group_count);
/* Checks the heap's invariants, and aborts on a broken one. */
void gc_verify(struct heap *heap, const char *when);
/* Just after a packing collection: shows the visitor a reference to each object. */
void gc_walk(struct heap *heap, struct ref_visitor *visitor);

/* For a place that the program or another worker may be writing. */
static ALWAYS_INLINE ref gc_load(const ref *place)
{
    return __atomic_load_n(place, __ATOMIC_ACQUIRE);
}

static ALWAYS_INLINE void gc_store(ref *place, ref object) // NOLINT(readability-non-const-parameter)
{
    __atomic_store_n(place, object, __ATOMIC_RELEASE);
}

static ALWAYS_INLINE ref *referent_at(char *reference)
{
    return (ref *)(reference + known.Reference_referent);
}

typedef void place_visitor(void *context, ref *place);

/* Calls `visit` for each reference field of an object that is not an array, but for a Reference's referent. The last
 * field comes first, so that a stack yields them in order. */
static ALWAYS_INLINE void gc_each_field(char *object, const struct shape *shape, place_visitor *visit, void *context)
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
static ALWAYS_INLINE void gc_each_reference(char *object, const struct shape *shape, place_visitor *visit,
                                            void *context)
{
    if (shape->kind == SHAPE_REFERENCE_ARRAY) {
        for (ref *place = elements_at(object), *end = place + length_at(object); place < end; place++)
            visit(context, place);
    } else if (shape->kind != SHAPE_PRIMITIVE_ARRAY) {
        gc_each_field(object, shape, visit, context);
        if (unlikely(shape->strength != STRENGTH_NONE))
            visit(context, referent_at(object));
    }
}
