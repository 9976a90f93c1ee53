/* A map from names to pointers, kept in order of name. A zeroed one is empty. */
#pragma once

#include "vm/base/vector.h"

struct table_entry {
    char *name;
    void *value;
};

struct table {
    VECTOR(struct table_entry) entries;
};

void *table_get(const struct table *table, const char *name);
/* Copies the name. False when the system has no memory. */
MUST_CHECK bool table_put(struct table *table, const char *name, void *value);
void table_remove(struct table *table, const char *name);
