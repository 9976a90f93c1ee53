/* The VM's checks on files: the C library's functions that take a path, as the JDK's libraries get them. */
#pragma once

#include "isolation/imports.h"
#include "isolation/sandbox/sandbox.h"

#include <limits.h>
#include <sys/types.h>

/* For the JDK's libraries. */
extern const struct import file_imports[];
/* For libjava, over those. File.getCanonicalPath must work on any path, and goes on after EACCES but no other refusal.
 */
extern const struct import canonical_path_imports[];

/* openat, within the calling app's places. */
int files_open(int folder, const char *path, int flags, mode_t mode);

/* A file that has been found and judged. Acting on `name`, and not on the path again, leaves no moment in which a link
 * could be swapped. */
struct held_file {
    int descriptor; /* negative, with errno set, on failure */
    char name[40 + NAME_MAX + 1];
};

/* `flags` are those of fstatat. */
struct held_file files_hold(int folder, const char *path, int flags, enum file_access needed);
/* For making, moving and removing: holds the path's folder, which the app must be allowed to write in. */
struct held_file files_hold_entry(int folder, const char *path);
/* Keeps errno. */
void files_release(const struct held_file *file);
#define HELD __attribute__((cleanup(files_release))) const struct held_file
