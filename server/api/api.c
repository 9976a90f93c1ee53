#include "config.h"

#include "server/api/api.h"

#include "server/api/call.h"
#include "server/apps/boot.h"
#include "server/console/console.h"
#include "server/state/artifact.h"

#include <event2/http.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static void get_health(struct call *call)
{
    call_reply(call, 200, json_pack("{ss}", "status", "ok"));
}

static void get_readiness(struct call *call)
{
    const struct server *server = call->server;
    if (server->is_draining)
        problem_set(&call->problem, 503, "the server is about to stop; send requests to another");
    else if (!boot_is_over(server) || server->is_converging)
        problem_set(&call->problem, 503, "the server's apps are not all up yet; its log says more");
    if (call->problem.status)
        call_fail(call);
    else
        get_health(call);
}

static void get_server(struct call *call)
{
    json_t *listeners = json_object();
    for (int role = 0; role < LISTENER_ROLES; role++) {
        const struct http_listener *listener = call->server->listeners[role];
        json_object_set_new(listeners, listener_names[role],
                            listener ? json_string(http_listener_url(listener)) : json_null());
    }
    call_reply(call, 200,
               json_pack("{ss so sI}", "version", PACKAGE_VERSION, "listeners", listeners, "upload_size",
                         (json_int_t)call->server->settings.upload_size));
}

enum { PUBLIC = 1, STREAMS_BODY = 2, NEEDS_DOCUMENT = 4, MAKES_TENANT = 8, TAKES_BYTES = 16, AUDITED = 32 };

static void list_calls(struct call *call);

