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
/* Makes the name `path` durable. */
bool flush_parent(const char *path, struct problem *problem);
#define DRAFT_SUFFIX ".sunda-new"
/* Readers see the old file or the whole new one. One that has these bytes already is left alone, and a symbolic link
 * is replaced, not followed. False with errno set. */
bool put_file_at(int directory, const char *name, const void *bytes, size_t length, mode_t mode, bool flushes);
/* The same, such that a crash too leaves the old file or the new. */
bool replace_file(const char *path, const void *bytes, size_t length, mode_t mode, struct problem *problem);

/* Malloc'd, with a NUL after its `length` bytes. A NULL path is standard input. Refuses more than `most` bytes. */
char *read_whole_file(const char *path, size_t most, size_t *length, struct problem *problem);
/* The first line of a file, malloc'd, without white space at its end. */
char *read_first_line(const char *path, struct problem *problem);
