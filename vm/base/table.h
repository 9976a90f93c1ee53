/* A hash table from (two numbers and a name) to a non-zero word. It has no lock of its own.
 * A table may lie over a frozen one, which is how an isolate inherits the template's facts without copying them. */
#pragma once

#include "vm/base/base.h"

struct table_key {
    uint32_t owner, other;
    const char *name; /* copied on insertion; may be NULL */
};

struct table_entry {
    struct table_key key;
    uint32_t hash;
    uintptr_t value; /* 0 marks a free entry */
};

/* A zeroed table is empty. */
struct table {
    struct table_entry *entries;
    uint32_t count, capacity;
    const struct table *under;
    bool borrows_names; /* it copies none: each outlives its entry */
};

/* 0 if absent. */
uintptr_t table_get(const struct table *table, struct table_key key);
/* Adds or replaces. False when the system has no memory to add. */
MUST_CHECK bool table_put(struct table *table, struct table_key key, uintptr_t value);
void table_remove(struct table *table, struct table_key key);
typedef bool table_visitor(struct table_entry *entry, void *context);
/* Shows `visit` each of the table's own entries at least once, and removes those for which it returns false. */
void table_filter(struct table *table, table_visitor *visit, void *context);
/* The same for a range of places. Taking ranges in order misses no entry, unless the table grows or loses others. */
void table_filter_part(struct table *table, uint32_t first, uint32_t end, table_visitor *visit, void *context);
void table_free(struct table *table);
