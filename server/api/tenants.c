#include "server/api/call.h"
#include "server/apps/tenancies.h"

#include <string.h>

static json_t *describe(const struct server *server, const char *name, json_t *tenant)
{
    const struct tenancy *tenancy = tenancies_find(server, name);
    struct app_usage usage = { 0 };
    if (tenancy)
        tenancy_get_usage(tenancy, &usage);
    json_t *description =
        json_pack("{ss so sI}", "name", name, "usage", describe_usage(&usage), "zombies", (json_int_t)usage.zombies);
    json_object_update(description, tenant);
    return description;
}

void api_list_tenants(struct call *call)
{
    json_t *list = json_array();
    for (size_t i = 0; i < call->server->tenants.entries.count; i++) {
        const struct catalog_entry *entry = &call->server->tenants.entries.items[i];
        json_array_append_new(list, describe(call->server, entry->name, entry->value));
    }
    call_reply(call, 200, json_pack("{so}", "tenants", list));
}

void api_get_tenant(struct call *call)
{
    call_reply(call, 200, describe(call->server, call->tenant, catalog_get(&call->server->tenants, call->tenant)));
}

static void submit(struct call *call, void (*run)(void *call), void (*then)(struct call *call))
{
    call_prepare_job(call, run, then);
    call->job.lane = &call->server->store_lane;
    workers_submit(call->server->disk_workers, &call->job);
}

/* Makes the catalog agree with the store: the call's document is the tenant, or there is none. */
static bool enter_tenant(struct call *call)
{
    json_t *old = catalog_get(&call->server->tenants, call->tenant);
    if (!call->document)
        catalog_remove(&call->server->tenants, call->tenant);
    else if (!catalog_put(&call->server->tenants, call->tenant, call->document))
        return problem_no_memory(&call->problem);
    json_incref(call->document);
    json_decref(old);
    return tenancies_update(call->server, call->tenant, &call->problem);
}

static void run_put(void *context)
{
    struct call *call = context;
    store_put_tenant(call->server->store, call->tenant, call->state, &call->problem);
}

static void finish_put(struct call *call)
{
    bool existed = catalog_get(&call->server->tenants, call->tenant);
    if (call->problem.status || !enter_tenant(call))
        call_fail(call);
    else
        call_reply(call, existed ? 200 : 201, describe(call->server, call->tenant, call->document));
}

void api_put_tenant(struct call *call)
{
    json_auto_t *given = call->document ? call->document : json_object();
    call->document = tenant_parse(given, &call->problem);
    if (call->document &&
        ((call->state = json_dumps(call->document, JSON_COMPACT)) || problem_no_memory(&call->problem)))
        submit(call, run_put, finish_put);
    else
        call_fail(call);
}

static void run_delete(void *context)
{
    struct call *call = context;
    store_delete_tenant(call->server->store, call->tenant, &call->problem);
}

static void finish_delete(struct call *call)
{
    json_decref(call->document);
    call->document = NULL;
    if (call->problem.status || !enter_tenant(call))
        call_fail(call);
    else
        call_reply(call, 200, json_pack("{ss sb}", "name", call->tenant, "removed", true));
}

static bool may_delete(struct call *call)
{
    if (strcmp(call->tenant, "default") == 0)
        return problem_set(&call->problem, 409, "the tenant \"default\" always exists");
    for (size_t i = 0; i < call->server->deployments.entries.count; i++) {
        const struct deployment *deployment = call->server->deployments.entries.items[i].value;
        if (strcmp(deployment->tenant, call->tenant) == 0)
            return problem_set(&call->problem, 409, "the tenant still has the app \"%s\"; remove its apps first",
                               deployment->name);
    }
    return true;
}

/* A deploy that slips in meanwhile is refused by the store's foreign key. */
void api_delete_tenant(struct call *call)
{
    if (may_delete(call))
        submit(call, run_delete, finish_delete);
    else
        call_fail(call);
}
