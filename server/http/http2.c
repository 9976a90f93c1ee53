/* HTTP/2, on nghttp2. Each stream is an exchange. Its head is spelt out as HTTP/1.1 and read as any other, so that
 * the two protocols have the same limits and checks. Handlers run between calls to nghttp2, never inside one. */
#include "server/http/connection.h"

#include "server/support/loop.h"

#include <nghttp2/nghttp2.h>
#include <string.h>

enum {
    MOST_STREAMS = 128,
    UPLOAD_WINDOW = 256 * 1024, /* of a stream whose body is being taken */
    CONNECTION_WINDOW = 16 * 1024 * 1024,
    TICKS_PER_TIMEOUT = 4,
    FRAME_HEAD_BYTES = 9,
};

struct stream {
    struct http_exchange exchange; /* first */
    LIST_ENTRY(stream) link;
    TAILQ_ENTRY(stream) ready_link;
    int32_t id;
    struct evbuffer *input, *output;
    enum http_item head_item; /* HTTP_NEED_MORE until the head has come */
    unsigned quiet_ticks;
    bool is_ready, has_begun, input_ended, awaits_input, has_wide_window, is_deferred, has_ended, is_cut_short;
};

enum pseudo_header { METHOD, PATH, AUTHORITY, PSEUDO_HEADERS };

struct session {
    struct http_connection *connection;
    nghttp2_session *engine;
    LIST_HEAD(, stream) streams;
    TAILQ_HEAD(, stream) ready; /* for their handlers to look at */
    size_t begun_count;

    /* The head that is coming; there is only one at a time. */
    nghttp2_rcbuf *pseudo[PSEUDO_HEADERS];
    struct evbuffer *head, *cookies;
    struct evbuffer *response_head;
};

static struct session *session_of(const struct http_exchange *exchange)
{
    return exchange->connection->session;
}

static void empty(struct evbuffer *buffer)
{
    evbuffer_drain(buffer, evbuffer_get_length(buffer));
}

static void make_ready(struct session *session, struct stream *stream)
{
    if (!stream->is_ready)
        TAILQ_INSERT_TAIL(&session->ready, stream, ready_link);
    stream->is_ready = true;
    stream->quiet_ticks = 0;
}

static void set_timer(struct session *session)
{
    double timeout = connection_options(session->connection)->idle_timeout;
    connection_set_waiting(session->connection, session->begun_count == 0);
    timer_set(&session->connection->timer, session->begun_count ? timeout / TICKS_PER_TIMEOUT : timeout);
}

static void free_stream(struct session *session, struct stream *stream)
{
    exchange_release(&stream->exchange);
    LIST_REMOVE(stream, link);
    if (stream->is_ready)
        TAILQ_REMOVE(&session->ready, stream, ready_link);
    if (stream->has_begun && --session->begun_count == 0 && session->connection->phase == CONNECTION_OPEN)
        set_timer(session);
    http_reader_free(&stream->exchange.reader);
    if (stream->input)
        evbuffer_free(stream->input);
    evbuffer_free(stream->output);
    free(stream);
}

static void forget_head(struct session *session)
{
    for (int i = 0; i < PSEUDO_HEADERS; i++) {
        nghttp2_rcbuf_decref(session->pseudo[i]);
        session->pseudo[i] = NULL;
    }
    empty(session->head);
    empty(session->cookies);
}