#define APP "/v1/tenants/T/apps/A"
#define EVENT_PARAMETERS .parameters = { "after", "since", "limit", "wait" }
static const struct route {
    enum http_method method;
    const char *path;                  /* T is a tenant, A an app, N a plain name and H an artifact */
    void (*handle)(struct call *call); /* NULL for a change to an app */
    enum role role;                    /* the least that may call it, within its own tenant */
    enum change_kind change;
    unsigned flags;
    const char *parameters[5];
} routes[] = {
    { HTTP_GET, "/healthz", get_health, ROLE_ANYONE, .flags = PUBLIC },
    { HTTP_GET, "/readyz", get_readiness, ROLE_ANYONE, .flags = PUBLIC },
    { HTTP_GET, "/metrics", api_get_metrics, .role = ROLE_METRICS },
    { HTTP_GET, "/v1", list_calls, .role = ROLE_ANYONE },
    { HTTP_GET, "/v1/server", get_server, .role = ROLE_READ },
    { HTTP_POST, "/v1/backup", api_take_backup, .role = ROLE_ADMIN },
    { HTTP_GET, "/v1/token", api_get_own_token, .role = ROLE_ANYONE },
    { HTTP_GET, "/v1/tokens", api_list_tokens, .role = ROLE_DEPLOY },
    { HTTP_POST, "/v1/tokens", api_create_token, ROLE_ADMIN, .flags = NEEDS_DOCUMENT },
    { HTTP_DELETE, "/v1/tokens/N", api_revoke_token, .role = ROLE_DEPLOY },
    { HTTP_POST, "/v1/tokens/admin/rotate", api_rotate_admin_token, .role = ROLE_ADMIN },
    { HTTP_GET, "/v1/audit", api_list_audit, ROLE_READ, .parameters = { "limit", "before" } },
    { HTTP_GET, "/v1/artifacts", api_list_artifacts, .role = ROLE_READ },
    { HTTP_POST, "/v1/artifacts", api_upload_artifact, ROLE_DEPLOY, .flags = STREAMS_BODY },
    { HTTP_DELETE, "/v1/artifacts", api_prune_artifacts, ROLE_DEPLOY, .parameters = { "older_than" } },
    { HTTP_GET, "/v1/artifacts/H", api_get_artifact, .role = ROLE_DEPLOY },
    { HTTP_GET, "/v1/certificates", api_list_certificates, .role = ROLE_READ },
    { HTTP_PUT, "/v1/certificates/N", api_put_certificate, ROLE_ADMIN, .flags = TAKES_BYTES },
    { HTTP_DELETE, "/v1/certificates/N", api_delete_certificate, .role = ROLE_ADMIN },
    { HTTP_GET, "/v1/events", api_list_events, ROLE_READ, EVENT_PARAMETERS },
    { HTTP_GET, "/v1/stats", api_get_stats, .role = ROLE_READ },
    { HTTP_GET, "/v1/tenants", api_list_tenants, .role = ROLE_READ },
    { HTTP_GET, "/v1/tenants/T", api_get_tenant, .role = ROLE_READ },
    { HTTP_PUT, "/v1/tenants/T", api_put_tenant, ROLE_ADMIN, .flags = MAKES_TENANT },
    { HTTP_DELETE, "/v1/tenants/T", api_delete_tenant, .role = ROLE_ADMIN },
    { HTTP_GET, "/v1/tenants/T/audit", api_list_audit, ROLE_READ, .parameters = { "limit", "before" } },
    { HTTP_GET, "/v1/tenants/T/secrets", api_list_secrets, .role = ROLE_READ },
    { HTTP_PUT, "/v1/tenants/T/secrets/N", api_put_secret, ROLE_DEPLOY, .flags = TAKES_BYTES,
      .parameters = { "dry_run" } },
    { HTTP_DELETE, "/v1/tenants/T/secrets/N", api_delete_secret, .role = ROLE_DEPLOY },
    { HTTP_GET, "/v1/tenants/T/certificates", api_list_certificates, .role = ROLE_READ },
    { HTTP_PUT, "/v1/tenants/T/certificates/N", api_put_certificate, ROLE_DEPLOY, .flags = TAKES_BYTES },
    { HTTP_DELETE, "/v1/tenants/T/certificates/N", api_delete_certificate, .role = ROLE_DEPLOY },
    { HTTP_GET, "/v1/tenants/T/events", api_list_events, ROLE_READ, EVENT_PARAMETERS },
    { HTTP_GET, "/v1/tenants/T/stats", api_get_stats, .role = ROLE_READ },
    { HTTP_GET, "/v1/apps", api_list_apps, .role = ROLE_READ },
    { HTTP_GET, "/v1/tenants/T/apps", api_list_apps, .role = ROLE_READ },
    { HTTP_GET, APP, api_get_app, ROLE_READ, .parameters = { "wait" } },
    { HTTP_PUT, APP, .role = ROLE_DEPLOY, .change = CHANGE_DEPLOY, .flags = NEEDS_DOCUMENT },
    { HTTP_PATCH, APP, .role = ROLE_DEPLOY, .change = CHANGE_PATCH, .flags = NEEDS_DOCUMENT },
    { HTTP_DELETE, APP, .role = ROLE_DEPLOY, .change = CHANGE_REMOVE, .parameters = { "purge" } },
    { HTTP_GET, APP "/logs", api_get_logs, ROLE_READ,
      .parameters = { "follow", "timestamps", "tail", "since", "access" } },
    { HTTP_GET, APP "/versions", api_list_versions, .role = ROLE_READ },
    { HTTP_GET, APP "/events", api_list_events, ROLE_READ, EVENT_PARAMETERS },
    { HTTP_GET, APP "/stats", api_get_stats, .role = ROLE_READ },
    { HTTP_GET, APP "/threads", api_dump_threads, .role = ROLE_READ },
    { HTTP_GET, APP "/profile", api_profile, ROLE_READ, .parameters = { "seconds", "mode", "format" } },
    { HTTP_GET, APP "/histogram", api_count_objects, .role = ROLE_READ },
    { HTTP_GET, APP "/heapdump", api_dump_heap, ROLE_DEPLOY, .flags = AUDITED },
    { HTTP_POST, APP "/stop", .role = ROLE_DEPLOY, .change = CHANGE_STOP },
    { HTTP_POST, APP "/start", .role = ROLE_DEPLOY, .change = CHANGE_START },
    { HTTP_POST, APP "/restart", .role = ROLE_DEPLOY, .change = CHANGE_RESTART },
    { HTTP_POST, APP "/rollback", .role = ROLE_DEPLOY, .change = CHANGE_ROLLBACK },
};

static void list_calls(struct call *call)
{
    json_t *list = json_array();
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        json_t *parameters = json_array();
        for (size_t i = 0; i < COUNT_OF(route->parameters) && route->parameters[i]; i++)
            json_array_append_new(parameters, json_string(route->parameters[i]));
        json_array_append_new(
            list, json_pack("{ss ss ss so}", "method", http_method_str(route->method), "path", route->path, "role",
                            route->flags & PUBLIC ? "none" : role_names[route->role], "parameters", parameters));
    }
    call_reply(call, 200, json_pack("{so}", "calls", list));
}

void call_free(struct call *call)
{
    waiter_cancel(&call->waiter);
    waiter_cancel(&call->second_waiter);
    event_dispose(call->event);
    evhttp_clear_headers(&call->query);
    if (call->buffer)
        evbuffer_free(call->buffer);
    json_decref(call->document);
    free(call->state);
    free(call);
}

