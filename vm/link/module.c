#include "vm/link/module.h"

#include "vm/heap/roots.h"
#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/strings.h"

#include <string.h>

/* In place of a module's number in `reads` and `exports`. */
#define ALL_UNNAMED UINT32_MAX
#define EVERYONE (UINT32_MAX - 1)

static uint32_t module_number(struct thread *self, handle module)
{
    return FIELD(self, module, known.Module_vm_number, uint32_t);
}

static bool is_named(struct thread *self, handle module)
{
    return FIELD(self, module, known.Module_name, ref) != 0;
}

static ref *find_package(struct thread *self, handle loader, const char *package)
{
    if (loader && !loader_number(self, loader))
        return NULL;
    struct table_key key = { .owner = loader_number(self, loader), .name = package };
    ref *module = (ref *)table_get(&linkage_lock(self)->packages, key);
    linkage_unlock(self);
    return module;
}

bool module_has_package(struct thread *self, handle loader, const char *package)
{
    return find_package(self, loader, package) != NULL;
}

handle module_of_package(struct thread *self, handle loader, const char *package)
{
    ref *named = find_package(self, loader, package);
    if (named)
        return handle_new(self, *named);
    if (loader)
        return field_get(self, loader, known.ClassLoader_unnamedModule);
    return slot_get(self, SLOT_BASE_MODULE) ? slot_get(self, SLOT_BOOT_UNNAMED_MODULE) : NULL;
}

static bool put(struct thread *self, struct table *table, struct table_key key, uintptr_t value)
{
    linkage_lock(self);
    bool done = table_put(table, key, value);
    linkage_unlock(self);
    return done || throw_metaspace(self);
}

/* Until now every class was java.base's, and had no module to point to. */
static bool adopt_early_classes(struct thread *self, handle base_module)
{
    struct linkage *linkage = linkage_lock(self);
    for (size_t i = 0; i < linkage->classes.count; i++) {
        HANDLE_SCOPE(self);
        field_set(self, class_mirror(self, linkage->classes.items[i]), known.Class_module, base_module);
    }
    linkage_unlock(self);
    return roots_publish_slot(self, SLOT_BASE_MODULE, deref(base_module), ROOT_STRONG) || throw_metaspace(self);
}

/* With no `global` it only checks that the loader lacks the package. */
static bool add_package(struct thread *self, handle module, handle name, ref *global)
{
    handle loader = field_get(self, module, known.Module_loader);
    AUTO_FREE char *package = text_replace(string_text(self, name), '.', '/');
    if (!package)
        return false;
    if (global)
        return put(self, &self->isolate->linkage->packages,
                   (struct table_key){ .owner = loader_number(self, loader), .name = package }, (uintptr_t)global);
    if (strncmp(package, "java", 4) == 0 && strchr("/", package[4]) && !loader_is_built_in(self, loader))
        return throw_new(self, "java/lang/IllegalArgumentException", "Prohibited package name: %s",
                         text_replace(package, '/', '.'));
    handle other = module_has_package(self, loader, package) ? module_of_package(self, loader, package) : NULL;
    if (!other)
        return true;
    AUTO_FREE char *own_name = string_text(self, field_get(self, module, known.Module_name));
    AUTO_FREE char *other_name = own_name ? string_text(self, field_get(self, other, known.Module_name)) : NULL;
    return other_name &&
           throw_new(self, "java/lang/IllegalStateException",
                     "Package %s for module %s is already in another module, %s, defined to the class loader", package,
                     own_name, other_name);
}

static bool add_packages(struct thread *self, handle module, handle packages, ref *global)
{
    for (int32_t i = 0; packages && i < array_length(self, packages); i++) {
        HANDLE_SCOPE(self);
        if (!add_package(self, module, element_get(self, packages, i), global))
            return false;
    }
    return true;
}

