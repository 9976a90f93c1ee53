/* A cycle collects the old space beside the program. Its phase changes only in a young collection's pause:
 *
 *     idle -> marking -> clearing (of references) -> sweeping (and evacuating) -> idle
 *
 * Between pauses the pool does the work, and threads that allocate faster than it gets on are made to help. */
#pragma once

#include "vm/gc/team.h"

/* Gives the heap its team. False when the system has no memory. */
MUST_CHECK bool cycle_open(struct heap *heap);
void cycle_close(struct heap *heap);

/* In a pause, after the young collection. The first is for the idle phase. The second returns a word for the log if it
 * has tried to end a phase. */
void cycle_begin(struct heap *heap);
const char *cycle_advance(struct heap *heap);
/* In a pause: brings the phase back to idle by the shortest way. */
void cycle_abandon(struct heap *heap);
/* After a pause, before the thread that led it polls. */
void cycle_resume(struct heap *heap);

/* For a thread that is about to allocate `bytes` outside its buffer: does its share of the work. It is a safepoint. */
void cycle_keep_pace(struct thread *self, size_t bytes);
/* Works on the cycle, or on a new one, until the old space has room for `bytes` or a whole cycle has not made any. It
 * is a safepoint, and the other threads run meanwhile. False if the thread is dying. */
MUST_CHECK bool cycle_make_room(struct thread *self, size_t bytes);
/* The same, until a whole cycle has run. */
MUST_CHECK bool cycle_run(struct thread *self, const char *cause);
