#include "server/support/catalog.h"

#include <stdio.h>
#include <string.h>

/* Sets `index` to where the name is, or to where it belongs. */
static bool find(const struct catalog *catalog, const char *name, size_t *index)
{
    size_t low = 0;
    size_t high = catalog->entries.count;
    while (low < high) {
        *index = (low + high) / 2;
        int order = strcmp(name, catalog->entries.items[*index].name);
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

void *catalog_get(const struct catalog *catalog, const char *name)
{
    size_t index;
    return find(catalog, name, &index) ? catalog->entries.items[index].value : NULL;
}

bool catalog_put(struct catalog *catalog, const char *name, void *value)
{
    size_t index;
    if (find(catalog, name, &index)) {
        catalog->entries.items[index].value = value;
        return true;
    }
    struct catalog_entry entry = { strdup(name), value };
    if (!entry.name || !VECTOR_PUSH(&catalog->entries, entry)) {
        free(entry.name);
        return false;
    }
    struct catalog_entry *place = &catalog->entries.items[index];
    memmove(place + 1, place, (catalog->entries.count - 1 - index) * sizeof entry);
    *place = entry;
    return true;
}

void catalog_remove(struct catalog *catalog, const char *name)
{
    size_t index;
    if (!find(catalog, name, &index))
        return;
    struct catalog_entry *place = &catalog->entries.items[index];
    free(place->name);
    memmove(place, place + 1, (--catalog->entries.count - index) * sizeof *place);
}

char *catalog_key(char key[CATALOG_KEY_BYTES], const char *tenant, const char *name)
{
    snprintf(key, CATALOG_KEY_BYTES, "%s/%s", tenant, name);
    return key;
}

struct catalog_range catalog_of_tenant(const struct catalog *catalog, const char *tenant)
{
    size_t first = 0;
    size_t end = catalog->entries.count;
    char key[CATALOG_KEY_BYTES];
    if (tenant) {
        find(catalog, catalog_key(key, tenant, ""), &first);
        find(catalog, catalog_key(key, tenant, "\xff"), &end);
    }
    return (struct catalog_range){ end > first ? catalog->entries.items + first : NULL, end - first };
}
