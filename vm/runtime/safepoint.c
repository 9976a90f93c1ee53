/* Stopping an isolate's threads, and their changes between managed and safe.
 *
 * A thread writes is_safe and then reads poll_limit; who stops it writes poll_limit and then reads is_safe. All four
 * are sequentially consistent, so at least one of the two sees the other. */
#include "vm/runtime/handle.h"
#include "vm/runtime/turns.h"

#define POLL_ARMED UINTPTR_MAX

static bool must_stop(const struct isolate *isolate, const struct thread *thread)
{
    return isolate->stopped_by ? isolate->stopped_by != thread : isolate->paused && !isolate->dying;
}

void safepoint_update_poll(struct thread *thread)
{
    const struct isolate *isolate = thread->isolate;
    bool is_armed = isolate->dying || must_stop(isolate, thread) || thread->is_dormant || thread->has_old_stack ||
                    thread->turn == TURN_DUE;
    uintptr_t limit = is_armed ? POLL_ARMED : thread->stack_limit;
    if (thread->poll_limit != limit)
        thread->poll_limit = limit;
}

void safepoint_update_polls(struct isolate *isolate)
{
    for (struct thread *thread = isolate->threads; thread; thread = thread->next)
        safepoint_update_poll(thread);
    if (!isolate->stopped_by || isolate->dying)
        pthread_cond_broadcast(&isolate->changed);
}

void thread_become_safe(struct thread *self)
{
    self->is_safe = true;
    if (likely(self->poll_limit != POLL_ARMED && self->turn == TURN_NONE))
        return;
    pthread_mutex_lock(&self->isolate->lock);
    turn_give_up(self);
    pthread_cond_signal(&self->isolate->all_safe);
    pthread_mutex_unlock(&self->isolate->lock);
}

static bool stop_here(struct thread *self)
{
    struct isolate *isolate = self->isolate;
    pthread_mutex_lock(&isolate->lock);
    turns_note_running(self);
    self->is_held = true;
    for (bool stops; (stops = must_stop(isolate, self)) || (!isolate->stopped_by && !turn_take(self));) {
        self->is_safe = true;
        pthread_cond_signal(&isolate->all_safe);
        if (stops)
            pthread_cond_wait(&isolate->changed, &isolate->lock);
        else
            turn_wait(self);
    }
    self->is_safe = self->is_held = self->has_old_stack = false;
    safepoint_update_poll(self);
    pthread_mutex_unlock(&isolate->lock);
    if (!isolate->dying)
        return true;
    self->exception = *slot_address(self->base, SLOT_DEATH);
    return false;
}

void thread_become_managed(struct thread *self)
{
    self->is_safe = false;
    if (unlikely(self->poll_limit == POLL_ARMED))
        stop_here(self);
}

bool thread_poll(struct thread *self)
{
    return likely(self->poll_limit != POLL_ARMED) || stop_here(self);
}

static bool others_are_safe(const struct thread *self)
{
    for (const struct thread *thread = self->isolate->threads; thread; thread = thread->next)
        if (thread != self && !thread->is_safe)
            return false;
    return true;
}

void safepoint_begin(struct thread *self)
{
    struct isolate *isolate = self->isolate;
    pthread_mutex_lock(&isolate->lock);
    while (isolate->stopped_by) {
        self->is_safe = true;
        pthread_cond_signal(&isolate->all_safe);
        pthread_cond_wait(&isolate->changed, &isolate->lock);
    }
    self->is_safe = self->has_old_stack = false;
    isolate->stopped_by = self;
    safepoint_update_polls(isolate);
    while (!others_are_safe(self))
        pthread_cond_wait(&isolate->all_safe, &isolate->lock);
    pthread_mutex_unlock(&isolate->lock);
}

bool safepoint_end(struct thread *self)
{
    struct isolate *isolate = self->isolate;
    bool has_held_any = false;
    pthread_mutex_lock(&isolate->lock);
    for (const struct thread *thread = isolate->threads; thread && !has_held_any; thread = thread->next)
        has_held_any = thread->is_held;
    isolate->stopped_by = NULL;
    safepoint_update_polls(isolate);
    pthread_mutex_unlock(&isolate->lock);
    return has_held_any;
}
