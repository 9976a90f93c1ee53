/* A lock is light until a thread must wait for it or on it, or its owner's lock stack cannot describe it. It is then
 * inflated: a monitor stands for it until a collection finds it idle. A thread that inflates another's light lock
 * cannot know the owner, who claims the monitor when it next looks. */
#include "vm/runtime/monitor_table.h"

#include "vm/heap/roots.h"
#include "vm/link/known.h"
#include "vm/runtime/continuation.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/virtual_thread.h"

/* A pinned virtual thread looks again now and then: the heir may be a virtual thread that finds no free carrier. */
enum { SPINS = 100, PINNED_RETRY_NANOS = 4000000 };

/* Ownership */

static uintptr_t owner_id(char *base, const struct thread *thread)
{
    if (thread->object == thread->carrier)
        return (uintptr_t)thread;
    return *(uint64_t *)((char *)object_address(base, thread->object) + known.Thread_tid) << 2 | VIRTUAL_OWNER;
}

static bool owns(const struct thread *thread, const struct monitor *monitor)
{
    return monitor && monitor->owner == owner_id(thread->base, thread);
}

static uint32_t light_entries(const struct thread *thread, ref object)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < thread->lock_count; i++)
        count += thread->locks[i] == object;
    return count;
}

static void drop_light_entries(struct thread *self, ref object, uint32_t count)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < self->lock_count; i++) {
        if (self->locks[i] == object && count > 0)
            count--;
        else
            self->locks[kept++] = self->locks[i];
    }
    self->lock_count = kept;
}

/* The object's monitor, if it has one, with this thread's light entries moved into it. */
static struct monitor *claim_monitor(struct thread *self, ref object)
{
    struct monitor *monitor = monitor_find(self->isolate, object);
    uint32_t count = monitor && monitor->owner == UNKNOWN_OWNER ? light_entries(self, object) : 0;
    if (count) {
        drop_light_entries(self, object, count);
        monitor->recursions = count - 1;
        monitor->owner = owner_id(self->base, self);
    }
    return monitor;
}

static struct monitor *inflate(struct thread *self, handle object)
{
    return monitor_inflate(self, object) ? claim_monitor(self, deref(object)) : NULL;
}

bool monitor_keep_for_carrier(struct thread *self)
{
    while (self->lock_count) {
        HANDLE_SCOPE(self);
        struct monitor *monitor = inflate(self, handle_new(self, self->locks[0]));
        if (!monitor)
            return false;
        monitor->owner = (uintptr_t)self;
    }
    return true;
}

static bool try_own(struct thread *self, struct monitor *monitor)
{
    uintptr_t none = NO_OWNER;
    return !monitor->owner && atomic_compare_exchange_strong(&monitor->owner, &none, owner_id(self->base, self));
}

/* Queues */

/* With the monitor's lock held. A NULL queue only takes the waiter out of its present one. */
static void move_waiter(struct waiter *waiter, struct queue *queue)
{
    struct monitor *monitor = waiter->monitor;
    if (waiter->queue) {
        *(waiter->previous ? &waiter->previous->next : &waiter->queue->first) = waiter->next;
        *(waiter->next ? &waiter->next->previous : &waiter->queue->last) = waiter->previous;
    }
    if (queue) {
        waiter->next = NULL;
        waiter->previous = queue->last;
        *(queue->last ? &queue->last->next : &queue->first) = waiter;
        queue->last = waiter;
    }
    __atomic_store_n(&waiter->queue, queue, __ATOMIC_RELEASE);
    monitor->has_entrants = monitor->entrants.first != NULL;
    if (waiter->thread) {
        waiter->thread->entering = queue == &monitor->entrants ? monitor : NULL;
        waiter->thread->waiting_on = queue == &monitor->waiters ? monitor : NULL;
    }
}

static void requeue(struct waiter *waiter, struct queue *queue)
{
    pthread_mutex_lock(&waiter->monitor->lock);
    if (waiter->queue != queue)
        move_waiter(waiter, queue);
    pthread_mutex_unlock(&waiter->monitor->lock);
}

static void release(struct thread *self, struct monitor *monitor)
{
    monitor->owner = NO_OWNER;
    if (!monitor->has_entrants || monitor->heir_is_awake)
        return;
    pthread_mutex_lock(&monitor->lock);
    const struct waiter *heir = monitor->entrants.first;
    struct thread *thread = heir ? heir->thread : NULL;
    ref virtual_thread = heir && !thread ? *heir->virtual_thread : 0;
    monitor->heir_is_awake = heir != NULL;
    pthread_mutex_unlock(&monitor->lock);
    if (thread)
        thread_wake(thread);
    else if (virtual_thread)
        virtual_thread_unblock(self, virtual_thread);
}

