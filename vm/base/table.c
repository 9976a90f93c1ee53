#include "vm/base/table.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash_key(struct table_key key)
{
    uint64_t numbers = ((uint64_t)key.owner << 32 | key.other) * 0x9e3779b97f4a7c15U;
    numbers = (numbers ^ numbers >> 32) * 0x9e3779b97f4a7c15U;
    return (uint32_t)(numbers >> 32) ^ (key.name ? hash_text(key.name) : 0);
}

static bool same_key(struct table_key first, struct table_key second)
{
    return first.owner == second.owner && first.other == second.other &&
           (first.name && second.name ? strcmp(first.name, second.name) == 0 : first.name == second.name);
}

/* The key's entry, or the free one where it would go. The table is not empty. */
static struct table_entry *probe(const struct table *table, struct table_key key, uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->value || (entry->hash == hash && same_key(entry->key, key)))
            return entry;
    }
}

uintptr_t table_get(const struct table *table, struct table_key key)
{
    uint32_t hash = hash_key(key);
    for (; table; table = table->under) {
        uintptr_t value = table->count ? probe(table, key, hash)->value : 0;
        if (value)
            return value;
    }
    return 0;
}

static bool grow(struct table *table)
{
    struct table grown = *table;
    grown.capacity = GREATER(table->capacity * 2, 16);
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (uint32_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value)
            *probe(&grown, table->entries[i].key, table->entries[i].hash) = table->entries[i];
    free(table->entries);
    *table = grown;
    return true;
}

bool table_put(struct table *table, struct table_key key, uintptr_t value)
{
    uint32_t hash = hash_key(key);
    if (table->count >= table->capacity / 4 * 3 && !(table->count && probe(table, key, hash)->value) && !grow(table))
        return false;
    struct table_entry *entry = probe(table, key, hash);
    if (!entry->value) {
        if (key.name && !table->borrows_names) {
            key.name = strdup(key.name);
            if (!key.name)
                return false;
        }
        *entry = (struct table_entry){ .key = key, .hash = hash };
        table->count++;
    }
    entry->value = value;
    return true;
}

/* Closes the gap by moving later entries of the run back, so that there are no tombstones. */
static void remove_at(struct table *table, uint32_t gap)
{
    uint32_t mask = table->capacity - 1;
    if (!table->borrows_names)
        free((char *)table->entries[gap].key.name);
    for (uint32_t at = (gap + 1) & mask; table->entries[at].value; at = (at + 1) & mask) {
        if (((at - table->entries[at].hash) & mask) >= ((at - gap) & mask)) {
            table->entries[gap] = table->entries[at];
            gap = at;
        }
    }
    table->entries[gap] = (struct table_entry){ 0 };
    table->count--;
}

void table_remove(struct table *table, struct table_key key)
{
    struct table_entry *entry = table->count ? probe(table, key, hash_key(key)) : NULL;
    if (entry && entry->value)
        remove_at(table, (uint32_t)(entry - table->entries));
}

void table_filter(struct table *table, table_visitor *visit, void *context)
{
    table_filter_part(table, 0, table->capacity, visit, context);
}

void table_filter_part(struct table *table, uint32_t first, uint32_t end, table_visitor *visit, void *context)
{
    for (uint32_t i = first; i < end; i++)
        while (table->entries[i].value && !visit(&table->entries[i], context))
            remove_at(table, i);
}

void table_free(struct table *table)
{
    for (uint32_t i = 0; i < table->capacity && !table->borrows_names; i++)
        free((char *)table->entries[i].key.name);
    free(table->entries);
    *table = (struct table){ 0 };
}
