#include "vm/gc/root_walk.h"

enum { ROOTS_AT_A_TIME = 1024 };

struct root_walk root_walk_of(struct heap *heap, unsigned kinds)
{
    return (struct root_walk){ .heap = heap,
                               .kinds = kinds,
                               .pending_is_claimed = !(kinds & ROOTS_OF_RUNTIME),
                               .next_thread = kinds & ROOTS_OF_RUNTIME ? heap->isolate->threads : NULL };
}

struct thread *root_walk_claim_thread(struct root_walk *walk)
{
    struct thread *thread = walk->next_thread;
    while (thread && !atomic_compare_exchange_weak(&walk->next_thread, &thread, thread->next))
        continue;
    return thread;
}

static bool visit_some_of(struct root_walk *walk, enum root_strength strength, struct ref_visitor *visitor)
{
    struct roots *roots = walk->heap->roots;
    size_t first, end, count = roots_count(roots, strength, strength == ROOT_WEAK && walk->kinds & ROOTS_INTERNED);
    if (!team_claim(&walk->cursors[strength], ROOTS_AT_A_TIME, count, &first, &end))
        return false;
    roots_visit(roots, strength, first, end, visitor);
    return true;
}

static bool visit_some_young(struct root_walk *walk, struct ref_visitor *visitor)
{
    struct roots *roots = walk->heap->roots;
    size_t first, end;
    if (!team_claim(&walk->young_cursor, ROOTS_AT_A_TIME / 8, roots_count_young(roots), &first, &end))
        return false;
    roots_visit_young(roots, first, end, visitor);
    return true;
}

bool root_walk_some(struct root_walk *walk, struct ref_visitor *visitor)
{
    if (!walk->pending_is_claimed && !atomic_exchange(&walk->pending_is_claimed, true)) {
        visitor->visit(visitor, (ref *)&walk->heap->pending_references);
        return true;
    }
    struct thread *thread = root_walk_claim_thread(walk);
    if (thread)
        isolate_visit_thread(thread, visitor);
    return thread || (walk->kinds & ROOTS_STRONG && visit_some_of(walk, ROOT_STRONG, visitor)) ||
           (walk->kinds & ROOTS_WEAK && visit_some_of(walk, ROOT_WEAK, visitor)) ||
           (walk->kinds & ROOTS_YOUNG && visit_some_young(walk, visitor));
}

void gc_visit_roots(struct heap *heap, unsigned kinds, struct ref_visitor *visitor)
{
    for (struct root_walk walk = root_walk_of(heap, kinds); root_walk_some(&walk, visitor);)
        continue;
}

struct shared_walk {
    struct root_walk walk;
    struct ref_visitor *visitor;
};

static bool take_part(struct worker *worker, void *context)
{
    struct shared_walk *shared = context;
    while (root_walk_some(&shared->walk, shared->visitor))
        if (!worker_goes_on(worker))
            return true;
    return false;
}

void gc_visit_roots_together(struct heap *heap, unsigned kinds, struct ref_visitor *visitor)
{
    team_run(heap->team, take_part, &(struct shared_walk){ root_walk_of(heap, kinds), visitor }, TO_THE_END);
}
