/* Reads YAML as JSON values, and remembers where each key stood. */
#pragma once

#include "server/support/problem.h"

struct yaml_file {
    const char *path;
    json_t *root, *lines;
};

/* Keys come in lower case. Within a member that `verbatim` names, keys stay as they are and every scalar is a string.
 * A problem names the file and the line. */
bool yaml_read(struct yaml_file *file, const char *path, const char *const *verbatim, struct problem *problem);
void yaml_free(struct yaml_file *file);

/* Of a key of the object, or of the object itself if `key` is NULL or absent. */
int yaml_line(const struct yaml_file *file, const json_t *object, const char *key);
/* Puts that place before the problem's words, and returns false. */
bool yaml_blame(const struct yaml_file *file, const json_t *object, const char *key, struct problem *problem);
