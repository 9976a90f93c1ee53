/* How server code fails: with an HTTP status, and words that give the cause and then the remedy. */
#pragma once

#include "vm/base/base.h"

#include <jansson.h>

struct problem {
    int status;        /* 0 while nothing has gone wrong */
    char detail[6144]; /* has room for an app's last log lines */
};

/* These return false, so that a caller can fail in one statement. */
bool problem_set(struct problem *problem, int status, const char *format, ...) PRINTF_LIKE(3, 4);
/* A 500 or 507 that reads "cannot ACTION PATH: " and errno's text. */
bool problem_from_errno(struct problem *problem, const char *action, const char *path);
bool problem_no_memory(struct problem *problem);

/* A JSON string of any bytes: what is not UTF-8 becomes U+FFFD. */
json_t *json_from_bytes(const char *text);

/* Replaces control characters, so that a tenant's text can neither forge a line nor drive a terminal. */
void make_printable(char *text);

/* One dated line on standard error. */
void server_log(const char *format, ...) PRINTF_LIKE(1, 2);

/* Writes an RFC 3339 time in UTC. */
enum { TIME_TEXT_BYTES = 32 };
void format_time(int64_t seconds, char text[TIME_TEXT_BYTES]);
/* The same as a JSON string, or null for 0. */
json_t *json_from_time(int64_t seconds);
