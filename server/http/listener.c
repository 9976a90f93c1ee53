#include "server/http/listener.h"

#include "server/support/loop.h"
#include "server/support/quantity.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const double linger_seconds = 5;
static const double accept_pause_seconds = 0.1;

struct http_listener {
    struct http_listener_options options;
    struct event_base *base;
    struct evconnlistener *socket; /* NULL once draining */
    struct event *resume;
    LIST_HEAD(, http_exchange) connections;
    size_t connection_count;
    char url[INET6_ADDRSTRLEN + 24];
};

/* A connection, and its exchange of the moment. Only its own libevent callbacks free it. */
struct http_exchange {
    LIST_ENTRY(http_exchange) link;
    struct http_listener *listener;
    struct bufferevent *wire;
    struct event *timer;
    struct http_peer peer;
    struct http_reader reader;
    struct http_handler handler;
    enum {
        AWAITING_HEAD,
        HANDLING,
        FLUSHING,  /* closes once the output is written */
        LINGERING, /* drops input for a while: closing with some unread would reset the response away */
    } phase;
    bool client_closed;
    struct {
        bool head_is_timed, owes_continue, received, bodiless, responding, chunked, keep_alive;
    } now;
};

static void set_accepting(struct http_listener *listener)
{
    if (listener->socket && listener->connection_count < listener->options.connection_limit)
        evconnlistener_enable(listener->socket);
    else if (listener->socket)
        evconnlistener_disable(listener->socket);
}

static void abandon(struct http_exchange *exchange)
{
    struct http_handler handler = exchange->handler;
    exchange->handler = (struct http_handler){ 0 };
    if (handler.abandon)
        handler.abandon(handler.context);
}

static void drop(struct http_exchange *exchange)
{
    abandon(exchange);
    LIST_REMOVE(exchange, link);
    exchange->listener->connection_count--;
    set_accepting(exchange->listener);
    bufferevent_free(exchange->wire);
    event_dispose(exchange->timer);
    http_reader_free(&exchange->reader);
    free(exchange);
    ERR_clear_error();
}

static size_t unsent(const struct http_exchange *exchange)
{
    return evbuffer_get_length(bufferevent_get_output(exchange->wire));
}

static size_t unread(const struct http_exchange *exchange)
{
    return evbuffer_get_length(bufferevent_get_input(exchange->wire));
}

static void look_again(struct http_exchange *exchange)
{
    bufferevent_trigger(exchange->wire, EV_READ, BEV_TRIG_IGNORE_WATERMARKS | BEV_TRIG_DEFER_CALLBACKS);
}

static void close_when_flushed(struct http_exchange *exchange)
{
    exchange->handler = (struct http_handler){ 0 };
    exchange->phase = FLUSHING;
    evtimer_del(exchange->timer);
    look_again(exchange);
}

static bool describe_invalid(const struct http_exchange *exchange, struct problem *problem)
{
    return problem_set(problem, exchange->reader.error_status, "the request is not valid HTTP: %s",
                       exchange->reader.error);
}

static void read_head(struct http_exchange *exchange)
{
    const struct http_listener_options *options = &exchange->listener->options;
    struct evbuffer *input = bufferevent_get_input(exchange->wire);
    enum http_item item = http_read(&exchange->reader, input, false, NULL);
    if (item == HTTP_NEED_MORE) {
        if (exchange->reader.started && !exchange->now.head_is_timed) {
            exchange->now.head_is_timed = true;
            timer_set(exchange->timer, options->header_timeout);
        }
        return;
    }
    evtimer_del(exchange->timer);
    exchange->phase = HANDLING;
    if (item == HTTP_INVALID) {
        struct problem problem;
        describe_invalid(exchange, &problem);
        http_reply_problem(exchange, &problem, NULL);
        return;
    }
    const struct http_head *head = &exchange->reader.head;
    const char *expectation = http_find_header(head, "Expect");
    if (head->length == 0 || head->length == HTTP_LENGTH_ABSENT)
        exchange->now.received = http_read(&exchange->reader, input, false, NULL) == HTTP_GOT_END;
    else
        exchange->now.owes_continue = expectation && !head->version_1_0 && strcasecmp(expectation, "100-continue") == 0;
    exchange->now.bodiless = head->method == HTTP_HEAD;
    options->on_request(options->context, exchange);
}

