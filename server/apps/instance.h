/* One isolate, from its launch to its unloading: it gets ready, serves, drains, stops, and is freed.
 *
 * An instance moves by itself, and wakes its owner at each step. The owner frees it once it is gone. */
#pragma once

#include "isolation/inspection.h"
#include "server/apps/log.h"
#include "server/apps/provisions.h"
#include "server/apps/upstream.h"

#include <pthread.h>

enum instance_phase {
    INSTANCE_LAUNCHING, /* a worker is in app_start */
    INSTANCE_STARTING,
    INSTANCE_SERVING,
    INSTANCE_DRAINING, /* running requests finish */
    INSTANCE_EXITING,  /* shutdown hooks run */
    INSTANCE_KILLED,
    INSTANCE_UNLOADING, /* from here on, `outcome` is valid */
    INSTANCE_GONE,
};

struct ending {
    int exit_code;
    bool failed;
    bool is_held_back; /* it is not started again until an operator says so */
    char reason[640];
};

/* How an isolate got ready. Each phase is counted from its creation. */
struct start_report {
    double launched_seconds, main_seconds, ready_seconds, cpu_seconds, pause_seconds;
    uint64_t classes;
};

struct instance_options {
    struct server *server;
    const char *name, *directory; /* the app's; these two and `log` outlive the instance */
    struct app_log *log;
    struct spec *spec;
    const char *tenant_name;
    const json_t *tenant; /* read only by instance_start */
    struct tenancy *tenancy;
    bool is_restart;
    bool replaces;   /* a running version */
    uint32_t caller; /* its number in calls to other apps */
    struct event *owner;
};

struct instance {
    /* For the owner to read. */
    enum instance_phase phase;
    bool was_ready;
    double created_at, ready_at;
    struct start_report start; /* whole once it `was_ready` */
    uint64_t secrets_serial;   /* provisions_serial at its start */
    struct ending outcome;
    struct upstream_pool *pool;
    LIST_ENTRY(instance) link; /* for the owner to use */

    struct app_troubles troubles; /* as last counted */
    /* For events.c: what it has told of, and until when it says no more. */
    struct app_troubles told_troubles;
    double watched_at, memory_quiet_until, cpu_quiet_until;

    struct instance_options options;
    struct app *app;
    struct job job;
    char *temporary_directory;
    struct provisions *provisions; /* until it is launched */
    struct app_permissions permissions;
    struct outbound_rule *rules; /* the permissions' */
    struct event *event;         /* both its timer and its wake-up */
    double deadline;             /* of the start, and later of the stop */
    double entered_main_at;
    bool stop_wanted;
    double stop_timeout;

    pthread_mutex_t lock; /* guards `events`, which the supervisor's thread sets */
    unsigned events;

    int output[2]; /* ours and the app's */
    struct event *output_event;
    struct waiter output_waiter;
    struct evbuffer *output_piece;
    struct evbuffer *last_output; /* until it is ready */

    struct upstream *probe;
    double next_probe_at, probe_interval, probe_deadline;
    int probe_status; /* of the last answer; 0 for none */
    bool awaits_verdict, is_unhealthy;
    uint32_t failed_probes; /* in a row, since it was ready */
};

/* NULL when the system has no memory or descriptors. */
struct instance *instance_start(const struct instance_options *options);
/* No new requests, running ones finish, shutdown hooks run, and after `timeout` seconds in all, the kill. */
void instance_stop(struct instance *instance, double timeout);
void instance_free(struct instance *instance);

/* Takes the settings of a spec that needs no new isolate. */
void instance_follow(struct instance *instance, struct spec *spec);

/* Whether it has an isolate that has not ended. The next four do nothing otherwise. */
bool instance_is_alive(const struct instance *instance);
void instance_set_limits(struct instance *instance, const struct app_limits *limits);
void instance_set_outbound(struct instance *instance, const json_t *tenant);
void instance_count_troubles(struct instance *instance);
void instance_get_usage(const struct instance *instance, struct app_usage *usage);

/* For one that is gone without having been ready: a 422 that says why, with its last log lines. */
void instance_explain_failure(struct instance *instance, struct problem *problem);