static bool opens_stream(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_headers_begun(nghttp2_session *engine, const nghttp2_frame *frame, void *context)
{
    struct session *session = context;
    if (!opens_stream(frame))
        return 0;
    struct stream *stream = malloc(sizeof *stream);
    struct evbuffer *output = stream ? evbuffer_new() : NULL;
    if (!output) {
        free(stream);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    *stream =
        (struct stream){ .exchange.connection = session->connection, .id = frame->hd.stream_id, .output = output };
    http_reader_reset(&stream->exchange.reader, HTTP_REQUEST);
    LIST_INSERT_HEAD(&session->streams, stream, link);
    forget_head(session);
    return nghttp2_session_set_stream_user_data(engine, stream->id, stream);
}

/* nghttp2 ends each with a NUL, and has refused any that holds a NUL or a line break. */
static const char *text_of(nghttp2_rcbuf *buffer)
{
    return buffer ? (const char *)nghttp2_rcbuf_get_buf(buffer).base : "";
}

static int on_header(UNUSED nghttp2_session *engine, const nghttp2_frame *frame, nghttp2_rcbuf *name_buffer,
                     nghttp2_rcbuf *value, UNUSED uint8_t flags, void *context)
{
    static const char *const pseudo_names[PSEUDO_HEADERS] = { ":method", ":path", ":authority" };
    struct session *session = context;
    const char *name = text_of(name_buffer);
    /* A few compressed bytes can stand for a long header, so gathering stops once the reader is sure to refuse. */
    if (!opens_stream(frame) ||
        evbuffer_get_length(session->head) + evbuffer_get_length(session->cookies) > 2 * (size_t)HTTP_HEAD_LIMIT)
        return 0;
    if (name[0] == ':') {
        for (int i = 0; i < PSEUDO_HEADERS; i++)
            if (!session->pseudo[i] && strcmp(name, pseudo_names[i]) == 0)
                nghttp2_rcbuf_incref(session->pseudo[i] = value);
    } else if (strcmp(name, "cookie") == 0) {
        http_write_texts(session->cookies, evbuffer_get_length(session->cookies) ? "; " : "cookie: ", text_of(value),
                         NULL);
    } else if (!session->pseudo[AUTHORITY] || strcmp(name, "host") != 0) {
        http_write_header(session->head, name, text_of(value));
    }
    return 0;
}

static void read_head(struct session *session, struct stream *stream)
{
    struct http_reader *reader = &stream->exchange.reader;
    nghttp2_rcbuf *const *pseudo = session->pseudo;
    struct evbuffer *text = stream->output;
    http_write_texts(text, text_of(pseudo[METHOD]), " ", text_of(pseudo[pseudo[PATH] ? PATH : AUTHORITY]),
                     " HTTP/1.1\r\n", NULL);
    if (pseudo[AUTHORITY])
        http_write_header(text, "host", text_of(pseudo[AUTHORITY]));
    bool has_cookies = evbuffer_get_length(session->cookies) > 0;
    http_write_body(text, session->head, false);
    http_write_body(text, session->cookies, false);
    http_write_texts(text, has_cookies ? "\r\n\r\n" : "\r\n", NULL);
    stream->head_item = http_read(reader, text, true, NULL);
    empty(text);
    forget_head(session);
    if (!stream->input_ended && reader->head.length == HTTP_LENGTH_ABSENT)
        reader->head.length = HTTP_LENGTH_CHUNKED;
    stream->exchange.received = stream->input_ended;
}

static int on_frame(nghttp2_session *engine, const nghttp2_frame *frame, void *context)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(engine, frame->hd.stream_id);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    stream->input_ended |= (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (opens_stream(frame))
        read_head(context, stream);
    if (opens_stream(frame) || stream->input_ended)
        make_ready(context, stream);
    return 0;
}

/* Only a stream's own window holds its client back, so a slow app delays no other stream. */
static int on_data(nghttp2_session *engine, UNUSED uint8_t flags, int32_t id, const uint8_t *bytes, size_t length,
                   void *context)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(engine, id);
    if (stream && !stream->has_ended) {
        if (!(stream->input || (stream->input = evbuffer_new())) || evbuffer_add(stream->input, bytes, length) != 0)
            return NGHTTP2_ERR_CALLBACK_FAILURE;
        make_ready(context, stream);
    }
    return nghttp2_session_consume_connection(engine, length) == 0 ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* A whole response ends the stream, even if the request is not (RFC 9113, section 8.1). */
static int on_frame_sent(nghttp2_session *engine, const nghttp2_frame *frame, UNUSED void *context)
{
    if ((frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
        !nghttp2_session_get_stream_remote_close(engine, frame->hd.stream_id))
        nghttp2_submit_rst_stream(engine, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    return 0;
}

static int on_stream_closed(nghttp2_session *engine, int32_t id, UNUSED uint32_t error, void *context)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(engine, id);
    if (stream)
        free_stream(context, stream);
    return 0;
}

static ssize_t measure_data(UNUSED nghttp2_session *engine, UNUSED int32_t id, UNUSED uint8_t *bytes, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, UNUSED void *context)
{
    struct stream *stream = source->ptr;
    size_t length = evbuffer_get_length(stream->output);
    if (length == 0 && stream->is_cut_short)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (length == 0 && !stream->has_ended) {
        stream->is_deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (length <= room && stream->has_ended && !stream->is_cut_short)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)LESSER(length, room);
}

static int write_data(UNUSED nghttp2_session *engine, UNUSED nghttp2_frame *frame, const uint8_t *frame_head,
                      size_t length, nghttp2_data_source *source, void *context)
{
    struct session *session = context;
    struct stream *stream = source->ptr;
    struct wire *wire = &session->connection->wire;
    if (evbuffer_get_length(stream->output) >= WIRE_WINDOW)
        make_ready(session, stream);
    stream->quiet_ticks = 0;
    const unsigned char *data = evbuffer_pullup(stream->output, (ev_ssize_t)length);
    if (evbuffer_add(wire->output, frame_head, FRAME_HEAD_BYTES) != 0 ||
        (length > 0 && (!data || evbuffer_add(wire->output, data, length) != 0)))
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    evbuffer_drain(stream->output, length);
    return wire_is_full(wire) ? NGHTTP2_ERR_PAUSE : 0;
}

static bool start_engine(struct session *session)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_headers_begun);
        nghttp2_session_callbacks_set_on_header_callback2(callbacks, on_header);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
        nghttp2_option_set_no_auto_window_update(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        nghttp2_option_set_max_send_header_block_length(options, 2 * (size_t)HTTP_HEAD_LIMIT);
        if (nghttp2_session_server_new2(&session->engine, callbacks, session, options) != 0)
            session->engine = NULL;
    }
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    static const nghttp2_settings_entry settings[] = { { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MOST_STREAMS },
                                                       { NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_LIMIT } };
    return session->engine &&
           nghttp2_submit_settings(session->engine, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) == 0 &&
           nghttp2_session_set_local_window_size(session->engine, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) == 0;
}

static void close_session(struct http_connection *connection)
{
    struct session *session = connection->session;
    for (struct stream *stream = LIST_FIRST(&session->streams), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        free_stream(session, stream);
    }
    for (int i = 0; i < PSEUDO_HEADERS; i++)
        nghttp2_rcbuf_decref(session->pseudo[i]);
    nghttp2_session_del(session->engine);
    struct evbuffer *buffers[] = { session->head, session->cookies, session->response_head };
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (buffers[i])
            evbuffer_free(buffers[i]);
    free(session);
}

static bool open_session(struct http_connection *connection)
{
    struct session *session = connection->session = malloc(sizeof *session);
    if (!session)
        return false;
    *session = (struct session){ .connection = connection,
                                 .ready = TAILQ_HEAD_INITIALIZER(session->ready),
                                 .head = evbuffer_new(),
                                 .cookies = evbuffer_new(),
                                 .response_head = evbuffer_new() };
    return session->head && session->cookies && session->response_head && start_engine(session);
}

static bool read_frames(struct session *session)
{
    struct wire *wire = &session->connection->wire;
    size_t length = wire_unread(wire);
    const uint8_t *bytes = evbuffer_pullup(wire->input, -1);
    bool read = length == 0 || (bytes && nghttp2_session_mem_recv(session->engine, bytes, length) == (ssize_t)length);
    evbuffer_drain(wire->input, length);
    return read;
}

static bool write_frames(struct session *session)
{
    struct wire *wire = &session->connection->wire;
    const uint8_t *bytes;
    ssize_t length = 0;
    while (!wire_is_full(wire) && (length = nghttp2_session_mem_send(session->engine, &bytes)) > 0)
        if (evbuffer_add(wire->output, bytes, (size_t)length) != 0)
            return false;
    return length >= 0;
}

static void run_handlers(struct session *session)
{
    for (struct stream *stream; (stream = TAILQ_FIRST(&session->ready));) {
        TAILQ_REMOVE(&session->ready, stream, ready_link);
        stream->is_ready = false;
        if (stream->has_begun) {
            exchange_advance(&stream->exchange);
        } else if (stream->head_item != HTTP_NEED_MORE) {
            stream->has_begun = true;
            if (session->begun_count++ == 0)
                set_timer(session);
            exchange_begin(&stream->exchange, stream->head_item);
        }
    }
}

/* Responses that nobody holds a place for are refusals. A client that leaves them unread has no request under way. */
static bool has_only_refusals(const struct session *session)
{
    const struct stream *stream;
    LIST_FOREACH (stream, &session->streams, link)
        if (stream->has_begun && (!stream->has_ended || stream->exchange.release))
            return false;
    return true;
}

static void advance(struct http_connection *connection)
{
    struct session *session = connection->session;
    struct wire *wire = &connection->wire;
    bool sound = wire_is_full(wire) || read_frames(session);
    do {
        run_handlers(session);
        sound = write_frames(session) && sound;
    } while (sound && !TAILQ_EMPTY(&session->ready));
    bool is_done = !nghttp2_session_want_read(session->engine) && !nghttp2_session_want_write(session->engine);
    if (!sound || is_done || wire->input_ended) {
        connection_close(connection, true);
        return;
    }
    connection_set_waiting(connection, has_only_refusals(session));
    wire_send(wire);
    wire_pace(wire);
}

static void drain(struct http_connection *connection)
{
    nghttp2_session *engine = ((struct session *)connection->session)->engine;
    nghttp2_submit_goaway(engine, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(engine), NGHTTP2_NO_ERROR,
                          NULL, 0);
    wire_send_and_advance(&connection->wire);
}

static void reset(struct session *session, struct stream *stream, uint32_t error)
{
    exchange_abandon(&stream->exchange);
    stream->has_ended = true;
    nghttp2_submit_rst_stream(session->engine, NGHTTP2_FLAG_NONE, stream->id, error);
}

/* With streams the timer ticks, and a stream that has waited on its client for a whole timeout is ended. */
static void expire(struct http_connection *connection)
{
    struct session *session = connection->session;
    if (session->begun_count == 0) {
        nghttp2_session_terminate_session(session->engine, NGHTTP2_NO_ERROR);
        write_frames(session);
        connection_close(connection, false);
        return;
    }
    struct stream *stream;
    LIST_FOREACH (stream, &session->streams, link) {
        bool is_unread = evbuffer_get_length(stream->output) > 0;
        stream->quiet_ticks = is_unread || stream->awaits_input || stream->has_ended ? stream->quiet_ticks + 1 : 0;
        if (stream->quiet_ticks != TICKS_PER_TIMEOUT + 1)
            continue;
        if (stream->exchange.responding)
            reset(session, stream, NGHTTP2_CANCEL);
        else
            exchange_time_out(&stream->exchange);
    }
    timer_set(&connection->timer, connection_options(connection)->idle_timeout / TICKS_PER_TIMEOUT);
    wire_send_and_advance(&connection->wire);
}

static nghttp2_nv field(const char *name, size_t name_length, const char *value, size_t value_length)
{
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, name_length, value_length, NGHTTP2_NV_FLAG_NONE };
}

