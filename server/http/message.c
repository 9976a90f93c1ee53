#include "server/http/message.h"

#include <event2/event.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

static int refuse(struct http_reader *reader, int status, const char *error)
{
    reader->error_status = status;
    reader->error = error;
    return -1;
}

static int append(struct http_reader *reader, const char *bytes, size_t length)
{
    size_t needed = reader->text.count + length;
    if (needed > HTTP_HEAD_LIMIT)
        return refuse(reader, reader->part == IN_TARGET ? 414 : 431, "its head is larger than 64 KiB");
    while (needed > reader->text.capacity)
        if (!vector_grow(&reader->text.items, needed, &reader->text.capacity, 1))
            return refuse(reader, 503, "there is no memory for its head");
    if (length > 0)
        memcpy(reader->text.items + reader->text.count, bytes, length);
    reader->text.count = needed;
    return 0;
}

static int add_to_part(http_parser *parser, unsigned part, const char *bytes, size_t length)
{
    struct http_reader *reader = parser->data;
    if (reader->part == IN_BODY)
        return 0; /* a trailer */
    if (memchr(bytes, '\0', length))
        return refuse(reader, 400, "its head holds a NUL");
    if (reader->part != part && append(reader, "", 1) != 0)
        return -1;
    reader->part = part;
    return append(reader, bytes, length);
}

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
    return add_to_part(parser, IN_TARGET, bytes, length);
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    return add_to_part(parser, IN_NAME, bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    return add_to_part(parser, IN_VALUE, bytes, length);
}

static int index_headers(struct http_reader *reader)
{
    struct http_head *head = &reader->head;
    if (append(reader, "", 1) != 0)
        return -1;
    if (reader->part == IN_NAME)
        return refuse(reader, 400, "a header has no value");
    head->target = reader->text.items;
    char *end = reader->text.items + reader->text.count;
    for (char *name = strchr(reader->text.items, '\0') + 1; name < end;) {
        char *value = strchr(name, '\0') + 1;
        char *next = strchr(value, '\0') + 1;
        for (char *last = next - 2; last >= value && (*last == ' ' || *last == '\t'); last--)
            *last = '\0';
        if (strchr(name, ' '))
            return refuse(reader, 400, "a header's name holds a space");
        if (head->headers.count == HTTP_HEADER_COUNT_LIMIT)
            return refuse(reader, 431, "it has more than 200 headers");
        if (!VECTOR_PUSH(&head->headers, ((struct http_header){ name, value })))
            return refuse(reader, 503, "there is no memory for its head");
        name = next;
    }
    return 0;
}

static size_t count_headers(const struct http_head *head, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < head->headers.count; i++)
        count += strcasecmp(head->headers.items[i].name, name) == 0;
    return count;
}

/* RFC 9112, sections 3.2 and 6. */
static int check_head(struct http_reader *reader)
{
    const struct http_head *head = &reader->head;
    if (reader->parser.http_major != 1)
        return refuse(reader, 505, "it is not HTTP/1.0 or HTTP/1.1");
    size_t codings = count_headers(head, "Transfer-Encoding");
    if (codings > 0 && (head->version_1_0 || http_find_header(head, "Content-Length")))
        return refuse(reader, 400, "it has Transfer-Encoding together with Content-Length or HTTP/1.0");
    if (codings > 1 || (codings == 1 && (head->length != HTTP_LENGTH_CHUNKED ||
                                         strcasecmp(http_find_header(head, "Transfer-Encoding"), "chunked") != 0)))
        return refuse(reader, 400, "its Transfer-Encoding is not plain \"chunked\"");
    if (head->length < 0 && http_find_header(head, "Content-Length"))
        return refuse(reader, 400, "its Content-Length is not a number");
    if (reader->parser.type == HTTP_RESPONSE)
        return 0;
    size_t hosts = count_headers(head, "Host");
    if (hosts > 1 || (hosts == 0 && !head->version_1_0))
        return refuse(reader, 400, "it needs exactly one Host header");
    if (strpbrk(head->target, "\t\f"))
        return refuse(reader, 400, "its target holds white space");
    return 0;
}

