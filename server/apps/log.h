/* An app's output, across its versions: two files, of which the older goes when the newer is half the limit.
 * In the files each line begins with a stamp, the time at which it came. Its access log is a second such pair. */
#pragma once

#include "server/server.h"

#include <event2/buffer.h>

struct app_log {
    struct server *server;
    char *directory;
    const char *name;
    struct lane *lane, own_lane;      /* all file work is ordered here, and only its jobs use `files` */
    struct app_log *_Atomic requests; /* the access log, once there is one; it shares the directory and the lane */
    struct log_files {
        bool known, ends_in_line;
        uint64_t older, newer, end; /* positions in all that the app has written */
    } files;
    struct evbuffer *pending;
    struct event *pause; /* after a write, so that a chatty app's lines gather into few */
    unsigned writes;     /* on the lane */
    bool failing, is_in_line;
    struct waiters waiters; /* woken after each write */
};

enum { LOG_STAMP_BYTES = sizeof "2000-01-01T00:00:00.000Z " - 1, LOG_PIECE_BYTES = 64 * 1024 };
/* Milliseconds since 1970. */
int64_t log_now(void);
/* Writes no terminator. Stamps sort as their times do. */
void log_format_stamp(char stamp[LOG_STAMP_BYTES], int64_t time);
bool log_is_stamp(const char stamp[LOG_STAMP_BYTES]);

MUST_CHECK bool log_open(struct app_log *log, struct server *server, const char *app_directory);
/* False, with nothing to close, unless log_keep has kept one. */
bool log_open_kept(struct app_log *log, struct server *server, const char *tenant, const char *name);
/* Its lane must be idle. */
void log_close(struct app_log *log);

/* NULL when the system has no memory. */
struct app_log *log_of_requests(struct app_log *output);

/* Empties `data` into the log. */
void log_append(struct app_log *log, struct evbuffer *data);
/* The same, for whole lines that have their stamps. */
void log_append_stamped(struct app_log *log, struct evbuffer *lines);
/* Starts writing what has gathered. */
void log_flush(struct app_log *log);
/* The disk is behind: wait for `waiters` before appending more. */
bool log_is_backed_up(const struct app_log *log);
/* Runs a job after all that has been appended is in the files. */
void log_submit(struct app_log *log, struct job *job);

/* The rest block, and are for such jobs. */
uint64_t log_end(struct app_log *log);
/* The position of the first line that was not stamped before `time`. */
uint64_t log_find_time(struct app_log *log, int64_t time);
/* The position of the last `lines` lines. */
uint64_t log_find_tail(struct app_log *log, uint64_t lines);
/* Returns the length of the next piece. `position` is moved only past what has been rotated away. */
size_t log_read(struct app_log *log, uint64_t *position, char piece[LOG_PIECE_BYTES]);
/* Before the erasure. A first deploy that `has_failed` leaves no app, so its output is kept elsewhere for a while. */
void log_keep(struct app_log *log, const char *tenant, const char *name, bool has_failed);
bool log_erase(struct app_log *log, struct problem *problem);
