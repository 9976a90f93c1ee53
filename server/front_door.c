#include "server/front_door.h"

#include "server/apps/deployment.h"
#include "server/support/quantity.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

static const double backlog_retry_seconds = 0.005;

/* One request on its way through. It keeps no pointer to its app, which may be removed at any time. */
struct relay {
    struct server *server;
    struct http_exchange *exchange;
    char host[HOST_BYTES];
    char authority[HOST_BYTES + 8]; /* as the client wrote it */
    const char *path;
    struct event *event; /* both its timer and its wake-up */
    struct waiter waiter;
    double deadline; /* for the app's next sign of life, until its response begins */
    struct evbuffer *piece;
    struct upstream *upstream;
    bool request_sent, responding, retried;
};

enum progress { GOING_ON, WAITING, FINISHED, FAILED };

static void release(void *context)
{
    struct relay *relay = context;
    if (relay->upstream)
        upstream_release(relay->upstream, false);
    waiter_cancel(&relay->waiter);
    event_dispose(relay->event);
    if (relay->piece)
        evbuffer_free(relay->piece);
    free(relay);
}

static void count_response(const struct relay *relay, int status)
{
    struct deployment *deployment = catalog_get(&relay->server->hosts, relay->host);
    if (deployment)
        deployment->responses[LESSER(status / 100, 5) - 1]++;
}

static void extend_deadline(struct relay *relay)
{
    relay->deadline = monotonic_seconds() + relay->server->settings.app_timeout;
}

/* Whether the request can be sent a second time with no harm. */
static bool is_repeatable(const struct http_head *request)
{
    return (request->method == HTTP_GET || request->method == HTTP_HEAD || request->method == HTTP_OPTIONS) &&
           (request->length == HTTP_LENGTH_ABSENT || request->length == 0);
}

/* What a client says of its own address and scheme cannot be trusted, so the app hears only our account. */
static bool is_ours_to_write(const char *name)
{
    return strcasecmp(name, "Host") == 0 || strcasecmp(name, "Expect") == 0 || strcasecmp(name, "Forwarded") == 0 ||
           strcasecmp(name, "X-Real-IP") == 0 || strncasecmp(name, "X-Forwarded-", 12) == 0;
}

static void write_request_head(const struct relay *relay)
{
    const struct http_head *request = http_request(relay->exchange);
    struct evbuffer *output = bufferevent_get_output(relay->upstream->wire);
    evbuffer_add_printf(output, "%s %s%s HTTP/1.1\r\nHost: %s\r\n", http_method_str(request->method),
                        strchr("/*", relay->path[0]) && relay->path[0] ? "" : "/", relay->path, relay->authority);
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct http_header *header = &request->headers.items[i];
        if (!http_is_hop_header(request, header->name) && !is_ours_to_write(header->name))
            http_write_header(output, header->name, header->value);
    }
    http_write_header(output, "X-Forwarded-For", http_client(relay->exchange)->text);
    http_write_header(output, "X-Forwarded-Proto", http_options(relay->exchange)->tls ? "https" : "http");
    http_write_header(output, "X-Forwarded-Host", relay->authority);
    http_write_head_end(output, request->length);
}

static void advance(void *context);

static enum progress connect_to_app(struct relay *relay, struct instance *instance, struct problem *problem)
{
    const struct http_head *request = http_request(relay->exchange);
    relay->upstream = upstream_acquire(&instance->pool, http_client(relay->exchange),
                                       is_repeatable(request) && !relay->retried, advance, relay);
    if (relay->upstream) {
        relay->upstream->reader.answers_head_request = request->method == HTTP_HEAD;
        write_request_head(relay);
        extend_deadline(relay);
        return GOING_ON;
    }
    if (errno == EAGAIN)
        return WAITING;
    problem_set(problem, 502, "cannot connect to the app for %s: %s; see its logs", relay->host, strerror(errno));
    return FAILED;
}

static enum progress dispatch(struct relay *relay, struct problem *problem)
{
    struct deployment *deployment = catalog_get(&relay->server->hosts, relay->host);
    const struct spec *spec = deployment ? deployment_spec(deployment) : NULL;
    if (!spec) {
        problem_set(problem, 404, "no app has the host %s; deploy one, or add the name to an app's hosts", relay->host);
    } else if (!spec->port) {
        problem_set(problem, 503, "the app for %s has no port; deploy it with the port that it binds", relay->host);
    } else if (deployment->current) {
        return connect_to_app(relay, deployment->current, problem);
    } else if (deployment_state(deployment) == STATE_STARTING) {
        waiter_add(&deployment->waiters, &relay->waiter, relay->event);
        return WAITING;
    } else {
        problem_set(problem, 503, "the app for %s is not running (%s); %s", relay->host,
                    app_state_names[deployment_state(deployment)],
                    deployment_will_restart(deployment) ? "it will be restarted, so try again" : "start it");
    }
    return FAILED;
}

static enum progress forward_request(struct relay *relay, struct problem *problem)
{
    struct upstream *upstream = relay->upstream;
    if (relay->request_sent || upstream->output_ended || http_output_is_full(upstream->wire))
        return GOING_ON;
    enum http_item item = http_receive(relay->exchange, relay->piece, problem);
    if (item == HTTP_INVALID)
        return FAILED;
    struct evbuffer *output = bufferevent_get_output(upstream->wire);
    bool chunked = http_request(relay->exchange)->length == HTTP_LENGTH_CHUNKED;
    http_write_body(output, relay->piece, chunked);
    relay->request_sent = item == HTTP_GOT_END;
    if (relay->request_sent && chunked)
        http_write_last_chunk(output);
    extend_deadline(relay);
    return GOING_ON;
}

