#include "server/front_door/forwarding.h"

#include "server/apps/log.h"
#include "server/apps/outbound_rule.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_LOGGED_TARGET = 2048, LONGEST_LOGGED_HEADER = 512 };

static bool is_trusted(const struct settings *settings, const char *text)
{
    struct address_range address;
    if (settings->trusted_proxies.count == 0 || !address_range_parse(text, &address))
        return false;
    for (size_t i = 0; i < settings->trusted_proxies.count; i++)
        if (address_range_holds(&settings->trusted_proxies.ranges[i], &address.first))
            return true;
    return false;
}

/* An absolute target names the host itself, and then Host does not count (RFC 9112, section 3.2.2). */
bool passage_read(struct passage *passage, const struct http_exchange *exchange, const struct settings *settings,
                  struct problem *problem)
{
    const struct http_head *request = http_request(exchange);
    if (request->method == HTTP_CONNECT)
        return problem_set(problem, 501, "the front door is not a proxy, and does not take CONNECT");
    const char *authority = http_find_header(request, "Host");
    size_t length = authority ? strlen(authority) : 0;
    passage->path = request->target;
    const char *scheme_end = strchr("/*", passage->path[0]) ? NULL : strstr(passage->path, "://");
    if (scheme_end) {
        authority = scheme_end + 3;
        length = strcspn(authority, "/?");
        passage->path = authority + length;
    }
    passage->authority[0] = passage->caller[0] = '\0';
    if (length > 0 && length < sizeof passage->authority)
        *(char *)mempcpy(passage->authority, authority, length) = '\0';
    const struct http_peer *client = http_client(exchange);
    passage->is_trusted = !client->caller && is_trusted(settings, client->text);
    return host_of_authority(passage->authority, passage->host) ||
           problem_set(problem, 400, "the request names no valid host; send the app's host name in Host");
}

/* Some frameworks read an underscore in a name as a hyphen. `start` is in lower case. */
static bool starts_like(const char *name, const char *start)
{
    for (; *start; name++, start++)
        if ((*name | 0x20) != *start && !(*start == '-' && *name == '_'))
            return false;
    return true;
}

static bool speaks_of_the_client(const char *name)
{
    return starts_like(name, "x-forwarded-") || starts_like(name, "x-real-ip") || strcasecmp(name, "Forwarded") == 0;
}

static bool is_forwarded_for(const struct http_header *header)
{
    return strcasecmp(header->name, "X-Forwarded-For") == 0;
}

static bool is_passed_on(const struct passage *passage, const struct http_header *header)
{
    const char *name = header->name;
    if (header->is_hop || strcasecmp(name, "Host") == 0 || strcasecmp(name, "Expect") == 0 ||
        starts_like(name, "x-sunda-"))
        return false;
    return !speaks_of_the_client(name) || (passage->is_trusted && !strchr(name, '_') && !is_forwarded_for(header));
}

static void write_unless_given(const struct passage *passage, const struct http_head *request, const char *name,
                               const char *value, struct evbuffer *output)
{
    for (size_t i = 0; passage->is_trusted && i < request->headers.count; i++)
        if (!request->headers.items[i].is_hop && strcasecmp(request->headers.items[i].name, name) == 0)
            return;
    http_write_header(output, name, value);
}

void passage_write_head(const struct passage *passage, const struct http_exchange *exchange, struct evbuffer *output)
{
    const struct http_head *request = http_request(exchange);
    const struct http_header *first = request->headers.items, *end = first + request->headers.count;
    http_write_texts(output, http_method_str(request->method),
                     passage->path[0] == '/' || passage->path[0] == '*' ? " " : " /", passage->path,
                     " HTTP/1.1\r\nHost: ", passage->authority, "\r\nX-Forwarded-For: ", NULL);
    for (const struct http_header *header = first; passage->is_trusted && header < end; header++)
        if (is_forwarded_for(header) && header->value[0])
            http_write_texts(output, header->value, ", ", NULL);
    http_write_texts(output, http_client(exchange)->text, "\r\n", NULL);
    write_unless_given(passage, request, "X-Forwarded-Proto", http_is_secure(exchange) ? "https" : "http", output);
    write_unless_given(passage, request, "X-Forwarded-Host", passage->authority, output);
    if (passage->caller[0])
        http_write_header(output, "X-Sunda-Caller", passage->caller);
    for (const struct http_header *header = first; header < end; header++)
        if (is_passed_on(passage, header))
            http_write_header(output, header->name, header->value);
    if (request->upgrades)
        http_write_texts(output, "Connection: Upgrade\r\nUpgrade: websocket\r\n", NULL);
    http_write_head_end(output, request->length);
}

