#include "server/support/table.h"

#include <string.h>

/* Sets `index` to where the name is, or to where it belongs. */
static bool find(const struct table *table, const char *name, size_t *index)
{
    size_t low = 0;
    size_t high = table->entries.count;
    while (low < high) {
        *index = (low + high) / 2;
        int order = strcmp(name, table->entries.items[*index].name);
        if (order == 0)
            return true;
        if (order < 0)
            high = *index;
        else
            low = *index + 1;
    }
    *index = low;
    return false;
}

void *table_get(const struct table *table, const char *name)
{
    size_t index;
    return find(table, name, &index) ? table->entries.items[index].value : NULL;
}

bool table_put(struct table *table, const char *name, void *value)
{
    size_t index;
    if (find(table, name, &index)) {
        table->entries.items[index].value = value;
        return true;
    }
    struct table_entry entry = { strdup(name), value };
    if (!entry.name || !VECTOR_PUSH(&table->entries, entry)) {
        free(entry.name);
        return false;
    }
    struct table_entry *place = &table->entries.items[index];
    memmove(place + 1, place, (table->entries.count - 1 - index) * sizeof entry);
    *place = entry;
    return true;
}

void table_remove(struct table *table, const char *name)
{
    size_t index;
    if (!find(table, name, &index))
        return;
    struct table_entry *place = &table->entries.items[index];
    free(place->name);
    memmove(place, place + 1, (--table->entries.count - index) * sizeof *place);
}
