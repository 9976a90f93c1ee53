/* Deriving a class from a class file (JVMS 5.3.5). */
#include "vm/heap/heap.h"
#include "vm/jdk/binding.h"
#include "vm/jdk/jdk.h"
#include "vm/link/describe.h"
#include "vm/link/image.h"
#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/link/shape_cache.h"
#include "vm/link/slots.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"

#include <string.h>

enum { UNLOADING_STEP_BYTES = 16 << 20 };

/* A class that waits for a supertype that is not loaded yet. The isolate's are in a list, under the linkage's lock. */
struct loading {
    const struct thread *thread;
    uint32_t loader;
    const char *name, *wanted;
    struct loading *next;
};

/* Trust follows where the bytes came from, not who loads them. */
static bool is_trusted(struct thread *self, const struct class_definition *definition)
{
    if (definition->reads_vm_annotations)
        return true;
    /* Any code can get a lookup in the open packages of jdk.unsupported. */
    if (definition->lookup)
        return definition->lookup->flags & SHAPE_TRUSTED && strcmp(definition->lookup->package, "sun/misc") != 0 &&
               strcmp(definition->lookup->package, "sun/reflect") != 0;
    /* Another loader could answer the names in the JDK's bytes with classes that they were not written for. */
    if (!loader_is_built_in(self, definition->loader) || !definition->name || !definition->source ||
        strncmp(definition->source, "jrt:/", 5) != 0)
        return false;
    struct bytes original = image_read_class(definition->source + 5, definition->name);
    bool same = original.data && original.length == definition->bytes.length &&
                memcmp(original.data, definition->bytes.data, original.length) == 0;
    free((void *)original.data);
    return same;
}

static bool check_name(struct thread *self, const struct class_definition *definition, const char *name)
{
    if (definition->name && strcmp(definition->name, name) != 0)
        return throw_new(self, "java/lang/NoClassDefFoundError", "%s (wrong name: %s)", definition->name, name);
    if (strncmp(name, "java/", 5) == 0 && !loader_is_built_in(self, definition->loader)) {
        AUTO_FREE char *package = text_replace(strndup(name, package_length(name)), '/', '.');
        return throw_new(self, "java/lang/SecurityException", "Prohibited package name: %s", package ? package : name);
    }
    return true;
}

/* A hidden class needs a lookup with full privileges, which only the module's own code has. A proxy, as for one of the
 * JDK's private annotations, has only code that the JDK wrote; an app cannot choose the source for a built-in loader.
 */
static bool check_module(struct thread *self, const struct class_definition *definition, const char *name)
{
    const struct isolate_hooks *hooks = self->isolate->hooks;
    bool is_proxy = definition->source && strcmp(definition->source, "__dynamic_proxy__") == 0;
    if (!hooks || !hooks->admit_to_jdk || definition->is_hidden || is_proxy ||
        !loader_is_built_in(self, definition->loader))
        return true;
    AUTO_FREE char *package = strndup(name, package_length(name));
    if (!package)
        return throw_metaspace(self);
    handle module = image_package_module(package) ? module_of_package(self, definition->loader, package) : NULL;
    return !module || !named_get(self, module, "name") || hooks->admit_to_jdk(self, name);
}

/* Two threads that load a circle from both ends would each wait for a lock that the other holds. */
static bool closes_circle(const struct loading *last)
{
    const char *wanted = last->wanted;
    unsigned steps = 0; /* a walk of more steps than there are records is in a circle of other threads' */
    for (const struct loading *at = last; at; at = at->next)
        steps++;
    for (const struct loading *at = last; at && steps;) {
        if (at->loader != last->loader || strcmp(at->name, wanted) != 0) {
            at = at->next;
        } else if (at->thread == last->thread) {
            return true;
        } else {
            wanted = at->wanted;
            at = last;
            steps--;
        }
    }
    return false;
}

static struct shape *load_in_turn(struct thread *self, handle loader, const char *name, const char *wanted)
{
    struct linkage *linkage = linkage_lock(self);
    struct loading loading = { self, loader_number(self, loader), name, wanted, linkage->loading };
    linkage->loading = &loading;
    bool is_circular = closes_circle(&loading);
    struct shape *shape = NULL;
    if (!is_circular) {
        linkage_unlock(self);
        shape = loader_load(self, loader, wanted);
        linkage_lock(self);
    }
    struct loading **place = &linkage->loading;
    while (*place != &loading)
        place = &(*place)->next;
    *place = loading.next;
    linkage_unlock(self);
    return is_circular ? throw_new(self, "java/lang/ClassCircularityError", "%s", wanted) : shape;
}

