#include "vm/runtime/isolate.h"

#include "vm/heap/heap.h"
#include "vm/jdk/jdk.h"
#include "vm/jit/jit.h"
#include "vm/link/class.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/turns.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Thread.PRIMORDIAL_TID is 3. */
enum { FIRST_THREAD_ID = 4 };
enum { LOCK_PATIENCE_NANOS = 1000000 };
enum { FIRST_CLEANING_WAIT_NANOS = 200000, CLEANING_PATIENCE_NANOS = 500000000 };

struct isolate *isolate_new(struct vm_options *options, struct isolate *origin)
{
    struct isolate *isolate = calloc(1, sizeof *isolate);
    if (!isolate) {
        options_free(options);
        if (origin)
            origin->copies--;
        return NULL;
    }
    isolate->options = *options;
    *options = (struct vm_options){ 0 };
    isolate->origin = origin;
    isolate->started_nanos = monotonic_nanos();
    isolate->next_thread_id = origin ? origin->next_thread_id : FIRST_THREAD_ID;
    pthread_mutex_init(&isolate->lock, NULL);
    pthread_cond_init(&isolate->changed, NULL);
    pthread_cond_init(&isolate->all_safe, NULL);
    if (jit_open_isolate(isolate) && heap_open(isolate, origin ? origin->image : NULL) && classes_open(isolate) &&
        monitors_open(isolate) && jdk_open(isolate))
        return isolate;
    isolate_free(isolate);
    return NULL;
}

void isolate_free(struct isolate *isolate)
{
    pthread_mutex_lock(&isolate->lock);
    while (isolate->observer_count > 0)
        pthread_cond_wait(&isolate->changed, &isolate->lock);
    pthread_mutex_unlock(&isolate->lock);
    if (isolate->heap)
        heap_stop_collector(isolate);
    threads_free_ended(isolate);
    jit_forget_isolate(isolate);
    if (isolate->jdk)
        jdk_close(isolate);
    monitors_close(isolate);
    classes_close(isolate);
    if (isolate->heap)
        heap_close(isolate);
    ASSERT(isolate->memory_used == 0);
    options_free(&isolate->options);
    if (isolate->image)
        heap_free_image(isolate->image);
    if (isolate->origin)
        isolate->origin->copies--;
    pthread_cond_destroy(&isolate->all_safe);
    pthread_cond_destroy(&isolate->changed);
    pthread_mutex_destroy(&isolate->lock);
    free(isolate);
}

void isolate_lock_from_outside(struct isolate *isolate)
{
    for (int error = pthread_mutex_trylock(&isolate->lock); error;) {
        int64_t until = monotonic_nanos() + LOCK_PATIENCE_NANOS;
        error = pthread_mutex_clocklock(&isolate->lock, CLOCK_MONOTONIC,
                                        &(struct timespec){ until / 1000000000, until % 1000000000 });
    }
}

void isolate_end(struct isolate *isolate, int exit_code)
{
    isolate_lock_from_outside(isolate);
    if (!isolate->dying)
        isolate->exit_code = exit_code;
    isolate->dying = true;
    turns_lift(isolate);
    safepoint_update_polls(isolate);
    for (struct thread *thread = isolate->threads; thread; thread = thread->next)
        thread_wake(thread);
    pthread_mutex_unlock(&isolate->lock);
    if (isolate->hooks && isolate->hooks->dying)
        isolate->hooks->dying(isolate);
}

void isolate_set_paused(struct isolate *isolate, bool paused)
{
    isolate_lock_from_outside(isolate);
    isolate->paused = paused;
    /* Or an isolate that runs for one turn at a time would always give it to the same thread. */
    if (paused)
        turns_rotate(isolate);
    safepoint_update_polls(isolate);
    pthread_mutex_unlock(&isolate->lock);
}

int64_t isolate_cpu_nanos(struct isolate *isolate)
{
    isolate_lock_from_outside(isolate);
    int64_t total = isolate->ended_cpu_nanos;
    for (struct thread *thread = isolate->threads; thread; thread = thread->next)
        total += thread_cpu_nanos(thread);
    pthread_mutex_unlock(&isolate->lock);
    return total;
}

