#include "server/apps/upstream.h"

#include "server/support/loop.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Both are below the defaults of common Java servers, so that the closing is usually ours. */
enum { MOST_IDLE_IN_POOL = 192, IDLE_SWEEPS = 3 };
static const double sweep_seconds = 4;

struct upstream_keeper {
    struct event_base *base;
    unsigned number, sweeps;
    size_t count, most;
    TAILQ_HEAD(, upstream) idle; /* the oldest first */
    struct event *sweep;
};

struct upstream_pool {
    pthread_rwlock_t lock; /* guards `app`, `on_quiet` and each `keeper` */
    struct app *app;
    struct event *on_quiet;
    uint16_t port;
    unsigned keeper_count;
    _Atomic bool is_draining;
    _Atomic size_t references, running;
    struct kept {
        struct upstream_keeper *keeper; /* NULL until it has connected */
        LIST_HEAD(, upstream) idle;     /* the newest first */
        size_t count;
    } kept[];
};

struct upstream_pool *upstream_pool_new(uint16_t port, unsigned keeper_count)
{
    struct upstream_pool *pool = calloc(1, sizeof *pool + keeper_count * sizeof *pool->kept);
    if (!pool)
        return NULL;
    pool->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    pool->port = port;
    pool->keeper_count = keeper_count;
    pool->references = 1;
    return pool;
}

struct upstream_pool *upstream_pool_retain(struct upstream_pool *pool)
{
    pool->references++;
    return pool;
}

void upstream_pool_release(struct upstream_pool *pool)
{
    if (pool && --pool->references == 0)
        free(pool);
}

void upstream_pool_open(struct upstream_pool *pool, struct app *app)
{
    pthread_rwlock_wrlock(&pool->lock);
    pool->app = app;
    pthread_rwlock_unlock(&pool->lock);
}

void upstream_pool_drain(struct upstream_pool *pool, struct event *on_quiet)
{
    pthread_rwlock_wrlock(&pool->lock);
    pool->on_quiet = on_quiet;
    pool->is_draining = true;
    for (unsigned i = 0; i < pool->keeper_count; i++)
        if (pool->kept[i].keeper)
            wake(pool->kept[i].keeper->sweep);
    pthread_rwlock_unlock(&pool->lock);
}

bool upstream_pool_is_quiet(const struct upstream_pool *pool)
{
    return pool->running == 0;
}

void upstream_pool_close(struct upstream_pool *pool)
{
    upstream_pool_open(pool, NULL);
    upstream_pool_drain(pool, NULL);
}

void upstream_pool_enter(struct upstream_pool *pool)
{
    upstream_pool_retain(pool)->running++;
}

static void leave(struct upstream_pool *pool)
{
    if (--pool->running > 0 || !pool->is_draining)
        return;
    pthread_rwlock_rdlock(&pool->lock);
    if (pool->on_quiet)
        wake(pool->on_quiet);
    pthread_rwlock_unlock(&pool->lock);
}

static void destroy(struct upstream *upstream)
{
    wire_close(&upstream->wire);
    http_reader_free(&upstream->reader);
    upstream_pool_release(upstream->pool);
    free(upstream);
}

static struct upstream *take_idle(struct upstream *upstream)
{
    LIST_REMOVE(upstream, pool_link);
    upstream->pool->kept[upstream->keeper->number].count--;
    TAILQ_REMOVE(&upstream->keeper->idle, upstream, keeper_link);
    upstream->keeper->count--;
    return upstream;
}

/* The app has closed an idle connection, or has spoken out of turn. */
static void on_idle_input(void *context)
{
    struct upstream *upstream = context;
    if (upstream->wire.input_ended || wire_unread(&upstream->wire) > 0)
        destroy(take_idle(upstream));
}

static void sweep(UNUSED evutil_socket_t descriptor, short what, void *context)
{
    struct upstream_keeper *keeper = context;
    keeper->sweeps += (what & EV_TIMEOUT) != 0;
    for (struct upstream *upstream = TAILQ_FIRST(&keeper->idle), *next; upstream; upstream = next) {
        next = TAILQ_NEXT(upstream, keeper_link);
        if (upstream->pool->is_draining || keeper->sweeps - upstream->idle_since > IDLE_SWEEPS)
            destroy(take_idle(upstream));
    }
    if (keeper->count > 0)
        timer_set(keeper->sweep, sweep_seconds);
}

struct upstream_keeper *upstream_keeper_new(struct event_base *base, unsigned number, size_t most)
{
    struct upstream_keeper *keeper = malloc(sizeof *keeper);
    struct event *event = keeper ? evtimer_new(base, sweep, keeper) : NULL;
    if (!event) {
        free(keeper);
        return NULL;
    }
    *keeper = (struct upstream_keeper){
        .base = base, .number = number, .most = most, .idle = TAILQ_HEAD_INITIALIZER(keeper->idle), .sweep = event
    };
    return keeper;
}

static void keep(struct upstream *upstream)
{
    struct upstream_keeper *keeper = upstream->keeper;
    struct kept *kept = &upstream->pool->kept[keeper->number];
    upstream->wire.advance = on_idle_input;
    upstream->wire.context = upstream;
    upstream->idle_since = keeper->sweeps;
    LIST_INSERT_HEAD(&kept->idle, upstream, pool_link);
    kept->count++;
    TAILQ_INSERT_TAIL(&keeper->idle, upstream, keeper_link);
    if (keeper->count++ == 0 && !evtimer_pending(keeper->sweep, NULL))
        timer_set(keeper->sweep, sweep_seconds);
    if (keeper->count > keeper->most)
        destroy(take_idle(TAILQ_FIRST(&keeper->idle)));
}

