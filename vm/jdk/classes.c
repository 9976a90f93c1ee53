/* What java.lang.Class asks about a class, but for its members. */
#include "vm/jdk/internal.h"
#include "vm/link/resolve.h"

/* Arrays and primitives have no file, and answer as an empty one would. */
static const struct classfile *file_of(struct thread *self, handle mirror)
{
    static const struct classfile none = { .major_version = 69 };
    const struct classfile *file = mirror_shape(self, mirror)->file;
    return file ? file : &none;
}

static bool class_is_instance(struct thread *self, handle mirror, handle object)
{
    return is_instance(self, object, mirror_shape(self, mirror));
}

static bool is_assignable_from(struct thread *self, handle mirror, handle other)
{
    if (!other)
        return throw_null_pointer(self);
    const struct shape *super = mirror_shape(self, mirror), *sub = mirror_shape(self, other);
    return sub == super ||
           (sub->kind != SHAPE_PRIMITIVE && super->kind != SHAPE_PRIMITIVE && shape_is_subtype(sub, super));
}

static handle init_name(struct thread *self, handle mirror)
{
    AUTO_FREE char *text = class_external_name(mirror_shape(self, mirror));
    handle name = text ? string_interned(self, text) : throw_out_of_memory(self, "class name");
    field_set(self, mirror, known.Class_name, name);
    return name;
}

handle class_name_string(struct thread *self, const struct shape *shape)
{
    handle mirror = class_mirror(self, shape), name = field_get(self, mirror, known.Class_name);
    return name || thread_failed(self) ? name : init_name(self, mirror);
}

static handle get_superclass(struct thread *self, handle mirror)
{
    const struct shape *shape = mirror_shape(self, mirror);
    return shape_is_interface(shape) ? NULL : optional_mirror(self, shape->super);
}

static void set_class_element(struct thread *self, handle array, int32_t index, const struct shape *shape)
{
    HANDLE_SCOPE(self);
    element_set(self, array, index, class_mirror(self, shape));
}

static handle get_interfaces(struct thread *self, handle mirror)
{
    const struct shape *shape = mirror_shape(self, mirror);
    struct shape *of_arrays[] = { known.Cloneable, known.Serializable };
    struct shape **interfaces = shape_is_array(shape) ? of_arrays : shape->interfaces;
    int32_t count = shape_is_array(shape) ? (int32_t)COUNT_OF(of_arrays) : (int32_t)shape->interface_count;
    handle array = array_new(self, known.Class, count);
    for (int32_t i = 0; array && i < count; i++)
        set_class_element(self, array, i, interfaces[i]);
    return array;
}

static handle get_primitive_class(struct thread *self, handle name)
{
    AUTO_FREE char *text = internal_name(self, name);
    for (const char *type = "ZBCSIJFDV"; text && *type; type++)
        if (strcmp(shape_primitive(*type)->name, text) == 0)
            return class_mirror(self, shape_primitive(*type));
    return text ? throw_new(self, "java/lang/ClassNotFoundException", "%s", text) : NULL;
}

static handle get_enclosing_method(struct thread *self, handle mirror)
{
    const struct classfile *file = file_of(self, mirror);
    if (!file->enclosing_class)
        return NULL;
    struct shape *enclosing = resolve_class(self, mirror_shape(self, mirror), file->enclosing_class);
    handle parts = enclosing ? array_new(self, known.Object, 3) : NULL;
    if (!parts)
        return NULL;
    set_class_element(self, parts, 0, enclosing);
    if (file->enclosing_method) {
        union constant method = file->constants[file->enclosing_method];
        element_set(self, parts, 1, optional_string(self, file->constants[method.first].text));
        element_set(self, parts, 2, optional_string(self, file->constants[method.second].text));
    }
    return parts;
}

static bool names_class(const struct classfile *file, unsigned constant, const struct shape *shape)
{
    bool is_own = file == shape->file && constant == file->this_class; /* a hidden class has another name */
    return constant && (is_own || strcmp(file->constants[constant].text, shape->name) == 0);
}

/* The entry of `file`'s InnerClasses attribute that describes `inner`. */
static const struct inner_class *find_inner_entry(const struct classfile *file, const struct shape *inner)
{
    for (unsigned i = 0; file && i < file->inner_class_count; i++)
        if (names_class(file, file->inner_classes[i].inner, inner))
            return &file->inner_classes[i];
    return NULL;
}

