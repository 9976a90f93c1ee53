#include "server/http/message.h"
#include "tests/unit/unit.h"

#include <string.h>

#define POST "POST /p HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

/* What is read is shown as "target [name=value]... <body> rest", and a refusal as its status. */
static const struct {
    const char *input, *expected;
} cases[] = {
    { "GET /a?b HTTP/1.1\r\nHost:  h \t\r\nEmpty:\r\nX: 1\r\n\r\nnext", "/a?b [Host=h][Empty=][X=1] <> next" },
    { "\r\nGET / HTTP/1.0\r\nEmpty:\r\n\r\n", "/ [Empty=] <> " },
    { POST "Content-Length: 3\r\n\r\nabcGET", "/p [Host=h][Content-Length=3] <abc> GET" },
    { CHUNKED "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nT: v\r\n\r\nGET", "/p [Host=h][Transfer-Encoding=chunked] <abc> GET" },
    { POST "Connection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nab",
      "/p [Host=h][Connection=upgrade][Upgrade=h2c][Content-Length=1] <a> b" },
    { "HTTP/1.1 200 Fine\r\n\r\nto the end", "Fine  <to the end> " },
    { "HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n", " [Content-Length=0] <> " },
    { "HTTP/1.1 304 Same\r\nContent-Length: 4\r\n\r\nnext", "Same [Content-Length=4] <> next" },

    { POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400" },
    { POST "Transfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n0\r\n\r\n", "400" },
    { POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\na", "400" },
    { POST "Content-Length: +1\r\n\r\na", "400" },
    { POST "Content-Length: 1, 1\r\n\r\na", "400" },
    { POST "Content-Length:\r\n\r\n", "400" },
    { POST "Content-Length: 18446744073709551000\r\n\r\n", "400" },
    { POST "Content-Length : 1\r\n\r\na", "400" },
    { POST "Transfer-Encoding: gzip\r\n\r\n", "400" },
    { POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "400" },
    { POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400" },
    { "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400" },
    { CHUNKED "1\r\nabc0\r\n\r\n", "400" },
    { CHUNKED "-1\r\na\r\n0\r\n\r\n", "400" },
    { CHUNKED "1\r\na\r\n", "400" },
    { POST "Content-Length: 2\r\n\r\na", "400" },
    { POST "Host: other\r\n\r\n", "400" },
    { POST "X: a\rY: b\r\n\r\n", "400" },
    { POST "No colon\r\n\r\n", "400" },
    { "GET / HTTP/1.1\r\n\r\n", "400" },
    { "GET /a\tb HTTP/1.1\r\nHost: h\r\n\r\n", "400" },
    { "GET / HTTP/2.0\r\nHost: h\r\n\r\n", "505" },
};

static const char *text_of(struct evbuffer *buffer)
{
    evbuffer_add(buffer, "", 1);
    return (const char *)evbuffer_pullup(buffer, -1);
}

static void read_in_pieces(const char *text, size_t piece, struct evbuffer *shown)
{
    struct http_reader reader = { 0 };
    struct evbuffer *input = evbuffer_new();
    struct evbuffer *body = evbuffer_new();
    http_reader_reset(&reader, strncmp(text, "HTTP", 4) == 0 ? HTTP_RESPONSE : HTTP_REQUEST);
    enum http_item item;
    while ((item = http_read(&reader, input, !*text, body)) != HTTP_GOT_END && item != HTTP_INVALID) {
        size_t length = item == HTTP_NEED_MORE ? strnlen(text, piece) : 0;
        evbuffer_add(input, text, length);
        text += length;
    }
    if (item == HTTP_INVALID) {
        evbuffer_add_printf(shown, "%d", reader.error_status);
    } else {
        evbuffer_add_printf(shown, "%s ", reader.head.target);
        for (size_t i = 0; i < reader.head.headers.count; i++)
            evbuffer_add_printf(shown, "[%s=%s]", reader.head.headers.items[i].name,
                                reader.head.headers.items[i].value);
        evbuffer_add_printf(shown, " <%s> %s%s", text_of(body), text_of(input), text);
    }
    http_reader_free(&reader);
    evbuffer_free(input);
    evbuffer_free(body);
}

static void expect(const char *input, size_t piece, const char *expected)
{
    struct evbuffer *shown = evbuffer_new();
    read_in_pieces(input, piece, shown);
    const char *text = text_of(shown);
    if (strcmp(text, expected) != 0)
        fail_msg("in pieces of %zu, \"%.200s\" gave \"%.200s\"", piece, input, text);
    evbuffer_free(shown);
}

static void a_message_reads_the_same_however_it_is_split(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t piece = 1; piece <= strlen(cases[i].input); piece++)
            expect(cases[i].input, piece, cases[i].expected);
}

static void too_many_headers_are_refused(UNUSED void **state)
{
    char text[4096] = POST;
    char *end = strchr(text, '\0');
    for (int i = 0; i < HTTP_HEADER_COUNT_LIMIT; i++)
        end = stpcpy(end, "A: b\r\n");
    stpcpy(end, "\r\n");
    expect(text, sizeof text, "431");
}

static void connection_names_further_hop_headers(UNUSED void **state)
{
    struct http_reader reader = { 0 };
    struct evbuffer *input = evbuffer_new();
    evbuffer_add_printf(input, POST "connection: close,  X-Mine\r\nConnection: X-Also\r\nx-mine: 1\r\nX-Also: 1\r\n"
                                    "TRANSFER-ENCODING: chunked\r\nX-Min: 1\r\n\r\n");
    http_reader_reset(&reader, HTTP_REQUEST);
    assert_int_equal(http_read(&reader, input, false, NULL), HTTP_GOT_HEAD);
    assert_int_equal(reader.head.headers.count, 7);
    for (size_t i = 0; i < 7; i++)
        assert_int_equal(reader.head.headers.items[i].is_hop, i != 0 && i != 6);
    http_reader_free(&reader);
    evbuffer_free(input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_reads_the_same_however_it_is_split),
        cmocka_unit_test(too_many_headers_are_refused),
        cmocka_unit_test(connection_names_further_hop_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
