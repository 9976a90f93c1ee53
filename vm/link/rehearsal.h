/* Rehearsal: what apps have loaded and linked within the JDK, done again in a template, so that later apps find it
 * done. It runs no initialiser that could tell when it ran, so a program sees no difference. */
#pragma once

#include "vm/link/shape.h"

struct thread;

/* Lessons are the JDK's classes and sites that apps have been the first to use. */
uint32_t rehearsal_lessons(void);
/* Returns once there are at least so many, or at the deadline, which is on the monotonic clock. One thread may wait. */
void rehearsal_await_lessons(uint32_t count, int64_t deadline_nanos);
/* In a template that is not yet sealed. What fails is left out. */
void rehearsal_run(struct thread *self);

/* The rest is for link/. */

static inline bool rehearsal_covers(const struct shape *shape)
{
    return shape->file && (shape->flags & (SHAPE_TRUSTED | SHAPE_HIDDEN)) == SHAPE_TRUSTED && !shape->original;
}

void rehearsal_note_class(const struct shape *shape);
void rehearsal_note_site(void);
/* Whether initialising the class now would only give its own statics values that are always the same. */
bool initialiser_is_inert(char *base, const struct shape *shape);
