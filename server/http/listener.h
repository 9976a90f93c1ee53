/* An HTTP server, for the control plane and the front door alike. Bodies stream both ways.
 *
 * A service is some threads, a limit on connections, and a handler. Each of its listeners is an address. A connection
 * stays with one thread, and all about its exchanges happens there.
 *
 * A request and its response are an exchange. It belongs to the service's user from `on_request` until the user ends
 * it, or is told that the client has gone. No function here calls back into its caller's handler. */
#pragma once

#include "server/http/message.h"
#include "server/support/problem.h"

#include <event2/event.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <sys/un.h>

struct http_service;
struct http_listener;
struct http_exchange;

struct http_service_options {
    size_t connection_limit;
    double header_timeout, idle_timeout;
    bool takes_http2;
    void (*on_request)(void *context, struct http_exchange *exchange);
    void *context;
};

struct http_peer {
    struct sockaddr_storage address;
    socklen_t length;
    char text[INET6_ADDRSTRLEN];
    uint32_t caller; /* the number of an app that calls another; else 0 */
};

/* "IPv4:PORT" or "[IPv6]:PORT". The host may be "localhost", or empty for every address; port 0 takes a free port. */
bool http_parse_address(const char *text, struct http_peer *address);

/* Each base is run by a thread of the caller's. Services and listeners last as long as the process. */
struct http_service *http_service_new(const struct http_service_options *options, struct event_base *const *bases,
                                      unsigned count);
struct http_service_counts {
    uint64_t evicted, refused; /* connections, at the limit */
};
void http_service_get_counts(const struct http_service *service, struct http_service_counts *counts);

/* `text` is IP:PORT, and `tls` is NULL for plain HTTP. */
struct http_listener *http_listen(struct http_service *service, const char *text, SSL_CTX *tls,
                                  struct problem *problem);
/* `identify` says who has connected, or refuses. */
struct http_listener *http_listen_locally(struct http_service *service, const struct sockaddr_un *address,
                                          bool (*identify)(int socket, struct http_peer *peer),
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
bool http_is_secure(const struct http_exchange *exchange);
const char *http_version(const struct http_exchange *exchange);
/* The index of its thread's base. */
unsigned http_thread_number(const struct http_exchange *exchange);
/* Has `release` called when the exchange no longer keeps a stream or a connection busy, which may be after its end. */
void http_hold(struct http_exchange *exchange, void (*release)(void *held), void *held);

/* Adds what has come of the body to `into`. Gives HTTP_NEED_MORE, HTTP_GOT_END, or HTTP_INVALID with `problem` set. */
enum http_item http_receive(struct http_exchange *exchange, struct evbuffer *into, struct problem *problem);

/* Writes the status line, and returns the buffer for http_write_header. After a 101, which only a request that
 * `upgrades` may get, the two bodies are all that follows on the connection. */
struct evbuffer *http_begin_head(struct http_exchange *exchange, int status, const char *reason);
/* A negative length is not yet known. */
void http_end_head(struct http_exchange *exchange, int64_t length);
void http_send(struct http_exchange *exchange, struct evbuffer *data);
/* When it is, wait for `advance` before sending more. */
bool http_is_congested(const struct http_exchange *exchange);

/* Each of the rest ends the exchange. */
void http_finish(struct http_exchange *exchange);
/* Cuts the response short, in a way that the client can tell. */
void http_abort(struct http_exchange *exchange);
/* `headers` is NULL, or whole lines with their CRLF. */
void http_reply(struct http_exchange *exchange, int status, const char *headers, const char *type, const char *body,
                size_t length);
/* Takes over `value`. */
void http_reply_json(struct http_exchange *exchange, int status, const char *headers, json_t *value);
/* An RFC 9457 document. If the response has begun, it is cut short instead. */
void http_reply_problem(struct http_exchange *exchange, const struct problem *problem, const char *headers);
