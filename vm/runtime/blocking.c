/* Waiting: sleep, park and interrupts. A thread always waits on its own futex, so that one wake-up ends any wait. */
#include "vm/link/known.h"
#include "vm/runtime/exceptions.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int64_t on_grid_if_far(int64_t deadline)
{
    const int64_t grid = WAKING_GRID_MILLIS * (int64_t)1000000, far = 250 * grid;
    bool is_far = deadline && deadline < INT64_MAX - grid && deadline > monotonic_nanos() + far;
    return is_far ? deadline + grid - deadline % grid : deadline;
}

bool thread_block(struct thread *self, uint32_t seen, int64_t deadline)
{
    deadline = self->isolate->is_hosted ? on_grid_if_far(deadline) : deadline;
    struct timespec time = { deadline / 1000000000, deadline % 1000000000 };
    thread_become_safe(self);
    if (!self->isolate->dying && self->wakeups == seen)
        syscall(SYS_futex, &self->wakeups, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline ? &time : NULL, NULL,
                FUTEX_BITSET_MATCH_ANY);
    thread_become_managed(self);
    return thread_poll(self) && !self->isolate->dying;
}

/* A thread that is not safe yet will see the new count before it sleeps. */
void thread_wake(struct thread *thread)
{
    thread->wakeups++;
    if (thread->is_safe)
        syscall(SYS_futex, &thread->wakeups, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void thread_wake_all(struct isolate *isolate)
{
    isolate_lock_from_outside(isolate);
    for (struct thread *thread = isolate->threads; thread; thread = thread->next)
        thread_wake(thread);
    pthread_mutex_unlock(&isolate->lock);
}

bool thread_is_interrupted(struct thread *self, bool clear)
{
    if (!self->carrier)
        return false;
    bool *flag = field_address(self, (handle)&self->carrier, known.Thread_interrupted);
    return __atomic_load_n(flag, __ATOMIC_SEQ_CST) && (!clear || __atomic_exchange_n(flag, false, __ATOMIC_SEQ_CST));
}

int64_t deadline_after(int64_t nanos)
{
    int64_t deadline;
    return __builtin_add_overflow(monotonic_nanos(), nanos, &deadline) ? INT64_MAX : deadline;
}

void thread_sleep(struct thread *self, int64_t nanos)
{
    int64_t deadline = deadline_after(nanos);
    if (nanos == 0) {
        thread_become_safe(self);
        sched_yield();
        thread_become_managed(self);
    }
    thread_set_status(self, STATUS_SLEEPING);
    bool interrupted = false;
    for (;;) {
        uint32_t seen = self->wakeups;
        interrupted = thread_is_interrupted(self, true);
        if (interrupted || monotonic_nanos() >= deadline || !thread_block(self, seen, deadline))
            break;
    }
    thread_set_status(self, STATUS_RUNNABLE);
    if (interrupted)
        throw_new(self, "java/lang/InterruptedException", "sleep interrupted");
}

/* Java code has set the flag. */
void thread_interrupt(struct thread *thread)
{
    thread->permit = true;
    thread_wake(thread);
}

static int64_t nanos_until(int64_t epoch_millis)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t nanos;
    if (__builtin_mul_overflow(epoch_millis - now.tv_sec * 1000, 1000000, &nanos))
        return epoch_millis > now.tv_sec * 1000 ? INT64_MAX : -1;
    return nanos - now.tv_nsec;
}

void thread_park(struct thread *self, bool is_absolute, int64_t time)
{
    if (atomic_exchange(&self->permit, false) || time < 0 || (is_absolute && time == 0))
        return;
    int64_t deadline = time ? deadline_after(is_absolute ? nanos_until(time) : time) : 0;
    thread_set_status(self, time ? STATUS_TIMED_PARKED : STATUS_PARKED);
    for (;;) {
        uint32_t seen = self->wakeups;
        if (atomic_exchange(&self->permit, false) || thread_is_interrupted(self, false) ||
            (time && monotonic_nanos() >= deadline) || !thread_block(self, seen, deadline))
            break;
    }
    thread_set_status(self, STATUS_RUNNABLE);
}

void thread_unpark(struct thread *thread)
{
    if (!atomic_exchange(&thread->permit, true))
        thread_wake(thread);
}
