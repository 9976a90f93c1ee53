/* Names and numbers as people write them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes, or a number and K, M, G or T in any case, with an optional "B", "i" or "iB". All units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* "0.5" or "500m". */
bool parse_cores(const char *text, double *cores);
/* A number of seconds, with an optional "s". */
bool parse_seconds(const char *text, double *seconds);
/* An RFC 3339 time or date, or an age such as "90s", "10m", "2h" or "1d". Both times are milliseconds since 1970. */
bool parse_moment(const char *text, int64_t now, int64_t *moment);
/* A number with an optional unit: "90", "90s", "15m", "12h" or "30d". */
bool parse_duration(const char *text, double *seconds);
/* Decimal digits only. */
bool parse_count(const char *text, uint64_t *count);

/* The nearest short form, such as "1.8M". */
enum { SIZE_TEXT_BYTES = 24 };
void format_size(uint64_t bytes, char text[SIZE_TEXT_BYTES]);

/* In lower case. `text` needs room for two digits a byte, and the terminator. */
void format_hex(const unsigned char *bytes, size_t length, char *text);

/* Both return malloc'd bytes with a NUL after them, or NULL. Decoding passes over line breaks. */
char *encode_base64(const void *bytes, size_t length);
char *decode_base64(const char *text, size_t *length);

enum { LABEL_BYTES = 64, HOST_BYTES = 254 }; /* with the terminator */
/* 1 to 63 lower-case letters, digits and inner hyphens. */
bool is_dns_label(const char *text);
/* The name of a secret or a token. */
#define PLAIN_NAME_RULE "1 to 63 letters, digits, \"_\", \"-\" and \".\", with no dot first"
bool is_plain_name(const char *text);
/* DNS labels, joined by dots. */
bool is_host_name(const char *text);
/* Copies the host of "Host[.][:port]" in lower case. False if that is not a host name. */
bool host_of_authority(const char *authority, char host[HOST_BYTES]);