static nghttp2_nv text_field(const char *name, const char *value)
{
    return field(name, strlen(name), value, strlen(value));
}

static enum http_item receive(struct http_exchange *exchange, bool invites, struct evbuffer *into)
{
    struct stream *stream = (struct stream *)exchange;
    nghttp2_session *engine = session_of(exchange)->engine;
    nghttp2_nv invitation = text_field(":status", "100");
    if (invites)
        nghttp2_submit_headers(engine, NGHTTP2_FLAG_NONE, stream->id, NULL, &invitation, 1, NULL);
    int taken = stream->input ? evbuffer_remove_buffer(stream->input, into, WIRE_WINDOW) : 0;
    if (taken > 0 && !stream->input_ended) {
        if (!stream->has_wide_window)
            nghttp2_session_set_local_window_size(engine, NGHTTP2_FLAG_NONE, stream->id, UPLOAD_WINDOW);
        stream->has_wide_window = true;
        nghttp2_session_consume_stream(engine, stream->id, (size_t)taken);
    }
    bool has_more = stream->input && evbuffer_get_length(stream->input) > 0;
    if (has_more)
        make_ready(session_of(exchange), stream);
    if (invites || taken > 0)
        wire_send_and_advance(&exchange->connection->wire);
    stream->awaits_input = !has_more && !stream->input_ended;
    return stream->input_ended && !has_more ? HTTP_GOT_END : HTTP_NEED_MORE;
}

