/* The last of the file system that apps share. Whatever their limits, it is kept for tenants that hold little, and the
 * very last for the server. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How much more a tenant that holds `held` may take. */
int64_t free_space_room(int64_t total, int64_t free, int64_t held);

/* Counts a change in apps' use, and looks at the directory's file system if that may have changed much. */
void free_space_note(const char *directory, int64_t change);
bool free_space_is_scarce(void);
/* As free_space_room, for the directory's file system. */
int64_t free_space_for(const char *directory, int64_t held);
