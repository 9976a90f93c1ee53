/* An HTTP/1 server on one address, for the control plane and the front door alike. Bodies stream both ways.
 *
 * A request and its response are an exchange. It belongs to the listener's user from `on_request` until the user ends
 * it, or is told that the client has gone. No function here calls back into its caller. */
#pragma once

#include "server/http/message.h"
#include "server/support/problem.h"

#include <netinet/in.h>
#include <openssl/ssl.h>

struct http_listener;
struct http_exchange;

struct http_listener_options {
    const char *address; /* "IP:PORT" */
    SSL_CTX *tls;        /* NULL for plain HTTP */
    uint64_t connection_limit;
    double header_timeout, idle_timeout;
    void (*on_request)(void *context, struct http_exchange *exchange);
    void *context;
};

struct http_peer {
    struct sockaddr_storage address;
    socklen_t length;
    char text[INET6_ADDRSTRLEN];
};

/* "IPv4:PORT" or "[IPv6]:PORT". The host may be "localhost", or empty for every address; port 0 takes a free port. */
bool http_parse_address(const char *text, struct http_peer *address);

struct http_listener *http_listen(struct event_base *base, const struct http_listener_options *options,
                                  struct problem *problem);
/* Where a client on this machine reaches it, such as "https://127.0.0.1:9443". */
const char *http_listener_url(const struct http_listener *listener);
uint16_t http_listener_port(const struct http_listener *listener);
size_t http_listener_connections(const struct http_listener *listener);
/* Takes no more connections, and closes each one when its exchange has ended. */
void http_listener_drain(struct http_listener *listener);

struct http_handler {
    void (*advance)(void *context); /* more of the body has come, or there is room to write; may be NULL */
    void (*abandon)(void *context); /* the client has gone, and the exchange with it */
    void *context;
};

/* For an exchange that outlasts `on_request`. */
void http_attach(struct http_exchange *exchange, struct http_handler handler);
const struct http_head *http_request(const struct http_exchange *exchange);
const struct http_peer *http_client(const struct http_exchange *exchange);
const struct http_listener_options *http_options(const struct http_exchange *exchange);

/* Adds what has come of the body to `into`. Gives HTTP_NEED_MORE, HTTP_GOT_END, or HTTP_INVALID with `problem` set. */
enum http_item http_receive(struct http_exchange *exchange, struct evbuffer *into, struct problem *problem);

/* Writes the status line, and returns the buffer for http_write_header. */
struct evbuffer *http_begin_head(struct http_exchange *exchange, int status, const char *reason);
/* A negative length is not yet known. */
void http_end_head(struct http_exchange *exchange, int64_t length);
void http_send(struct http_exchange *exchange, struct evbuffer *data);
/* When it is, wait for `advance` before sending more. */
bool http_is_congested(const struct http_exchange *exchange);

/* Each of the rest ends the exchange. */
void http_finish(struct http_exchange *exchange);
/* `headers` is NULL, or whole lines with their CRLF. */
void http_reply(struct http_exchange *exchange, int status, const char *headers, const char *type, const char *body,
                size_t length);
/* Takes over `value`. */
void http_reply_json(struct http_exchange *exchange, int status, json_t *value);
/* An RFC 9457 document. If the response has begun, it is cut short instead, so that the client can tell. */
void http_reply_problem(struct http_exchange *exchange, const struct problem *problem, const char *headers);
