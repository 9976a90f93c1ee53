/* Cleaning cards ahead of a young collection. A program that rewires old objects dirties cards that lead to nothing
 * young, and no size of eden bounds their number; so when there are many, they are looked at before the pause. */
#pragma once

#include "vm/gc/team.h"

/* For a thread that has found eden full. It is a safepoint, and the other threads run meanwhile. False if the thread is
 * dying. */
MUST_CHECK bool refine_cards(struct thread *self);
/* A turn between pauses, as a team's job. */
bool refine_some_cards(struct worker *worker);
/* Gives that job a pass to make, if there are many such cards and few passes have been made. */
bool refine_begin_pass(struct heap *heap, unsigned passes_made);
