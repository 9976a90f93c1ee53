/* Making shapes. Private to link/. */
#pragma once

#include "vm/link/shape.h"

/* Far above any real hierarchy, and low enough that tables and walks stay small. */
enum { MAX_CLASS_DEPTH = 4096, MAX_SUPERINTERFACES = 4096 };

/* All that a shape depends on, beside the bytes of its file. */
struct shape_recipe {
    struct shape *super;
    struct shape **interfaces;
    const struct shape *package_mate;
    struct shape *original;
    const char *hidden_name; /* NULL unless it is hidden */
    uint16_t flags;          /* SHAPE_HIDDEN, SHAPE_TRUSTED, SHAPE_BOOT */
};

/* Takes over `file`. NULL with `error` set. */
struct shape *shape_build(struct classfile *file, const struct shape_recipe *recipe, struct class_error *error);
/* NULL when memory is short. */
struct shape *shape_build_array(struct shape *component);
struct shape *shape_build_primitive(char type, const char *name);
void shape_destroy(struct shape *shape);

/* Steps of building; false when memory is short, or with `error` set. */
bool shape_lay_out(struct shape *shape);
bool shape_gather_interfaces(struct shape *shape);
bool shape_build_vtable(struct shape *shape, struct class_error *error);
bool shape_build_itables(struct shape *shape);
/* The length of the vtable of a class that is yet to be built, or a little more. */
uint32_t shape_vtable_bound(const struct classfile *file, const struct shape *super);
unsigned injected_field_count(const char *class_name);

struct method_key {
    const char *name, *descriptor;
    uint32_t hash;
};

struct method_key method_key(const char *name, const char *descriptor);
struct method *shape_find_method(const struct shape *shape, struct method_key key);

static inline struct method_key method_key_of(const struct method *method)
{
    return (struct method_key){ method_name(method), method_descriptor(method), method->name_hash };
}

/* Among the maximally specific superinterface methods (JVMS 5.4.3.3): one with a body if there is any, and a second
 * such one as its rival. */
struct interface_choice {
    struct method *method, *rival;
};

struct interface_choice shape_choose_interface_method(const struct shape *shape, struct method_key key);

/* The length of the package in a class's name. */
size_t package_length(const char *name);
