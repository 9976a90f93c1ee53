/* Following a path on an app's behalf. Nothing hidden is looked at on the way, so no result tells whether it exists. */
#pragma once

#include "isolation/sandbox/sandbox.h"

#include <limits.h>
#include <sys/types.h>

/* openat, if the path leads to where the calling app has `needed`. */
int paths_open(int folder, const char *path, int flags, mode_t mode, enum file_access needed);
/* Whether the calling app may change an open file's attributes. */
bool paths_may_change(int descriptor);
/* Adds where `place.path` leads, and makes the links on the way visible. What does not exist is left out. */
MUST_CHECK bool paths_add_place(struct sandbox *sandbox, struct place place);
