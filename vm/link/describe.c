#include "vm/link/describe.h"

#include "vm/classfile/descriptor.h"
#include "vm/link/class.h"
#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"

#include <stdarg.h>
#include <stdio.h>

static void append(struct description *description, const char *format, ...) PRINTF_LIKE(2, 3);
static void append(struct description *description, const char *format, ...)
{
    size_t length = strlen(description->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description->text + length, sizeof description->text - length, format, arguments);
    va_end(arguments);
}

static void append_string(struct description *description, struct thread *self, handle string)
{
    char text[sizeof description->text];
    int32_t count = LESSER(string_length(self, string), (int32_t)sizeof text / 3);
    append(description, "%.*s", (int)string_get_utf8(self, string, 0, count, text), text);
}

static char *make_external(char *name, const struct shape *shape)
{
    char *plus = text_replace(name, '/', '.') && shape_element(shape)->flags & SHAPE_HIDDEN ? strrchr(name, '+') : NULL;
    if (plus)
        *plus = '/';
    return name;
}

char *class_external_name(const struct shape *shape)
{
    return make_external(strdup(shape->name), shape);
}

struct description describe_class(const struct shape *shape)
{
    struct description description = { "" };
    append(&description, "%s", shape->name);
    make_external(description.text, shape);
    return description;
}

struct description describe_type(const char *descriptor)
{
    struct description description = { "" };
    size_t dimensions = strspn(descriptor, "[");
    const char *element = descriptor + dimensions;
    if (*element == 'L')
        append(&description, "%.*s", (int)strcspn(element + 1, ";"), element + 1);
    else
        append(&description, "%s", shape_primitive(*element)->name);
    while (dimensions--)
        append(&description, "[]");
    text_replace(description.text, '/', '.');
    return description;
}

struct description describe_signature(const struct shape *holder, const char *name, const char *descriptor)
{
    struct description description = { "'" };
    append(&description, "%s ", describe_type(descriptor_result(descriptor)).text);
    if (holder)
        append(&description, "%s.", describe_class(holder).text);
    append(&description, "%s(", name);
    for (const char *type = descriptor + 1; *type != ')'; type = descriptor_skip(type))
        append(&description, "%s%s", type == descriptor + 1 ? "" : ", ", describe_type(type).text);
    append(&description, ")'");
    return description;
}

struct description describe_method(const struct method *method)
{
    return describe_signature(method->holder, method_name(method), method_descriptor(method));
}

struct description describe_loader(struct thread *self, handle loader)
{
    struct description description = { "" };
    handle name = loader ? field_get(self, loader, known.ClassLoader_nameAndId) : NULL;
    if (name)
        append_string(&description, self, name);
    else
        append(&description, "%s", loader ? describe_class(shape_of(self, loader)).text : "'bootstrap'");
    return description;
}

struct description describe_module(struct thread *self, const struct shape *shape)
{
    handle module = class_module(self, shape);
    handle name = module ? field_get(self, module, known.Module_name) : NULL;
    struct description description = { "" };
    append(&description, "%s", !module ? "module java.base" : name ? "module " : "unnamed module");
    if (name)
        append_string(&description, self, name);
    return description;
}

static void append_place(struct description *description, struct thread *self, const struct shape *shape)
{
    append(description, " in %s", describe_module(self, shape).text);
    handle module = shape->flags & SHAPE_TRUSTED ? NULL : class_module(self, shape);
    handle version = module ? field_get(self, module, known.Module_vm_version) : NULL;
    if (version) {
        append(description, "@");
        append_string(description, self, version);
    }
    append(description, " of loader %s", describe_loader(self, class_loader(self, shape)).text);
}

struct description describe_origin(struct thread *self, const struct shape *shape)
{
    struct description description = describe_class(shape);
    append(&description, " is");
    append_place(&description, self, shape);
    return description;
}

struct description describe_origins(struct thread *self, const struct shape *first, const struct shape *second)
{
    if (deref(class_module(self, first)) != deref(class_module(self, second))) {
        struct description description = describe_origin(self, first);
        append(&description, "; %s", describe_origin(self, second).text);
        return description;
    }
    struct description description = describe_class(first);
    append(&description, " and %s are", describe_class(second).text);
    append_place(&description, self, second);
    return description;
}

struct description describe_lineage(struct thread *self, const struct shape *shape)
{
    struct description description = describe_origin(self, shape);
    handle loader = class_loader(self, shape);
    if (!loader_is_built_in(self, loader))
        append(&description, ", parent loader %s",
               describe_loader(self, field_get(self, loader, known.ClassLoader_parent)).text);
    return description;
}

static void append_broken_nest(struct description *description, struct thread *self, const struct shape *shape)
{
    const struct classfile *file = shape->file;
    if (!file || !file->nest_host || shape->flags & SHAPE_HIDDEN)
        return;
    HANDLE_SCOPE(self);
    handle settled = field_get(self, class_mirror(self, shape), known.Class_vm_nest_host);
    if (!settled || mirror_shape(self, settled) != shape)
        return;
    const char *host_name = file->constants[file->nest_host].text;
    handle error = class_recorded_failure(self, shape, file->nest_host);
    const struct shape *host =
        *host_name == '[' ? NULL : loader_find_loaded(self, class_loader(self, shape), host_name);
    if (!error && !host)
        return;
    append(description, *description->text ? ", " : ", (");
    if (!error) {
        append(description, "Type %s (loader: %s) is not a nest member of type %s (loader: %s): %s",
               describe_class(shape).text, describe_loader(self, class_loader(self, shape)).text,
               describe_class(host).text, describe_loader(self, class_loader(self, host)).text,
               class_same_package(self, shape, host) ? "current type is not listed as a nest member"
                                                     : "types are in different packages");
        return;
    }
    struct description external = { "" };
    append(&external, "%s", host_name);
    append(description, "Nest host resolution of %s with host %s failed: %s", describe_class(shape).text,
           text_replace(external.text, '/', '.'), describe_class(shape_of(self, error)).text);
    handle message = field_get(self, error, known.Throwable_detailMessage);
    if (message) {
        append(description, ": ");
        append_string(description, self, message);
    }
}

struct description describe_broken_nests(struct thread *self, const struct shape *first, const struct shape *second)
{
    struct description description = { "" };
    append_broken_nest(&description, self, first);
    append_broken_nest(&description, self, second);
    if (*description.text)
        append(&description, ")");
    return description;
}

const char *describe_kind(const struct shape *shape)
{
    return shape_is_interface(shape) ? "interface" : shape->access & ACC_ABSTRACT ? "abstract class" : "class";
}
