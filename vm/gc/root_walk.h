/* Visiting the roots outside the heap, by one worker or by several that claim a few at a time. */
#pragma once

#include "vm/gc/team.h"
#include "vm/heap/root_tables.h"

enum root_kind {
    ROOTS_OF_RUNTIME = 1, /* the threads, and the list of pending references */
    ROOTS_STRONG = 2,
    ROOTS_WEAK = 4,
    ROOTS_INTERNED = 8, /* only with the weak ones */
    ALL_ROOTS = 15,
    ROOTS_YOUNG = 16, /* those in the tables that may be young, weak ones too */
};

struct root_walk {
    struct heap *heap;
    unsigned kinds;
    _Atomic bool pending_is_claimed;
    struct thread *_Atomic next_thread;
    _Atomic size_t cursors[ROOT_WEAK + 1], young_cursor;
};

struct root_walk root_walk_of(struct heap *heap, unsigned kinds);
/* NULL once all have been claimed. */
struct thread *root_walk_claim_thread(struct root_walk *walk);
/* Each root is shown to one visitor, once. False if none was left. */
bool root_walk_some(struct root_walk *walk, struct ref_visitor *visitor);

/* On this thread alone. */
void gc_visit_roots(struct heap *heap, unsigned kinds, struct ref_visitor *visitor);
/* As a job of the team, for a visitor that its workers can share. */
void gc_visit_roots_together(struct heap *heap, unsigned kinds, struct ref_visitor *visitor);