static void audit(struct call *call, int status)
{
    const char *dry_run = call_parameter(call, "dry_run");
    if (!call->audit.token.id[0] || !(call->is_audited || status == 401 || status == 403) ||
        (dry_run && status == 200 && strcmp(dry_run, "true") == 0))
        return;
    call->audit.status = status;
    call->audit.time = time(NULL);
    /* A tenant is not to learn of another's attempt, nor of an earlier tenant of its name. */
    if (call_scope(call))
        COPY_TEXT(call->audit.tenant, call_scope(call));
    else if (catalog_get(&call->server->tenants, call->tenant))
        COPY_TEXT(call->audit.tenant, call->tenant);
    audit_add(call->server, &call->audit);
}

void call_reply_with_headers(struct call *call, int status, const char *headers, json_t *value)
{
    if (call->exchange)
        http_reply_json(call->exchange, status, headers, value);
    else
        json_decref(value);
    audit(call, status);
    call_free(call);
}

void call_reply(struct call *call, int status, json_t *value)
{
    call_reply_with_headers(call, status, NULL, value);
}

static void fail_with_headers(struct call *call, const char *headers)
{
    if (call->exchange)
        http_reply_problem(call->exchange, &call->problem, headers);
    audit(call, call->problem.status ? call->problem.status : 400);
    call_free(call);
}

void call_fail(struct call *call)
{
    fail_with_headers(call, NULL);
}

bool call_is_still_allowed(struct call *call)
{
    return (call->route->flags & PUBLIC) || token_is_in_force(call->server, &call->audit.token) ||
           problem_set(&call->problem, 401, "the token has expired or been revoked; ask the admin for another");
}

static void resume(void *context)
{
    struct call *call = context;
    if (call->busy)
        return;
    /* A reading that goes on, such as of a log, ends with its token. */
    if (call->exchange && call->route->method == HTTP_GET && !call_is_still_allowed(call)) {
        http_reply_problem(call->exchange, &call->problem, NULL);
        call->exchange = NULL;
    }
    if (call->resume)
        call->resume(call);
}

static void on_wake(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    resume(context);
}

/* A handler that waits runs once more, to let go of what it has. */
static void on_abandon(void *context)
{
    struct call *call = context;
    call->exchange = NULL;
    resume(call);
}

static void finish_job(void *context)
{
    struct call *call = context;
    call->busy = false;
    resume(call);
}

void call_prepare_job(struct call *call, void (*run)(void *call), void (*then)(struct call *call))
{
    call->job = (struct job){ .run = run, .done = finish_job, .context = call };
    call->resume = then;
    call->busy = true;
}

void call_use_disk(struct call *call, void (*run)(void *call), void (*then)(struct call *call))
{
    call_prepare_job(call, run, then);
    workers_submit(call->server->disk_workers, &call->job);
}

void call_use_store(struct call *call, void (*run)(void *call), void (*then)(struct call *call))
{
    call_prepare_job(call, run, then);
    call->job.lane = &call->server->store_lane;
    workers_submit(call->server->disk_workers, &call->job);
}

bool call_make_state(struct call *call, size_t size)
{
    if ((call->state = calloc(1, size)))
        return true;
    problem_no_memory(&call->problem);
    call_fail(call);
    return false;
}

const char *call_scope(const struct call *call)
{
    return call->audit.token.tenant[0] ? call->audit.token.tenant : NULL;
}

const char *call_tenant(const struct call *call)
{
    return call->tenant[0] ? call->tenant : call_scope(call);
}

const char *call_parameter(const struct call *call, const char *name)
{
    return evhttp_find_header(&call->query, name);
}

bool call_flag(struct call *call, const char *name, bool *flag)
{
    const char *value = call_parameter(call, name);
    *flag = value && (strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0);
    return !value || *flag || strcasecmp(value, "false") == 0 || strcmp(value, "0") == 0 ||
           problem_set(&call->problem, 400, "%s is \"%.200s\"; it must be true or false", name, value);
}

static bool is_deeper_than(json_t *value, int depth) /* NOLINT(misc-no-recursion): `depth` bounds it */
{
    const char *name;
    size_t index;
    json_t *member;
    bool is_deeper = depth == 0 && (json_is_object(value) || json_is_array(value));
    json_object_foreach (value, name, member)
        is_deeper = is_deeper || is_deeper_than(member, depth - 1);
    json_array_foreach (value, index, member)
        is_deeper = is_deeper || is_deeper_than(member, depth - 1);
    return is_deeper;
}

