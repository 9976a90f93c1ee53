/* What a CPU governor needs of an isolate: to learn cheaply how busy it is, and to let only a few of its threads run.
 *
 * A thread that is found blocked becomes *dormant*: its poll is armed and its clock is left unread. When all are, the
 * first to run again calls the `stirred` hook. So an idle isolate need not be looked at.
 *
 * With a number of *turns*, the threads that are found running must queue for one. A thread keeps its turn until it
 * blocks or calls out, or until the turns are set again. So threads that mostly wait are hardly ever held up. */
#pragma once

#include "vm/runtime/thread.h"

struct isolate_load {
    int64_t cpu_nanos;    /* in all its life */
    int64_t thread_nanos; /* that its living threads have taken themselves */
    uint32_t computing;   /* threads that run Java or VM code, or would if they were let */
    uint32_t runnable;    /* those, and an estimate of those that are busy in foreign code or the kernel */
    bool is_dormant;
};

/* These two are for one thread of the server's. */
struct isolate_load isolate_look(struct isolate *isolate);
/* 0 lets all threads run. */
void isolate_set_turns(struct isolate *isolate, uint32_t turns);

/* The rest need the isolate's lock. */
void turns_note_running(struct thread *self);
/* Ends the turns that are being used, and hands them on. */
void turns_rotate(struct isolate *isolate);
void turns_lift(struct isolate *isolate);
/* False if the thread must wait. */
bool turn_take(struct thread *self);
/* Lets go of the lock meanwhile, and may return early. */
void turn_wait(struct thread *self);
void turn_give_up(struct thread *self);
