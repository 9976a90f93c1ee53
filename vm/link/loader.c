/* Finding classes by name: the dictionary, the boot loader, and calls to the loaders written in Java. */
#include "vm/link/loader.h"

#include "vm/classfile/descriptor.h"
#include "vm/link/describe.h"
#include "vm/link/image.h"
#include "vm/link/linkage.h"
#include "vm/link/shape_cache.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"

enum { MAX_NAME_BYTES = 65535 };

bool loader_is_built_in(struct thread *self, handle loader)
{
    const struct shape *shape = loader ? shape_of(self, loader) : NULL;
    return !shape || (shape->flags & SHAPE_BOOT && strncmp(shape->name, "jdk/internal/loader/ClassLoaders$", 33) == 0);
}

static struct shape *look_up(struct thread *self, handle loader, const char *name)
{
    if (loader && !loader_number(self, loader))
        return NULL;
    struct table_key key = { .owner = loader_number(self, loader), .name = name };
    struct shape *shape = (struct shape *)table_get(&linkage_lock(self)->dictionary, key);
    linkage_unlock(self);
    return shape;
}

struct shape *loader_record(struct thread *self, handle loader, struct shape *shape)
{
    HANDLE_SCOPE(self);
    handle mirror = class_mirror(self, shape);
    if (!linkage_number(self, loader, known.ClassLoader_vm_number, NULL))
        return NULL;
    if (!class_is_permanent(self, shape) && !loader_keep(self, loader, mirror))
        return NULL;
    struct table_key key = { .owner = loader_number(self, loader), .name = shape->name };
    struct linkage *linkage = linkage_lock(self);
    struct shape *earlier = (struct shape *)table_get(&linkage->dictionary, key);
    enum constraint_result result = earlier ? CONSTRAINT_HOLDS : constraints_settle(linkage, key.owner, shape);
    if (!earlier && result == CONSTRAINT_HOLDS && !table_put(&linkage->dictionary, key, (uintptr_t)shape))
        result = CONSTRAINT_NO_MEMORY;
    linkage_unlock(self);
    if (result == CONSTRAINT_NO_MEMORY)
        return throw_metaspace(self);
    if (result == CONSTRAINT_VIOLATED)
        return throw_new(
            self, "java/lang/LinkageError",
            "loader constraint violation: loader %s wants to load %s %s. A different %s with the same name was "
            "previously loaded by another loader. (%s)",
            describe_loader(self, loader).text, describe_kind(shape), describe_class(shape).text, describe_kind(shape),
            describe_origin(self, shape).text);
    return earlier ? earlier : shape;
}

/* The boot loader has no object, and uses the list of a class that never dies. */
bool loader_keep(struct thread *self, handle loader, handle object)
{
    return loader ? linkage_keep(self, loader, known.ClassLoader_vm_kept, object)
                  : class_keep(self, known.Object, object);
}

/* The module of the JDK's image in which the boot loader looks for this class, or NULL. */
static const char *boot_module(struct thread *self, const char *name)
{
    AUTO_FREE char *package = strndup(name, package_length(name));
    const char *module = package && *package ? image_package_module(package) : NULL;
    return module && (strcmp(module, "java.base") == 0 || module_has_package(self, NULL, package)) ? module : NULL;
}

struct shape *loader_find_boot(struct thread *self, const char *name)
{
    struct shape *shape = look_up(self, NULL, name);
    if (shape)
        return shape;
    const char *module = boot_module(self, name);
    struct class_error error = { 0 };
    shape = module ? shape_cache_boot(name, &error) : NULL;
    if (shape)
        return class_adopt_boot(self, shape) ? loader_record(self, NULL, shape) : NULL;
    if (error.type)
        return throw_new(self, error.type, "%s", error.message);

    /* Boot shapes are process-wide, so a patch adds classes to a module of the boot loader, and replaces none. */
    return boot_path_define(self, module, name);
}

static struct shape *call_load_class(struct thread *self, handle loader, const char *name)
{
    AUTO_FREE char *external = text_replace(strdup(name), '/', '.');
    handle string = external ? string_new(self, external) : throw_metaspace(self);
    handle mirror = call_virtual(self, known.ClassLoader_loadClass, loader, string).l;
    if (!mirror)
        return NULL;
    struct shape *shape = mirror_shape(self, mirror);
    if (!shape->file || shape->flags & SHAPE_HIDDEN || strcmp(shape->name, name) != 0)
        return NULL;
    return loader_record(self, loader, shape);
}

/* NULL with nothing pending if the loader gave no class of that name. */
static struct shape *find_class(struct thread *self, handle loader, const char *name)
{
    if (!loader)
        return loader_find_boot(self, name);
    struct shape *shape = look_up(self, loader, name);
    if (shape)
        return shape;
    HANDLE_SCOPE(self);
    /* The JDK's own loaders would only pass such a name up. */
    if (loader_is_built_in(self, loader) && boot_module(self, name)) {
        shape = loader_find_boot(self, name);
        if (shape || thread_failed(self))
            return shape ? loader_record(self, loader, shape) : NULL;
    }
    if (FIELD(self, loader, known.ClassLoader_parallelLockMap, ref))
        return call_load_class(self, loader, name);
    if (!monitor_enter(self, loader))
        return NULL;
    shape = look_up(self, loader, name);
    if (!shape)
        shape = call_load_class(self, loader, name);
    monitor_exit(self, loader);
    return shape;
}

typedef struct shape *class_finder(struct thread *self, handle loader, const char *name);

