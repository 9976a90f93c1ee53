#include "vm/link/describe.h"

#include "vm/classfile/descriptor.h"
#include "vm/link/class.h"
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

const char *describe_kind(const struct shape *shape)
{
    return shape_is_interface(shape) ? "interface" : shape->access & ACC_ABSTRACT ? "abstract class" : "class";
}