/* The connection takes over the caller's place in the pool and its reference. */
static struct upstream *connect_to(struct upstream_pool *pool, struct event_base *base, struct upstream_keeper *keeper,
                                   const struct http_peer *peer)
{
    pthread_rwlock_rdlock(&pool->lock);
    if (keeper)
        pool->kept[keeper->number].keeper = keeper;
    errno = ECONNREFUSED;
    int socket =
        pool->app ? app_connect(pool->app, pool->port, (const struct sockaddr *)&peer->address, peer->length) : -1;
    int error = socket < 0 ? errno : ENOMEM;
    pthread_rwlock_unlock(&pool->lock);
    struct upstream *upstream = socket < 0 ? NULL : calloc(1, sizeof *upstream);
    if (upstream && wire_open(&upstream->wire, base, socket, NULL, NULL, NULL)) {
        upstream->pool = pool;
        upstream->keeper = keeper;
        memcpy(upstream->peer, peer->text, sizeof upstream->peer);
        return upstream;
    }
    if (socket >= 0 && !upstream)
        evutil_closesocket(socket);
    free(upstream);
    leave(pool);
    upstream_pool_release(pool);
    errno = error;
    return NULL;
}

static struct upstream *put_to_work(struct upstream *upstream, void (*advance)(void *context), void *context)
{
    if (!upstream)
        return NULL;
    upstream->is_counted = true;
    upstream->wire.advance = advance;
    upstream->wire.context = context;
    http_reader_reset(&upstream->reader, HTTP_RESPONSE);
    return upstream;
}

struct upstream *upstream_acquire(struct upstream_pool *pool, struct upstream_keeper *keeper,
                                  const struct http_peer *peer, bool may_reuse, void (*advance)(void *context),
                                  void *context)
{
    /* The app sees a connection as coming from the client that it was made for, so it serves no other. */
    struct kept *kept = &pool->kept[keeper->number];
    struct upstream *upstream, *oldest = NULL;
    LIST_FOREACH (upstream, &kept->idle, pool_link) {
        oldest = upstream;
        if (strcmp(upstream->peer, peer->text) == 0)
            break;
    }
    if (upstream && may_reuse) {
        pool->references--; /* the connection has one already */
        upstream->reused = true;
        return put_to_work(take_idle(upstream), advance, context);
    }
    if (upstream || (oldest && kept->count >= MOST_IDLE_IN_POOL / pool->keeper_count))
        destroy(take_idle(oldest));
    return put_to_work(connect_to(pool, keeper->base, keeper, peer), advance, context);
}

struct upstream *upstream_probe(struct upstream_pool *pool, struct event_base *base, const char *host, const char *path,
                                void (*advance)(void *context), void *context)
{
    struct http_peer loopback;
    http_parse_address("127.0.0.1:49152", &loopback);
    upstream_pool_enter(pool);
    struct upstream *upstream = put_to_work(connect_to(pool, base, NULL, &loopback), advance, context);
    if (!upstream)
        return NULL;
    upstream_set_aside(upstream);
    host = host ? host : "localhost";
    evbuffer_add_printf(upstream->wire.output,
                        "GET %s HTTP/1.1\r\nHost: %.*s\r\nUser-Agent: sunda-health\r\nAccept: */*\r\n\r\n", path,
                        (int)strcspn(host, "/"), host);
    wire_send(&upstream->wire);
    return upstream;
}

void upstream_note_answer(struct upstream *upstream, double seconds)
{
    struct upstream_pool *pool = upstream->pool;
    pthread_rwlock_rdlock(&pool->lock);
    if (pool->app)
        app_note_answer(pool->app, (int64_t)(seconds * 1e9));
    pthread_rwlock_unlock(&pool->lock);
}

void upstream_set_aside(struct upstream *upstream)
{
    if (upstream->is_counted)
        leave(upstream->pool);
    upstream->is_counted = false;
}

void upstream_release(struct upstream *upstream, bool finished)
{
    const struct wire *wire = &upstream->wire;
    upstream_set_aside(upstream);
    if (finished && upstream->keeper && upstream->reader.head.keep_alive && !upstream->pool->is_draining &&
        !wire->input_ended && !wire->output_ended && wire_unread(wire) == 0 && wire_unsent(wire) == 0 &&
        upstream->pool->kept[upstream->keeper->number].count < MOST_IDLE_IN_POOL)
        keep(upstream);
    else
        destroy(upstream);
}

enum http_item upstream_read(struct upstream *upstream, struct evbuffer *body)
{
    struct http_reader *reader = &upstream->reader;
    struct evbuffer *input = upstream->wire.input;
    enum http_item item;
    while ((item = http_read(reader, input, upstream->wire.input_ended, body)) == HTTP_GOT_HEAD &&
           reader->head.status < 200 && reader->head.status != 101) {
        bool answers_head_request = reader->answers_head_request;
        http_read(reader, input, false, NULL);
        http_reader_reset(reader, HTTP_RESPONSE);
        reader->answers_head_request = answers_head_request;
    }
    wire_pace(&upstream->wire);
    return item;
}
