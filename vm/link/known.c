#include "vm/link/known.h"

#include "vm/link/shape_cache.h"

#include <string.h>

struct known known;

#define AS_CLASS(name, text) { #name, text, &known.name },
static const struct {
    const char *short_name, *name;
    struct shape **shape;
} classes[] = { KNOWN_CLASSES(AS_CLASS) };

#define AS_FIELD(holder, name, descriptor) { &known.holder, #name, &known.holder##_##name },
static const struct {
    struct shape **holder;
    const char *name;
    uint32_t *offset;
} fields[] = { KNOWN_FIELDS(AS_FIELD) };

#define AS_METHOD(holder, name, descriptor) { &known.holder, #name, descriptor, &known.holder##_##name },
static const struct {
    struct shape **holder;
    const char *name, *descriptor;
    struct method **method;
} methods[] = { KNOWN_METHODS(AS_METHOD) };

bool known_class_is_named(const char *short_name, const char *name)
{
    for (unsigned i = 0; i < COUNT_OF(classes); i++)
        if (strcmp(classes[i].short_name, short_name) == 0)
            return strcmp(classes[i].name, name) == 0;
    return false;
}

/* Unlike shape_declared_field, this sees injected fields. */
static uint32_t offset_of(const struct shape *shape, const char *name)
{
    for (uint32_t i = 0; i < shape->field_count; i++)
        if (strcmp(shape->fields[i].info->name, name) == 0)
            return shape->fields[i].offset;
    return 0;
}

char *known_start(void)
{
    struct class_error error;
    for (unsigned i = 0; i < COUNT_OF(classes); i++) {
        *classes[i].shape = shape_cache_boot(classes[i].name, &error);
        if (!*classes[i].shape)
            return format_text("cannot load the JDK's %s: %s", classes[i].name,
                               error.type ? error.message : "not found");
    }
    for (unsigned i = 0; i < COUNT_OF(fields); i++) {
        *fields[i].offset = offset_of(*fields[i].holder, fields[i].name);
        if (!*fields[i].offset)
            return format_text("the JDK's %s has no field %s", (*fields[i].holder)->name, fields[i].name);
    }
    for (unsigned i = 0; i < COUNT_OF(methods); i++) {
        *methods[i].method = shape_declared_method(*methods[i].holder, methods[i].name, methods[i].descriptor);
        if (!*methods[i].method)
            return format_text("the JDK's %s has no method %s", (*methods[i].holder)->name, methods[i].name);
    }
    return shape_cache_make_primitives() && shape_cache_array(known.Object) ? NULL : format_text("out of memory");
}
