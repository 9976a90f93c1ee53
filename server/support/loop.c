#include "server/support/loop.h"

#include "vm/base/base.h"

#include <pthread.h>
#include <stdlib.h>

struct timeval timeval_from_seconds(double seconds)
{
    int64_t micros = seconds > 0 ? (int64_t)(seconds * 1e6) : 0;
    return (struct timeval){ micros / 1000000, micros % 1000000 };
}

double monotonic_seconds(void)
{
    return (double)monotonic_nanos() / 1e9;
}

void timer_set(struct event *timer, double seconds)
{
    struct timeval delay = timeval_from_seconds(seconds);
    evtimer_add(timer, &delay);
}

void wake(struct event *event)
{
    /* Not EV_TIMEOUT: libevent drops such an activation when the event's timer is set again. */
    event_active(event, EV_READ, 0);
}

void event_dispose(struct event *event)
{
    if (event)
        event_free(event);
}

void waiter_add(struct waiters *waiters, struct waiter *waiter, struct event *event)
{
    waiter_cancel(waiter);
    waiter->event = event;
    LIST_INSERT_HEAD(waiters, waiter, link);
}

void waiter_cancel(struct waiter *waiter)
{
    if (waiter->event)
        LIST_REMOVE(waiter, link);
    waiter->event = NULL;
}

void waiters_wake(struct waiters *waiters)
{
    for (struct waiter *waiter; (waiter = LIST_FIRST(waiters));) {
        wake(waiter->event);
        waiter_cancel(waiter);
    }
}

struct workers {
    pthread_mutex_t lock; /* guards the two queues */
    pthread_cond_t has_work;
    struct job_queue runnable, finished;
    struct event *on_finished;
    size_t outstanding;
};

static void push(struct job_queue *queue, struct job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static struct job *pop(struct job_queue *queue)
{
    struct job *job = queue->first;
    if (job)
        queue->first = job->next;
    return job;
}

static void *work(void *context)
{
    struct workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    for (;;) {
        struct job *job = pop(&workers->runnable);
        if (!job) {
            pthread_cond_wait(&workers->has_work, &workers->lock);
            continue;
        }
        pthread_mutex_unlock(&workers->lock);
        job->run(job->context);
        pthread_mutex_lock(&workers->lock);
        push(&workers->finished, job);
        wake(workers->on_finished);
    }
    return NULL;
}

static void make_runnable(struct workers *workers, struct job *job)
{
    pthread_mutex_lock(&workers->lock);
    push(&workers->runnable, job);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->has_work);
}

static void finish_jobs(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    struct job_queue finished = workers->finished;
    workers->finished.first = NULL;
    pthread_mutex_unlock(&workers->lock);

    for (struct job *job; (job = pop(&finished));) {
        if (job->lane) {
            struct job *next = pop(&job->lane->waiting);
            job->lane->busy = next != NULL;
            if (next)
                make_runnable(workers, next);
        }
        workers->outstanding--;
        job->done(job->context);
    }
}

struct workers *workers_start(struct event_base *base, const char *name, int count)
{
    struct workers *workers = calloc(1, sizeof *workers);
    if (!workers)
        return NULL;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->has_work, NULL);
    workers->on_finished = evtimer_new(base, finish_jobs, workers);
    if (!workers->on_finished) {
        free(workers);
        return NULL;
    }
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, workers) != 0)
            return NULL;
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return workers;
}

void workers_submit(struct workers *workers, struct job *job)
{
    workers->outstanding++;
    if (job->lane && job->lane->busy) {
        push(&job->lane->waiting, job);
        return;
    }
    if (job->lane)
        job->lane->busy = true;
    make_runnable(workers, job);
}

bool workers_idle(const struct workers *workers)
{
    return workers->outstanding == 0;
}
