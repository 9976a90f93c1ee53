/* The VM's checks on paths. Landlock judges opening, making and removing files; it does not judge looking at them,
 * changing their attributes, or following /proc's links to what is already open. */
#pragma once

#include "isolation/imports.h"
#include "isolation/sandbox/sandbox.h"

#include <sys/types.h>

/* For the JDK's libraries. */
extern const struct import file_imports[];

/* openat, within the calling app's places. */
int files_open(int folder, const char *path, int flags, mode_t mode);

/* A file that has been found and judged. Acting on `name`, and not on the path again, leaves no moment in which a link
 * could be swapped. */
struct held_file {
    int descriptor; /* negative, with errno set, on failure */
    char name[40];
};

/* `flags` are those of fstatat. */
struct held_file files_hold(int folder, const char *path, int flags, enum file_access needed);
/* Keeps errno. */
void files_release(const struct held_file *file);
#define HELD __attribute__((cleanup(files_release))) const struct held_file