static struct shape *load_supertype(struct thread *self, const struct class_definition *definition,
                                    const struct classfile *file, uint16_t constant, bool want_interface)
{
    const char *super_name = file->constants[constant].text;
    struct shape *super = loader_find_loaded(self, definition->loader, super_name);
    if (!super)
        super = load_in_turn(self, definition->loader, definition->is_hidden ? "" : file->name, super_name);
    if (!super || (shape_is_interface(super) == want_interface && !(super->access & ACC_FINAL)))
        return super;
    AUTO_FREE char *external = text_replace(strdup(file->name), '/', '.');
    const char *name = external ? external : file->name, *error = "java/lang/IncompatibleClassChangeError";
    if (want_interface)
        return throw_new(self, error, "class %s can not implement %s, because it is not an interface (%s)", name,
                         describe_class(super).text, describe_origin(self, super).text);
    if (shape_is_interface(super))
        return throw_new(self, error, "class %s has interface %s as super class", name, describe_class(super).text);
    return throw_new(self, error, "class %s cannot inherit from final class %s", name, describe_class(super).text);
}

static bool load_supertypes(struct thread *self, const struct class_definition *definition,
                            const struct classfile *file, struct shape_recipe *recipe)
{
    if (!file->super_class)
        return throw_new(self, "java/lang/LinkageError", "only the JDK's image may define %s", file->name);
    for (uint32_t i = 0; i < file->interfaces.count && !thread_failed(self); i++)
        recipe->interfaces[i] = load_supertype(self, definition, file, file->interfaces.items[i], true);
    if (!thread_failed(self))
        recipe->super = load_supertype(self, definition, file, file->super_class, false);
    return !thread_failed(self);
}

static const struct shape *find_package_mate(struct thread *self, handle loader, const char *name,
                                             const struct shape *super)
{
    size_t length = package_length(name);
    for (; super; super = super->super) {
        HANDLE_SCOPE(self);
        if (strlen(super->package) == length && memcmp(super->package, name, length) == 0 &&
            deref(class_loader(self, super)) == deref(loader))
            break;
    }
    return super;
}

static bool check_permitted(struct thread *self, const struct shape *shape, const struct shape *sealed)
{
    const char *error = "java/lang/IncompatibleClassChangeError";
    if (deref(class_module(self, shape)) != deref(class_module(self, sealed)))
        return throw_new(
            self, error, "Failed same module check: subclass %s and sealed class %s are in different modules (%s)",
            describe_class(shape).text, describe_class(sealed).text, describe_origins(self, shape, sealed).text);
    if (!(shape->access & ACC_PUBLIC) && !class_same_package(self, shape, sealed))
        return throw_new(
            self, error,
            "Failed same package check: non-public subclass %s is in package '%s' with classloader %s, and "
            "sealed class %s is in package '%s' with classloader %s",
            describe_class(shape).text, shape->package, describe_loader(self, class_loader(self, shape)).text,
            describe_class(sealed).text, sealed->package, describe_loader(self, class_loader(self, sealed)).text);
    const struct index_list *permitted = &sealed->file->permitted_subclasses;
    for (uint32_t i = 0; i < permitted->count; i++)
        if (strcmp(sealed->file->constants[permitted->items[i]].text, shape->name) == 0)
            return true;
    return throw_new(self, error, "Failed listed permitted subclass check: class %s is not a permitted subclass of %s",
                     describe_class(shape).text, describe_class(sealed).text);
}

static bool check_supertype(struct thread *self, const struct shape *shape, const struct shape *super)
{
    HANDLE_SCOPE(self);
    bool is_interface = shape_is_interface(super);
    if (super->file->permitted_subclasses.items && !check_permitted(self, shape, super))
        return false;
    return access_to_class(self, shape, super) ||
           throw_inaccessible_class(self, shape, super, is_interface ? "superinterface" : "superclass");
}

static struct shape *claim_shape(struct thread *self, const struct class_definition *definition)
{
    struct class_error error;
    bool trusted = is_trusted(self, definition);
    struct shape_request request = {
        .bytes = definition->bytes,
        .name = definition->name,
        .parse_options =
            (trusted ? CLASSFILE_TRUSTED : 0) | (trusted || self->isolate->options.preview ? CLASSFILE_PREVIEW : 0),
    };
    if (!shape_request_open(&request, &error))
        return throw_new(self, error.type, "%s", error.message);
    const struct classfile *file = request.file;
    bool is_renamed = definition->is_hidden && definition->name;
    AUTO_FREE char *name = strdup(is_renamed ? definition->name : file->name);
    AUTO_FREE void *interfaces = calloc(file->interfaces.count + 1, sizeof(struct shape *));
    struct shape_recipe recipe = {
        .interfaces = (struct shape **)interfaces,
        .hidden_name = definition->is_hidden ? name : NULL,
        .flags = (trusted ? SHAPE_TRUSTED : 0) | (definition->is_hidden ? SHAPE_HIDDEN : 0),
    };
    struct shape *shape = NULL;
    if (!name || !interfaces) {
        throw_metaspace(self);
    } else if (check_name(self, definition, name) && (trusted || check_module(self, definition, name)) &&
               load_supertypes(self, definition, file, &recipe)) {
        recipe.package_mate = find_package_mate(self, definition->loader, name, recipe.super);
        shape = shape_request_claim(&request, &recipe, self->base, &error);
        if (!shape)
            throw_new(self, error.type, "%s", error.message);
    }
    shape_request_close(&request);
    return shape;
}