/* Each proxy adds its own client at the end, so the last address that is not a trusted proxy's is the one to believe.
 */
static void find_origin(const struct http_head *request, const struct settings *settings, char origin[INET6_ADDRSTRLEN])
{
    for (size_t i = request->headers.count; i-- > 0;) {
        const struct http_header *header = &request->headers.items[i];
        size_t end = is_forwarded_for(header) ? strlen(header->value) : 0;
        while (end > 0) {
            size_t start = end;
            while (start > 0 && !strchr(", \t", header->value[start - 1]))
                start--;
            char text[INET6_ADDRSTRLEN];
            struct in6_addr address;
            snprintf(text, sizeof text, "%.*s", (int)(end - start), header->value + start);
            end = start - (start > 0);
            if (!text[0])
                continue;
            if (inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, &address) != 1)
                return;
            memcpy(origin, text, sizeof text);
            if (!is_trusted(settings, text))
                return;
        }
    }
}

/* Writes at most `most` bytes, none of which can end a field or a line. */
static char *put_escaped(char *out, const char *text, size_t most)
{
    const char *end = out + most - strlen("\\xff");
    for (const unsigned char *next = (const unsigned char *)(text ? text : "-"); *next && out < end; next++) {
        if (*next >= ' ' && *next < 0x7f && *next != '"' && *next != '\\') {
            *out++ = (char)*next;
        } else {
            out = stpcpy(out, "\\x");
            *out++ = "0123456789abcdef"[*next >> 4];
            *out++ = "0123456789abcdef"[*next & 15];
        }
    }
    return out;
}

static char *put_number(char *out, const char *before, uint64_t number)
{
    char digits[DIGITS_BYTES];
    return stpcpy(stpcpy(out, before), http_format_number(number, digits));
}

size_t passage_format_line(const struct passage *passage, const struct http_exchange *exchange,
                           const struct settings *settings, const struct request_record *record, double seconds,
                           char line[ACCESS_LINE_BYTES])
{
    const struct http_head *request = http_request(exchange);
    char origin[INET6_ADDRSTRLEN];
    memcpy(origin, http_client(exchange)->text, sizeof origin);
    if (passage->is_trusted)
        find_origin(request, settings, origin);
    log_format_stamp(line, log_now());
    char *out = stpcpy(stpcpy(line + LOG_STAMP_BYTES, passage->caller[0] ? passage->caller : origin), " ");
    out = stpcpy(stpcpy(stpcpy(stpcpy(out, passage->host), " \""), http_method_str(request->method)), " ");
    out = put_escaped(out, passage->path, LONGEST_LOGGED_TARGET);
    out = stpcpy(stpcpy(out, " "), http_version(exchange));
    out = put_number(put_number(out, "\" ", (uint64_t)record->status), " ", record->sent_bytes);
    uint64_t micros = (uint64_t)(seconds * 1e6);
    char digits[DIGITS_BYTES];
    out = stpcpy(stpcpy(put_number(out, " ", micros / 1000000), "."),
                 http_format_number(1000000 + micros % 1000000, digits) + 1);
    out = put_escaped(stpcpy(out, " \""), http_find_header(request, "Referer"), LONGEST_LOGGED_HEADER);
    out = put_escaped(stpcpy(out, "\" \""), http_find_header(request, "User-Agent"), LONGEST_LOGGED_HEADER);
    return (size_t)(stpcpy(out, "\"\n") - line);
}
