/* An app as the front door sees it: where its requests go just now, who may call it, and what has passed.
 *
 * Locking: the server's loop opens, publishes and closes a site. The door's threads hold references to it, and use the
 * calls in the second half. A site's lock may be taken with the routes' held, and never the other way round. */
#pragma once

#include "server/front_door/front_door.h"
#include "server/support/quantity.h"

#include <pthread.h>

struct deployment;

#define LATENCY_BUCKETS(X) X(0.001) X(0.005) X(0.025) X(0.1) X(0.25) X(1) X(2.5) X(10)
#define AS_ONE_MORE(seconds) +1 /* NOLINT(bugprone-macro-parentheses) */
enum { LATENCY_BUCKET_COUNT = 0 LATENCY_BUCKETS(AS_ONE_MORE) };

struct site_traffic {
    uint32_t active;       /* requests under way, those that are held included */
    double last_active_at; /* when the last one ended, by monotonic_seconds */
    uint64_t responses[5]; /* from 1xx to 5xx */
    uint64_t refused;      /* past its share */
    uint64_t sent_bytes, unlogged;
    uint64_t latencies[LATENCY_BUCKET_COUNT + 1]; /* to the response's head; the last has those past every bucket */
    double latency_sum;
};

/* What the apps of one tenant have in common. The routes keep it. */
struct site_group {
    char name[LABEL_BYTES];
    _Atomic size_t references, requests;
    size_t site_count;
};

struct site {
    struct front_door *door;
    struct site_group *tenancy;
    uint32_t number; /* never 0 */
    _Atomic size_t references;
    struct deployment *deployment; /* for the server's loop alone */

    pthread_mutex_t lock; /* guards the rest */
    struct event *event;  /* the server's loop's; NULL once closed */
    enum { SITE_ABSENT, SITE_PORTLESS, SITE_SERVING, SITE_COMING, SITE_DOWN } availability;
    struct upstream_pool *pool;
    const char *state;
    bool will_restart;
    bool waits_for_request;     /* the app starts when one comes */
    const char *const *callers; /* those of `spec` */
    struct spec *spec;
    struct waiters held;
    struct site_traffic traffic;
    struct evbuffer *access_lines; /* NULL while there are none */
    char name[];                   /* "tenant/app" */
};

struct site *site_open(struct deployment *deployment);
/* Makes the door follow the deployment as it is now. */
void site_publish(struct site *site);
/* Takes NULL too. The site must have no routes left. */
void site_close(struct site *site);
void site_get_traffic(struct site *site, struct site_traffic *traffic);
/* Since the last request ended. Negative while one is under way or held. */
double site_idle_seconds(struct site *site);
/* Appends what the door has gathered to the app's access log. */
void site_flush_access_log(struct site *site);

void site_release(struct site *site);
bool site_allows_caller(struct site *site, const char *caller);
/* Counts a request against the shares of the app and its tenant, and takes over a reference until site_leave. Refuses
 * with a 503. */
bool site_enter(struct site *site, const char *host, struct problem *problem);
/* The context is the site. */
void site_leave(void *context);
/* The pool, entered for one request. Else NULL: with `problem` set, or with `event` to be woken at a change. */
struct upstream_pool *site_reach(struct site *site, const char *host, struct waiter *waiter, struct event *event,
                                 struct problem *problem);
void site_stop_waiting(struct site *site, struct waiter *waiter);

struct request_record {
    int status;
    double latency, ended_at;
    uint64_t sent_bytes;
    const char *line; /* for the access log */
    size_t line_length;
};
void site_record(struct site *site, const struct request_record *record);