static void write_response_head(struct relay *relay)
{
    const struct http_head *response = &relay->upstream->reader.head;
    struct evbuffer *output = http_begin_head(relay->exchange, response->status, response->target);
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct http_header *header = &response->headers.items[i];
        if (!http_is_hop_header(response, header->name))
            http_write_header(output, header->name, header->value);
    }
    http_end_head(relay->exchange, response->length);
    relay->responding = true;
    count_response(relay, response->status);
}

static enum progress forward_response(struct relay *relay, struct problem *problem)
{
    struct upstream *upstream = relay->upstream;
    if (relay->responding && http_is_congested(relay->exchange))
        return WAITING;
    enum http_item item;
    while ((item = upstream_read(upstream, relay->piece)) == HTTP_GOT_HEAD)
        write_response_head(relay);
    if (relay->responding)
        http_send(relay->exchange, relay->piece);
    if (item == HTTP_NEED_MORE)
        return WAITING;
    if (item == HTTP_GOT_END) {
        upstream_release(upstream, relay->request_sent);
        relay->upstream = NULL;
        return FINISHED;
    }
    if (upstream->reader.started) {
        problem_set(problem, 502, "the response of the app for %s is not valid HTTP: %s", relay->host,
                    upstream->reader.error);
    } else if (!upstream->reused) {
        problem_set(problem, 502, "the app for %s closed the connection without a response; see its logs", relay->host);
    } else {
        /* The app closed an idle connection just as we took it. */
        upstream_release(upstream, false);
        relay->upstream = NULL;
        relay->request_sent = false;
        relay->retried = true;
        return GOING_ON;
    }
    return FAILED;
}

static enum progress await_app(struct relay *relay, struct problem *problem)
{
    /* A response may be an endless stream, and a slow client has the listener's timeout. */
    bool awaits_client = relay->upstream && !relay->request_sent && !relay->upstream->output_ended &&
                         !http_output_is_full(relay->upstream->wire);
    if (relay->responding || awaits_client)
        return WAITING;
    double left = relay->deadline - monotonic_seconds();
    if (left > 0) {
        timer_set(relay->event, relay->upstream || relay->waiter.event ? left : backlog_retry_seconds);
        return WAITING;
    }
    problem_set(problem, relay->upstream ? 504 : 503, "the app for %s did not %s within %g s; see its logs",
                relay->host, relay->upstream ? "respond" : "take the request", relay->server->settings.app_timeout);
    return FAILED;
}

/* Moves all that can move. Any event on either side leads here. */
static void advance(void *context)
{
    struct relay *relay = context;
    struct problem problem;
    enum progress progress = GOING_ON;
    waiter_cancel(&relay->waiter);
    while (progress == GOING_ON) {
        if (!relay->upstream)
            progress = dispatch(relay, &problem);
        else if ((progress = forward_request(relay, &problem)) == GOING_ON)
            progress = forward_response(relay, &problem);
    }
    if (progress == WAITING && await_app(relay, &problem) == WAITING)
        return;
    if (progress == FINISHED) {
        http_finish(relay->exchange);
    } else {
        if (!relay->responding)
            count_response(relay, problem.status);
        http_reply_problem(relay->exchange, &problem, problem.status == 503 ? "Retry-After: 1\r\n" : NULL);
    }
    release(relay);
}

static void on_wake(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    advance(context);
}

/* An absolute target names the host itself, and then Host does not count (RFC 9112, section 3.2.2). */
static bool read_destination(struct relay *relay, struct problem *problem)
{
    const struct http_head *request = http_request(relay->exchange);
    if (request->method == HTTP_CONNECT)
        return problem_set(problem, 501, "the front door is not a proxy, and does not take CONNECT");
    const char *authority = http_find_header(request, "Host");
    size_t length = authority ? strlen(authority) : 0;
    relay->path = request->target;
    const char *scheme_end = strchr("/*", relay->path[0]) ? NULL : strstr(relay->path, "://");
    if (scheme_end) {
        authority = scheme_end + 3;
        length = strcspn(authority, "/?");
        relay->path = authority + length;
    }
    if (length > 0 && length < sizeof relay->authority)
        memcpy(relay->authority, authority, length);
    return host_of_authority(relay->authority, relay->host) ||
           problem_set(problem, 400, "the request names no valid host; send the app's host name in Host");
}

void front_door_on_request(void *context, struct http_exchange *exchange)
{
    struct problem problem;
    struct relay *relay = calloc(1, sizeof *relay);
    if (relay) {
        relay->server = context;
        relay->exchange = exchange;
        relay->event = evtimer_new(relay->server->base, on_wake, relay);
        relay->piece = evbuffer_new();
    }
    if (!relay || !relay->event || !relay->piece) {
        problem_no_memory(&problem);
    } else if (read_destination(relay, &problem)) {
        extend_deadline(relay);
        http_attach(exchange, (struct http_handler){ advance, release, relay });
        advance(relay);
        return;
    }
    http_reply_problem(exchange, &problem, NULL);
    if (relay)
        release(relay);
}
