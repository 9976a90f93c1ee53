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

/* For a catalog whose names are "tenant/name". */
enum { CATALOG_KEY_BYTES = 160 };
char *catalog_key(char key[CATALOG_KEY_BYTES], const char *tenant, const char *name);
/* Entries that lie together. Any change to the catalog spoils it. */
struct catalog_range {
    struct catalog_entry *items;
    size_t count;
};
/* Those of one tenant, or all if `tenant` is NULL. */
struct catalog_range catalog_of_tenant(const struct catalog *catalog, const char *tenant);
