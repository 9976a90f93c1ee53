/* HTTP/1 messages, read from and written to buffers. The parsing is http-parser's; this adds limits, and refuses
 * whatever two readers could frame differently. */
#pragma once

#include "vm/base/vector.h"

#include <event2/buffer.h>
#include <http_parser.h>

enum {
    HTTP_HEAD_LIMIT = 64 * 1024,
    HTTP_HEADER_COUNT_LIMIT = 200,
    HTTP_WINDOW = 64 * 1024, /* how much of a body is worth gathering before it is put to work */
};

/* Values of `length` other than a count of bytes. */
enum { HTTP_LENGTH_ABSENT = -1, HTTP_LENGTH_CHUNKED = -2 };

struct http_header {
    const char *name, *value;
    bool is_hop; /* about one connection, so that a proxy must not pass it on. Framing headers are */
};

struct http_head {
    enum http_method method; /* of a request */
    int status;              /* of a response */
    const char *target;      /* of a request; the reason phrase of a response */
    VECTOR(struct http_header) headers;
    int64_t length;
    bool keep_alive, version_1_0;
    bool upgrades; /* it asks for WebSocket, or agrees to it */
};

enum http_item {
    HTTP_NEED_MORE,
    HTTP_GOT_HEAD, /* `head` is now valid, until the next reset */
    HTTP_GOT_END,
    HTTP_INVALID, /* see `error_status` and `error` */
};

/* Reads one message. Reset a zeroed one before its first use, and between messages. */
struct http_reader {
    struct http_head head;
    bool answers_head_request; /* set after the reset, for a response that has headers only */
    bool started;              /* it has taken some bytes */
    int error_status;
    const char *error;

    http_parser parser;
    enum http_item item;
    VECTOR(char) text; /* the target, then names and values, each ended by NUL */
    enum { IN_TARGET, IN_NAME, IN_VALUE, IN_BODY } part;
    uint64_t chunk_left;
    bool in_chunk;
    struct evbuffer *body;
};

void http_reader_reset(struct http_reader *reader, enum http_parser_type type);
void http_reader_free(struct http_reader *reader);
/* Takes bytes from `input` up to the next item, and adds the body's bytes to `body`, or drops them if that is NULL.
 * `input_ended` says that no more will come, which ends some responses and cuts other messages short. */
enum http_item http_read(struct http_reader *reader, struct evbuffer *input, bool input_ended, struct evbuffer *body);

/* The first header of that name, or NULL. */
const char *http_find_header(const struct http_head *head, const char *name);

/* Adds each of the strings, up to a NULL. */
void http_write_texts(struct evbuffer *output, ...) __attribute__((sentinel));
/* Returns where the digits begin. */
enum { DIGITS_BYTES = 24 };
const char *http_format_number(uint64_t number, char digits[DIGITS_BYTES]);
void http_write_header(struct evbuffer *output, const char *name, const char *value);
/* Writes the header for `length`, if it needs one, and the blank line. */
void http_write_head_end(struct evbuffer *output, int64_t length);
/* Empties `data` into `output`. */
void http_write_body(struct evbuffer *output, struct evbuffer *data, bool chunked);
void http_write_last_chunk(struct evbuffer *output);