static bool check_agreement(struct thread *self, const struct shape *outer, const struct shape *inner, bool is_member)
{
    const struct inner_class *entry = find_inner_entry(outer->file, inner);
    if (entry && (!is_member || names_class(outer->file, entry->outer, outer)))
        return true;
    return throw_new(self, "java/lang/IncompatibleClassChangeError", "%s and %s disagree on InnerClasses attribute",
                     describe_class(outer).text, describe_class(inner).text);
}

static handle get_declaring_class(struct thread *self, handle mirror)
{
    struct shape *shape = mirror_shape(self, mirror);
    const struct inner_class *entry = find_inner_entry(shape->file, shape);
    unsigned constant = !entry ? 0 : entry->outer ? entry->outer : shape->file->enclosing_class;
    struct shape *outer = constant ? resolve_class(self, shape, constant) : NULL;
    if (!outer || !check_agreement(self, outer, shape, entry->outer))
        return NULL;
    return entry->outer ? class_mirror(self, outer) : NULL;
}

static handle get_simple_binary_name(struct thread *self, handle mirror)
{
    const struct shape *shape = mirror_shape(self, mirror);
    const struct inner_class *entry = find_inner_entry(shape->file, shape);
    return entry && entry->name ? string_interned(self, shape->file->constants[entry->name].text) : NULL;
}

static handle get_declared_classes(struct thread *self, handle mirror)
{
    struct shape *shape = mirror_shape(self, mirror);
    const struct classfile *file = file_of(self, mirror);
    handle array = array_new(self, known.Class, file->inner_class_count);
    int32_t count = 0;
    for (unsigned i = 0; i < file->inner_class_count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        const struct inner_class *entry = &file->inner_classes[i];
        if (!entry->inner || !names_class(file, entry->outer, shape))
            continue;
        struct shape *inner = resolve_class(self, shape, entry->inner);
        if (inner)
            set_class_element(self, array, count++, inner);
    }
    return array_trimmed(self, array, count);
}

/* The listed classes that can be loaded. With a `host`: that first, and then only its nestmates. */
static handle collect_classes(struct thread *self, struct shape *from, struct index_list list, struct shape *host)
{
    int32_t count = host ? 1 : 0;
    handle array = array_new(self, known.Class, count + list.count);
    if (array && host)
        set_class_element(self, array, 0, host);
    for (unsigned i = 0; i < list.count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        struct shape *shape = resolve_class(self, from, list.items[i]);
        if (shape && shape->file && (!host || class_nest_host(self, shape) == host))
            set_class_element(self, array, count++, shape);
        if (thread_failed(self) && !exception_is(self, known.OutOfMemoryError) &&
            !exception_is(self, known.StackOverflowError))
            exception_take(self);
    }
    return array_trimmed(self, array, count);
}

static struct shape *nest_host_of(struct thread *self, handle mirror)
{
    struct shape *shape = mirror_shape(self, mirror);
    return shape->file ? class_nest_host(self, shape) : shape;
}

static handle get_nest_host(struct thread *self, handle mirror)
{
    return optional_mirror(self, nest_host_of(self, mirror));
}

static handle get_nest_members(struct thread *self, handle mirror)
{
    struct shape *host = nest_host_of(self, mirror);
    return host ? collect_classes(self, host, file_of(self, class_mirror(self, host))->nest_members, host) : NULL;
}

static bool are_nestmates(struct thread *self, handle first, handle second)
{
    struct shape *host = nest_host_of(self, first);
    return host && host == nest_host_of(self, second);
}

static handle get_permitted_subclasses(struct thread *self, handle mirror)
{
    struct index_list permitted = file_of(self, mirror)->permitted_subclasses;
    return permitted.items ? collect_classes(self, mirror_shape(self, mirror), permitted, NULL) : NULL;
}

static handle get_signature(struct thread *self, handle mirror)
{
    return optional_string(self, file_of(self, mirror)->signature);
}

static handle get_annotations(struct thread *self, handle mirror)
{
    return optional_bytes(self, file_of(self, mirror)->annotations);
}

static handle get_type_annotations(struct thread *self, handle mirror)
{
    return optional_bytes(self, file_of(self, mirror)->type_annotations);
}

bool class_is_record(const struct shape *shape)
{
    return shape->super == known.Record && shape->file->is_record && shape->access & ACC_FINAL;
}

static bool is_record(struct thread *self, handle mirror)
{
    return class_is_record(mirror_shape(self, mirror));
}

static bool is_hidden(struct thread *self, handle mirror)
{
    const struct shape *shape = mirror_shape(self, mirror);
    return shape->file && shape->flags & SHAPE_HIDDEN;
}

