#include "server/access/inventory.h"
#include "server/access/secrets.h"
#include "server/api/call.h"
#include "server/apps/tenancies.h"
#include "server/diagnostics/events.h"
#include "server/front_door/certificates.h"
#include "server/front_door/front_door.h"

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
        if (!call_scope(call) || strcmp(call_scope(call), entry->name) == 0)
            json_array_append_new(list, describe(call->server, entry->name, entry->value));
    }
    call_reply(call, 200, json_pack("{so}", "tenants", list));
}

void api_get_tenant(struct call *call)
{
    call_reply(call, 200, describe(call->server, call->tenant, catalog_get(&call->server->tenants, call->tenant)));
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
        call_use_store(call, run_put, finish_put);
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
    if (call->problem.status || !enter_tenant(call)) {
        call_fail(call);
        return;
    }
    tokens_remove_of_tenant(call->server, call->tenant);
    secrets_remove_of_tenant(call->server, call->tenant);
    events_forget_tenant(call->server, call->tenant);
    inventory_remove_of_tenant(call->server, call->tenant);
    call_reply(call, 200, json_pack("{ss sb}", "name", call->tenant, "removed", true));
}

static bool may_delete(struct call *call)
{
    if (strcmp(call->tenant, "default") == 0)
        return problem_set(&call->problem, 409, "the tenant \"default\" always exists");
    if (certificates_count(call->server->front_door->certificates, call->tenant) > 0)
        return problem_set(&call->problem, 409, "the tenant still has certificates; remove them first");
    struct catalog_range apps = catalog_of_tenant(&call->server->deployments, call->tenant);
    return apps.count == 0 || problem_set(&call->problem, 409, "the tenant still has the app %s; remove its apps first",
                                          apps.items[0].name);
}

/* A deploy that slips in meanwhile is refused by the store's foreign key. */
void api_delete_tenant(struct call *call)
{
    audit_flush(call->server);
    if (may_delete(call))
        call_use_store(call, run_delete, finish_delete);
    else
        call_fail(call);
}
