/* Loader constraints (JVMS 5.3.4). For each name, the loaders that must agree form a set, kept as a tree in the table:
 *
 *     (loader, LINK, name)    the loader's parent plus one, with HAS_CHILDREN; a root is its own parent
 *     (root, SETTLED, name)   the class that the set has settled on
 *
 * The older loader becomes the parent, since it tends to live longer. */
#include "vm/classfile/descriptor.h"
#include "vm/link/linkage.h"
#include "vm/runtime/strings.h"

enum { LINK, SETTLED };
#define HAS_CHILDREN ((uintptr_t)1 << 32)

static uintptr_t link_of(const struct linkage *linkage, uint32_t loader, const char *name)
{
    return table_get(&linkage->constraints, (struct table_key){ loader, LINK, name });
}

static uint32_t root_of(const struct linkage *linkage, uint32_t loader, const char *name)
{
    for (;;) {
        uint32_t parent = (uint32_t)link_of(linkage, loader, name);
        if (!parent || parent - 1 == loader)
            return loader;
        loader = parent - 1;
    }
}

static uintptr_t class_of_set(const struct linkage *linkage, uint32_t root, const char *name)
{
    uintptr_t shape = table_get(&linkage->constraints, (struct table_key){ root, SETTLED, name });
    return shape ? shape : table_get(&linkage->dictionary, (struct table_key){ .owner = root, .name = name });
}

static enum constraint_result join(struct linkage *linkage, uint32_t first, uint32_t second, const char *name)
{
    first = root_of(linkage, first, name);
    second = root_of(linkage, second, name);
    if (first == second)
        return CONSTRAINT_HOLDS;
    uintptr_t first_class = class_of_set(linkage, first, name), second_class = class_of_set(linkage, second, name);
    if (first_class && second_class)
        return first_class == second_class ? CONSTRAINT_HOLDS : CONSTRAINT_VIOLATED;
    uint32_t parent = LESSER(first, second), child = GREATER(first, second);
    uintptr_t shape = first_class | second_class, had_children = link_of(linkage, child, name) & HAS_CHILDREN;
    struct table *table = &linkage->constraints;
    bool done = (!shape || table_put(table, (struct table_key){ parent, SETTLED, name }, shape)) &&
                table_put(table, (struct table_key){ parent, LINK, name }, (parent + 1) | HAS_CHILDREN) &&
                table_put(table, (struct table_key){ child, LINK, name }, (parent + 1) | had_children);
    return done ? CONSTRAINT_HOLDS : CONSTRAINT_NO_MEMORY;
}

enum constraint_result constraints_settle(struct linkage *linkage, uint32_t loader, const struct shape *shape)
{
    if (!link_of(linkage, loader, shape->name))
        return CONSTRAINT_HOLDS;
    struct table_key key = { root_of(linkage, loader, shape->name), SETTLED, shape->name };
    uintptr_t settled = table_get(&linkage->constraints, key);
    if (settled)
        return settled == (uintptr_t)shape ? CONSTRAINT_HOLDS : CONSTRAINT_VIOLATED;
    return table_put(&linkage->constraints, key, (uintptr_t)shape) ? CONSTRAINT_HOLDS : CONSTRAINT_NO_MEMORY;
}

/* The next class in a descriptor, or NULL. Only the JDK defines classes in java.*, so all loaders agree on those. */
static const char *next_disputable(const char *descriptor)
{
    const char *type = strchr(descriptor, 'L');
    while (type && strncmp(type, "Ljava/", 6) == 0)
        type = strchr(descriptor_skip(type), 'L');
    return type;
}

bool constraints_apply_to(const char *descriptor)
{
    return next_disputable(descriptor) != NULL;
}

bool constraints_add(struct thread *self, const struct shape *first, const struct shape *second, const char *descriptor,
                     char **name)
{
    HANDLE_SCOPE(self);
    uint32_t first_loader = loader_number(self, class_loader(self, first));
    uint32_t second_loader = loader_number(self, class_loader(self, second));
    if (first_loader == second_loader)
        return true;
    for (const char *type = next_disputable(descriptor); type; type = next_disputable(descriptor_skip(type))) {
        *name = strndup(type + 1, strcspn(type + 1, ";"));
        struct linkage *linkage = linkage_lock(self);
        enum constraint_result result =
            *name ? join(linkage, first_loader, second_loader, *name) : CONSTRAINT_NO_MEMORY;
        linkage_unlock(self);
        if (result == CONSTRAINT_VIOLATED) {
            text_replace(*name, '/', '.');
            return false;
        }
        free(*name);
        *name = NULL;
        if (result == CONSTRAINT_NO_MEMORY)
            return throw_metaspace(self);
    }
    return true;
}

/* A dead loader that has children stays, because it ties living ones together. */
bool constraints_need(const struct table_entry *entry, char *base, bool is_owner_dead)
{
    if (entry->key.other == SETTLED)
        return class_mirror_ref(base, (struct shape *)entry->value);
    return entry->value & HAS_CHILDREN || !is_owner_dead;
}
