/* Marking the old space, beside the program or in a pause. An object that has been found waits, unmarked, on the work
 * list; taking it from there sets the bit of each 8 bytes of it, and then looks at its references.
 *
 * The program may hide an unmarked object in a marked one, but that dirties a card, and marking looks under written
 * cards again. It may hide one in a thread or a young object, but young collections shade all that those name. So
 * marking is complete when, in one pause, a young collection is followed by mark_finish. */
#pragma once

#include "vm/gc/references.h"
#include "vm/gc/worklist.h"

struct marking {
    struct trace trace;
    struct worklist list;
    _Atomic size_t bytes;                    /* of the objects that it has traced */
    _Atomic size_t card_cursor, cards_found; /* in this pass over the cards */
    _Atomic unsigned passes;
    bool is_judging;             /* references_judge is under way, and nothing is traced meanwhile */
    _Atomic bool has_overflowed; /* work has been left under cards, perhaps behind the cursor */
    _Atomic bool has_cleared_roots;
};

/* In a pause, with no marks set. */
void mark_begin(struct heap *heap, bool clears_soft);
/* In a pause: shades what the root tables and the template name; and, if asked, the threads too. */
void mark_roots(struct heap *heap, bool with_threads);
/* One turn between pauses. False if this worker found no more to do; `is_drained` then tells if none has any. */
bool mark_in_background(struct worker *worker, bool *is_drained);
/* In a pause, after mark_roots. True if it was done by the deadline: then finalizable objects have been revived and
 * dead weak roots zeroed, and mark_clear_dead is yet to run. Otherwise marking goes on. */
bool mark_finish(struct heap *heap, int64_t deadline);
/* In the same pause, once it will read no more dead objects. */
void mark_unload_classes(struct heap *heap);
/* A team's job: clears the references to unmarked objects, drops those that are interned strings, and finishes
 * unloading classes. */
bool mark_clear_dead(struct worker *worker, void *context);
/* In a pause: whether a load of a referent that is not marked is to give null from now on. */
void mark_hide_unmarked(struct heap *heap, bool hides);
/* In a pause: forgets all that has been marked. */
void mark_abandon(struct heap *heap);

/* For a young collection, which has begun `stack` on the marking's list. */
static ALWAYS_INLINE void mark_shade(struct work_stack *stack, char *base, ref old_object)
{
    if (!bitmap_test(heap_marks(base), old_object))
        stack->top = work_push(stack, stack->top, ref_offset(old_object));
}
