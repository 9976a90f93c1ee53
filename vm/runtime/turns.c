#include "vm/runtime/turns.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DORMANT_NANOS = 200000, /* a blocked thread that has run for less since the last look */
    MOST_QUESTIONS = 4,     /* to the kernel in one look, as each takes microseconds */
};

static bool is_computing(const struct thread *thread)
{
    return !thread->is_safe || thread->is_held;
}

static bool kernel_says_runnable(const struct thread *thread)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread->task);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t length = read(file, text, sizeof text);
    close(file);
    const char *name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
    return name_end && name_end[2] == 'R';
}

struct isolate_load isolate_look(struct isolate *isolate)
{
    isolate_lock_from_outside(isolate);
    struct isolate_load load = { .is_dormant = true };
    uint32_t outside = 0, asked = 0, busy = 0;
    for (struct thread *thread = isolate->threads; thread; thread = thread->next) {
        int64_t before = thread->cpu_seen;
        if (!thread->is_dormant && !(thread->turn == TURN_WAITING && thread->is_seen_waiting))
            thread->cpu_seen = thread_cpu_nanos(thread);
        load.thread_nanos += thread->cpu_seen;
        if (thread->is_dormant)
            continue;
        thread->is_seen_waiting = thread->turn == TURN_WAITING;
        bool is_busy = is_computing(thread);
        load.computing += is_busy;
        if (!is_busy && thread->is_seen_awake && outside++ < MOST_QUESTIONS) {
            asked++;
            is_busy = kernel_says_runnable(thread);
            busy += is_busy;
        }
        thread->is_seen_awake = is_busy || thread->cpu_seen - before >= DORMANT_NANOS;
        thread->is_dormant = !thread->is_seen_awake;
        load.is_dormant &= thread->is_dormant;
        if (thread->is_dormant)
            safepoint_update_poll(thread);
    }
    load.cpu_nanos = load.thread_nanos + isolate->ended_cpu_nanos;
    load.runnable = load.computing + (asked ? outside * busy / asked : 0);
    isolate->is_stirred = !load.is_dormant;
    pthread_mutex_unlock(&isolate->lock);
    return load;
}

void turns_note_running(struct thread *self)
{
    struct isolate *isolate = self->isolate;
    self->is_dormant = false;
    if (!isolate->is_stirred && isolate->hooks && isolate->hooks->stirred)
        isolate->hooks->stirred(isolate);
    isolate->is_stirred = true;
}

static void wake_as(struct thread *thread, enum turn turn)
{
    thread->turn = turn;
    syscall(SYS_futex, &thread->turn, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* The two queues are served alternately, so a thread with a little to do does not wait behind all that never stop. */
static void hand_out(struct isolate *isolate)
{
    struct turns *turns = &isolate->turns;
    while (turns->taken < turns->count) {
        turns->last_served ^= turns->queues[!turns->last_served].first != NULL;
        struct turn_queue *queue = &turns->queues[turns->last_served];
        struct thread *thread = queue->first;
        if (!thread)
            return;
        queue->first = thread->next_in_queue;
        turns->taken++;
        wake_as(thread, TURN_HELD);
    }
}

bool turn_take(struct thread *self)
{
    struct turns *turns = &self->isolate->turns;
    if (self->turn == TURN_DUE && turns->taken < turns->count) {
        turns->taken++;
        self->turn = TURN_HELD;
    } else if (self->turn == TURN_DUE) {
        struct turn_queue *queue = &turns->queues[self->used_whole_turn];
        *(queue->first ? &queue->last->next_in_queue : &queue->first) = self;
        queue->last = self;
        self->next_in_queue = NULL;
        self->is_seen_waiting = false;
        self->turn = TURN_WAITING;
    }
    return self->turn != TURN_WAITING;
}

void turn_wait(struct thread *self)
{
    pthread_mutex_unlock(&self->isolate->lock);
    syscall(SYS_futex, &self->turn, FUTEX_WAIT_PRIVATE, TURN_WAITING, NULL, NULL, 0);
    pthread_mutex_lock(&self->isolate->lock);
}

void turn_give_up(struct thread *self)
{
    self->isolate->turns.taken -= self->turn == TURN_HELD;
    self->turn = TURN_NONE;
    self->used_whole_turn = false;
    hand_out(self->isolate);
}

void turns_lift(struct isolate *isolate)
{
    if (isolate->turns.count == 0)
        return;
    isolate->turns = (struct turns){ 0 };
    for (struct thread *thread = isolate->threads; thread; thread = thread->next) {
        if (thread->turn == TURN_WAITING)
            wake_as(thread, TURN_NONE);
        thread->turn = TURN_NONE;
    }
}

void turns_rotate(struct isolate *isolate)
{
    if (isolate->turns.count == 0)
        return;
    for (struct thread *thread = isolate->threads; thread; thread = thread->next) {
        /* One that was handed a turn, and has yet to wake, keeps it. */
        if (thread->is_dormant || (thread->is_held && thread->turn != TURN_NONE))
            continue;
        isolate->turns.taken -= thread->turn == TURN_HELD;
        thread->used_whole_turn |= thread->turn == TURN_HELD;
        thread->turn = is_computing(thread) ? TURN_DUE : TURN_NONE;
        safepoint_update_poll(thread);
    }
    hand_out(isolate);
}

void isolate_set_turns(struct isolate *isolate, uint32_t turns)
{
    isolate_lock_from_outside(isolate);
    if (turns == 0 || isolate->dying) {
        turns_lift(isolate);
    } else {
        isolate->turns.count = turns;
        turns_rotate(isolate);
    }
    pthread_mutex_unlock(&isolate->lock);
}
