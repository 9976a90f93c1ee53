/* What an isolate is handed at its start: its variables and the files beside it, with the values of its secrets. */
#pragma once

#include "server/apps/spec.h"
#include "server/server.h"

struct provided_file {
    char *path, *bytes;
    size_t length;
};

/* A copy, so a worker may use it. */
struct provisions {
    char **environment; /* ends with NULL */
    size_t file_count;
    struct provided_file files[];
};

/* NULL with a 422 if a secret is missing or does not suit. */
struct provisions *provisions_gather(const struct server *server, const char *tenant, const struct spec *spec,
                                     struct problem *problem);
void provisions_free(struct provisions *provisions);
/* It grows when one of the spec's secrets changes. */
uint64_t provisions_serial(const struct server *server, const char *tenant, const struct spec *spec);

/* Puts the files in the app's data directory, and removes those that an earlier call put there. NULL has none. Blocks.
 */
bool provisions_place(const struct provisions *provisions, const char *app_directory, struct problem *problem);
