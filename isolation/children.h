/* An app's child processes end with it. They are all in one process group, which they cannot leave. Its leader is a
 * shell that waits for the end of a pipe from the server and then kills the group, so that even the server's death ends
 * them. Only an app with the "exec" grant has one. */
#pragma once

#include "isolation/imports.h"
#include "vm/base/base.h"

#include <spawn.h>

struct children {
    pid_t group; /* 0 for none */
    int pipe;
};

extern const struct import children_imports[];

/* These two are for a thread of the server's. On failure errno is set. */
MUST_CHECK bool children_open(struct children *children);
/* Kills them, and waits until the app's own are gone. Calling it again does nothing. */
void children_close(struct children *children);
/* On the thread that the app's descend from. */
MUST_CHECK bool children_confine(const struct children *children);

/* posix_spawn, into the calling app's group. */
int children_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                   const posix_spawnattr_t *attributes, char *const arguments[], char *const variables[]);
