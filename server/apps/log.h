/* An app's output, across its versions: two files, of which the older goes when the newer is half the limit. */
#pragma once

#include "server/server.h"

#include <event2/buffer.h>

struct app_log {
    struct server *server;
    char *directory;
    struct lane lane; /* all file work is ordered here, and only its jobs use `files` */
    struct log_files {
        bool known;
        uint64_t older, newer, end; /* positions in all that the app has written */
    } files;
    struct evbuffer *pending;
    struct event *pause; /* after a write, so that a chatty app's lines gather into few */
    unsigned writes;     /* on the lane */
    bool failing;
    struct waiters waiters; /* woken after each write */
};

MUST_CHECK bool log_open(struct app_log *log, struct server *server, const char *app_directory);
/* Its lane must be idle. */
void log_close(struct app_log *log);

/* Empties `data` into the log. */
void log_append(struct app_log *log, struct evbuffer *data);
/* Starts writing what has gathered. */
void log_flush(struct app_log *log);
/* The disk is behind: wait for `waiters` before appending more. */
bool log_is_backed_up(const struct app_log *log);
/* Runs a job after all that has been appended is in the files. */
void log_submit(struct app_log *log, struct job *job);

/* The rest block, and are for such jobs. */
uint64_t log_end(struct app_log *log);
/* The position of the last `lines` lines. */
uint64_t log_find_tail(struct app_log *log, uint64_t lines);
/* Adds the next piece at `position`, and moves that past it. What has been rotated away is skipped. */
void log_read(struct app_log *log, uint64_t *position, struct evbuffer *into);
bool log_erase(struct app_log *log, struct problem *problem);
