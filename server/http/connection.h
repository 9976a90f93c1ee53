/* Inside server/http: what listeners, connections, exchanges and the two protocols share. */
#pragma once

#include "server/http/listener.h"
#include "server/http/wire.h"

#include <stdatomic.h>
#include <sys/queue.h>

/* One thread's part of a service. Other threads read only the counts. */
struct http_thread {
    struct event_base *base;
    LIST_HEAD(, http_connection) connections;
    TAILQ_HEAD(, http_connection) waiting; /* those with no request under way, the longest waiting first */
    _Atomic size_t connection_count, waiting_count;
    char keeps_cache_lines_apart[64];
};

struct http_service {
    struct http_service_options options;
    _Atomic size_t connection_count;
    _Atomic uint64_t evicted, refused;
    unsigned thread_count;
    struct http_thread threads[]; /* the first also accepts */
};

struct http_listener {
    struct http_service *service;
    SSL_CTX *tls;
    bool (*identify)(int socket, struct http_peer *peer);
    struct evconnlistener *socket;
    struct event *resume;
    _Atomic bool is_draining;
    _Atomic size_t connection_count;
    char url[INET6_ADDRSTRLEN + 24];
};

/* Only its own events, or the arrival of another, free it. */
struct http_connection {
    LIST_ENTRY(http_connection) link;
    TAILQ_ENTRY(http_connection) waiting_link;
    struct http_listener *listener;
    struct http_thread *thread;
    struct wire wire;
    struct event timer;
    struct http_peer peer;
    const struct http_protocol *protocol; /* NULL until its first bytes have come */
    void *session;                        /* the protocol's */
    enum {
        CONNECTION_OPEN,
        CONNECTION_FLUSHING,  /* closes once the output is written */
        CONNECTION_LINGERING, /* drops input for a while: closing with some unread would reset the response away */
    } phase;
    bool needs_place, is_waiting, lingers;
};

struct http_exchange {
    struct http_connection *connection;
    struct http_reader reader;
    struct http_handler handler;
    void (*release)(void *held);
    void *held;
    int status;
    bool owes_continue, received, bodiless, responding;
};

struct http_protocol {
    bool (*open)(struct http_connection *connection);
    void (*advance)(struct http_connection *connection); /* the wire has moved */
    void (*expire)(struct http_connection *connection);  /* the timer has run out */
    void (*drain)(struct http_connection *connection);
    void (*close)(struct http_connection *connection);

    /* As the calls in listener.h. `invites` asks for a 100 Continue first. */
    enum http_item (*receive)(struct http_exchange *exchange, bool invites, struct evbuffer *into);
    struct evbuffer *(*begin_head)(struct http_exchange *exchange, const char *reason);
    void (*end_head)(struct http_exchange *exchange, int64_t length);
    void (*send)(struct http_exchange *exchange, struct evbuffer *data);
    bool (*is_congested)(const struct http_exchange *exchange);
    void (*finish)(struct http_exchange *exchange, bool is_whole);
};
extern const struct http_protocol http1_protocol, http2_protocol;

static inline const struct http_service_options *connection_options(const struct http_connection *connection)
{
    return &connection->listener->service->options;
}

void listener_count(const struct http_connection *connection, int change);

/* Takes over a counted connection that has its listener, thread, peer and socket. */
void connection_open(struct http_connection *connection);
void connection_set_waiting(struct http_connection *connection, bool is_waiting);
/* Closes it later, once the output is written. `lingers` says that the client may still be sending. */
void connection_close(struct http_connection *connection, bool lingers);
void connection_drain(struct http_connection *connection);
void connection_drop(struct http_connection *connection);

/* Gives the handler a request whose head has been read, or refuses an invalid one. */
void exchange_begin(struct http_exchange *exchange, enum http_item item);
bool exchange_describe_invalid(const struct http_exchange *exchange, struct problem *problem);
void exchange_advance(struct http_exchange *exchange);
void exchange_abandon(struct http_exchange *exchange);
/* Abandons it if need be, and lets go of what it holds. */
void exchange_release(struct http_exchange *exchange);
void exchange_time_out(struct http_exchange *exchange);