/* Input has come, or the output has been written. */
static void on_progress(struct bufferevent *wire, void *context)
{
    struct http_exchange *exchange = context;
    if (exchange->phase == AWAITING_HEAD && !http_is_congested(exchange))
        read_head(exchange);
    else if (exchange->phase == HANDLING && exchange->handler.advance)
        exchange->handler.advance(exchange->handler.context);

    if (exchange->phase == FLUSHING && unsent(exchange) == 0) {
        SSL *tls = exchange->listener->options.tls ? bufferevent_openssl_get_ssl(wire) : NULL;
        if (tls && SSL_shutdown(tls) < 0)
            ERR_clear_error();
        if (exchange->client_closed || !exchange->reader.started) {
            drop(exchange);
            return;
        }
        shutdown(bufferevent_getfd(wire), SHUT_WR);
        exchange->phase = LINGERING;
        timer_set(exchange->timer, linger_seconds);
    }
    if (exchange->phase == LINGERING)
        evbuffer_drain(bufferevent_get_input(wire), unread(exchange));
    if (!exchange->client_closed)
        http_pace_input(wire);
}

static void on_event(UNUSED struct bufferevent *wire, short what, void *context)
{
    struct http_exchange *exchange = context;
    if (what & BEV_EVENT_CONNECTED)
        return;
    if (what != (BEV_EVENT_READING | BEV_EVENT_EOF) || unsent(exchange) == 0) {
        drop(exchange);
        return;
    }
    exchange->client_closed = true;
    abandon(exchange);
    close_when_flushed(exchange);
}

static void on_timeout(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct http_exchange *exchange = context;
    /* The wait is ours, not the client's, while we have its bytes or it has not had ours. */
    bool our_turn = unsent(exchange) > 0 || (exchange->phase == HANDLING && unread(exchange) > 1);
    if (our_turn) {
        timer_set(exchange->timer, exchange->listener->options.idle_timeout);
    } else if (exchange->phase == LINGERING || !exchange->reader.started) {
        drop(exchange);
    } else {
        struct problem problem;
        problem_set(&problem, 408, "the rest of the request did not come in time; send it again");
        abandon(exchange);
        http_reply_problem(exchange, &problem, NULL);
    }
}

static struct bufferevent *open_wire(struct http_listener *listener, int socket)
{
    if (!listener->options.tls)
        return bufferevent_socket_new(listener->base, socket, BEV_OPT_CLOSE_ON_FREE);
    SSL *tls = SSL_new(listener->options.tls);
    return tls ? bufferevent_openssl_socket_new(listener->base, socket, tls, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE)
               : NULL;
}

static void on_accept(UNUSED struct evconnlistener *source, evutil_socket_t socket, struct sockaddr *address,
                      int length, void *context)
{
    struct http_listener *listener = context;
    struct http_exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange || !(exchange->wire = open_wire(listener, socket))) {
        free(exchange);
        close(socket);
        return;
    }
    exchange->listener = listener;
    LIST_INSERT_HEAD(&listener->connections, exchange, link);
    listener->connection_count++;
    set_accepting(listener);
    exchange->timer = evtimer_new(listener->base, on_timeout, exchange);
    if (!exchange->timer) {
        drop(exchange);
        return;
    }
    struct http_peer *peer = &exchange->peer;
    peer->length = (socklen_t)length;
    memcpy(&peer->address, address, peer->length);
    getnameinfo(address, peer->length, peer->text, sizeof peer->text, NULL, 0, NI_NUMERICHOST);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    http_reader_reset(&exchange->reader, HTTP_REQUEST);

    struct timeval write_timeout = timeval_from_seconds(listener->options.idle_timeout);
    bufferevent_set_timeouts(exchange->wire, NULL, &write_timeout);
    bufferevent_set_max_single_write(exchange->wire, HTTP_WINDOW);
    bufferevent_setcb(exchange->wire, on_progress, on_progress, on_event, exchange);
    bufferevent_enable(exchange->wire, EV_READ | EV_WRITE);
    exchange->now.head_is_timed = true;
    timer_set(exchange->timer, listener->options.header_timeout);
}

/* Out of descriptors, say. The socket stays readable, so without a pause the loop would spin. */
static void on_accept_error(struct evconnlistener *source, void *context)
{
    struct http_listener *listener = context;
    server_log("cannot accept a connection at %s: %s", listener->url, strerror(errno));
    evconnlistener_disable(source);
    timer_set(listener->resume, accept_pause_seconds);
}