static bool parse_document(struct call *call)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (call->route->flags & TAKES_BYTES)
        return true;
    if (evbuffer_search(call->buffer, byte_order_mark, strlen(byte_order_mark), NULL).pos == 0)
        evbuffer_drain(call->buffer, strlen(byte_order_mark));
    size_t length = evbuffer_get_length(call->buffer);
    if (length == 0)
        return !(call->route->flags & NEEDS_DOCUMENT) ||
               problem_set(&call->problem, 400, "the body is empty; send a JSON object");
    json_error_t error;
    call->document = json_loadb((const char *)evbuffer_pullup(call->buffer, -1), length,
                                JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    evbuffer_drain(call->buffer, length);
    if (!call->document && json_error_code(&error) == json_error_null_character)
        return problem_set(&call->problem, 400, "a string on line %d of the body holds \\u0000; remove it", error.line);
    if (call->document ? is_deeper_than(call->document, DEEPEST_DOCUMENT)
                       : json_error_code(&error) == json_error_stack_overflow)
        return problem_set(&call->problem, 400, "the body is nested beyond the depth of %d that JSON may have here",
                           DEEPEST_DOCUMENT);
    if (!call->document)
        return problem_set(&call->problem, 400, "the body is not valid JSON: line %d, column %d: %s", error.line,
                           error.column, error.text);
    return json_is_object(call->document) || problem_set(&call->problem, 400, "the body must be a JSON object");
}

static bool check_tenant(struct call *call)
{
    return !call->tenant[0] || (call->route->flags & MAKES_TENANT) ||
           catalog_get(&call->server->tenants, call->tenant) ||
           problem_set(&call->problem, 404, "there is no tenant \"%s\"; create it with PUT /v1/tenants/%s",
                       call->tenant, call->tenant);
}

static void receive_document(struct call *call)
{
    enum http_item item = HTTP_INVALID;
    if (call->exchange && http_request(call->exchange)->length <= DOCUMENT_LIMIT)
        item = http_receive(call->exchange, call->buffer, &call->problem);
    if (evbuffer_get_length(call->buffer) > DOCUMENT_LIMIT || (item == HTTP_INVALID && !call->problem.status))
        problem_set(&call->problem, 413, "the body is larger than 256 KiB; a JAR goes to POST /v1/artifacts");
    else if (item == HTTP_NEED_MORE)
        return;
    call->resume = NULL;
    if (call->problem.status || !call_is_still_allowed(call) || !parse_document(call) || !check_tenant(call))
        call_fail(call);
    else if (call->route->handle)
        call->route->handle(call);
    else
        api_change_app(call, call->route->change);
}

static void read_name(struct call *call, char kind, const char *text, int length)
{
    char *name = kind == 'T' ? call->tenant : kind == 'A' ? call->name : call->item;
    int room = name == call->item ? (int)sizeof call->item : LABEL_BYTES;
    bool (*is_valid)(const char *) = kind == 'N' ? is_plain_name : kind == 'H' ? artifact_is_name : is_dns_label;
    if (snprintf(name, (size_t)room, "%.*s", length, text) < room && is_valid(name))
        return;
    name[0] = '\0';
    problem_set(&call->problem, 400, "the name \"%.*s\" is not %s", LESSER(length, 200), text,
                kind == 'N'   ? "valid; use " PLAIN_NAME_RULE
                : kind == 'H' ? "an artifact's; that is \"sha256:\" and 64 hex digits"
                              : "a DNS label; use 1 to 63 lower-case letters, digits and inner hyphens");
}

/* Whether the path has the route's shape. A bad name is noted in `problem`. */
static bool match_path(struct call *call, const char *pattern, const char *path, const char *end)
{
    call->problem.status = 0;
    call->tenant[0] = call->name[0] = call->item[0] = '\0';
    for (; *pattern && path < end; pattern++) {
        if (!strchr("TANH", *pattern)) {
            if (*path++ != *pattern)
                return false;
            continue;
        }
        int length = (int)strcspn(path, "/?");
        read_name(call, *pattern, path, length);
        path += length;
    }
    return !*pattern && path == end;
}

enum { HEADER_LINE_BYTES = 96 };