static jint get_file_version(struct thread *self, handle mirror)
{
    const struct classfile *file = file_of(self, mirror);
    return (jint)((uint32_t)file->minor_version << 16 | file->major_version);
}

static jint get_access_flags(struct thread *self, handle mirror)
{
    bool is_primitive = mirror_shape(self, mirror)->kind == SHAPE_PRIMITIVE;
    return is_primitive ? ACC_PUBLIC | ACC_FINAL | ACC_ABSTRACT : file_of(self, mirror)->access;
}

/* How closely a rule fits a class: 0 if not at all. A class's own rule beats its packages', the innermost first. */
static size_t rule_fit(const struct assertion_rule *rule, const char *class_name)
{
    size_t length = 0;
    for (; rule->name[length]; length++)
        if ((rule->name[length] == '.' ? '/' : rule->name[length]) != class_name[length])
            return 0;
    if (!rule->is_package)
        return class_name[length] ? 0 : SIZE_MAX;
    return (length ? class_name[length] == '/' : !strchr(class_name, '/')) ? length + 1 : 0;
}

static bool desired_assertion_status(struct thread *self, handle mirror)
{
    const struct vm_options *options = &self->isolate->options;
    const struct shape *shape = mirror_shape(self, mirror);
    bool enabled = class_loader(self, shape) ? options->user_assertions : options->system_assertions;
    size_t best = 1;
    for (size_t i = 0; i < options->assertion_rules.count; i++) {
        size_t fit = rule_fit(&options->assertion_rules.items[i], shape->name);
        if (fit >= best) {
            best = fit;
            enabled = options->assertion_rules.items[i].enabled;
        }
    }
    return shape->file && enabled;
}

static void list_rules(struct thread *self, handle directives, bool of_packages)
{
    const struct vm_options *options = &self->isolate->options;
    int32_t count = 0, most = (int32_t)options->assertion_rules.count;
    handle names = thread_failed(self) ? NULL : array_new(self, known.String, most);
    handle states = names ? array_new(self, shape_primitive('Z'), most) : NULL;
    for (int32_t i = 0; i < most && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        const struct assertion_rule *rule = &options->assertion_rules.items[i];
        if (rule->is_package != of_packages)
            continue;
        element_set(self, names, count, string_new(self, rule->name));
        ((jboolean *)array_data(self, states))[count++] = rule->enabled;
    }
    named_set(self, directives, of_packages ? "packages" : "classes", array_trimmed(self, names, count));
    named_set(self, directives, of_packages ? "packageEnabled" : "classEnabled", array_trimmed(self, states, count));
}

static handle assertion_directives(struct thread *self)
{
    handle directives = boot_object_new(self, "java/lang/AssertionStatusDirectives");
    if (!directives)
        return NULL;
    NAMED_FIELD(self, directives, "deflt", jboolean) = self->isolate->options.user_assertions;
    list_rules(self, directives, false);
    list_rules(self, directives, true);
    return directives;
}

const struct binding class_bindings[] = {
    BIND_CLASS("java/lang/Class"),
    BIND("registerNatives", native_nothing),
    BIND("isInstance", class_is_instance),
    BIND("isAssignableFrom", is_assignable_from),
    BIND("initClassName", init_name),
    BIND("getSuperclass", get_superclass),
    BIND("getInterfaces0", get_interfaces),
    BIND("getPrimitiveClass", get_primitive_class),
    BIND("getEnclosingMethod0", get_enclosing_method),
    BIND("getDeclaringClass0", get_declaring_class),
    BIND("getSimpleBinaryName0", get_simple_binary_name),
    BIND("getDeclaredClasses0", get_declared_classes),
    BIND("getNestHost0", get_nest_host),
    BIND("getNestMembers0", get_nest_members),
    BIND("getPermittedSubclasses0", get_permitted_subclasses),
    BIND("getGenericSignature0", get_signature),
    BIND("getRawAnnotations", get_annotations),
    BIND("getRawTypeAnnotations", get_type_annotations),
    BIND("isRecord0", is_record),
    BIND("isHidden", is_hidden),
    BIND("getClassFileVersion0", get_file_version),
    BIND("getClassAccessFlagsRaw0", get_access_flags),
    BIND("desiredAssertionStatus0", desired_assertion_status),

    BIND_CLASS("jdk/internal/reflect/Reflection"),
    BIND("getClassAccessFlags", get_access_flags),
    BIND("areNestMates", are_nestmates),
    BIND_CLASS("java/lang/ClassLoader"),
    BIND("retrieveDirectives", assertion_directives),
    BIND_END,
};
