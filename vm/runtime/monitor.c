/* A lock is light until a thread must wait for it or on it, or its owner's lock stack cannot describe it. It is then
 * inflated: a monitor in the isolate's table, found by the object's hash, stands for it until a collection finds it
 * idle. A thread that inflates another's light lock cannot know the owner, who claims the monitor when it next looks.
 */
#include "vm/runtime/monitor.h"

#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

#include <string.h>

#define UNKNOWN_OWNER ((struct thread *)1)
enum { SPINS = 100, MONITOR_CHARGE = 160 };

struct queue {
    struct thread *first, *last;
};

struct monitor {
    ref object;
    uint32_t hash;
    struct thread *_Atomic owner;
    uint64_t recursions;        /* entries beyond the first; the owner's to change */
    _Atomic uint32_t users;     /* threads that block on it or wait in it */
    _Atomic bool has_entrants;  /* `entrants` is not empty */
    _Atomic bool heir_is_awake; /* an entrant has been woken, and has yet to try the lock */
    pthread_mutex_t lock;       /* guards the queues */
    struct queue entrants, waiters;
};

/* Open-addressed. Readers take no lock, so an index that has been outgrown is kept until the next collection. */
struct monitor_index {
    struct monitor_index *outgrown;
    uint32_t mask;
    struct monitor *_Atomic monitors[];
};

struct monitor_table {
    pthread_mutex_t lock; /* for inflation */
    struct monitor_index *_Atomic index;
    uint32_t count;
};

static _Atomic uint32_t *mark_of(char *base, ref object)
{
    return object_address(base, object);
}

/* The table */

static void index_insert(struct monitor_index *index, struct monitor *monitor)
{
    uint32_t at = monitor->hash;
    while (index->monitors[at & index->mask])
        at++;
    index->monitors[at & index->mask] = monitor;
}

static bool make_room(struct monitor_table *table)
{
    struct monitor_index *old = table->index;
    if (old && table->count < old->mask / 2)
        return true;
    uint32_t mask = old ? old->mask * 2 + 1 : 15;
    struct monitor_index *index = calloc(1, sizeof *index + (mask + 1) * sizeof(struct monitor *));
    if (!index)
        return false;
    index->outgrown = old;
    index->mask = mask;
    for (uint32_t i = 0; old && i <= old->mask; i++)
        if (old->monitors[i])
            index_insert(index, old->monitors[i]);
    table->index = index;
    return true;
}

/* NULL unless the lock is inflated. */
static struct monitor *find_monitor(struct isolate *isolate, ref object)
{
    uint32_t mark = *mark_of(isolate->base, object);
    if ((mark & LOCK_MASK) != LOCK_INFLATED)
        return NULL;
    const struct monitor_index *index = isolate->monitors->index;
    for (uint32_t at = mark >> HASH_SHIFT;; at++) {
        struct monitor *monitor = index->monitors[at & index->mask];
        if (monitor->object == object)
            return monitor;
    }
}

static void free_monitor(struct isolate *isolate, struct monitor *monitor)
{
    pthread_mutex_destroy(&monitor->lock);
    free(monitor);
    isolate_refund(isolate, MONITOR_CHARGE);
}

static void free_outgrown(struct monitor_index *index)
{
    while (index) {
        struct monitor_index *outgrown = index->outgrown;
        free(index);
        index = outgrown;
    }
}

bool monitors_open(struct isolate *isolate)
{
    isolate->monitors = calloc(1, sizeof *isolate->monitors);
    return isolate->monitors && pthread_mutex_init(&isolate->monitors->lock, NULL) == 0;
}

void monitors_close(struct isolate *isolate)
{
    struct monitor_index *index = isolate->monitors ? isolate->monitors->index : NULL;
    for (uint32_t i = 0; index && i <= index->mask; i++)
        if (index->monitors[i])
            free_monitor(isolate, index->monitors[i]);
    free_outgrown(index);
    free(isolate->monitors);
}

void monitors_visit(struct isolate *isolate, struct ref_visitor *visitor)
{
    struct monitor_index *index = isolate->monitors->index;
    if (!index)
        return;
    free_outgrown(index->outgrown);
    index->outgrown = NULL;
    uint32_t start = 0;
    while (index->monitors[start])
        start++;
    /* Going round from a gap, each monitor that is put back lands at or before its old place. */
    for (uint32_t i = 1; i <= index->mask; i++) {
        struct monitor *monitor = index->monitors[(start + i) & index->mask];
        if (!monitor)
            continue;
        index->monitors[(start + i) & index->mask] = NULL;
        if (monitor->owner || monitor->users) {
            index_insert(index, monitor);
            continue;
        }
        *mark_of(isolate->base, monitor->object) &= ~LOCK_MASK;
        free_monitor(isolate, monitor);
        isolate->monitors->count--;
    }
    for (uint32_t i = 0; i <= index->mask; i++)
        if (index->monitors[i])
            visitor->visit(visitor, &index->monitors[i]->object);
}

