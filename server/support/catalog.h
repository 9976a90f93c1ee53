/* A map from names to pointers, kept in order of name. A zeroed one is empty. */
#pragma once

#include "vm/base/vector.h"

struct catalog_entry {
    char *name;
    void *value;
};

struct catalog {
    VECTOR(struct catalog_entry) entries;
};

void *catalog_get(const struct catalog *catalog, const char *name);
/* Copies the name. False when the system has no memory. */
MUST_CHECK bool catalog_put(struct catalog *catalog, const char *name, void *value);
void catalog_remove(struct catalog *catalog, const char *name);
