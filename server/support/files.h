/* File operations. All of them block, so the loop leaves them to workers. */
#pragma once

#include "server/support/problem.h"

#include <event2/buffer.h>
#include <limits.h>
#include <sys/types.h>

/* Formats into `path` and returns it. The state directory's length is bounded, so every path under it fits. */
char *format_path(char path[PATH_MAX], const char *format, ...) PRINTF_LIKE(2, 3);

/* Makes the directory and its missing parents, for their owner alone. */
bool make_directories(const char *path, struct problem *problem);
/* Follows no symbolic link. A missing path is no error. */
bool remove_tree(const char *path, struct problem *problem);

/* Empties `data` into the file. False with errno set. */
bool write_buffer(int file, struct evbuffer *data);
/* Gives the open file at `from` the name `to`, such that a crash leaves all of it or none. */
bool publish_file(int file, const char *from, const char *to, struct problem *problem);
bool replace_file(const char *path, const void *bytes, size_t length, mode_t mode, struct problem *problem);

/* The first line of a file, malloc'd, without white space at its end. */
char *read_first_line(const char *path, struct problem *problem);