static int yield(http_parser *parser, enum http_item item)
{
    ((struct http_reader *)parser->data)->item = item;
    http_parser_pause(parser, 1);
    return 0;
}

static int on_head(http_parser *parser)
{
    struct http_reader *reader = parser->data;
    struct http_head *head = &reader->head;
    head->method = parser->method;
    head->status = parser->status_code;
    head->version_1_0 = parser->http_minor == 0;
    head->length = HTTP_LENGTH_ABSENT;
    if (parser->flags & F_CHUNKED)
        head->length = HTTP_LENGTH_CHUNKED;
    else if ((parser->flags & F_CONTENTLENGTH) && parser->content_length <= INT64_MAX)
        head->length = (int64_t)parser->content_length;
    if (index_headers(reader) != 0 || check_head(reader) != 0)
        return -1;
    reader->part = IN_BODY;
    bool bodiless = parser->type == HTTP_RESPONSE &&
                    (reader->answers_head_request || head->status < 200 || head->status == 204 || head->status == 304);
    if (bodiless)
        parser->flags |= F_SKIPBODY;
    head->keep_alive = http_should_keep_alive(parser);
    return yield(parser, HTTP_GOT_HEAD);
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct http_reader *reader = parser->data;
    if (reader->body && evbuffer_add(reader->body, bytes, length) != 0)
        return refuse(reader, 503, "there is no memory for its body");
    return 0;
}

static int on_chunk(http_parser *parser)
{
    struct http_reader *reader = parser->data;
    reader->chunk_left = parser->content_length;
    reader->in_chunk = reader->chunk_left > 0;
    return yield(parser, HTTP_NEED_MORE);
}

static int on_end(http_parser *parser)
{
    return yield(parser, HTTP_GOT_END);
}

static const http_parser_settings callbacks = {
    .on_url = on_target,
    .on_status = on_target,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_chunk_header = on_chunk,
    .on_message_complete = on_end,
};

void http_reader_reset(struct http_reader *reader, enum http_parser_type type)
{
    *reader = (struct http_reader){ .head.headers = reader->head.headers, .text = reader->text };
    reader->head.headers.count = 0;
    reader->text.count = 0;
    http_parser_init(&reader->parser, type);
    reader->parser.data = reader;
}

void http_reader_free(struct http_reader *reader)
{
    free(reader->head.headers.items);
    free(reader->text.items);
}

static size_t execute(struct http_reader *reader, const char *bytes, size_t length)
{
    size_t used = http_parser_execute(&reader->parser, &callbacks, bytes, length);
    enum http_errno error = HTTP_PARSER_ERRNO(&reader->parser);
    if (error == HPE_PAUSED)
        http_parser_pause(&reader->parser, 0);
    else if (error != HPE_OK && !reader->error)
        refuse(reader, error == HPE_HEADER_OVERFLOW ? 431 : 400, http_errno_description(error));
    return used;
}

/* Gives the parser the next piece of the input. False if it has to wait for more. */
static bool feed(struct http_reader *reader, struct evbuffer *input)
{
    /* http-parser skips the two bytes after a chunk without a look, so stop there and check them. */
    if (reader->in_chunk && reader->chunk_left == 0) {
        char ending[2];
        if (evbuffer_copyout(input, ending, sizeof ending) != sizeof ending)
            return false;
        if (memcmp(ending, "\r\n", sizeof ending) != 0)
            return refuse(reader, 400, "a chunk is longer than its stated size") == 0;
        reader->in_chunk = false;
    }
    struct evbuffer_iovec piece;
    if (evbuffer_get_length(input) == 0 || evbuffer_peek(input, 1, NULL, &piece, 1) < 1)
        return false;
    bool in_chunk = reader->in_chunk;
    size_t used = execute(reader, piece.iov_base, in_chunk ? LESSER(piece.iov_len, reader->chunk_left) : piece.iov_len);
    if (in_chunk)
        reader->chunk_left -= used;
    reader->started = true;
    evbuffer_drain(input, used);
    return !reader->error;
}

