/* Connections to one isolate's port, and the pool that keeps them alive between requests. */
#pragma once

#include "isolation/isolation.h"
#include "server/http/listener.h"

#include <sys/queue.h>

struct upstream {
    LIST_ENTRY(upstream) link;
    struct upstream_pool *pool; /* NULL once the isolate has ended */
    struct bufferevent *wire;
    struct http_reader reader;
    bool reused;
    bool input_ended, output_ended;
    void (*advance)(void *context); /* something has happened on the wire */
    void *context;
};

struct upstream_pool {
    struct event_base *base;
    struct app *app; /* NULL while there is nothing to connect to */
    uint16_t port;
    LIST_HEAD(, upstream) idle, busy;
    size_t idle_count;
    struct event *on_quiet; /* set while draining: woken when the last busy connection is released */
};

/* A connection with a reset reader, or NULL with errno as app_connect leaves it. Only a request that can be sent again
 * `may_reuse`: the app can close an idle connection at any moment, and then nobody knows whether it saw the request. */
struct upstream *upstream_acquire(struct upstream_pool *pool, const struct http_peer *peer, bool may_reuse,
                                  void (*advance)(void *context), void *context);
/* `finished` says that a whole request has been written and its whole response read. */
void upstream_release(struct upstream *upstream, bool finished);

/* As http_read, but passes over interim (1xx) responses. */
enum http_item upstream_read(struct upstream *upstream, struct evbuffer *body);

/* Closes the idle connections, and keeps none from now on. */
void upstream_pool_drain(struct upstream_pool *pool, struct event *on_quiet);
bool upstream_pool_is_quiet(const struct upstream_pool *pool);
/* The isolate has ended. Busy connections live on alone, as they may still hold the end of a response. */
void upstream_pool_close(struct upstream_pool *pool);
