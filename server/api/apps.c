#include "server/api/call.h"
#include "server/apps/tenancies.h"

#include <string.h>

static json_t *list_urls(const struct server *server, const struct spec *spec)
{
    json_t *urls = json_array();
    for (const char **host = spec->hosts; spec->port && *host; host++)
        for (int role = LISTENER_HTTPS; role <= LISTENER_HTTP; role++)
            if (server->listeners[role])
                json_array_append_new(
                    urls, json_sprintf("%s://%.*s:%u%s/", listener_names[role], (int)strcspn(*host, "/"), *host,
                                       http_listener_port(server->listeners[role]), strchrnul(*host, '/')));
    return urls;
}

static json_t *describe_start(const struct instance *instance)
{
    const struct start_report *start = instance ? &instance->start : NULL;
    return !start ? NULL
                  : json_pack("{sf sf sf sf sf sI}", "launched_seconds", start->launched_seconds, "main_seconds",
                              start->main_seconds, "ready_seconds", start->ready_seconds, "cpu_seconds",
                              start->cpu_seconds, "pause_seconds", start->pause_seconds, "classes",
                              (json_int_t)start->classes);
}

static json_t *describe(const struct deployment *deployment)
{
    const struct spec *spec = deployment_spec(deployment);
    enum app_state state = deployment_state(deployment);
    bool has_ended = deployment->has_ended && state >= STATE_STOPPED;
    struct app_usage usage;
    deployment_get_usage(deployment, &usage);
    json_t *reason = NULL;
    if (has_ended || state == STATE_STOPPED)
        reason = json_from_bytes(has_ended ? deployment->ending.reason : "an operator stopped it");
    return json_pack("{ss ss ss si so? so? sI sb so* so* so so sO}", "tenant", deployment->tenant, "name",
                     deployment->name, "state", app_state_names[state], "version", deployment_version(deployment),
                     "exit_code", has_ended ? json_integer(deployment->ending.exit_code) : NULL, "reason", reason,
                     "restarts", (json_int_t)deployment->restarts, "will_restart", deployment_will_restart(deployment),
                     "secrets_changed", deployment_has_old_secrets(deployment) ? json_true() : NULL, "start",
                     describe_start(deployment->current), "usage", describe_usage(&usage), "urls",
                     list_urls(deployment->server, spec), "spec", spec->document);
}

static void reply_with_status(struct call *call, int status, const struct deployment *deployment)
{
    char header[ETAG_BYTES + 16];
    snprintf(header, sizeof header, "ETag: %s\r\n", deployment->etag);
    call_reply_with_headers(call, status, deployment->spec ? header : NULL, describe(deployment));
}

void api_list_apps(struct call *call)
{
    json_t *list = json_array();
    struct catalog_range apps = catalog_of_tenant(&call->server->deployments, call_tenant(call));
    for (size_t i = 0; i < apps.count; i++) {
        const struct deployment *deployment = apps.items[i].value;
        if (deployment_spec(deployment))
            json_array_append_new(list, describe(deployment));
    }
    call_reply(call, 200, json_pack("{so}", "apps", list));
}

void api_get_app(struct call *call)
{
    const char *wait = call_parameter(call, "wait");
    struct deployment *deployment = deployment_find(call->server, call->tenant, call->name, &call->problem);
    if (wait && strcmp(wait, "exit") != 0)
        problem_set(&call->problem, 400, "wait is \"%.200s\"; it must be exit", wait);
    else if (wait && deployment && call->server->stopping && !deployment->has_ended)
        problem_set(&call->problem, 503, "the server is stopping; ask again when it is back");
    if (!deployment || call->problem.status || !call->exchange) {
        call_fail(call);
    } else if (wait && !deployment_has_settled(deployment)) {
        call->resume = api_get_app;
        waiter_add(&deployment->waiters, &call->waiter, call->event);
    } else {
        reply_with_status(call, 200, deployment);
    }
}

void api_list_versions(struct call *call)
{
    const struct deployment *deployment = deployment_find(call->server, call->tenant, call->name, &call->problem);
    if (!deployment) {
        call_fail(call);
        return;
    }
    json_t *list = json_array();
    for (size_t i = 0; i < deployment->history.count; i++) {
        const struct version *version = &deployment->history.items[i];
        char created[TIME_TEXT_BYTES];
        format_time(version->created, created);
        json_array_append_new(list, json_pack("{si ss sb so}", "version", version->number, "created", created,
                                              "current", version->number == deployment_version(deployment), "spec",
                                              json_loads(version->spec, 0, NULL)));
    }
    call_reply(call, 200, json_pack("{so}", "versions", list));
}

static void on_changed(void *context, const struct deployment *deployment, const struct problem *problem, bool created)
{
    struct call *call = context;
    if (problem) {
        call->problem = *problem;
        call_fail(call);
    } else if (deployment->spec) {
        snprintf(call->audit.note, sizeof call->audit.note, "version %d, %s", deployment_version(deployment),
                 deployment->spec->artifacts[0]);
        reply_with_status(call, created ? 201 : 200, deployment);
    } else {
        call_reply(call, 200, json_pack("{ss ss sb}", "tenant", call->tenant, "name", call->name, "removed", true));
    }
}

/* Refuses at once what would only be refused after a wait in the app's queue. */
static bool read_request(struct call *call, struct change_request *request)
{
    if (call->server->stopping)
        return problem_set(&call->problem, 503, "the server is stopping; try again when it is back");
    const struct http_head *head = http_request(call->exchange);
    const char *if_match = http_find_header(head, "If-Match"), *if_none_match = http_find_header(head, "If-None-Match");
    if (if_none_match && strcmp(if_none_match, "*") != 0)
        return problem_set(&call->problem, 400, "If-None-Match must be *, which keeps an existing app as it is");
    if (if_match && !(request->if_match = call->state = strdup(if_match)))
        return problem_no_memory(&call->problem);
    request->only_if_new = if_none_match != NULL;
    request->is_by_tenant = call_scope(call) != NULL;
    if (request->kind == CHANGE_DEPLOY) {
        struct spec *spec = spec_parse(call->document, call->tenant, call->name, &call->problem);
        spec_release(spec);
        return call->problem.status == 0;
    }
    if (request->kind == CHANGE_PATCH)
        return spec_check_names(call->document, &call->problem);
    const json_t *version = request->kind == CHANGE_ROLLBACK ? json_object_get(call->document, "version") : NULL;
    if (json_object_size(call->document) > (version != NULL))
        return problem_set(&call->problem, 400, "unknown field in the body; this call takes %s",
                           request->kind == CHANGE_ROLLBACK ? "only \"version\"" : "none");
    if (version && (json_integer_value(version) < 1 || json_integer_value(version) > INT32_MAX))
        return problem_set(&call->problem, 400, "version must be a whole number, 1 or more");
    request->version = (int)json_integer_value(version);
    return call_flag(call, "purge", &request->purge);
}

void api_change_app(struct call *call, enum change_kind kind)
{
    struct change_request request = { .kind = kind, .document = call->document, .done = on_changed, .context = call };
    if (read_request(call, &request) &&
        deployment_request(call->server, call->tenant, call->name, &request, &call->problem))
        call->busy = true;
    else
        call_fail(call);
}