static void on_resume(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    set_accepting(context);
}

bool http_parse_address(const char *text, struct http_peer *address)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (!colon || !parse_count(colon + 1, &port) || port > UINT16_MAX)
        return false;
    *address = (struct http_peer){ 0 };
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    int length = (int)(colon - text) - 2 * bracketed;
    if (snprintf(address->text, sizeof address->text, "%.*s", length, text + bracketed) >= (int)sizeof address->text)
        return false;
    if (bracketed) {
        struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)&address->address;
        *ipv6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port) };
        address->length = sizeof *ipv6;
        return inet_pton(AF_INET6, address->text, &ipv6->sin6_addr) == 1;
    }
    struct sockaddr_in *ipv4 = (struct sockaddr_in *)&address->address;
    *ipv4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons((uint16_t)port) };
    address->length = sizeof *ipv4;
    const char *host = strcasecmp(address->text, "localhost") == 0 ? "127.0.0.1" : address->text;
    return length == 0 || inet_pton(AF_INET, host, &ipv4->sin_addr) == 1;
}

static void name_listener(struct http_listener *listener)
{
    struct http_peer bound = { .length = sizeof bound.address };
    char port[8] = "";
    getsockname(evconnlistener_get_fd(listener->socket), (struct sockaddr *)&bound.address, &bound.length);
    getnameinfo((struct sockaddr *)&bound.address, bound.length, bound.text, sizeof bound.text, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool ipv6 = bound.address.ss_family == AF_INET6;
    const char *host = bound.text;
    if (strcmp(host, ipv6 ? "::" : "0.0.0.0") == 0)
        host = ipv6 ? "::1" : "127.0.0.1";
    snprintf(listener->url, sizeof listener->url, ipv6 ? "%s://[%s]:%s" : "%s://%s:%s",
             listener->options.tls ? "https" : "http", host, port);
}

struct http_listener *http_listen(struct event_base *base, const struct http_listener_options *options,
                                  struct problem *problem)
{
    struct http_peer address;
    if (!http_parse_address(options->address, &address)) {
        problem_set(problem, 400, "\"%s\" is not an address; write IP:PORT, such as 127.0.0.1:8443", options->address);
        return NULL;
    }
    struct http_listener *listener = calloc(1, sizeof *listener);
    if (!listener) {
        problem_no_memory(problem);
        return NULL;
    }
    listener->options = *options;
    listener->base = base;
    listener->resume = evtimer_new(base, on_resume, listener);
    if (listener->resume)
        listener->socket = evconnlistener_new_bind(base, on_accept, listener,
                                                   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                                   SOMAXCONN, (struct sockaddr *)&address.address, (int)address.length);
    if (!listener->socket) {
        problem_from_errno(problem, "listen on", options->address);
        event_dispose(listener->resume);
        free(listener);
        return NULL;
    }
    evconnlistener_set_error_cb(listener->socket, on_accept_error);
    name_listener(listener);
    return listener;
}

const char *http_listener_url(const struct http_listener *listener)
{
    return listener->url;
}

uint16_t http_listener_port(const struct http_listener *listener)
{
    return (uint16_t)strtoul(strrchr(listener->url, ':') + 1, NULL, 10);
}

size_t http_listener_connections(const struct http_listener *listener)
{
    return listener->connection_count;
}

void http_listener_drain(struct http_listener *listener)
{
    evconnlistener_free(listener->socket);
    listener->socket = NULL;
    struct http_exchange *exchange;
    LIST_FOREACH (exchange, &listener->connections, link)
        if (exchange->phase == AWAITING_HEAD && !exchange->reader.started)
            close_when_flushed(exchange);
}

void http_attach(struct http_exchange *exchange, struct http_handler handler)
{
    exchange->handler = handler;
}

const struct http_head *http_request(const struct http_exchange *exchange)
{
    return &exchange->reader.head;
}

const struct http_peer *http_client(const struct http_exchange *exchange)
{
    return &exchange->peer;
}

const struct http_listener_options *http_options(const struct http_exchange *exchange)
{
    return &exchange->listener->options;
}

enum http_item http_receive(struct http_exchange *exchange, struct evbuffer *into, struct problem *problem)
{
    if (exchange->now.received)
        return HTTP_GOT_END;
    if (exchange->now.owes_continue && !exchange->now.responding)
        evbuffer_add_printf(bufferevent_get_output(exchange->wire), "HTTP/1.1 100 Continue\r\n\r\n");
    exchange->now.owes_continue = false;
    enum http_item item = http_read(&exchange->reader, bufferevent_get_input(exchange->wire), false, into);
    http_pace_input(exchange->wire);
    exchange->now.received = item == HTTP_GOT_END;
    if (item == HTTP_NEED_MORE)
        timer_set(exchange->timer, exchange->listener->options.idle_timeout);
    else
        evtimer_del(exchange->timer);
    if (item == HTTP_INVALID)
        describe_invalid(exchange, problem);
    return item;
}

struct evbuffer *http_begin_head(struct http_exchange *exchange, int status, const char *reason)
{
    struct evbuffer *output = bufferevent_get_output(exchange->wire);
    exchange->now.responding = true;
    exchange->now.bodiless |= status == 204 || status == 304;
    evbuffer_add_printf(output, "HTTP/1.1 %d %s\r\n", status, reason);
    return output;
}

void http_end_head(struct http_exchange *exchange, int64_t length)
{
    struct evbuffer *output = bufferevent_get_output(exchange->wire);
    const struct http_head *request = &exchange->reader.head;
    bool open_ended = length < 0 && !exchange->now.bodiless;
    exchange->now.chunked = open_ended && !request->version_1_0;
    exchange->now.keep_alive = request->keep_alive && exchange->now.received && exchange->listener->socket &&
                               (!open_ended || exchange->now.chunked);
    if (!exchange->now.keep_alive || request->version_1_0)
        http_write_header(output, "Connection", exchange->now.keep_alive ? "keep-alive" : "close");
    http_write_head_end(output, exchange->now.chunked ? HTTP_LENGTH_CHUNKED : GREATER(length, HTTP_LENGTH_ABSENT));
}

void http_send(struct http_exchange *exchange, struct evbuffer *data)
{
    if (exchange->now.bodiless)
        evbuffer_drain(data, evbuffer_get_length(data));
    else
        http_write_body(bufferevent_get_output(exchange->wire), data, exchange->now.chunked);
}

bool http_is_congested(const struct http_exchange *exchange)
{
    return http_output_is_full(exchange->wire);
}

void http_finish(struct http_exchange *exchange)
{
    if (exchange->now.chunked)
        http_write_last_chunk(bufferevent_get_output(exchange->wire));
    if (!exchange->now.keep_alive || !exchange->listener->socket) {
        close_when_flushed(exchange);
        return;
    }
    exchange->handler = (struct http_handler){ 0 };
    exchange->phase = AWAITING_HEAD;
    memset(&exchange->now, 0, sizeof exchange->now);
    http_reader_reset(&exchange->reader, HTTP_REQUEST);
    timer_set(exchange->timer, exchange->listener->options.idle_timeout);
    if (unread(exchange) > 0)
        look_again(exchange);
}

void http_reply(struct http_exchange *exchange, int status, const char *headers, const char *type, const char *body,
                size_t length)
{
    struct evbuffer *output = http_begin_head(exchange, status, http_status_str(status));
    evbuffer_add_printf(output, "%sContent-Type: %s\r\nX-Content-Type-Options: nosniff\r\n", headers ? headers : "",
                        type);
    http_end_head(exchange, (int64_t)length);
    if (!exchange->now.bodiless)
        evbuffer_add(output, body, length);
    http_finish(exchange);
}

static void reply_document(struct http_exchange *exchange, int status, const char *headers, const char *type,
                           json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!text) {
        close_when_flushed(exchange);
        return;
    }
    size_t length = strlen(text);
    text[length] = '\n';
    http_reply(exchange, status, headers, type, text, length + 1);
}

void http_reply_json(struct http_exchange *exchange, int status, json_t *value)
{
    reply_document(exchange, status, NULL, "application/json", value);
}

void http_reply_problem(struct http_exchange *exchange, const struct problem *problem, const char *headers)
{
    if (exchange->now.responding) {
        close_when_flushed(exchange);
        return;
    }
    reply_document(exchange, problem->status, headers, "application/problem+json",
                   json_pack("{ss ss si so}", "type", "about:blank", "title", http_status_str(problem->status),
                             "status", problem->status, "detail", json_from_bytes(problem->detail)));
}