/* Takes any text as a name. What is not one is not found. */
static struct shape *find_any(struct thread *self, handle loader, const char *name, class_finder *find)
{
    size_t dimensions = strspn(name, "["), length = strlen(name);
    if (length == 0 || length > MAX_NAME_BYTES || dimensions > MAX_ARRAY_DIMENSIONS)
        return NULL;
    if (dimensions == 0)
        return find(self, loader, name);
    const char *element = name + dimensions;
    struct shape *shape = NULL;
    if (length == dimensions + 1 && *element != 'V') {
        shape = shape_primitive(*element);
    } else if (length > dimensions + 2 && *element == 'L' && element[1] != '[' && name[length - 1] == ';') {
        AUTO_FREE char *element_name = strndup(element + 1, length - dimensions - 2);
        shape = element_name ? find(self, loader, element_name) : throw_metaspace(self);
    }
    while (shape && dimensions--)
        shape = class_array_of(self, shape);
    return shape;
}

struct shape *loader_find_loaded(struct thread *self, handle loader, const char *name)
{
    struct shape *shape = find_any(self, loader, name, look_up);
    if (!shape && *name == '[')
        exception_take(self);
    return shape;
}

struct shape *loader_find(struct thread *self, handle loader, const char *name)
{
    struct shape *shape = find_any(self, loader, name, find_class);
    return shape || thread_failed(self) ? shape : throw_new(self, "java/lang/ClassNotFoundException", "%s", name);
}

struct shape *loader_load(struct thread *self, handle loader, const char *name)
{
    struct shape *shape = find_any(self, loader, name, find_class);
    if (!shape && (!thread_failed(self) || exception_is(self, known.ClassNotFoundException)))
        throw_caused(self, "java/lang/NoClassDefFoundError", "%s", name);
    return shape;
}

struct shape *loader_load_type(struct thread *self, handle loader, const char *type)
{
    if (!descriptor_is_reference(*type))
        return shape_primitive(*type);
    size_t length = descriptor_skip(type) - type;
    AUTO_FREE char *name = *type == 'L' ? strndup(type + 1, length - 2) : strndup(type, length);
    return name ? loader_load(self, loader, name) : throw_metaspace(self);
}

/* The packages of the boot loader's classes, as the names in a table. */
static bool gather_boot_packages(struct thread *self, struct table *packages)
{
    bool done = true;
    const struct table *dictionary = &linkage_lock(self)->dictionary;
    for (; dictionary; dictionary = dictionary->under) {
        for (uint32_t i = 0; i < dictionary->capacity; i++) {
            const struct shape *shape = (struct shape *)dictionary->entries[i].value;
            if (shape && dictionary->entries[i].key.owner == 0 && *shape->package)
                done = done && table_put(packages, (struct table_key){ .name = shape->package }, 1);
        }
    }
    linkage_unlock(self);
    return done || throw_metaspace(self);
}

static handle locate_boot_package(struct thread *self, const char *package)
{
    if (module_has_package(self, NULL, package))
        return field_get(self, module_of_package(self, NULL, package), known.Module_vm_location);
    const text_list *path = &self->isolate->options.boot_class_path;
    return path->count ? string_new(self, path->items[0]) : NULL;
}

/* The packages of proxies come from nowhere, and are not listed. */
static bool has_location(struct table_entry *entry, void *context)
{
    struct thread *self = context;
    HANDLE_SCOPE(self);
    return locate_boot_package(self, entry->key.name) != NULL;
}

handle loader_boot_packages(struct thread *self)
{
    struct table packages = { 0 };
    if (gather_boot_packages(self, &packages))
        table_filter(&packages, has_location, self);
    handle names = thread_failed(self) ? NULL : array_new(self, known.String, (int32_t)packages.count);
    for (uint32_t i = 0, count = 0; i < packages.capacity && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        if (packages.entries[i].value)
            element_set(self, names, (int32_t)count++, string_new(self, packages.entries[i].key.name));
    }
    table_free(&packages);
    return thread_failed(self) ? NULL : names;
}

handle loader_boot_package_location(struct thread *self, const char *package)
{
    struct table packages = { 0 };
    bool is_used = gather_boot_packages(self, &packages) && table_get(&packages, (struct table_key){ .name = package });
    table_free(&packages);
    return is_used ? locate_boot_package(self, package) : NULL;
}

/* With the lock held. Stores as many mirrors as fit, and returns how many there are. */
static int32_t list_classes(struct thread *self, handle loader, bool all, handle array)
{
    int32_t count = 0;
    for (const struct isolate *isolate = self->isolate; isolate; isolate = isolate->origin) {
        const struct linkage *linkage = isolate->linkage;
        for (size_t i = 0; i < (all ? linkage->classes.count : linkage->dictionary.capacity); i++) {
            const struct table_entry *entry = all ? NULL : &linkage->dictionary.entries[i];
            const struct shape *shape = all ? linkage->classes.items[i] : (struct shape *)entry->value;
            if (!shape || shape->original || shape->kind == SHAPE_PRIMITIVE ||
                (entry && (entry->key.owner != loader_number(self, loader) || (loader && !entry->key.owner))) ||
                !surviving(self->base, class_mirror_ref(self->base, shape)))
                continue;
            HANDLE_SCOPE(self);
            if (count < array_length(self, array))
                element_set(self, array, count, class_mirror(self, shape));
            count++;
        }
    }
    return count;
}

handle loader_list_classes(struct thread *self, handle loader, bool all)
{
    for (int32_t count = 0;;) {
        handle array = array_new(self, known.Class, count);
        if (!array)
            return NULL;
        linkage_lock(self);
        count = list_classes(self, loader, all, array);
        linkage_unlock(self);
        if (count == array_length(self, array))
            return array;
    }
}