bool isolate_charge_above(struct isolate *isolate, enum isolate_resource resource, int64_t change, bool may_refuse)
{
    const struct isolate_hooks *hooks = isolate->hooks;
    return !hooks || !hooks->charge || change == 0 || hooks->charge(isolate, resource, change, may_refuse);
}

size_t isolate_memory_limit(const struct isolate *isolate)
{
    size_t limit = isolate->memory_limit;
    if (!isolate->hooks || !isolate->hooks->memory_ceiling)
        return limit;
    size_t above = isolate->hooks->memory_ceiling(isolate);
    return limit ? LESSER(limit, above) : above;
}

bool isolate_charge(struct isolate *isolate, size_t bytes)
{
    size_t used = isolate->memory_used, limit = isolate->memory_limit;
    do {
        if (limit && bytes && (bytes > limit || used > limit - bytes))
            return false;
    } while (!atomic_compare_exchange_weak(&isolate->memory_used, &used, used + bytes));
    if (!isolate_charge_above(isolate, ISOLATE_MEMORY, (int64_t)bytes, true)) {
        isolate->memory_used -= bytes;
        return false;
    }
    size_t slack = isolate->memory_slack;
    while (slack && !atomic_compare_exchange_weak(&isolate->memory_slack, &slack, slack - LESSER(slack, bytes)))
        ;
    return true;
}

/* What a dead object holds outside the heap is freed by a cleaner or a finalizer, some time after the collection. */
bool isolate_charge_or_collect(struct thread *self, size_t bytes)
{
    struct isolate *isolate = self->isolate;
    if (isolate_charge(isolate, bytes))
        return true;
    if (isolate->dying || (isolate->memory_limit && bytes > isolate->memory_limit))
        return false;
    heap_squeeze(self);
    int64_t end = heap_last_enqueued(isolate) + CLEANING_PATIENCE_NANOS;
    for (int64_t nanos = FIRST_CLEANING_WAIT_NANOS; !isolate_charge(isolate, bytes); nanos += nanos / 2)
        if (monotonic_nanos() >= end || !thread_block(self, self->wakeups, LESSER(deadline_after(nanos), end)))
            return false;
    return true;
}

bool isolate_charge_or_throw(struct thread *self, size_t bytes, const char *what)
{
    return isolate_charge_or_collect(self, bytes) || throw_out_of_memory(self, what);
}

void isolate_refund(struct isolate *isolate, size_t bytes)
{
    isolate->memory_slack += bytes;
    isolate_charge_anyway(isolate, -(int64_t)bytes);
}

void isolate_charge_anyway(struct isolate *isolate, int64_t change)
{
    isolate->memory_used += (size_t)change;
    isolate_charge_above(isolate, ISOLATE_MEMORY, change, false);
}

void isolate_log(const struct isolate *isolate, const char *tags, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDOUT_FILENO, "[%.3fs][info][%s] %s\n", (double)(monotonic_nanos() - isolate->started_nanos) / 1e9, tags,
            text);
}

void isolate_visit_thread_fields(struct thread *thread, struct ref_visitor *visitor)
{
    visitor->visit(visitor, &thread->exception);
    visitor->visit(visitor, &thread->object);
    visitor->visit(visitor, &thread->carrier);
    visitor->visit(visitor, &thread->scoped_value_cache);
}

void isolate_visit_thread(struct thread *thread, struct ref_visitor *visitor)
{
    isolate_visit_thread_fields(thread, visitor);
    for (uint32_t i = 0; i < thread->lock_count; i++)
        visitor->visit(visitor, &thread->locks[i]);
    for (ref *place = thread->handles; place < thread->next_handle; place++)
        visitor->visit(visitor, place);
    stack_visit(thread, visitor);
}

void isolate_visit_threads(struct isolate *isolate, struct ref_visitor *visitor)
{
    for (struct thread *thread = isolate->threads; thread; thread = thread->next)
        isolate_visit_thread(thread, visitor);
}
