#include "config.h"

#include "server/api/api.h"

#include "server/api/call.h"

#include <event2/http.h>
#include <openssl/crypto.h>
#include <string.h>
#include <strings.h>

enum { DOCUMENT_LIMIT = 256 * 1024 };

static void get_health(struct call *call)
{
    call_reply(call, 200, json_pack("{ss}", "status", "ok"));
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

enum { PUBLIC = 1, STREAMS_BODY = 2, NEEDS_DOCUMENT = 4, MAKES_TENANT = 8 };

#define APP "/v1/tenants/T/apps/A"
static const struct route {
    enum http_method method;
    const char *path;                  /* T and A stand for a tenant's and an app's name */
    void (*handle)(struct call *call); /* NULL for a change to an app */
    enum change_kind change;
    unsigned flags;
    const char *parameters[5];
} routes[] = {
    { HTTP_GET, "/healthz", get_health, .flags = PUBLIC },
    { HTTP_GET, "/metrics", .handle = api_get_metrics },
    { HTTP_GET, "/v1/server", .handle = get_server },
    { HTTP_GET, "/v1/artifacts", .handle = api_list_artifacts },
    { HTTP_POST, "/v1/artifacts", api_upload_artifact, .flags = STREAMS_BODY },
    { HTTP_GET, "/v1/tenants", .handle = api_list_tenants },
    { HTTP_GET, "/v1/tenants/T", .handle = api_get_tenant },
    { HTTP_PUT, "/v1/tenants/T", api_put_tenant, .flags = MAKES_TENANT },
    { HTTP_DELETE, "/v1/tenants/T", .handle = api_delete_tenant },
    { HTTP_GET, "/v1/apps", .handle = api_list_apps },
    { HTTP_GET, "/v1/tenants/T/apps", .handle = api_list_apps },
    { HTTP_GET, APP, api_get_app, .parameters = { "wait" } },
    { HTTP_PUT, APP, .change = CHANGE_DEPLOY, .flags = NEEDS_DOCUMENT },
    { HTTP_PATCH, APP, .change = CHANGE_PATCH, .flags = NEEDS_DOCUMENT },
    { HTTP_DELETE, APP, .change = CHANGE_REMOVE, .parameters = { "purge" } },
    { HTTP_GET, APP "/logs", api_get_logs, .parameters = { "follow", "timestamps", "tail", "since", "access" } },
    { HTTP_GET, APP "/versions", .handle = api_list_versions },
    { HTTP_POST, APP "/stop", .change = CHANGE_STOP },
    { HTTP_POST, APP "/start", .change = CHANGE_START },
    { HTTP_POST, APP "/restart", .change = CHANGE_RESTART },
    { HTTP_POST, APP "/rollback", .change = CHANGE_ROLLBACK },
};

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

void call_reply(struct call *call, int status, json_t *value)
{
    if (call->exchange)
        http_reply_json(call->exchange, status, value);
    else
        json_decref(value);
    call_free(call);
}

static void fail_with_headers(struct call *call, const char *headers)
{
    if (call->exchange)
        http_reply_problem(call->exchange, &call->problem, headers);
    call_free(call);
}

void call_fail(struct call *call)
{
    fail_with_headers(call, NULL);
}

static void resume(void *context)
{
    struct call *call = context;
    if (call->busy)
        return;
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

bool call_make_state(struct call *call, size_t size)
{
    if ((call->state = calloc(1, size)))
        return true;
    problem_no_memory(&call->problem);
    call_fail(call);
    return false;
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

static bool parse_document(struct call *call)
{
    size_t length = evbuffer_get_length(call->buffer);
    if (length == 0)
        return !(call->route->flags & NEEDS_DOCUMENT) ||
               problem_set(&call->problem, 400, "the body is empty; send the app as a JSON object");
    json_error_t error;
    call->document = json_loadb((const char *)evbuffer_pullup(call->buffer, -1), length,
                                JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    evbuffer_drain(call->buffer, length);
    if (!call->document && json_error_code(&error) == json_error_null_character)
        return problem_set(&call->problem, 400, "a string on line %d of the body holds \\u0000; remove it", error.line);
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
    if (call->problem.status || !parse_document(call) || !check_tenant(call))
        call_fail(call);
    else if (call->route->handle)
        call->route->handle(call);
    else
        api_change_app(call, call->route->change);
}

/* Whether the path has the route's shape. A name that is no DNS label is noted in `problem`. */
static bool match_path(struct call *call, const char *pattern, const char *path, const char *end)
{
    struct problem *problem = &call->problem;
    problem->status = 0;
    call->tenant[0] = call->name[0] = '\0';
    for (; *pattern && path < end; pattern++) {
        if (*pattern != 'T' && *pattern != 'A') {
            if (*path++ != *pattern)
                return false;
            continue;
        }
        char *name = *pattern == 'T' ? call->tenant : call->name;
        int length = (int)strcspn(path, "/?");
        if (snprintf(name, LABEL_BYTES, "%.*s", length, path) >= LABEL_BYTES || !is_dns_label(name))
            problem_set(
                problem, 400,
                "the name \"%.*s\" is not a DNS label; use 1 to 63 lower-case letters, digits and inner hyphens",
                LESSER(length, 200), path);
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
    const struct evkeyval *parameter;
    TAILQ_FOREACH (parameter, &call->query, next)
        if (!is_known(call->route, parameter->key))
            return problem_set(&call->problem, 400, "unknown query parameter \"%.200s\"; this call takes %s%s%s",
                               parameter->key, known[0] ? known[0] : "none", known[1] ? " and " : "",
                               known[1] ? known[1] : "");
    return true;
}

static bool has_token(const struct call *call)
{
    static const char scheme[] = "Bearer ";
    const char *given = http_find_header(http_request(call->exchange), "Authorization");
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0)
        return false;
    given += strlen(scheme);
    given += strspn(given, " ");
    size_t length = strlen(call->server->token);
    return strlen(given) == length && CRYPTO_memcmp(given, call->server->token, length) == 0;
}

void api_on_request(void *context, struct http_exchange *exchange)
{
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
    if (!(routed && (call->route->flags & PUBLIC)) && !has_token(call)) {
        problem_set(&call->problem, 401,
                    "the token is missing or wrong; send \"Authorization: Bearer TOKEN\" with the contents of "
                    "admin.token in the server's state directory");
        fail_with_headers(call, "WWW-Authenticate: Bearer\r\n");
    } else if (!routed || !parse_query(call) || !((call->buffer && call->event) || problem_no_memory(&call->problem))) {
        fail_with_headers(call, headers);
    } else {
        call->resume = call->route->flags & STREAMS_BODY ? call->route->handle : receive_document;
        http_attach(exchange, (struct http_handler){ resume, on_abandon, call });
        resume(call);
    }
}
