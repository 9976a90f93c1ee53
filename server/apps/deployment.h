/* An app as the server keeps it, and the reconciler that moves its isolates toward what is asked.
 *
 * Everything that happens to an app is a change in its queue: a deploy, a stop, and also the start after a crash or
 * after the server's own restart. All take the same steps, skipping those they do not need:
 *
 *     plan -> clear the way -> start an isolate, until ready -> save -> switch over -> wait for the old one -> erase
 *
 * Nothing is saved until the new isolate is ready, so a failed change leaves the app as it was. */
#pragma once

#include "server/apps/instance.h"
#include "server/state/store.h"

#define APP_STATES(X)       \
    X(STARTING, "starting") \
    X(RUNNING, "running")   \
    X(SLEEPING, "sleeping") \
    X(STOPPING, "stopping") \
    X(STOPPED, "stopped")   \
    X(EXITED, "exited")     \
    X(FAILED, "failed")
#define AS_APP_STATE(name, text) STATE_##name,
enum app_state { APP_STATES(AS_APP_STATE) APP_STATE_COUNT };
extern const char *const app_state_names[APP_STATE_COUNT];

struct version {
    int number;
    int64_t created;
    char *spec;
    json_t *artifacts; /* the names that `spec` has; NULL until it is adopted */
};

enum { ETAG_BYTES = 40 };

struct deployment {
    struct server *server;
    char *tenant, *name, *full_name, *directory;

    /* As saved. */
    struct spec *spec;              /* NULL before the first deploy has succeeded, and after removal */
    VECTOR(struct version) history; /* the last is the current one */
    bool stopped;
    char etag[ETAG_BYTES]; /* of the spec and its version, with the quotes */

    bool has_ended, ending_is_unsaved;
    struct ending ending;
    double restart_at, back_off;
    double remove_at; /* of a one-off job that has ended */
    bool is_asleep;
    enum { BOOT_OVER, BOOT_WAITING, BOOT_STARTING } boot;
    TAILQ_ENTRY(deployment) boot_link;

    struct instance *current;   /* takes the requests */
    struct instance *candidate; /* of the first change, until the switch */
    LIST_HEAD(, instance) retiring;
    TAILQ_HEAD(, change) changes;
    size_t change_count;

    struct app_log log;
    struct event *event;
    struct waiters waiters; /* woken when anything may have changed; the deployment may be gone by then */
    uint64_t restarts;
    struct site *site; /* how the front door sees it */
};

enum change_kind {
    CHANGE_DEPLOY,
    CHANGE_PATCH,
    CHANGE_ROLLBACK,
    CHANGE_START,
    CHANGE_RESTART,
    CHANGE_STOP,
    CHANGE_REMOVE,
    CHANGE_REVIVE,      /* the reconciler's own: start what should be running */
    CHANGE_SAVE_ENDING, /* the reconciler's own: a finished job must not run again when the server restarts */
};

struct change_request {
    enum change_kind kind;
    json_t *document; /* to deploy or patch with; it is retained */
    int version;      /* to roll back to; 0 for the one before */
    bool purge;
    bool is_by_tenant;    /* and so is held to the tenant's artifacts and hosts */
    const char *if_match; /* ETags, as in that header, or NULL; it lasts until `done` */
    bool only_if_new;
    /* `problem` is NULL on success. `created` is for a first deploy. */
    void (*done)(void *context, const struct deployment *deployment, const struct problem *problem, bool created);
    void *context;
};

/* Queues a change; `done` comes later, from the loop. On false it never comes. */
MUST_CHECK bool deployment_request(struct server *server, const char *tenant, const char *name,
                                   const struct change_request *request, struct problem *problem);
/* Takes in one saved version, when the server starts. */
MUST_CHECK bool deployment_restore(struct server *server, const struct app_record *record, struct problem *problem);
MUST_CHECK bool deployments_claim_restored_hosts(struct server *server, struct problem *problem);
/* Call after setting `server->stopping`. Stops every isolate, and saves nothing of that. */
void deployments_shut_down(struct server *server);
bool deployments_are_quiet(const struct server *server);

/* NULL with a 404 unless the app is deployed, or its first deploy is under way. `problem` may be NULL. */
struct deployment *deployment_find(const struct server *server, const char *tenant, const char *name,
                                   struct problem *problem);
/* The saved spec, or that of a first deploy. NULL for a deployment that users cannot see. */
const struct spec *deployment_spec(const struct deployment *deployment);
int deployment_version(const struct deployment *deployment);
enum app_state deployment_state(const struct deployment *deployment);
/* No isolate is left, no change is under way, and how it ended is saved. */
bool deployment_has_settled(const struct deployment *deployment);
/* It has ended, and its restart policy will start it again. */
bool deployment_will_restart(const struct deployment *deployment);
/* Its isolate was started with a secret that has changed since. */
bool deployment_has_old_secrets(const struct deployment *deployment);
/* Those of its kept versions, of its isolates, and of a change that has been accepted. Some may come twice. */
typedef void artifact_visitor(void *context, const struct deployment *deployment, const char *name);
void deployment_visit_artifacts(const struct deployment *deployment, artifact_visitor *visit, void *context);
/* The isolate that its status describes, or NULL. */
const struct instance *deployment_instance(const struct deployment *deployment);
void deployment_get_usage(const struct deployment *deployment, struct app_usage *usage);
