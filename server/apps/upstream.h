/* Connections to one isolate's port, and how they are kept alive between requests.
 *
 * Locking: any thread may use a pool. A connection belongs to the thread that made it, and so does a keeper. */
#pragma once

#include "isolation/isolation.h"
#include "server/http/listener.h"
#include "server/http/wire.h"

#include <sys/queue.h>

struct upstream_pool;   /* the way to one isolate; it counts references, and so may outlive that */
struct upstream_keeper; /* one thread's idle connections, to whichever isolates */

struct upstream {
    struct wire wire;
    struct http_reader reader;
    bool reused;

    struct upstream_pool *pool;
    struct upstream_keeper *keeper;
    bool is_counted; /* as a running request */
    char peer[INET6_ADDRSTRLEN];
    LIST_ENTRY(upstream) pool_link;
    TAILQ_ENTRY(upstream) keeper_link;
    unsigned idle_since; /* in the keeper's sweeps */
};

/* Keepers are numbered from 0, and last as long as the process. One keeps `most` connections, the latest used. */
struct upstream_keeper *upstream_keeper_new(struct event_base *base, unsigned number, size_t most);

struct upstream_pool *upstream_pool_new(uint16_t port, unsigned keeper_count);
/* Until this, and after the close, connections are refused. */
void upstream_pool_open(struct upstream_pool *pool, struct app *app);
/* Closes the idle connections, and keeps none from now on. `on_quiet` is woken when the last request has ended. */
void upstream_pool_drain(struct upstream_pool *pool, struct event *on_quiet);
bool upstream_pool_is_quiet(const struct upstream_pool *pool);
/* The isolate has ended. Busy connections live on, as they may still hold the end of a response. */
void upstream_pool_close(struct upstream_pool *pool);
struct upstream_pool *upstream_pool_retain(struct upstream_pool *pool);
void upstream_pool_release(struct upstream_pool *pool);
/* Counts a request as running, and retains the pool for it. A drain that begins later waits for it. */
void upstream_pool_enter(struct upstream_pool *pool);

/* For a request that has entered the pool: a connection with a reset reader, or NULL with errno as app_connect leaves
 * it, and then the request has left. Only a request that can be sent again `may_reuse`: the app can close an idle
 * connection at any moment, and then nobody knows whether it saw the request. */
struct upstream *upstream_acquire(struct upstream_pool *pool, struct upstream_keeper *keeper,
                                  const struct http_peer *peer, bool may_reuse, void (*advance)(void *context),
                                  void *context);
/* Asks for `path` on a connection of its own, as the server's health check. NULL if there can be none. */
struct upstream *upstream_probe(struct upstream_pool *pool, struct event_base *base, const char *host, const char *path,
                                void (*advance)(void *context), void *context);
/* Tells the app's isolate how long its answer took to begin. */
void upstream_note_answer(struct upstream *upstream, double seconds);
/* A drain does not wait for this connection. */
void upstream_set_aside(struct upstream *upstream);
/* `finished` says that a whole request has been written and its whole response read. */
void upstream_release(struct upstream *upstream, bool finished);

/* As http_read, but passes over interim (1xx) responses other than an upgrade. */
enum http_item upstream_read(struct upstream *upstream, struct evbuffer *body);
