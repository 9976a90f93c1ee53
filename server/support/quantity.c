#include "server/support/quantity.h"

#include "vm/base/base.h"

#include <ctype.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static const char digits[] = "0123456789";
static const char size_units[] = "KMGT";

/* Reads a plain decimal, and returns the unit that follows it, or NULL. It does not use strtod, whose decimal point
 * follows the locale that the JDK sets. */
static const char *parse_decimal(const char *text, double *value)
{
    size_t whole = strspn(text, digits);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
    if (whole + fraction == 0 || whole + fraction > 15)
        return NULL;
    const char *end = text + whole + (fraction ? fraction + 1 : 0);
    double scale = 1;
    for (*value = 0; text < end; text++)
        if (*text != '.')
            *value = *value * 10 + (*text - '0');
    while (fraction--)
        scale *= 10;
    *value /= scale;
    return end + strspn(end, " ");
}

bool parse_size(const char *text, uint64_t *bytes)
{
    double value;
    const char *unit = parse_decimal(text, &value);
    if (!unit)
        return false;
    const char *prefix = *unit ? strchr(size_units, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        value *= (double)(UINT64_C(1024) << (10 * (prefix - size_units)));
        unit += tolower((unsigned char)unit[1]) == 'i' ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || value >= 0x1p62)
        return false;
    *bytes = (uint64_t)value;
    return prefix || (double)*bytes == value;
}

bool parse_cores(const char *text, double *cores)
{
    const char *unit = parse_decimal(text, cores);
    if (!unit || strcmp(unit, "m") != 0)
        return unit && !*unit;
    *cores /= 1000;
    return true;
}

bool parse_seconds(const char *text, double *seconds)
{
    const char *unit = parse_decimal(text, seconds);
    return unit && (!*unit || strcasecmp(unit, "s") == 0);
}

bool parse_duration(const char *text, double *seconds)
{
    static const char units[] = "smhd";
    static const double lengths[] = { 1, 60, 60 * 60, 24 * 60 * 60 };
    const char *unit = parse_decimal(text, seconds);
    if (!unit || !*unit)
        return unit != NULL;
    const char *found = strchr(units, tolower((unsigned char)*unit));
    if (found)
        *seconds *= lengths[found - units];
    return found && !unit[1];
}

bool parse_count(const char *text, uint64_t *count)
{
    size_t length = strspn(text, digits);
    if (length == 0 || length > 18 || text[length])
        return false;
    *count = strtoull(text, NULL, 10);
    return true;
}

void format_size(uint64_t bytes, char text[SIZE_TEXT_BYTES])
{
    if (bytes < 1024) {
        snprintf(text, SIZE_TEXT_BYTES, "%uB", (unsigned)bytes);
        return;
    }
    const char *unit = size_units;
    double value = (double)bytes / 1024;
    for (; value >= 1024 && unit[1]; unit++)
        value /= 1024;
    unsigned tenths = (unsigned)(value * 10 + 0.5);
    if (tenths % 10)
        snprintf(text, SIZE_TEXT_BYTES, "%u.%u%c", tenths / 10, tenths % 10, *unit);
    else
        snprintf(text, SIZE_TEXT_BYTES, "%u%c", tenths / 10, *unit);
}

void format_hex(const unsigned char *bytes, size_t length, char *text)
{
    static const char hex[] = "0123456789abcdef";
    for (size_t i = 0; i < length; i++) {
        *text++ = hex[bytes[i] >> 4];
        *text++ = hex[bytes[i] & 15];
    }
    *text = '\0';
}

char *encode_base64(const void *bytes, size_t length)
{
    char *text = length < INT_MAX / 2 ? malloc(length / 3 * 4 + 5) : NULL;
    if (text)
        EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    return text;
}

char *decode_base64(const char *text, size_t *length)
{
    size_t text_length = strlen(text);
    unsigned char *bytes = text_length < INT_MAX && !strchr(text, '-') ? calloc(text_length + 1, 1) : NULL;
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    int most = 0, rest = 0;
    if (decoder)
        EVP_DecodeInit(decoder);
    if (!bytes || !decoder || EVP_DecodeUpdate(decoder, bytes, &most, (const uint8_t *)text, (int)text_length) < 0 ||
        EVP_DecodeFinal(decoder, bytes + most, &rest) < 0) {
        free(bytes);
        bytes = NULL;
    }
    EVP_ENCODE_CTX_free(decoder);
    *length = (size_t)most + (size_t)rest;
    return (char *)bytes;
}

bool is_plain_name(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
    return length > 0 && length < LABEL_BYTES && !text[length] && text[0] != '.';
}

/* The end of the label that starts at `text`, or NULL if none does. */
static const char *skip_label(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return length > 0 && length < LABEL_BYTES && text[0] != '-' && text[length - 1] != '-' ? text + length : NULL;
}

bool is_dns_label(const char *text)
{
    const char *end = skip_label(text);
    return end && !*end;
}

bool is_host_name(const char *text)
{
    const char *end = skip_label(text);
    while (end && *end == '.')
        end = skip_label(end + 1);
    return end && !*end && end - text < HOST_BYTES;
}

bool host_of_authority(const char *authority, char host[HOST_BYTES])
{
    size_t length = strcspn(authority, ":");
    const char *port = authority + length + (authority[length] == ':');
    if (length > 0 && authority[length - 1] == '.')
        length--;
    if (length >= HOST_BYTES || port[strspn(port, digits)])
        return false;
    for (size_t i = 0; i < length; i++)
        host[i] = (char)(authority[i] >= 'A' && authority[i] <= 'Z' ? authority[i] - 'A' + 'a' : authority[i]);
    host[length] = '\0';
    return is_host_name(host);
}

static bool parse_time(const char *text, int64_t *moment)
{
    struct tm parts = { 0 }, zone = { 0 };
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    int64_t millis = 0;
    if (rest && *rest) {
        rest = strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
        if (rest && *rest == '.')
            for (int unit = 100; *++rest >= '0' && *rest <= '9'; unit /= 10)
                millis += (int64_t)(*rest - '0') * unit;
        rest = rest ? strptime(rest, "%z", &zone) : NULL;
    }
    *moment = (timegm(&parts) - zone.tm_gmtoff) * 1000 + millis;
    return rest && !*rest && *moment >= 0;
}

bool parse_moment(const char *text, int64_t now, int64_t *moment)
{
    static const char units[] = "smhd";
    static const int64_t seconds[] = { 1, 60, 3600, 86400 };
    size_t digits = strspn(text, "0123456789");
    const char *unit = digits > 0 && digits < 10 && text[digits] ? strchr(units, text[digits]) : NULL;
    if (!unit || text[digits + 1])
        return parse_time(text, moment);
    *moment = now - LESSER(strtoll(text, NULL, 10) * seconds[unit - units] * 1000, now);
    return true;
}
