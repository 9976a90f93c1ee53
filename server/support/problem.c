#include "server/support/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool problem_set(struct problem *problem, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->detail, sizeof problem->detail, format, arguments);
    va_end(arguments);
    problem->status = status;
    return false;
}

bool problem_from_errno(struct problem *problem, const char *action, const char *path)
{
    return problem_set(problem, errno == ENOSPC || errno == EDQUOT ? 507 : 500, "cannot %s %s: %s", action, path,
                       strerror(errno));
}

bool problem_no_memory(struct problem *problem)
{
    return problem_set(problem, 503, "the server is out of memory; try again later");
}

/* The length of the UTF-8 sequence at `text`, or 0 if there is none. Jansson is the judge. */
static size_t sequence_length(const char *text)
{
    unsigned char lead = (unsigned char)*text;
    if (lead < 0x80)
        return 1;
    size_t length = strnlen(text, 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0));
    json_auto_t *sequence = json_stringn(text, length);
    return sequence ? length : 0;
}

json_t *json_from_bytes(const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    AUTO_FREE char *valid = malloc(strlen(text) * strlen(replacement) + 1);
    if (!valid)
        return NULL;
    char *end = valid;
    while (*text) {
        size_t length = sequence_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += GREATER(length, 1);
    }
    return json_stringn(valid, (size_t)(end - valid));
}

void make_printable(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            *text = ' ';
}

void server_log(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    make_printable(line);
    char now[TIME_TEXT_BYTES];
    format_time(time(NULL), now);
    fprintf(stderr, "%s %s\n", now, line);
}

void format_time(int64_t seconds, char text[TIME_TEXT_BYTES])
{
    time_t moment = seconds;
    struct tm parts;
    strftime(text, TIME_TEXT_BYTES, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&moment, &parts));
}

json_t *json_from_time(int64_t seconds)
{
    char text[TIME_TEXT_BYTES];
    format_time(seconds, text);
    return seconds ? json_string(text) : json_null();
}
