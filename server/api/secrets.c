/* Secrets are set, listed and removed here. No call gives a value back. */
#include "server/access/secrets.h"
#include "server/api/call.h"

#include <string.h>
#include <time.h>

enum { MOST_SECRETS = 1000 };

void api_list_secrets(struct call *call)
{
    json_t *list = json_array();
    struct catalog_range secrets = catalog_of_tenant(&call->server->secrets, call->tenant);
    for (size_t i = 0; i < secrets.count; i++) {
        const struct secret *secret = secrets.items[i].value;
        json_array_append_new(list, json_pack("{ss so}", "name", strchr(secrets.items[i].name, '/') + 1, "updated",
                                              json_from_time(secret->updated)));
    }
    call_reply(call, 200, json_pack("{so}", "secrets", list));
}

static void answer(struct call *call, int status, bool is_changed)
{
    call_reply(call, status,
               json_pack("{ss ss sb}", "tenant", call->tenant, "name", call->item, "changed", is_changed));
}

static void run_put(void *context)
{
    struct call *call = context;
    store_put_secret(call->server->store, call->state, &call->problem);
}

static void finish_put(struct call *call)
{
    bool existed = secret_find(call->server, call->tenant, call->item, NULL);
    if (call->problem.status || !secret_enter(call->server, call->state, &call->problem))
        call_fail(call);
    else
        answer(call, existed ? 200 : 201, true);
}

static bool check_value(struct call *call, const struct secret_record *record, bool exists)
{
    if (record->length == 0)
        return problem_set(&call->problem, 400, "the body is empty; send the secret's value as it is");
    if (record->length > MOST_SECRET_BYTES)
        return problem_set(&call->problem, 413, "a secret holds at most %d KiB", MOST_SECRET_BYTES / 1024);
    if (!exists && catalog_of_tenant(&call->server->secrets, call->tenant).count >= MOST_SECRETS)
        return problem_set(&call->problem, 409, "the tenant has %d secrets already; remove one", MOST_SECRETS);
    return record->value || problem_no_memory(&call->problem);
}

void api_put_secret(struct call *call)
{
    if (!call_make_state(call, sizeof(struct secret_record)))
        return;
    struct secret_record *record = call->state;
    *record = (struct secret_record){ call->tenant, call->item, evbuffer_pullup(call->buffer, -1),
                                      evbuffer_get_length(call->buffer), time(NULL) };
    const struct secret *old = secret_find(call->server, call->tenant, call->item, NULL);
    bool is_dry_run;
    if (!check_value(call, record, old) || !call_flag(call, "dry_run", &is_dry_run))
        call_fail(call);
    else if (old && old->length == record->length && CRYPTO_memcmp(old->value, record->value, old->length) == 0)
        answer(call, 200, false);
    else if (is_dry_run)
        answer(call, 200, true);
    else
        call_use_store(call, run_put, finish_put);
}

static void run_delete(void *context)
{
    struct call *call = context;
    store_delete_secret(call->server->store, call->tenant, call->item, &call->problem);
}

static void finish_delete(struct call *call)
{
    if (call->problem.status) {
        call_fail(call);
        return;
    }
    secret_remove(call->server, call->tenant, call->item);
    call_reply(call, 200, json_pack("{ss ss sb}", "tenant", call->tenant, "name", call->item, "removed", true));
}

static bool may_delete(struct call *call)
{
    if (!secret_find(call->server, call->tenant, call->item, NULL))
        return problem_set(&call->problem, 404, "the tenant \"%s\" has no secret \"%s\"", call->tenant, call->item);
    struct catalog_range apps = catalog_of_tenant(&call->server->deployments, call->tenant);
    for (size_t i = 0; i < apps.count; i++) {
        const struct spec *spec = deployment_spec(apps.items[i].value);
        if (spec && json_object_get(spec->secrets, call->item))
            return problem_set(&call->problem, 409, "%s needs the secret to start; take it out of that app first",
                               apps.items[i].name);
    }
    return true;
}

void api_delete_secret(struct call *call)
{
    if (may_delete(call))
        call_use_store(call, run_delete, finish_delete);
    else
        call_fail(call);
}
