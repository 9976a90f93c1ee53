/* The native methods of class loaders and modules. */
#include "vm/jdk/inflated_classes.h"
#include "vm/jdk/internal.h"
#include "vm/link/module.h"
#include "vm/runtime/fault.h"

enum { MAX_NAME_BYTES = 65535 };

/* The flags of ClassLoader.defineClass0. */
enum { DEFINE_NESTMATE = 1, DEFINE_HIDDEN = 2, DEFINE_STRONG = 4, DEFINE_VM_ANNOTATIONS = 8 };

static bool is_plain_name(const char *name, size_t length)
{
    return length > 0 && length <= MAX_NAME_BYTES && strcspn(name, ";[") >= length && name[0] != '/' &&
           name[length - 1] != '/' && !strstr(name, "//");
}

static bool is_class_or_array_name(const char *name)
{
    size_t dimensions = strspn(name, "["), length = strlen(name + dimensions);
    const char *element = name + dimensions;
    if (dimensions == 0)
        return is_plain_name(name, length);
    if (dimensions > MAX_ARRAY_DIMENSIONS)
        return false;
    if (length == 1)
        return strchr("ZBCSIJFD", *element);
    return length > 2 && element[0] == 'L' && element[length - 1] == ';' && is_plain_name(element + 1, length - 2);
}

static handle for_name(struct thread *self, handle name, bool initialise, handle loader)
{
    AUTO_FREE char *text = name ? string_text(self, name) : throw_null_pointer(self);
    if (!text)
        return NULL;
    if (strchr(text, '/') || !is_class_or_array_name(text_replace(text, '.', '/')))
        return throw_new(self, "java/lang/ClassNotFoundException", "%s", text);
    struct shape *shape = loader_find(self, loader, text);
    handle mirror = optional_mirror(self, shape);
    return shape && initialise && shape->file && !class_initialise(self, shape) ? NULL : mirror;
}

static handle find_boot_class(struct thread *self, handle name)
{
    AUTO_FREE char *text = name ? internal_name(self, name) : NULL;
    return text && is_class_or_array_name(text) ? optional_mirror(self, loader_find_boot(self, text)) : NULL;
}

static handle find_loaded_class(struct thread *self, handle loader, handle name)
{
    AUTO_FREE char *text = name ? internal_name(self, name) : NULL;
    return text ? optional_mirror(self, loader_find_loaded(self, loader, text)) : NULL;
}

static struct shape *define(struct thread *self, struct class_definition *definition, handle name, handle source)
{
    AUTO_FREE char *name_text = name && !thread_failed(self) ? internal_name(self, name) : NULL;
    AUTO_FREE char *source_text = source && !thread_failed(self) ? string_text(self, source) : NULL;
    definition->name = name_text;
    definition->source = source_text;
    struct inflated_class *inflated = inflated_class_take_last(self->isolate);
    struct shape *shape = thread_failed(self) ? NULL : loader_define(self, definition);
    inflated_class_settle(self->isolate, inflated, shape);
    return shape;
}

/* The array may move or change while the class is being defined, so this works on a copy. */
static struct shape *define_from_array(struct thread *self, struct class_definition *definition, handle name,
                                       handle source, handle bytes, jint start, jint length)
{
    if (!bytes)
        return throw_null_pointer(self);
    if (!array_check_range(self, bytes, start, length))
        return NULL;
    uint8_t *copy = jdk_allocate(self, (size_t)length, "class file");
    if (!copy)
        return NULL;
    memcpy(copy, (uint8_t *)array_data(self, bytes) + start, (size_t)length);
    definition->bytes = (struct bytes){ copy, (uint32_t)length };
    struct shape *shape = define(self, definition, name, source);
    jdk_free(self->isolate, copy);
    return shape;
}

static handle define_array_class(struct thread *self, handle loader, handle name, handle bytes, jint start, jint length,
                                 handle domain, handle source)
{
    struct class_definition definition = { .loader = loader, .protection_domain = domain };
    return optional_mirror(self, define_from_array(self, &definition, name, source, bytes, start, length));
}

static handle define_unsafe_class(struct thread *self, handle name, handle bytes, jint start, jint length,
                                  handle loader, handle domain)
{
    return define_array_class(self, loader, name, bytes, start, length, domain, NULL);
}