/* Ownership */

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
    struct monitor *monitor = find_monitor(self->isolate, object);
    uint32_t count = monitor && monitor->owner == UNKNOWN_OWNER ? light_entries(self, object) : 0;
    if (count) {
        drop_light_entries(self, object, count);
        monitor->recursions = count - 1;
        monitor->owner = self;
    }
    return monitor;
}

static bool install(struct thread *self, struct monitor *monitor)
{
    struct monitor_table *table = self->isolate->monitors;
    _Atomic uint32_t *place = mark_of(self->base, monitor->object);
    pthread_mutex_lock(&table->lock);
    uint32_t mark = *place;
    bool is_needed = (mark & LOCK_MASK) != LOCK_INFLATED && make_room(table);
    if (is_needed) {
        index_insert(table->index, monitor);
        table->count++;
        do
            monitor->owner = (mark & LOCK_MASK) == LOCK_LIGHT ? UNKNOWN_OWNER : NULL;
        while (!atomic_compare_exchange_weak(place, &mark, (mark & ~LOCK_MASK) | LOCK_INFLATED));
    }
    pthread_mutex_unlock(&table->lock);
    return is_needed;
}

/* The monitor is good until the next safepoint, or for as long as it is owned or counts a user. */
static struct monitor *inflate(struct thread *self, handle object)
{
    struct monitor *monitor = claim_monitor(self, deref(object));
    if (monitor)
        return monitor;
    /* Threads must be able to wait for each other at the limit too, and their number bounds how many monitors do so. */
    if (self->isolate->monitors->count <= self->isolate->thread_count * 4)
        self->isolate->memory_used += MONITOR_CHARGE;
    else if (!isolate_charge_or_throw(self, MONITOR_CHARGE, "monitor"))
        return NULL;
    monitor = calloc(1, sizeof *monitor);
    if (!monitor) {
        isolate_refund(self->isolate, MONITOR_CHARGE);
        return throw_out_of_memory(self, "monitor");
    }
    pthread_mutex_init(&monitor->lock, NULL);
    monitor->object = deref(object);
    monitor->hash = object_hash(self, monitor->object);
    if (!install(self, monitor))
        free_monitor(self->isolate, monitor);
    monitor = claim_monitor(self, deref(object));
    return monitor ? monitor : throw_out_of_memory(self, "monitor");
}

static void enqueue(struct queue *queue, struct thread *thread)
{
    thread->next_waiter = NULL;
    *(queue->last ? &queue->last->next_waiter : &queue->first) = thread;
    queue->last = thread;
}

static void dequeue(struct queue *queue, const struct thread *thread)
{
    struct thread *before = NULL, **link = &queue->first;
    for (; *link != thread; link = &before->next_waiter)
        before = *link;
    *link = thread->next_waiter;
    if (queue->last == thread)
        queue->last = before;
}

/* With the monitor's lock held. */
static void add_entrant(struct thread *self, struct monitor *monitor, struct thread *thread)
{
    if (thread->waiting_on)
        dequeue(&monitor->waiters, thread);
    enqueue(&monitor->entrants, thread);
    monitor->has_entrants = true;
    thread->entering = monitor;
    __atomic_store_n(&thread->waiting_on, NULL, __ATOMIC_RELEASE);
    thread_set_status_of(self, thread, STATUS_BLOCKED);
}

static bool try_own(struct thread *self, struct monitor *monitor)
{
    struct thread *none = NULL;
    return !monitor->owner && atomic_compare_exchange_strong(&monitor->owner, &none, self);
}

/* The thread counts as a user, and may be an entrant already. False if it is dying. */
static bool contend(struct thread *self, struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    if (!self->entering)
        add_entrant(self, monitor, self);
    pthread_mutex_unlock(&monitor->lock);
    bool owned = false;
    for (bool alive = true; alive && !owned;) {
        uint32_t seen = self->wakeups;
        monitor->heir_is_awake = false;
        owned = try_own(self, monitor);
        alive = owned || thread_block(self, seen, 0);
    }
    pthread_mutex_lock(&monitor->lock);
    dequeue(&monitor->entrants, self);
    monitor->has_entrants = monitor->entrants.first != NULL;
    /* It may have been chosen as the heir after it last cleared this. */
    monitor->heir_is_awake = false;
    self->entering = NULL;
    pthread_mutex_unlock(&monitor->lock);
    monitor->users--;
    thread_set_status(self, STATUS_RUNNABLE);
    return owned;
}

