/* One request on its way to an app, and the response on its way back. All of it happens on the client's thread. */
#include "server/front_door/forwarding.h"
#include "server/front_door/routes.h"

#include <errno.h>
#include <string.h>

enum { CLIENT_GONE = 499 }; /* in the access log, as nginx has it */
static const double backlog_retry_seconds = 0.005;

struct relay {
    struct front_door *door;
    struct http_exchange *exchange;
    struct site *site;
    struct event event; /* both its timer and its wake-up */
    struct waiter waiter;
    double began_at;
    double deadline; /* for the app's next sign of life, until its response begins */
    struct evbuffer *piece;
    struct upstream *upstream;
    struct request_record record;
    bool is_held, request_sent, retried, is_tunnel;
    struct passage passage; /* last: it is large, and need not be cleared */
};

enum progress { GOING_ON, WAITING, FINISHED, FAILED };

static bool is_responding(const struct relay *relay)
{
    return relay->record.status != 0;
}

/* Comes before the exchange ends, as that lets go of the request and the site. */
static void release(struct relay *relay, int status)
{
    const struct settings *settings = relay->door->settings;
    struct request_record *record = &relay->record;
    char line[ACCESS_LINE_BYTES];
    record->ended_at = monotonic_seconds();
    double seconds = record->ended_at - relay->began_at;
    if (!is_responding(relay)) {
        record->status = status;
        record->latency = seconds;
    }
    record->line = line;
    if (settings->access_log)
        record->line_length = passage_format_line(&relay->passage, relay->exchange, settings, record, seconds, line);
    site_record(relay->site, record);
    if (relay->upstream)
        upstream_release(relay->upstream, false);
    if (relay->is_held)
        site_stop_waiting(relay->site, &relay->waiter);
    event_del(&relay->event);
    if (relay->piece)
        evbuffer_free(relay->piece);
    free(relay);
}

static void on_abandon(void *context)
{
    release(context, CLIENT_GONE);
}

static void extend_deadline(struct relay *relay)
{
    relay->deadline = monotonic_seconds() + relay->door->settings->app_timeout;
}

static bool has_body(const struct http_head *request)
{
    return request->length != HTTP_LENGTH_ABSENT && request->length != 0;
}

/* Whether the request can be sent a second time with no harm. */
static bool is_repeatable(const struct http_head *request)
{
    return (request->method == HTTP_GET || request->method == HTTP_HEAD || request->method == HTTP_OPTIONS) &&
           !has_body(request);
}

static void advance(void *context);

static enum progress dispatch(struct relay *relay, struct problem *problem)
{
    const char *host = relay->passage.host;
    struct upstream_pool *pool = site_reach(relay->site, host, &relay->waiter, &relay->event, problem);
    bool was_held = relay->is_held;
    relay->is_held = !pool && !problem->status;
    if (!pool)
        return relay->is_held ? WAITING : FAILED;
    const struct http_head *request = http_request(relay->exchange);
    relay->upstream =
        upstream_acquire(pool, relay->door->keepers[http_thread_number(relay->exchange)], http_client(relay->exchange),
                         is_repeatable(request) && !relay->retried, advance, relay);
    if (!relay->upstream) {
        if (errno == EAGAIN)
            return WAITING;
        problem_set(problem, 502, "cannot connect to the app for %s: %s; see its logs", host, strerrordesc_np(errno));
        return FAILED;
    }
    relay->upstream->reader.answers_head_request = request->method == HTTP_HEAD;
    passage_write_head(&relay->passage, relay->exchange, relay->upstream->wire.output);
    wire_send(&relay->upstream->wire);
    relay->request_sent = !has_body(request);
    if (was_held)
        extend_deadline(relay);
    return GOING_ON;
}

static enum progress forward_request(struct relay *relay, struct problem *problem)
{
    struct wire *wire = &relay->upstream->wire;
    if (relay->request_sent || wire->output_ended || wire_is_full(wire))
        return GOING_ON;
    enum http_item item = http_receive(relay->exchange, relay->piece, problem);
    if (item == HTTP_INVALID)
        return FAILED;
    bool chunked = http_request(relay->exchange)->length == HTTP_LENGTH_CHUNKED;
    http_write_body(wire->output, relay->piece, chunked);
    relay->request_sent = item == HTTP_GOT_END;
    if (relay->request_sent && chunked)
        http_write_last_chunk(wire->output);
    wire_send(wire);
    extend_deadline(relay);
    return GOING_ON;
}

static void write_response_head(struct relay *relay)
{
    const struct http_head *response = &relay->upstream->reader.head;
    struct evbuffer *output = http_begin_head(relay->exchange, response->status, response->target);
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct http_header *header = &response->headers.items[i];
        if (!header->is_hop)
            http_write_header(output, header->name, header->value);
    }
    http_end_head(relay->exchange, response->length);
    relay->record.status = response->status;
    relay->record.latency = monotonic_seconds() - relay->began_at;
    upstream_note_answer(relay->upstream, relay->record.latency);
}

static void send_piece(struct relay *relay, struct evbuffer *piece)
{
    relay->record.sent_bytes += evbuffer_get_length(piece);
    http_send(relay->exchange, piece);
}

/* A WebSocket may last for days, so a reload does not wait for it: the old version closes it as it stops. */
static enum progress open_tunnel(struct relay *relay, struct problem *problem)
{
    struct upstream *upstream = relay->upstream;
    if (!http_request(relay->exchange)->upgrades || !upstream->reader.head.upgrades) {
        problem_set(problem, 502, "the app for %s switched to a protocol that was not asked for", relay->passage.host);
        return FAILED;
    }
    write_response_head(relay);
    http_read(&upstream->reader, upstream->wire.input, false, NULL); /* the head's last byte */
    upstream_set_aside(upstream);
    relay->is_tunnel = true;
    relay->request_sent = false;
    return GOING_ON;
}

