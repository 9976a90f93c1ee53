/* The event loop's companions: timers, wake-ups, and workers for whatever blocks.
 *
 * Locking: none is needed. Everything here but a job's `run` happens on the loop's thread. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/queue.h>

struct timeval timeval_from_seconds(double seconds);
double monotonic_seconds(void);
void timer_set(struct event *timer, double seconds);
/* Has the event's callback run soon, from the loop and not from the caller. Any thread may call this. */
void wake(struct event *event);
/* Frees an event that may be NULL. */
void event_dispose(struct event *event);

/* Someone who looks again when a thing has changed. One wake-up takes a waiter off its list. */
struct waiter {
    LIST_ENTRY(waiter) link;
    struct event *event; /* NULL when not on a list */
};
LIST_HEAD(waiters, waiter);

void waiter_add(struct waiters *waiters, struct waiter *waiter, struct event *event);
void waiter_cancel(struct waiter *waiter);
void waiters_wake(struct waiters *waiters);

struct job {
    void (*run)(void *context);  /* on a worker */
    void (*done)(void *context); /* then on the loop; may free the job and its lane */
    void *context;
    struct lane *lane; /* NULL if the job needs no order */
    struct job *next;
};

struct job_queue {
    struct job *first, *last;
};

/* Jobs on one lane run one at a time, in order. A zeroed lane is empty. */
struct lane {
    struct job_queue waiting;
    bool busy;
};

struct workers;

/* NULL when the system refuses. The threads last as long as the process. */
struct workers *workers_start(struct event_base *base, const char *name, int count);
void workers_submit(struct workers *workers, struct job *job);
bool workers_idle(const struct workers *workers);