static void release(struct monitor *monitor)
{
    monitor->owner = NULL;
    if (!monitor->has_entrants || monitor->heir_is_awake)
        return;
    pthread_mutex_lock(&monitor->lock);
    struct thread *heir = monitor->entrants.first;
    if (heir)
        monitor->heir_is_awake = true;
    pthread_mutex_unlock(&monitor->lock);
    if (heir)
        thread_wake(heir);
}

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

bool monitor_enter(struct thread *self, handle object)
{
    if (enter_light(self, deref(object)))
        return true;
    struct monitor *monitor = inflate(self, object);
    if (!monitor)
        return false;
    if (monitor->owner == self) {
        monitor->recursions++;
        return true;
    }
    for (unsigned spins = 0; spins < SPINS; spins++) {
        if (try_own(self, monitor))
            return true;
        __builtin_ia32_pause();
    }
    monitor->users++;
    return contend(self, monitor);
}

static bool throw_not_owner(struct thread *self)
{
    return throw_new(self, "java/lang/IllegalMonitorStateException", "current thread is not owner");
}

bool monitor_exit(struct thread *self, handle object)
{
    uint32_t count = light_entries(self, deref(object));
    if (count > 1 || (count == 1 && change_lock_bits(self, deref(object), LOCK_LIGHT, LOCK_FREE))) {
        drop_light_entries(self, deref(object), 1);
        return true;
    }
    struct monitor *monitor = claim_monitor(self, deref(object));
    if (!monitor || monitor->owner != self)
        return throw_not_owner(self);
    if (monitor->recursions)
        monitor->recursions--;
    else
        release(monitor);
    return true;
}

bool monitor_is_held(struct thread *self, handle object)
{
    const struct monitor *monitor = find_monitor(self->isolate, deref(object));
    return (monitor && monitor->owner == self) || light_entries(self, deref(object));
}

/* Returns when the thread has been notified or interrupted, is out of time, or is dying. */
static void await_notification(struct thread *self, int64_t deadline)
{
    for (;;) {
        uint32_t seen = self->wakeups;
        if (!__atomic_load_n(&self->waiting_on, __ATOMIC_ACQUIRE) || thread_is_interrupted(self, false) ||
            (deadline && monotonic_nanos() >= deadline) || !thread_block(self, seen, deadline))
            return;
    }
}

void monitor_wait(struct thread *self, handle object, int64_t millis)
{
    if (millis < 0) {
        throw_new(self, "java/lang/IllegalArgumentException", "timeout value is negative");
        return;
    }
    struct monitor *monitor = monitor_is_held(self, object) || throw_not_owner(self) ? inflate(self, object) : NULL;
    if (!monitor)
        return;
    bool notified = false;
    if (!thread_is_interrupted(self, false)) {
        uint64_t recursions = monitor->recursions;
        monitor->recursions = 0;
        monitor->users++;
        thread_set_status(self, millis ? STATUS_TIMED_WAITING : STATUS_WAITING);
        pthread_mutex_lock(&monitor->lock);
        self->waiting_on = monitor;
        enqueue(&monitor->waiters, self);
        pthread_mutex_unlock(&monitor->lock);
        release(monitor);
        await_notification(self, millis ? deadline_after(LESSER(millis, INT64_MAX / 1000000) * 1000000) : 0);
        pthread_mutex_lock(&monitor->lock);
        notified = !self->waiting_on;
        if (!notified)
            add_entrant(self, monitor, self);
        pthread_mutex_unlock(&monitor->lock);
        if (!contend(self, monitor))
            return;
        monitor->recursions = recursions;
    }
    /* A notification is never spent on a thread that then throws. */
    if (!notified && thread_is_interrupted(self, true))
        throw_new(self, "java/lang/InterruptedException", NULL);
}

void monitor_notify(struct thread *self, handle object, bool all)
{
    struct monitor *monitor =
        monitor_is_held(self, object) || throw_not_owner(self) ? claim_monitor(self, deref(object)) : NULL;
    if (!monitor)
        return;
    pthread_mutex_lock(&monitor->lock);
    for (bool more = true; more && monitor->waiters.first; more = all)
        add_entrant(self, monitor, monitor->waiters.first);
    pthread_mutex_unlock(&monitor->lock);
}

struct thread *monitor_owner(struct isolate *isolate, ref object)
{
    const struct monitor *monitor = find_monitor(isolate, object);
    struct thread *thread = isolate->threads;
    while (thread && !(monitor && monitor->owner == thread) && !light_entries(thread, object))
        thread = thread->next;
    return thread;
}

ref monitor_object(const struct monitor *monitor)
{
    return monitor->object;
}
