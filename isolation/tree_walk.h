#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Shows `visit` a directory and all below it, following no link. Neither depth nor a folder's mode hides anything.
 * False if `visit` returned false, or if something could not be read. */
bool tree_walk(const char *directory, bool (*visit)(void *context, const struct stat *status), void *context);