/* From here on the collector unloads the class if its definition fails. */
static handle publish(struct thread *self, const struct class_definition *definition, struct shape *shape)
{
    size_t charge = shape_charge(shape);
    if (isolate_charge_or_throw(self, charge, "Metaspace")) {
        handle mirror =
            mirror_new(self, shape, definition->loader, module_of_package(self, definition->loader, shape->package));
        if (mirror) {
            field_set(self, mirror, known.Class_protectionDomain, definition->protection_domain);
            field_set(self, mirror, known.Class_classData, definition->class_data);
            if (class_publish(self, shape, mirror))
                return mirror;
        }
        isolate_refund(self->isolate, charge);
    }
    slots_clear_state(shape, self->base);
    shape_cache_release(shape, false);
    return NULL;
}

static bool settle_hidden(struct thread *self, const struct class_definition *definition, handle mirror)
{
    if (definition->is_nestmate) {
        struct shape *host = class_nest_host(self, definition->lookup);
        if (!host)
            return false;
        field_set(self, mirror, known.Class_vm_nest_host, class_mirror(self, host));
    }
    return !definition->is_strong || loader_keep(self, definition->loader, mirror);
}

static struct shape *reject_duplicate(struct thread *self, const struct class_definition *definition,
                                      struct shape *earlier)
{
    if (definition->may_exist)
        return earlier;
    return throw_new(self, "java/lang/LinkageError", "loader %s attempted duplicate %s definition for %s. (%s)",
                     describe_loader(self, definition->loader).text, describe_kind(earlier),
                     describe_class(earlier).text, describe_lineage(self, earlier).text);
}

/* A class takes little of the heap, so a heap that is never full could gather dead ones without end. One loader
 * cannot, and the first is often a launcher's, whose many classes live as long as the app. */
static void collect_if_many_may_be_dead(struct thread *self, const struct class_definition *definition,
                                        const struct shape *shape)
{
    if (class_is_permanent(self, shape))
        return;
    struct linkage *linkage = linkage_lock(self);
    linkage->unloadable_bytes += shape->bytes;
    if (!definition->is_hidden || definition->is_strong) {
        uint32_t loader = loader_number(self, definition->loader);
        bool is_built_in = loader_is_built_in(self, definition->loader);
        if (!linkage->first_mortal_loader && !is_built_in)
            linkage->first_mortal_loader = loader;
        linkage->bytes_after_unloading += is_built_in || loader == linkage->first_mortal_loader ? shape->bytes : 0;
    }
    bool is_due = linkage->unloadable_bytes > linkage->bytes_after_unloading * 2 + UNLOADING_STEP_BYTES &&
                  !heap_is_in_cycle(self);
    if (is_due)
        linkage->bytes_after_unloading = linkage->unloadable_bytes;
    linkage_unlock(self);
    if (is_due)
        heap_begin_cycle(self, "Metadata GC Threshold");
}

static struct shape *define(struct thread *self, const struct class_definition *definition)
{
    if (!ensure_stack(self) || !linkage_number(self, definition->loader, known.ClassLoader_vm_number, NULL))
        return NULL;
    struct shape *shape = claim_shape(self, definition);
    if (!shape)
        return NULL;
    struct shape *earlier = definition->is_hidden ? NULL : loader_find_loaded(self, definition->loader, shape->name);
    if (earlier) {
        slots_clear_state(shape, self->base);
        shape_cache_release(shape, false);
        return reject_duplicate(self, definition, earlier);
    }
    handle mirror = publish(self, definition, shape);
    if (!mirror)
        return NULL;
    collect_if_many_may_be_dead(self, definition, shape);
    if (!check_supertype(self, shape, shape->super))
        return NULL;
    for (uint32_t i = 0; i < shape->interface_count; i++)
        if (!check_supertype(self, shape, shape->interfaces[i]))
            return NULL;
    if (definition->is_hidden) {
        if (!settle_hidden(self, definition, mirror))
            return NULL;
    } else {
        earlier = loader_record(self, definition->loader, shape);
        if (earlier != shape)
            return earlier ? reject_duplicate(self, definition, earlier) : NULL;
    }
    if (self->isolate->options.verbose_class)
        isolate_log(self->isolate, "class,load", "%s source: %s", describe_class(shape).text,
                    definition->source ? definition->source : "__JVM_DefineClass__");
    return shape;
}

struct shape *loader_define(struct thread *self, const struct class_definition *definition)
{
    if (definition->is_hidden || !jdk_wants_classes(self))
        return define(self, definition);
    AUTO_FREE char *package = definition->name ? strndup(definition->name, package_length(definition->name)) : NULL;
    handle base, array = jdk_transform_class(
                     self, definition, package ? module_of_package(self, definition->loader, package) : NULL, &base);
    if (!array)
        return thread_failed(self) ? NULL : define(self, definition);
    AUTO_FREE uint8_t *bytes = array_to_bytes(self, array);
    struct class_definition changed = *definition;
    changed.bytes = (struct bytes){ bytes, array_length(self, array) };
    changed.lookup = NULL; /* it vouched for other bytes */
    struct shape *shape = bytes ? define(self, &changed) : NULL;
    if (shape)
        field_set(self, class_mirror(self, shape), known.Class_vm_agent_bytes, base);
    return shape;
}
