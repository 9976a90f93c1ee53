/* What the parts of a running server share. It lives as long as the process.
 *
 * Locking: the loop's thread owns all of it. Workers read only `settings` and `state`, and use `store` on its lane. */
#pragma once

#include "server/settings.h"
#include "server/support/catalog.h"
#include "server/support/loop.h"

enum listener_role { LISTENER_ADMIN, LISTENER_HTTPS, LISTENER_HTTP, LISTENER_ROLES };
extern const char *const listener_names[LISTENER_ROLES];

struct server {
    struct settings settings;
    char *state; /* the directory, as an absolute path */
    struct event_base *base;
    struct workers *disk_workers, *upload_workers, *isolate_workers;
    struct store *store;
    struct lane store_lane, survey_lane;
    struct front_door *front_door;
    struct http_listener *listeners[LISTENER_ROLES]; /* NULL where one is off */

    struct catalog tokens;  /* by hash, to struct token */
    struct catalog secrets; /* "tenant/name" to struct secret */
    uint64_t secret_changes;
    struct audit_batch *unwritten_audit;
    unsigned audit_writes;

    struct catalog artifacts; /* to struct artifact */
    struct catalog uploads;   /* "tenant/artifact" to struct upload */
    json_t *unflushed_artifacts;
    struct event *artifact_flush, *artifact_sweep;

    struct catalog tenants;     /* to json_t */
    struct catalog tenancies;   /* to struct tenancy */
    struct catalog deployments; /* "tenant/name" to struct deployment */
    struct boot *boot;
    struct events *events;
    LIST_HEAD(, report) reports; /* those under way */
    uint64_t isolates_started;
    _Atomic bool is_converging; /* an app of the apply file is still missing */
    _Atomic bool is_draining;   /* it serves as ever, but tells load balancers to stay away */
    bool stopping;
};

/* `sunda serve`. Returns the exit code. */
int serve_command(int argc, char **argv);
extern const char serve_usage[];
