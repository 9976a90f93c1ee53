#include "server/http/message.h"

#include <stdarg.h>
#include <string.h>
#include <strings.h>

enum { KEPT_HEAD_BYTES = 4096, FIRST_HEAD_BYTES = 500, LONGEST_CONNECTION_LIST = 1024 };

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
    if (needed > reader->text.capacity) {
        size_t capacity = LESSER(GREATER(2 * needed, FIRST_HEAD_BYTES), HTTP_HEAD_LIMIT);
        char *grown = realloc(reader->text.items, capacity);
        if (!grown)
            return refuse(reader, 503, "there is no memory for its head");
        reader->text.items = grown;
        reader->text.capacity = capacity;
    }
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

static bool is_always_hop(const char *name, size_t length)
{
#define NAME(text)             \
    {                          \
        text, sizeof(text) - 1 \
    }
    static const struct {
        const char *text;
        size_t length;
    } names[] = { NAME("Connection"), NAME("Keep-Alive"), NAME("Proxy-Connection"),  NAME("TE"),
                  NAME("Trailer"),    NAME("Upgrade"),    NAME("Transfer-Encoding"), NAME("Content-Length") };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (length == names[i].length && strcasecmp(name, names[i].text) == 0)
            return true;
    return false;
}

/* Connection may name further headers as its own. Only so many lists are read, as each costs a pass over all. */
static int mark_named_hops(struct http_reader *reader)
{
    struct http_header *first = reader->head.headers.items, *end = first + reader->head.headers.count;
    size_t listed = 0;
    for (const struct http_header *list = first; list < end; list++) {
        if (!list->is_hop || strcasecmp(list->name, "Connection") != 0)
            continue;
        if ((listed += strlen(list->value) + 1) > LONGEST_CONNECTION_LIST)
            return refuse(reader, 431, "its Connection header is longer than 1 KiB");
        for (struct http_header *header = first; header < end; header++)
            header->is_hop |= list_holds(list->value, header->name);
    }
    return 0;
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
        if (!VECTOR_PUSH(&head->headers,
                         ((struct http_header){ name, value, is_always_hop(name, (size_t)(value - 1 - name)) })))
            return refuse(reader, 503, "there is no memory for its head");
        name = next;
    }
    return mark_named_hops(reader);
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
    const char *upgrade = parser->flags & F_UPGRADE ? http_find_header(head, "Upgrade") : NULL;
    head->upgrades = upgrade && (parser->flags & F_CONNECTION_UPGRADE) && strcasecmp(upgrade, "websocket") == 0 &&
                     !head->version_1_0;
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
    if (reader->text.capacity > KEPT_HEAD_BYTES) {
        http_reader_free(reader);
        *reader = (struct http_reader){ 0 };
    }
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

/* printf would take more time than all the rest of relaying a head. */
void http_write_texts(struct evbuffer *output, ...)
{
    char gathered[512];
    size_t used = 0;
    va_list texts;
    va_start(texts, output);
    for (const char *text; (text = va_arg(texts, const char *));) {
        size_t length = strlen(text);
        if (used + length <= sizeof gathered) {
            used = (size_t)((char *)mempcpy(gathered + used, text, length) - gathered);
        } else {
            evbuffer_add(output, gathered, used);
            evbuffer_add(output, text, length);
            used = 0;
        }
    }
    va_end(texts);
    evbuffer_add(output, gathered, used);
}

const char *http_format_number(uint64_t number, char digits[DIGITS_BYTES])
{
    char *first = digits + DIGITS_BYTES;
    *--first = '\0';
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return first;
}

void http_write_header(struct evbuffer *output, const char *name, const char *value)
{
    http_write_texts(output, name, ": ", value, "\r\n", NULL);
}

void http_write_head_end(struct evbuffer *output, int64_t length)
{
    char digits[DIGITS_BYTES];
    if (length >= 0)
        http_write_texts(output, "Content-Length: ", http_format_number((uint64_t)length, digits), "\r\n\r\n", NULL);
    else
        http_write_texts(output, length == HTTP_LENGTH_CHUNKED ? "Transfer-Encoding: chunked\r\n" : "", "\r\n", NULL);
}

void http_write_body(struct evbuffer *output, struct evbuffer *data, bool chunked)
{
    size_t length = evbuffer_get_length(data);
    if (length == 0)
        return;
    if (chunked)
        evbuffer_add_printf(output, "%zx\r\n", length);
    /* A small piece is copied, as its block of memory would be mostly empty. */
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
