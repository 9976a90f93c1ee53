#include "vm/runtime/monitor_table.h"

#include "vm/heap/roots.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

enum { MONITOR_CHARGE = 160 };
/* How many places of the index a pause looks at: a few, and more for each monitor made since the last. */
enum { FEWEST_LOOKS = 512, LOOKS_PER_MONITOR = 8 };

/* Open-addressed. Readers take no lock, so an index that has been outgrown is kept until the next collection. */
struct monitor_index {
    struct monitor_index *outgrown;
    uint32_t mask;
    struct monitor *_Atomic monitors[];
};

struct monitor_table {
    pthread_mutex_t lock; /* for inflation */
    struct monitor_index *_Atomic index;
    uint32_t count, count_after_pause, cursor;
};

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

struct monitor *monitor_find(struct isolate *isolate, ref object)
{
    uint32_t mark = *mark_of(isolate->base, object);
    if ((mark & LOCK_MASK) != LOCK_INFLATED)
        return NULL;
    const struct monitor_index *index = isolate->monitors->index;
    for (uint32_t at = mark >> HASH_SHIFT;; at++) {
        struct monitor *monitor = index->monitors[at & index->mask];
        if (*monitor->object == object)
            return monitor;
    }
}

/* When an isolate ends, only unmounted virtual threads are still queued. */
static void free_waiters(struct waiter *waiter)
{
    while (waiter) {
        struct waiter *next = waiter->next;
        free(waiter);
        waiter = next;
    }
}

static void free_monitor(struct isolate *isolate, struct monitor *monitor)
{
    free_waiters(monitor->entrants.first);
    free_waiters(monitor->waiters.first);
    pthread_mutex_destroy(&monitor->lock);
    roots_delete_global(isolate, monitor->object);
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

/* Those that follow move up, so that no search meets a gap before its monitor. */
static void index_remove(struct monitor_index *index, uint32_t gap)
{
    struct monitor *monitor;
    for (uint32_t at = gap + 1; (monitor = index->monitors[at & index->mask]); at++) {
        if (((at - monitor->hash) & index->mask) >= at - gap) {
            atomic_store_explicit(&index->monitors[gap & index->mask], monitor, memory_order_relaxed);
            gap = at;
        }
    }
    atomic_store_explicit(&index->monitors[gap & index->mask], NULL, memory_order_relaxed);
}

void monitors_drop_idle(struct isolate *isolate, bool all)
{
    struct monitor_table *table = isolate->monitors;
    struct monitor_index *index = table->index;
    if (!index)
        return;
    free_outgrown(index->outgrown);
    index->outgrown = NULL;
    size_t looks =
        all ? SIZE_MAX : FEWEST_LOOKS + (size_t)(table->count - table->count_after_pause) * LOOKS_PER_MONITOR;
    for (looks = LESSER(looks, index->mask + 1UL); looks > 0 && table->count > 0;) {
        struct monitor *monitor = index->monitors[table->cursor & index->mask];
        if (monitor && !monitor->owner && !monitor->users) {
            index_remove(index, table->cursor & index->mask);
            *mark_of(isolate->base, *monitor->object) &= ~LOCK_MASK;
            free_monitor(isolate, monitor);
            table->count--;
        } else {
            table->cursor++;
            looks--;
        }
    }
    table->count_after_pause = table->count;
}

static bool install(struct thread *self, struct monitor *monitor)
{
    struct monitor_table *table = self->isolate->monitors;
    _Atomic uint32_t *place = mark_of(self->base, *monitor->object);
    pthread_mutex_lock(&table->lock);
    uint32_t mark = *place;
    bool is_needed = (mark & LOCK_MASK) != LOCK_INFLATED && make_room(table);
    if (is_needed) {
        index_insert(table->index, monitor);
        table->count++;
        do
            monitor->owner = (mark & LOCK_MASK) == LOCK_LIGHT ? UNKNOWN_OWNER : NO_OWNER;
        while (!atomic_compare_exchange_weak(place, &mark, (mark & ~LOCK_MASK) | LOCK_INFLATED));
    }
    pthread_mutex_unlock(&table->lock);
    return is_needed;
}

bool monitor_inflate(struct thread *self, handle object)
{
    if (monitor_find(self->isolate, deref(object)))
        return true;
    /* Threads must be able to wait for each other at the limit too, and their number bounds how many monitors do so. */
    if (self->isolate->monitors->count <= self->isolate->thread_count * 4)
        isolate_charge_anyway(self->isolate, MONITOR_CHARGE);
    else if (!isolate_charge_or_throw(self, MONITOR_CHARGE, "monitor"))
        return false;
    struct monitor *monitor = calloc(1, sizeof *monitor);
    ref *global = monitor ? roots_new_global(self, deref(object), ROOT_STRONG) : NULL;
    if (!global) {
        free(monitor);
        isolate_refund(self->isolate, MONITOR_CHARGE);
        return throw_out_of_memory(self, "monitor");
    }
    pthread_mutex_init(&monitor->lock, NULL);
    monitor->object = global;
    monitor->hash = object_hash(self, *global);
    if (!install(self, monitor))
        free_monitor(self->isolate, monitor);
    return monitor_find(self->isolate, deref(object)) || throw_out_of_memory(self, "monitor");
}
