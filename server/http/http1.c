/* HTTP/1.0 and 1.1: one exchange at a time, or after an upgrade, bytes both ways. */
#include "server/http/connection.h"

#include "server/support/loop.h"

struct session {
    struct http_exchange exchange;
    bool is_handling, head_is_timed, is_chunked, keeps_alive, is_tunnel;
};

static struct session *session_of(const struct http_exchange *exchange)
{
    return exchange->connection->session;
}

static bool open_session(struct http_connection *connection)
{
    struct session *session = connection->session = malloc(sizeof *session);
    if (!session)
        return false;
    *session = (struct session){ .exchange.connection = connection, .head_is_timed = true };
    http_reader_reset(&session->exchange.reader, HTTP_REQUEST);
    return true;
}

static void close_session(struct http_connection *connection)
{
    struct session *session = connection->session;
    exchange_release(&session->exchange);
    http_reader_free(&session->exchange.reader);
    free(session);
}

static void read_head(struct http_connection *connection)
{
    struct session *session = connection->session;
    struct http_exchange *exchange = &session->exchange;
    enum http_item item = http_read(&exchange->reader, connection->wire.input, false, NULL);
    if (item == HTTP_NEED_MORE) {
        if (exchange->reader.started && !session->head_is_timed) {
            session->head_is_timed = true;
            timer_set(&connection->timer, connection_options(connection)->header_timeout);
        }
        return;
    }
    event_del(&connection->timer);
    session->is_handling = true;
    connection_set_waiting(connection, false);
    int64_t length = exchange->reader.head.length;
    if (item == HTTP_GOT_HEAD && (length == 0 || length == HTTP_LENGTH_ABSENT))
        exchange->received = http_read(&exchange->reader, connection->wire.input, false, NULL) == HTTP_GOT_END;
    exchange->reader.head.upgrades &= exchange->received && exchange->reader.head.method == HTTP_GET;
    exchange_begin(exchange, item);
}

static void advance(struct http_connection *connection)
{
    struct session *session = connection->session;
    struct wire *wire = &connection->wire;
    if (session->is_handling)
        exchange_advance(&session->exchange);
    else if (!wire_is_full(wire))
        read_head(connection);
    /* A client that ends its side has given up. A tunnel's handler sees that as the end of the body. */
    if (wire->input_ended && !session->is_tunnel && connection->phase == CONNECTION_OPEN) {
        exchange_abandon(&session->exchange);
        connection_close(connection, false);
    }
    wire_pace(wire);
}

static void expire(struct http_connection *connection)
{
    struct session *session = connection->session;
    /* The wait is ours, not the client's, while we have its bytes or it has not had ours. */
    if (wire_unsent(&connection->wire) > 0 || (session->is_handling && wire_unread(&connection->wire) > 1))
        timer_set(&connection->timer, connection_options(connection)->idle_timeout);
    else if (session->exchange.reader.started)
        exchange_time_out(&session->exchange);
    else
        connection_close(connection, false);
}

static void drain(struct http_connection *connection)
{
    const struct session *session = connection->session;
    if (!session->exchange.reader.started)
        connection_close(connection, false);
}

static enum http_item receive(struct http_exchange *exchange, bool invites, struct evbuffer *into)
{
    struct http_connection *connection = exchange->connection;
    struct wire *wire = &connection->wire;
    enum http_item item;
    if (invites) {
        http_write_texts(wire->output, "HTTP/1.1 100 Continue\r\n\r\n", NULL);
        wire_send(wire);
    }
    if (session_of(exchange)->is_tunnel) {
        evbuffer_add_buffer(into, wire->input);
        item = wire->input_ended ? HTTP_GOT_END : HTTP_NEED_MORE;
    } else if ((item = http_read(&exchange->reader, wire->input, false, into)) == HTTP_NEED_MORE) {
        timer_set(&connection->timer, connection_options(connection)->idle_timeout);
    } else {
        event_del(&connection->timer);
    }
    wire_pace(wire);
    return item;
}

static struct evbuffer *begin_head(struct http_exchange *exchange, const char *reason)
{
    struct evbuffer *output = exchange->connection->wire.output;
    char digits[DIGITS_BYTES];
    http_write_texts(output, "HTTP/1.1 ", http_format_number((uint64_t)exchange->status, digits), " ", reason, "\r\n",
                     NULL);
    return output;
}

static void end_head(struct http_exchange *exchange, int64_t length)
{
    struct session *session = session_of(exchange);
    struct wire *wire = &exchange->connection->wire;
    const struct http_head *request = &exchange->reader.head;
    if (exchange->status == 101) {
        session->is_tunnel = true;
        exchange->received = false;
        http_write_texts(wire->output, "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n", NULL);
    } else {
        bool open_ended = length < 0 && !exchange->bodiless;
        session->is_chunked = open_ended && !request->version_1_0;
        session->keeps_alive = request->keep_alive && exchange->received &&
                               !exchange->connection->listener->is_draining && (!open_ended || session->is_chunked);
        if (!session->keeps_alive || request->version_1_0)
            http_write_header(wire->output, "Connection", session->keeps_alive ? "keep-alive" : "close");
        http_write_head_end(wire->output,
                            session->is_chunked ? HTTP_LENGTH_CHUNKED : GREATER(length, HTTP_LENGTH_ABSENT));
    }
    wire_send(wire);
}

static void send_data(struct http_exchange *exchange, struct evbuffer *data)
{
    http_write_body(exchange->connection->wire.output, data, session_of(exchange)->is_chunked);
    wire_send(&exchange->connection->wire);
}

static bool is_congested(const struct http_exchange *exchange)
{
    return wire_is_full(&exchange->connection->wire);
}

static void finish(struct http_exchange *exchange, bool is_whole)
{
    struct http_connection *connection = exchange->connection;
    struct session *session = connection->session;
    exchange_release(exchange);
    if (is_whole && session->is_chunked)
        http_write_last_chunk(connection->wire.output);
    if (!is_whole || !session->keeps_alive || connection->listener->is_draining) {
        connection_close(connection, true);
        return;
    }
    *session = (struct session){ .exchange = { .connection = connection, .reader = exchange->reader } };
    http_reader_reset(&exchange->reader, HTTP_REQUEST);
    connection_set_waiting(connection, true);
    timer_set(&connection->timer, connection_options(connection)->idle_timeout);
    if (wire_unread(&connection->wire) > 0)
        wire_send_and_advance(&connection->wire);
    else
        wire_send(&connection->wire);
}

const struct http_protocol http1_protocol = {
    .open = open_session,
    .advance = advance,
    .expire = expire,
    .drain = drain,
    .close = close_session,
    .receive = receive,
    .begin_head = begin_head,
    .end_head = end_head,
    .send = send_data,
    .is_congested = is_congested,
    .finish = finish,
};