bool module_define(struct thread *self, handle module, bool is_open, handle version, handle location, handle packages)
{
    handle loader = field_get(self, module, known.Module_loader);
    ref *global = NULL;
    if (!linkage_number(self, loader, known.ClassLoader_vm_number, NULL) ||
        !add_packages(self, module, packages, NULL) || !loader_keep(self, loader, module) ||
        !linkage_number(self, module, known.Module_vm_number, &global))
        return false;
    if (!global)
        return throw_new(self, "java/lang/IllegalStateException", "the module is already defined");
    FIELD(self, module, known.Module_vm_is_open, bool) = is_open;
    field_set(self, module, known.Module_vm_version, version);
    field_set(self, module, known.Module_vm_location, location);
    if (!add_packages(self, module, packages, global))
        return false;
    bool is_base = !loader && !slot_get(self, SLOT_BASE_MODULE) && module_has_package(self, NULL, "java/lang");
    return !is_base || adopt_early_classes(self, module);
}

bool module_set_boot_unnamed(struct thread *self, handle module)
{
    return roots_publish_slot(self, SLOT_BOOT_UNNAMED_MODULE, deref(module), ROOT_STRONG) || throw_metaspace(self);
}

/* An unnamed module reads and exports all, so nothing is kept for it. */
static bool relate(struct thread *self, struct table *table, handle from, handle to, uint32_t group,
                   const char *package)
{
    if (!is_named(self, from))
        return true;
    return linkage_number(self, to, known.Module_vm_number, NULL) &&
           put(self, table,
               (struct table_key){ module_number(self, from), to ? module_number(self, to) : group, package }, 1);
}

bool module_add_reads(struct thread *self, handle from, handle to)
{
    return relate(self, &self->isolate->linkage->reads, from, to, ALL_UNNAMED, NULL);
}

bool module_add_exports(struct thread *self, handle from, const char *package, enum export_scope scope, handle to)
{
    return relate(self, &self->isolate->linkage->exports, from, scope == EXPORT_TO_ONE ? to : NULL,
                  scope == EXPORT_TO_UNNAMED ? ALL_UNNAMED : EVERYONE, package);
}

static bool is_related(struct thread *self, const struct table *table, handle from, handle to, const char *package)
{
    uint32_t number = module_number(self, from);
    linkage_lock(self);
    bool related = table_get(table, (struct table_key){ number, EVERYONE, package }) ||
                   table_get(table, (struct table_key){ number, module_number(self, to), package }) ||
                   (!is_named(self, to) && table_get(table, (struct table_key){ number, ALL_UNNAMED, package }));
    linkage_unlock(self);
    return related;
}

/* All copies of the template start from the same exports, and none is ever taken back. */
static bool is_exported_in_template(struct thread *self, handle module, const struct shape *shape)
{
    const struct table *inherited = self->isolate->linkage->exports.under;
    if (!inherited || !(shape->flags & SHAPE_BOOT))
        return false;
    if (!shape->is_exported &&
        table_get(inherited, (struct table_key){ module_number(self, module), EVERYONE, shape->package }))
        ((struct shape *)shape)->is_exported = true;
    return shape->is_exported;
}

enum module_access module_access(struct thread *self, const struct shape *from, const struct shape *target)
{
    HANDLE_SCOPE(self);
    const struct linkage *linkage = self->isolate->linkage;
    handle reader = class_module(self, from), owner = class_module(self, target);
    if (!reader || !owner || deref(reader) == deref(owner))
        return MODULE_ACCESSIBLE;
    if (is_named(self, reader) && deref(owner) != deref(slot_get(self, SLOT_BASE_MODULE)) &&
        !is_related(self, &linkage->reads, reader, owner, NULL))
        return MODULE_NOT_READ;
    if (is_named(self, owner) && !FIELD(self, owner, known.Module_vm_is_open, bool) &&
        !is_exported_in_template(self, owner, target) &&
        !is_related(self, &linkage->exports, owner, reader, target->package))
        return MODULE_NOT_EXPORTED;
    return MODULE_ACCESSIBLE;
}