static void begin_wait(struct thread *self, struct waiter *waiter)
{
    waiter->recursions = waiter->monitor->recursions;
    waiter->monitor->recursions = 0;
    requeue(waiter, &waiter->monitor->waiters);
    release(self, waiter->monitor);
}

/* One turn as an entrant. */
static bool try_enter(struct thread *self, struct waiter *waiter)
{
    requeue(waiter, &waiter->monitor->entrants);
    waiter->monitor->heir_is_awake = false;
    return try_own(self, waiter->monitor);
}

/* The waiter owns the monitor, or its thread is dying. */
static void finish(struct thread *self, struct waiter *waiter)
{
    struct monitor *monitor = waiter->monitor;
    requeue(waiter, NULL);
    /* It may have been chosen as the heir after it last cleared this. */
    monitor->heir_is_awake = false;
    monitor->users--;
    if (!owns(self, monitor))
        return;
    monitor->recursions = waiter->recursions;
    /* A notification is never spent on a thread that then throws. */
    if (waiter->is_wait && !waiter->notified && thread_is_interrupted(self, true))
        throw_new(self, "java/lang/InterruptedException", NULL);
}

/* Blocking the platform thread */

static void await_notification(struct thread *self, struct waiter *waiter)
{
    int64_t deadline = waiter->millis ? deadline_after(LESSER(waiter->millis, INT64_MAX / 1000000) * 1000000) : 0;
    thread_set_status(self, deadline ? STATUS_TIMED_WAITING : STATUS_WAITING);
    begin_wait(self, waiter);
    for (;;) {
        uint32_t seen = self->wakeups;
        if (__atomic_load_n(&waiter->queue, __ATOMIC_ACQUIRE) != &waiter->monitor->waiters ||
            thread_is_interrupted(self, false) || (deadline && monotonic_nanos() >= deadline) ||
            !thread_block(self, seen, deadline))
            return;
    }
}

static void contend(struct thread *self, struct waiter *waiter)
{
    for (;;) {
        uint32_t seen = self->wakeups;
        if (try_enter(self, waiter))
            break;
        if (!waiter->notified)
            thread_set_status(self, STATUS_BLOCKED);
        if (!thread_block(self, seen, self->object == self->carrier ? 0 : deadline_after(PINNED_RETRY_NANOS)))
            break;
    }
    thread_set_status(self, STATUS_RUNNABLE);
    finish(self, waiter);
}

/* Unmounting a virtual thread */

/* NULL when memory is short. */
static struct waiter *new_unmounted(struct thread *self, struct waiter model)
{
    struct waiter *waiter = malloc(sizeof *waiter);
    model.virtual_thread = waiter ? roots_new_global(self, self->object, ROOT_STRONG) : NULL;
    if (!model.virtual_thread) {
        free(waiter);
        return NULL;
    }
    *waiter = model;
    return waiter;
}

static void free_unmounted(struct thread *self, struct waiter *waiter)
{
    roots_delete_global(self->isolate, waiter->virtual_thread);
    free(waiter);
}

void monitor_block_pinned(struct thread *self, struct waiter *waiter)
{
    struct monitor *monitor = waiter->monitor;
    pthread_mutex_lock(&monitor->lock);
    struct waiter pinned = *waiter;
    move_waiter(waiter, NULL);
    pthread_mutex_unlock(&monitor->lock);
    free_unmounted(self, waiter);
    bool has_begun = pinned.queue != NULL;
    pinned.queue = NULL;
    pinned.thread = self;
    pinned.virtual_thread = NULL;
    if (pinned.is_wait && !has_begun)
        await_notification(self, &pinned);
    contend(self, &pinned);
}

bool monitor_unmounting(struct thread *self, struct waiter *waiter)
{
    if (waiter->is_wait && !waiter->queue) {
        virtual_thread_will_wait(self, waiter->millis);
        begin_wait(self, waiter);
        return true;
    }
    if (monitor_try_after_mounting(self, waiter))
        return false;
    virtual_thread_will_block(self);
    return true;
}

bool monitor_try_after_mounting(struct thread *self, struct waiter *waiter)
{
    if (!try_enter(self, waiter))
        return false;
    finish(self, waiter);
    free_unmounted(self, waiter);
    return true;
}

/* Returns once the thread owns the monitor, or has asked to be unmounted until it does. */
static bool block(struct thread *self, struct waiter waiter, bool may_unmount)
{
    waiter.monitor->users++;
    struct waiter *unmounted = may_unmount && continuation_can_preempt(self) ? new_unmounted(self, waiter) : NULL;
    if (unmounted) {
        continuation_request_suspension(self, unmounted);
        return true;
    }
    waiter.thread = self;
    if (waiter.is_wait)
        await_notification(self, &waiter);
    contend(self, &waiter);
    return owns(self, waiter.monitor);
}