/* Leaves an Allow header in `headers` if the path has other methods only. */
static bool find_route(struct call *call, char headers[HEADER_LINE_BYTES])
{
    const struct http_head *request = http_request(call->exchange);
    const char *end = strchrnul(request->target, '?');
    enum http_method method = request->method == HTTP_HEAD ? HTTP_GET : request->method;
    char methods[HEADER_LINE_BYTES / 2] = "";
    char *next = methods;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!match_path(call, route->path, request->target, end))
            continue;
        if (route->method == method) {
            call->route = route;
            return call->problem.status == 0;
        }
        next = stpcpy(stpcpy(next, next == methods ? "" : ", "), http_method_str(route->method));
    }
    if (next == methods)
        return problem_set(&call->problem, 404, "the control plane has no path %.200s; apps are at the front door",
                           request->target);
    snprintf(headers, HEADER_LINE_BYTES, "Allow: %s\r\n", methods);
    return problem_set(&call->problem, 405, "this path does not take %s; use %s", http_method_str(request->method),
                       methods);
}

static bool is_known(const struct route *route, const char *parameter)
{
    for (size_t i = 0; i < COUNT_OF(route->parameters) && route->parameters[i]; i++)
        if (strcmp(parameter, route->parameters[i]) == 0)
            return true;
    return false;
}

static bool parse_query(struct call *call)
{
    const char *query = strchr(http_request(call->exchange)->target, '?');
    if (query && evhttp_parse_query_str(query + 1, &call->query) != 0)
        return problem_set(&call->problem, 400, "the query is malformed; write it as name=value&name=value");
    const char *const *known = call->route->parameters;
    char names[128] = "", *end = names;
    for (size_t i = 0; query && i < COUNT_OF(call->route->parameters) && known[i]; i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), known[i]);
    const struct evkeyval *parameter;
    TAILQ_FOREACH (parameter, &call->query, next)
        if (!is_known(call->route, parameter->key))
            return problem_set(&call->problem, 400, "unknown query parameter \"%.200s\"; this call takes %s",
                               parameter->key, names[0] ? names : "none");
    return true;
}

static bool authenticate(struct call *call)
{
    static const char scheme[] = "Bearer ";
    const struct http_head *request = http_request(call->exchange);
    const char *given = http_find_header(request, "Authorization");
    const struct token *token = NULL;
    if (given && strncasecmp(given, scheme, strlen(scheme)) == 0)
        token = token_find(call->server, given + strlen(scheme) + strspn(given + strlen(scheme), " "));
    if (!token)
        return problem_set(&call->problem, 401,
                           "the token is missing, wrong or revoked; send \"Authorization: Bearer TOKEN\" with a token "
                           "from the admin, or with the contents of admin.token in the server's state directory");
    struct audit_entry *entry = &call->audit;
    entry->token = *token;
    entry->method = http_method_str(request->method);
    COPY_TEXT(entry->client, http_client(call->exchange)->text);
    COPY_TEXT(entry->path, request->target);
    call->is_audited = call->route && (call->route->method != HTTP_GET || call->route->flags & AUDITED);
    return !token_has_expired(token) ||
           problem_set(&call->problem, 401, "the token \"%s\" has expired; ask the admin for another", token->name);
}

/* The refusal is the same whether or not what the path names exists. */
static bool authorise(struct call *call)
{
    const struct token *token = &call->audit.token;
    if (!role_allows(token->role, call->route->role))
        return problem_set(&call->problem, 403, "this call needs the role %s, and the token has the role %s",
                           role_names[call->route->role], role_names[token->role]);
    return !token->tenant[0] || !call->tenant[0] || strcmp(token->tenant, call->tenant) == 0 ||
           problem_set(&call->problem, 403, "the token is for the tenant \"%s\" alone; name that tenant",
                       token->tenant);
}

void api_on_request(void *context, struct http_exchange *exchange)
{
    if (console_answer(exchange))
        return;
    struct call *call = calloc(1, sizeof *call);
    if (!call) {
        struct problem problem;
        problem_no_memory(&problem);
        http_reply_problem(exchange, &problem, NULL);
        return;
    }
    call->server = context;
    call->exchange = exchange;
    TAILQ_INIT(&call->query);
    call->buffer = evbuffer_new();
    call->event = evtimer_new(call->server->base, on_wake, call);

    char headers[HEADER_LINE_BYTES] = "";
    bool routed = find_route(call, headers);
    if (!(routed && (call->route->flags & PUBLIC)) && !authenticate(call)) {
        fail_with_headers(call, "WWW-Authenticate: Bearer\r\n");
    } else if (!routed || !authorise(call) || !parse_query(call) ||
               !((call->buffer && call->event) || problem_no_memory(&call->problem))) {
        fail_with_headers(call, headers);
    } else {
        call->resume = call->route->flags & STREAMS_BODY ? call->route->handle : receive_document;
        http_attach(exchange, (struct http_handler){ resume, on_abandon, call });
        resume(call);
    }
}