/* It ends when either side has, and what that side sent has been passed on. */
static enum progress run_tunnel(struct relay *relay)
{
    struct wire *wire = &relay->upstream->wire;
    if (relay->request_sent && wire_unsent(wire) == 0)
        return FINISHED;
    if (relay->request_sent) {
        wire->stall_timeout = relay->door->settings->idle_timeout;
        wire_send_and_advance(wire);
    }
    if (http_is_congested(relay->exchange))
        return WAITING;
    send_piece(relay, wire->input);
    wire_pace(wire);
    return wire->input_ended ? FINISHED : WAITING;
}

static enum progress forward_response(struct relay *relay, struct problem *problem)
{
    struct upstream *upstream = relay->upstream;
    if (is_responding(relay) && http_is_congested(relay->exchange))
        return WAITING;
    enum http_item item;
    while ((item = upstream_read(upstream, relay->piece)) == HTTP_GOT_HEAD) {
        if (upstream->reader.head.status == 101)
            return open_tunnel(relay, problem);
        write_response_head(relay);
    }
    if (is_responding(relay))
        send_piece(relay, relay->piece);
    if (item == HTTP_NEED_MORE)
        return WAITING;
    if (item == HTTP_GOT_END) {
        upstream_release(upstream, relay->request_sent);
        relay->upstream = NULL;
        return FINISHED;
    }
    const char *host = relay->passage.host;
    if (upstream->reader.started) {
        problem_set(problem, 502, "the response of the app for %s is not valid HTTP: %s", host, upstream->reader.error);
    } else if (!upstream->reused) {
        problem_set(problem, 502, "the app for %s closed the connection without a response; see its logs", host);
    } else {
        /* The app closed an idle connection just as we took it. */
        upstream_release(upstream, false);
        relay->upstream = NULL;
        relay->retried = true;
        return GOING_ON;
    }
    return FAILED;
}

static enum progress await_app(struct relay *relay, struct problem *problem)
{
    /* A response may be an endless stream, and a slow client has the listener's timeout. */
    const struct upstream *upstream = relay->upstream;
    bool awaits_client =
        upstream && !relay->request_sent && !upstream->wire.output_ended && !wire_is_full(&upstream->wire);
    if (is_responding(relay) || awaits_client)
        return WAITING;
    double left = relay->deadline - monotonic_seconds();
    if (left > 0) {
        timer_set(&relay->event, upstream || relay->is_held ? left : backlog_retry_seconds);
        return WAITING;
    }
    problem_set(problem, upstream ? 504 : 503, "the app for %s did not %s within %g s; see its logs",
                relay->passage.host, upstream ? "respond" : "take the request", relay->door->settings->app_timeout);
    return FAILED;
}

static void refuse(struct http_exchange *exchange, const struct problem *problem)
{
    http_reply_problem(exchange, problem, problem->status == 503 ? "Retry-After: 1\r\n" : NULL);
}

/* Moves all that can move. Any event on either side leads here. */
static void advance(void *context)
{
    struct relay *relay = context;
    struct problem problem;
    enum progress progress = GOING_ON;
    problem.status = 0;
    while (progress == GOING_ON) {
        if (!relay->upstream)
            progress = dispatch(relay, &problem);
        else if ((progress = forward_request(relay, &problem)) == GOING_ON)
            progress = relay->is_tunnel ? run_tunnel(relay) : forward_response(relay, &problem);
    }
    if (progress == WAITING && await_app(relay, &problem) == WAITING)
        return;
    struct http_exchange *exchange = relay->exchange;
    release(relay, problem.status);
    if (progress == FINISHED)
        http_finish(exchange);
    else
        refuse(exchange, &problem);
}

static void on_wake(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    advance(context);
}

static struct site *find_site(struct relay *relay, struct problem *problem)
{
    struct passage *passage = &relay->passage;
    uint32_t caller = http_client(relay->exchange)->caller;
    if (!passage_read(passage, relay->exchange, relay->door->settings, problem))
        return NULL;
    return caller ? routes_find_neighbour(relay->door->routes, caller, passage->host, passage->caller, problem)
                  : routes_find(relay->door->routes, passage->host, passage->path, problem);
}

void relay_request(void *context, struct http_exchange *exchange)
{
    struct front_door *door = context;
    struct problem problem;
    struct relay *relay = malloc(sizeof *relay);
    if (relay) {
        memset(relay, 0, offsetof(struct relay, passage));
        relay->door = door;
        relay->exchange = exchange;
        relay->site = find_site(relay, &problem);
    } else {
        problem_no_memory(&problem);
    }
    if (!relay || !relay->site) {
        free(relay);
        refuse(exchange, &problem);
        return;
    }
    relay->began_at = monotonic_seconds();
    relay->deadline = relay->began_at + door->settings->app_timeout;
    evtimer_assign(&relay->event, door->bases[http_thread_number(exchange)], on_wake, relay);
    struct site *site = relay->site;
    if (((relay->piece = evbuffer_new()) || problem_no_memory(&problem)) &&
        site_enter(site, relay->passage.host, &problem)) {
        http_hold(exchange, site_leave, site);
        http_attach(exchange, (struct http_handler){ advance, on_abandon, relay });
        advance(relay);
        return;
    }
    release(relay, problem.status);
    site_release(site);
    refuse(exchange, &problem);
}