enum http_item http_read(struct http_reader *reader, struct evbuffer *input, bool input_ended, struct evbuffer *body)
{
    if (reader->item == HTTP_GOT_HEAD)
        reader->item = HTTP_NEED_MORE;
    reader->body = body;
    while (reader->item == HTTP_NEED_MORE && !reader->error && feed(reader, input))
        continue;
    if (reader->item == HTTP_NEED_MORE && !reader->error && input_ended) {
        execute(reader, NULL, 0);
        if (reader->item != HTTP_GOT_END)
            refuse(reader, 400, "the connection closed before its end");
    }
    return reader->error ? HTTP_INVALID : reader->item;
}

const char *http_find_header(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->headers.count; i++)
        if (strcasecmp(head->headers.items[i].name, name) == 0)
            return head->headers.items[i].value;
    return NULL;
}

static bool list_holds(const char *list, const char *word)
{
    size_t length = strlen(word);
    while (*list) {
        size_t span = strcspn(list, ", \t");
        if (span == length && strncasecmp(list, word, length) == 0)
            return true;
        list += span + (list[span] != '\0');
    }
    return false;
}

bool http_is_hop_header(const struct http_head *head, const char *name)
{
    static const char *const always[] = { "Connection", "Keep-Alive", "Proxy-Connection",  "TE",
                                          "Trailer",    "Upgrade",    "Transfer-Encoding", "Content-Length" };
    for (size_t i = 0; i < COUNT_OF(always); i++)
        if (strcasecmp(name, always[i]) == 0)
            return true;
    for (size_t i = 0; i < head->headers.count; i++)
        if (strcasecmp(head->headers.items[i].name, "Connection") == 0 &&
            list_holds(head->headers.items[i].value, name))
            return true;
    return false;
}

void http_write_header(struct evbuffer *output, const char *name, const char *value)
{
    evbuffer_add_printf(output, "%s: %s\r\n", name, value);
}

void http_write_head_end(struct evbuffer *output, int64_t length)
{
    if (length >= 0)
        evbuffer_add_printf(output, "Content-Length: %" PRId64 "\r\n", length);
    else if (length == HTTP_LENGTH_CHUNKED)
        http_write_header(output, "Transfer-Encoding", "chunked");
    evbuffer_add(output, "\r\n", 2);
}

void http_write_body(struct evbuffer *output, struct evbuffer *data, bool chunked)
{
    size_t length = evbuffer_get_length(data);
    if (length == 0)
        return;
    if (chunked)
        evbuffer_add_printf(output, "%zx\r\n", length);
    /* A moved piece becomes a TLS record and a system call of its own, so a small one is copied. */
    if (length <= 512 && evbuffer_add(output, evbuffer_pullup(data, -1), length) == 0)
        evbuffer_drain(data, length);
    else
        evbuffer_add_buffer(output, data);
    if (chunked)
        evbuffer_add(output, "\r\n", 2);
}

void http_write_last_chunk(struct evbuffer *output)
{
    evbuffer_add_printf(output, "0\r\n\r\n");
}

void http_pace_input(struct bufferevent *wire)
{
    bool wanted = evbuffer_get_length(bufferevent_get_input(wire)) < HTTP_WINDOW;
    bool reading = bufferevent_get_enabled(wire) & EV_READ;
    if (wanted && !reading)
        bufferevent_enable(wire, EV_READ);
    else if (!wanted && reading)
        bufferevent_disable(wire, EV_READ);
}

bool http_output_is_full(struct bufferevent *wire)
{
    return evbuffer_get_length(bufferevent_get_output(wire)) >= HTTP_WINDOW;
}