struct copying {
    void *to;
    const void *from;
    size_t bytes;
};

static void copy_bytes(void *context)
{
    const struct copying *copying = context;
    memcpy(copying->to, copying->from, copying->bytes);
}

/* The buffer is a direct one, and the caller has checked the range. */
static handle define_buffer_class(struct thread *self, handle loader, handle name, handle buffer, jint start,
                                  jint length, handle domain, handle source)
{
    uint8_t *copy = jdk_allocate(self, (size_t)length, "class file");
    if (!copy)
        return NULL;
    fault_guard(
        self, copy_bytes,
        &(struct copying){ copy, NAMED_FIELD(self, buffer, "address", const uint8_t *) + start, (size_t)length });
    struct class_definition definition = { .loader = loader,
                                           .protection_domain = domain,
                                           .bytes = { copy, (uint32_t)length } };
    struct shape *shape = define(self, &definition, name, source);
    jdk_free(self->isolate, copy);
    return optional_mirror(self, shape);
}

static handle define_lookup_class(struct thread *self, handle loader, handle lookup, handle name, handle bytes,
                                  jint start, jint length, handle domain, bool initialise, jint flags, handle data)
{
    if (!lookup)
        return throw_new(self, ILLEGAL_ARGUMENT, "Lookup class is null");
    struct class_definition definition = {
        .loader = loader,
        .protection_domain = domain,
        .lookup = mirror_shape(self, lookup),
        .is_hidden = flags & DEFINE_HIDDEN,
        .is_nestmate = flags & DEFINE_NESTMATE,
        .is_strong = flags & DEFINE_STRONG,
        .reads_vm_annotations = flags & DEFINE_VM_ANNOTATIONS,
        .class_data = data,
    };
    struct shape *shape = define_from_array(self, &definition, name, NULL, bytes, start, length);
    return shape && (initialise ? class_initialise : class_link)(self, shape) ? class_mirror(self, shape) : NULL;
}

static handle boot_package_location(struct thread *self, handle package)
{
    AUTO_FREE char *text = internal_name(self, package);
    return text ? loader_boot_package_location(self, text) : NULL;
}

static void add_exports(struct thread *self, handle from, handle package, enum export_scope scope, handle to)
{
    AUTO_FREE char *text = internal_name(self, package);
    if (text)
        module_add_exports(self, from, text, scope, to);
}

static void export_to_one(struct thread *self, handle from, handle package, handle to)
{
    add_exports(self, from, package, EXPORT_TO_ONE, to);
}

static void export_to_all(struct thread *self, handle from, handle package)
{
    add_exports(self, from, package, EXPORT_TO_ALL, NULL);
}

static void export_to_unnamed(struct thread *self, handle from, handle package)
{
    add_exports(self, from, package, EXPORT_TO_UNNAMED, NULL);
}

const struct binding loader_bindings[] = {
    BIND_CLASS("java/lang/Class"),
    BIND("forName0", for_name),

    BIND_CLASS("java/lang/ClassLoader"),
    BIND("registerNatives", native_nothing),
    BIND("defineClass0", define_lookup_class),
    BIND("defineClass1", define_array_class),
    BIND("defineClass2", define_buffer_class),
    BIND("findBootstrapClass", find_boot_class),
    BIND("findLoadedClass0", find_loaded_class),
    BIND_CLASS_AS("jdk/internal/misc/Unsafe", BINDING_NO_RECEIVER),
    BIND("defineClass0", define_unsafe_class),

    BIND_CLASS("jdk/internal/loader/BootLoader"),
    BIND("getSystemPackageNames", loader_boot_packages),
    BIND("getSystemPackageLocation", boot_package_location),
    BIND("setBootLoaderUnnamedModule0", module_set_boot_unnamed),

    BIND_CLASS("java/lang/Module"),
    BIND("defineModule0", module_define),
    BIND("addReads0", module_add_reads),
    BIND("addExports0", export_to_one),
    BIND("addExportsToAll0", export_to_all),
    BIND("addExportsToAllUnnamed0", export_to_unnamed),
    BIND_END,
};