/* The operations */

static bool change_lock_bits(struct thread *self, ref object, uint32_t from, uint32_t to)
{
    _Atomic uint32_t *place = mark_of(self->base, object);
    uint32_t mark = *place;
    while ((mark & LOCK_MASK) == from)
        if (atomic_compare_exchange_weak(place, &mark, (mark & ~LOCK_MASK) | to))
            return true;
    return false;
}

static bool enter_light(struct thread *self, ref object)
{
    if (self->lock_count == LOCK_STACK_DEPTH)
        return false;
    bool entered = self->lock_count && self->locks[self->lock_count - 1] == object;
    for (unsigned spins = 0; !entered; spins++) {
        if (spins == SPINS || (*mark_of(self->base, object) & LOCK_MASK) == LOCK_INFLATED)
            return false;
        if (spins)
            __builtin_ia32_pause();
        entered = change_lock_bits(self, object, LOCK_FREE, LOCK_LIGHT);
    }
    self->locks[self->lock_count++] = object;
    return true;
}

static bool enter(struct thread *self, handle object, bool may_unmount)
{
    if (enter_light(self, deref(object)))
        return true;
    struct monitor *monitor = inflate(self, object);
    if (!monitor)
        return false;
    if (owns(self, monitor)) {
        monitor->recursions++;
        return true;
    }
    for (unsigned spins = 0; spins < SPINS; spins++) {
        if (try_own(self, monitor))
            return true;
        __builtin_ia32_pause();
    }
    return block(self, (struct waiter){ .monitor = monitor }, may_unmount);
}

bool monitor_enter_if_idle(struct thread *self, ref object)
{
    struct monitor *monitor = monitor_find(self->isolate, object);
    return monitor && try_own(self, monitor);
}

bool monitor_enter(struct thread *self, handle object)
{
    return enter(self, object, false);
}

bool monitor_enter_or_unmount(struct thread *self, handle object)
{
    return enter(self, object, true);
}

static bool throw_not_owner(struct thread *self)
{
    return throw_new(self, "java/lang/IllegalMonitorStateException", "current thread is not owner");
}

bool monitor_exit_if_inflated(struct thread *self, ref object)
{
    struct monitor *monitor = monitor_find(self->isolate, object);
    if (!owns(self, monitor))
        return false;
    if (monitor->recursions)
        monitor->recursions--;
    else
        release(self, monitor);
    return true;
}

bool monitor_exit(struct thread *self, handle object)
{
    uint32_t count = light_entries(self, deref(object));
    if (count > 1 || (count == 1 && change_lock_bits(self, deref(object), LOCK_LIGHT, LOCK_FREE))) {
        drop_light_entries(self, deref(object), 1);
        return true;
    }
    claim_monitor(self, deref(object));
    return monitor_exit_if_inflated(self, deref(object)) || throw_not_owner(self);
}

static bool holds(const struct thread *thread, ref object)
{
    return light_entries(thread, object) || owns(thread, monitor_find(thread->isolate, object));
}

bool monitor_is_held(struct thread *self, handle object)
{
    return holds(self, deref(object));
}

void monitor_wait(struct thread *self, handle object, int64_t millis)
{
    struct monitor *monitor = monitor_is_held(self, object) || throw_not_owner(self) ? inflate(self, object) : NULL;
    if (monitor && thread_is_interrupted(self, true))
        throw_new(self, "java/lang/InterruptedException", NULL);
    else if (monitor)
        block(self, (struct waiter){ .monitor = monitor, .is_wait = true, .millis = millis }, true);
}

void monitor_notify(struct thread *self, handle object, bool all)
{
    struct monitor *monitor =
        monitor_is_held(self, object) || throw_not_owner(self) ? claim_monitor(self, deref(object)) : NULL;
    if (!monitor)
        return;
    pthread_mutex_lock(&monitor->lock);
    for (bool more = true; more && monitor->waiters.first; more = all) {
        struct waiter *waiter = monitor->waiters.first;
        waiter->notified = true;
        if (waiter->thread)
            thread_set_status_of(self, waiter->thread, STATUS_BLOCKED);
        else
            virtual_thread_notify(self, *waiter->virtual_thread);
        move_waiter(waiter, &monitor->entrants);
    }
    pthread_mutex_unlock(&monitor->lock);
}

struct thread *monitor_owner(struct isolate *isolate, ref object)
{
    struct thread *thread = isolate->threads;
    while (thread && !holds(thread, object))
        thread = thread->next;
    return thread;
}

ref monitor_object(const struct monitor *monitor)
{
    return *monitor->object;
}
