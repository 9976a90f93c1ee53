#include "server/apps/upstream.h"

#include "server/support/loop.h"

#include <errno.h>
#include <unistd.h>

/* Both are below the defaults of common Java servers, so that the closing is usually ours. */
enum { MOST_IDLE = 128, IDLE_SECONDS = 15 };

static void destroy(struct upstream *upstream)
{
    bufferevent_free(upstream->wire);
    http_reader_free(&upstream->reader);
    free(upstream);
}

static struct upstream *take_idle(struct upstream *upstream)
{
    LIST_REMOVE(upstream, link);
    upstream->pool->idle_count--;
    return upstream;
}

static void on_read(UNUSED struct bufferevent *wire, void *context)
{
    struct upstream *upstream = context;
    if (!upstream->advance) {
        destroy(take_idle(upstream));
        return;
    }
    if (!upstream->input_ended)
        http_pace_input(upstream->wire);
    upstream->advance(upstream->context);
}

static void on_written(UNUSED struct bufferevent *wire, void *context)
{
    struct upstream *upstream = context;
    if (upstream->advance)
        upstream->advance(upstream->context);
}

/* A failed write does not end the input: an app may answer early, and close without reading the rest. */
static void on_event(struct bufferevent *wire, short what, void *context)
{
    struct upstream *upstream = context;
    upstream->output_ended = true;
    upstream->input_ended |= (what & BEV_EVENT_READING) != 0;
    on_read(wire, context);
}

static struct upstream *connect_to(struct upstream_pool *pool, const struct http_peer *peer)
{
    errno = ECONNREFUSED;
    int socket =
        pool->app ? app_connect(pool->app, pool->port, (const struct sockaddr *)&peer->address, peer->length) : -1;
    if (socket < 0)
        return NULL;
    struct upstream *upstream = calloc(1, sizeof *upstream);
    if (!upstream || !(upstream->wire = bufferevent_socket_new(pool->base, socket, BEV_OPT_CLOSE_ON_FREE))) {
        free(upstream);
        close(socket);
        errno = ENOMEM;
        return NULL;
    }
    upstream->pool = pool;
    bufferevent_set_max_single_write(upstream->wire, HTTP_WINDOW);
    bufferevent_setcb(upstream->wire, on_read, on_written, on_event, upstream);
    bufferevent_enable(upstream->wire, EV_READ | EV_WRITE);
    return upstream;
}

struct upstream *upstream_acquire(struct upstream_pool *pool, const struct http_peer *peer, bool may_reuse,
                                  void (*advance)(void *context), void *context)
{
    struct upstream *upstream = LIST_EMPTY(&pool->idle) ? NULL : take_idle(LIST_FIRST(&pool->idle));
    if (upstream && may_reuse) {
        upstream->reused = true;
        bufferevent_set_timeouts(upstream->wire, NULL, NULL);
    } else {
        /* The new one takes an idle one's place, so an app never holds more than it has had requests at once. */
        if (upstream)
            destroy(upstream);
        if (!(upstream = connect_to(pool, peer)))
            return NULL;
    }
    upstream->advance = advance;
    upstream->context = context;
    http_reader_reset(&upstream->reader, HTTP_RESPONSE);
    LIST_INSERT_HEAD(&pool->busy, upstream, link);
    return upstream;
}

void upstream_release(struct upstream *upstream, bool finished)
{
    struct upstream_pool *pool = upstream->pool;
    if (pool)
        LIST_REMOVE(upstream, link);
    if (pool && pool->on_quiet && upstream_pool_is_quiet(pool))
        wake(pool->on_quiet);
    bool clean = finished && upstream->reader.head.keep_alive && !upstream->output_ended &&
                 evbuffer_get_length(bufferevent_get_input(upstream->wire)) == 0 &&
                 evbuffer_get_length(bufferevent_get_output(upstream->wire)) == 0;
    if (!clean || !pool || pool->on_quiet || pool->idle_count == MOST_IDLE) {
        destroy(upstream);
        return;
    }
    upstream->advance = NULL;
    bufferevent_set_timeouts(upstream->wire, &(struct timeval){ .tv_sec = IDLE_SECONDS }, NULL);
    LIST_INSERT_HEAD(&pool->idle, upstream, link);
    pool->idle_count++;
}

enum http_item upstream_read(struct upstream *upstream, struct evbuffer *body)
{
    struct http_reader *reader = &upstream->reader;
    struct evbuffer *input = bufferevent_get_input(upstream->wire);
    enum http_item item;
    while ((item = http_read(reader, input, upstream->input_ended, body)) == HTTP_GOT_HEAD &&
           reader->head.status < 200) {
        bool answers_head_request = reader->answers_head_request;
        http_read(reader, input, false, NULL);
        http_reader_reset(reader, HTTP_RESPONSE);
        reader->answers_head_request = answers_head_request;
    }
    if (!upstream->input_ended)
        http_pace_input(upstream->wire);
    return item;
}

static void close_idle(struct upstream_pool *pool)
{
    for (struct upstream *upstream = LIST_FIRST(&pool->idle), *next; upstream; upstream = next) {
        next = LIST_NEXT(upstream, link);
        destroy(take_idle(upstream));
    }
}

void upstream_pool_drain(struct upstream_pool *pool, struct event *on_quiet)
{
    pool->on_quiet = on_quiet;
    close_idle(pool);
}

bool upstream_pool_is_quiet(const struct upstream_pool *pool)
{
    return LIST_EMPTY(&pool->busy);
}

void upstream_pool_close(struct upstream_pool *pool)
{
    pool->app = NULL;
    close_idle(pool);
    for (struct upstream *upstream; (upstream = LIST_FIRST(&pool->busy));) {
        LIST_REMOVE(upstream, link);
        upstream->pool = NULL;
    }
}
