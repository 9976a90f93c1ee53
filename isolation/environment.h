/* An app's environment variables and locale, in place of the server's. */
#pragma once

#include "isolation/imports.h"
#include "vm/base/arena.h"

extern const struct import environment_imports[];

/* NULL when memory is short. A NULL list is an empty one. */
char **environment_copy(struct arena *arena, const char *const *variables);
char *environment_get(char *const *variables, const char *name);
/* getenv, for the calling isolate. */
char *environment_own(const char *name);
