/* A client's connection, from its first bytes, which tell its protocol, to its close. */
#include "server/http/connection.h"

#include "server/support/loop.h"

#include <string.h>

static const double linger_seconds = 5;

void connection_set_waiting(struct http_connection *connection, bool is_waiting)
{
    struct http_thread *thread = connection->thread;
    if (is_waiting == connection->is_waiting)
        return;
    if (is_waiting)
        TAILQ_INSERT_TAIL(&thread->waiting, connection, waiting_link);
    else
        TAILQ_REMOVE(&thread->waiting, connection, waiting_link);
    connection->is_waiting = is_waiting;
    size_t count = atomic_load_explicit(&thread->waiting_count, memory_order_relaxed);
    atomic_store_explicit(&thread->waiting_count, is_waiting ? count + 1 : count - 1, memory_order_relaxed);
}

static void end_session(struct http_connection *connection)
{
    if (connection->session)
        connection->protocol->close(connection);
    connection->session = NULL;
}

void connection_drop(struct http_connection *connection)
{
    end_session(connection);
    connection_set_waiting(connection, false);
    LIST_REMOVE(connection, link);
    event_del(&connection->timer);
    wire_close(&connection->wire);
    listener_count(connection, -1);
    free(connection);
}

void connection_close(struct http_connection *connection, bool lingers)
{
    connection->phase = CONNECTION_FLUSHING;
    connection->lingers = lingers;
    connection_set_waiting(connection, true);
    event_del(&connection->timer);
    wire_send_and_advance(&connection->wire);
}

void connection_drain(struct http_connection *connection)
{
    if (connection->phase == CONNECTION_OPEN && connection->session)
        connection->protocol->drain(connection);
    else if (connection->phase == CONNECTION_OPEN)
        connection_close(connection, false);
}

/* An HTTP/2 client begins with a preface, whether it has learnt of the protocol by ALPN or knew beforehand. */
static void choose_protocol(struct http_connection *connection)
{
    static const char preface[] = "PRI ";
    char first[sizeof preface - 1];
    size_t length = (size_t)evbuffer_copyout(connection->wire.input, first, sizeof first);
    bool fits = memcmp(first, preface, length) == 0;
    if (fits && length < sizeof first)
        return;
    connection->protocol = fits && connection_options(connection)->takes_http2 ? &http2_protocol : &http1_protocol;
    if (!connection->protocol->open(connection))
        connection_close(connection, false);
}

static void advance(void *context)
{
    struct http_connection *connection = context;
    struct wire *wire = &connection->wire;
    if (connection->phase == CONNECTION_OPEN && !connection->session && !wire->input_ended)
        choose_protocol(connection);
    if (connection->phase == CONNECTION_OPEN && connection->session && !wire->output_ended)
        connection->protocol->advance(connection);
    if (connection->phase == CONNECTION_OPEN && !connection->session && wire->input_ended)
        connection->phase = CONNECTION_FLUSHING;
    if (connection->phase == CONNECTION_OPEN && !wire->output_ended)
        return;
    end_session(connection);
    if (connection->phase == CONNECTION_FLUSHING && wire_unsent(wire) > 0) {
        wire_send_and_advance(wire);
    } else if (connection->phase == CONNECTION_FLUSHING) {
        wire_end_output(wire);
        connection->phase = CONNECTION_LINGERING;
        timer_set(&connection->timer, linger_seconds);
    }
    if (wire->output_ended ||
        (connection->phase == CONNECTION_LINGERING && (wire->input_ended || !connection->lingers))) {
        connection_drop(connection);
        return;
    }
    evbuffer_drain(wire->input, wire_unread(wire));
    wire_pace(wire);
}

static void on_timeout(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct http_connection *connection = context;
    if (connection->phase == CONNECTION_OPEN && connection->session)
        connection->protocol->expire(connection);
    else
        connection_drop(connection);
}

void connection_open(struct http_connection *connection)
{
    struct event_base *base = connection->thread->base;
    if (!wire_open(&connection->wire, base, connection->wire.socket, connection->listener->tls, advance, connection)) {
        listener_count(connection, -1);
        free(connection);
        return;
    }
    connection->wire.stall_timeout = connection_options(connection)->idle_timeout;
    LIST_INSERT_HEAD(&connection->thread->connections, connection, link);
    connection_set_waiting(connection, true);
    evtimer_assign(&connection->timer, base, on_timeout, connection);
    timer_set(&connection->timer, connection_options(connection)->header_timeout);
}