static struct evbuffer *begin_head(struct http_exchange *exchange, UNUSED const char *reason)
{
    return session_of(exchange)->response_head;
}

/* The lines are as http_write_header leaves them. nghttp2 copies the fields, and puts their names in lower case. */
static void end_head(struct http_exchange *exchange, int64_t length)
{
    struct stream *stream = (struct stream *)exchange;
    struct session *session = session_of(exchange);
    nghttp2_nv fields[HTTP_HEADER_COUNT_LIMIT + 2];
    size_t count = 0;
    char status_digits[DIGITS_BYTES], length_digits[DIGITS_BYTES];
    fields[count++] = text_field(":status", http_format_number((uint64_t)exchange->status, status_digits));
    if (length >= 0)
        fields[count++] = text_field("content-length", http_format_number((uint64_t)length, length_digits));
    evbuffer_add(session->response_head, "", 1);
    const char *line = (const char *)evbuffer_pullup(session->response_head, -1);
    for (const char *colon, *end;
         line && count < COUNT_OF(fields) && (colon = strchr(line, ':')) && (end = strstr(colon, "\r\n"));
         line = end + 2)
        fields[count++] = field(line, (size_t)(colon - line), colon + 2, (size_t)(end - colon - 2));
    nghttp2_data_provider body = { .source.ptr = stream, .read_callback = measure_data };
    if (nghttp2_submit_response(session->engine, stream->id, fields, count, exchange->bodiless ? NULL : &body) != 0)
        nghttp2_submit_rst_stream(session->engine, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_INTERNAL_ERROR);
    empty(session->response_head);
    stream->quiet_ticks = 0;
    wire_send_and_advance(&exchange->connection->wire);
}

static void resume(struct stream *stream)
{
    if (stream->is_deferred)
        nghttp2_session_resume_data(session_of(&stream->exchange)->engine, stream->id);
    stream->is_deferred = false;
    wire_send_and_advance(&stream->exchange.connection->wire);
}

static void send_data(struct http_exchange *exchange, struct evbuffer *data)
{
    struct stream *stream = (struct stream *)exchange;
    if (evbuffer_get_length(stream->output) == 0)
        stream->quiet_ticks = 0;
    http_write_body(stream->output, data, false);
    resume(stream);
}

static bool is_congested(const struct http_exchange *exchange)
{
    return evbuffer_get_length(((const struct stream *)exchange)->output) >= WIRE_WINDOW;
}

static void finish(struct http_exchange *exchange, bool is_whole)
{
    struct stream *stream = (struct stream *)exchange;
    stream->has_ended = true;
    stream->is_cut_short = !is_whole;
    if (!exchange->responding)
        reset(session_of(exchange), stream, NGHTTP2_INTERNAL_ERROR);
    http_reader_free(&exchange->reader);
    exchange->reader = (struct http_reader){ 0 };
    if (stream->input)
        empty(stream->input);
    resume(stream);
}

const struct http_protocol http2_protocol = {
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
