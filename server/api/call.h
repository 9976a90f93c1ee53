/* One call to the control plane, as its handler sees it.
 *
 * A handler runs when the call is authorised and its document has come. It answers, or sets `resume` to run again
 * when the client's connection moves or `event` is woken. While a worker or the reconciler holds the call it is
 * `busy`, and outlives its client. */
#pragma once

#include "server/access/audit.h"
#include "server/apps/deployment.h"
#include "server/support/quantity.h"

#include <event2/keyvalq_struct.h>

struct call {
    struct server *server;
    struct http_exchange *exchange; /* NULL once the client has gone */
    const struct route *route;
    char tenant[LABEL_BYTES], name[LABEL_BYTES];
    char item[80];            /* the secret, token or artifact that the path names */
    struct audit_entry audit; /* has a copy of the caller's token; a handler may add a note */
    bool is_audited;
    struct evkeyvalq query;
    struct evbuffer *buffer;
    json_t *document; /* NULL for an empty body */
    struct problem problem;

    void (*resume)(struct call *call);
    struct event *event;
    struct waiter waiter, second_waiter;
    bool busy;
    struct job job;
    void *state; /* the handler's; freed with the call */
};

/* Each of these frees the call. The first takes over `value`, and the second answers with `problem`. */
void call_reply(struct call *call, int status, json_t *value);
/* `headers` is whole lines with their CRLF. */
void call_reply_with_headers(struct call *call, int status, const char *headers, json_t *value);
void call_fail(struct call *call);
void call_free(struct call *call);

/* Runs `run` on a disk worker and then `then` on the loop, even if the client has gone. Submit `call->job` after it. */
void call_prepare_job(struct call *call, void (*run)(void *call), void (*then)(struct call *call));
/* These two prepare a job and submit it, the second on the store's lane. */
void call_use_disk(struct call *call, void (*run)(void *call), void (*then)(struct call *call));
void call_use_store(struct call *call, void (*run)(void *call), void (*then)(struct call *call));
/* Gives the call zeroed state. On false the call has been answered. */
MUST_CHECK bool call_make_state(struct call *call, size_t size);

/* The one tenant that the caller may know of, or NULL if it may know of all. */
const char *call_scope(const struct call *call);
/* The tenant that the path names, or else the scope. */
const char *call_tenant(const struct call *call);
/* False with `problem` set if its token has expired or been revoked meanwhile. */
MUST_CHECK bool call_is_still_allowed(struct call *call);
const char *call_parameter(const struct call *call, const char *name);
/* False with `problem` set unless the parameter is absent, "true" or "false". */
MUST_CHECK bool call_flag(struct call *call, const char *name, bool *flag);

/* Milliseconds since 1970, from an age or a time. Leaves `moment` alone if the parameter is absent. */
MUST_CHECK bool call_moment(struct call *call, const char *name, int64_t *moment);

void api_upload_artifact(struct call *call);
void api_list_artifacts(struct call *call);
void api_get_artifact(struct call *call);
void api_prune_artifacts(struct call *call);
void api_take_backup(struct call *call);

void api_get_own_token(struct call *call);
void api_list_tokens(struct call *call);
void api_create_token(struct call *call);
void api_revoke_token(struct call *call);
void api_rotate_admin_token(struct call *call);
void api_list_audit(struct call *call);

void api_list_secrets(struct call *call);
void api_put_secret(struct call *call);
void api_delete_secret(struct call *call);

void api_list_tenants(struct call *call);
void api_get_tenant(struct call *call);
void api_put_tenant(struct call *call);
void api_delete_tenant(struct call *call);

void api_list_apps(struct call *call);
void api_get_app(struct call *call);
void api_list_versions(struct call *call);
void api_change_app(struct call *call, enum change_kind kind);

void api_get_logs(struct call *call);
void api_get_metrics(struct call *call);
void api_get_stats(struct call *call);
void api_list_events(struct call *call);
void api_dump_threads(struct call *call);
void api_count_objects(struct call *call);
void api_dump_heap(struct call *call);
void api_profile(struct call *call);
void api_list_certificates(struct call *call);
void api_put_certificate(struct call *call);
void api_delete_certificate(struct call *call);
