#include "vm/link/shape_build.h"

#include "vm/base/low_memory.h"
#include "vm/classfile/bytecode.h"
#include "vm/classfile/descriptor.h"
#include "vm/interp/prepare.h"
#include "vm/jdk/jdk.h"
#include "vm/link/describe.h"
#include "vm/link/known.h"
#include "vm/link/slots.h"
#include "vm/x86/stubs.h"

#include <stdio.h>

/* What a shape takes in tables, slots and the heads of its blocks. */
enum { BOOKKEEPING_BYTES = 512 };

size_t package_length(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) : 0;
}

/* One block holds the shape, its vtable, its fields and its methods. */
static struct shape *allocate(struct shape *super, uint32_t vtable_bound, uint32_t fields, uint32_t methods)
{
    size_t fields_at = sizeof(struct shape) + vtable_bound * sizeof(struct method *);
    size_t methods_at = fields_at + fields * sizeof(struct field);
    size_t bytes = methods_at + methods * sizeof(struct method);
    struct shape *shape = low_alloc(bytes);
    if (!shape)
        return NULL;
    shape->low_bytes = bytes;
    shape->fields = (struct field *)((char *)shape + fields_at);
    shape->methods = (struct method *)((char *)shape + methods_at);
    shape->field_count = fields;
    shape->method_count = methods;
    shape->type = 'L';
    shape->interface_hash = low_number(shape) * 0x9e3779b1U >> 16;
    shape->super = super;
    if (super) {
        shape->depth = super->depth + 1;
        shape->strength = super->strength;
        memcpy((void *)shape->display, (void *)super->display, sizeof shape->display);
    }
    return shape;
}

static bool copy_interfaces(struct shape *shape, struct shape *const *interfaces, uint32_t count)
{
    shape->interface_count = count;
    shape->interfaces = arena_alloc(&shape->arena, count * sizeof(struct shape *));
    for (uint32_t i = 0; shape->interfaces && i < count; i++)
        shape->interfaces[i] = interfaces[i];
    return shape->interfaces != NULL;
}

static enum method_kind kind_of(const struct shape *shape, const struct member_info *member, bool has_bindings)
{
    if (member->access & ACC_NATIVE ||
        (has_bindings && jdk_binds_method(shape->name, member->name, member->descriptor)))
        return METHOD_NATIVE;
    return member->access & ACC_ABSTRACT ? METHOD_ABSTRACT : METHOD_BYTECODE;
}

static bool describe_methods(struct shape *shape)
{
    shape->method_mask = UINT32_MAX >> __builtin_clz(shape->method_count * 2 | 1);
    shape->method_index = arena_alloc(&shape->arena, (shape->method_mask + 1) * sizeof *shape->method_index);
    if (!shape->method_index)
        return false;
    bool has_bindings = shape->flags & SHAPE_TRUSTED && jdk_binds_class(shape->name);
    for (uint32_t i = 0; i < shape->method_count; i++) {
        const struct member_info *member = &shape->file->methods[i].member;
        struct method *method = &shape->methods[i];
        method->holder = shape;
        method->info = &shape->file->methods[i];
        method->access = member->access;
        method->name_hash = method_key(member->name, member->descriptor).hash;
        method->argument_slots = descriptor_parameter_slots(member->descriptor) + !(member->access & ACC_STATIC);
        method->result_type = descriptor_kind(descriptor_result(member->descriptor));
        method->kind = kind_of(shape, member, has_bindings);
        method->entry = stubs.entries[method->kind];
        if (shape_is_interface(shape) && !(member->access & (ACC_ABSTRACT | ACC_STATIC)))
            shape->flags |= SHAPE_HAS_DEFAULTS;
        uint32_t at = method->name_hash;
        while (shape->method_index[at & shape->method_mask])
            at++;
        shape->method_index[at & shape->method_mask] = i + 1;
    }
    return true;
}

static bool is_finalizable(const struct shape *shape)
{
    const struct method *method = shape_declared_method(shape, "finalize", "()V");
    if (!method || method->access & ACC_STATIC)
        return shape->super && shape->super->flags & SHAPE_FINALIZABLE;
    return method->info->code.length != 1 || method->info->code.bytecode[0] != OP_return;
}

static void recognise(struct shape *shape)
{
    static const char *const references[] = {
        [STRENGTH_SOFT] = "java/lang/ref/SoftReference",
        [STRENGTH_WEAK] = "java/lang/ref/WeakReference",
        [STRENGTH_FINAL] = "java/lang/ref/FinalReference",
        [STRENGTH_PHANTOM] = "java/lang/ref/PhantomReference",
    };
    for (unsigned strength = STRENGTH_SOFT; strength < COUNT_OF(references); strength++)
        if (strcmp(shape->name, references[strength]) == 0)
            shape->strength = strength;
    if (strcmp(shape->name, "java/lang/Class") == 0)
        shape->kind = SHAPE_MIRROR;
}

static bool name_shape(struct shape *shape, const char *hidden_name)
{
    shape->name = shape->file->name;
    if (hidden_name) {
        AUTO_FREE char *name = format_text("%s+0x%016x", hidden_name, low_number(shape));
        shape->name = name ? arena_text(&shape->arena, name, strlen(name)) : NULL;
    }
    shape->package = shape->name ? arena_text(&shape->arena, shape->name, package_length(shape->name)) : NULL;
    return shape->package != NULL;
}

static bool check_limits(const struct shape *shape, struct class_error *error)
{
    if (shape->depth <= MAX_CLASS_DEPTH && shape->all_interface_count <= MAX_SUPERINTERFACES)
        return true;
    error->type = "java/lang/LinkageError";
    snprintf(error->message, sizeof error->message, "class %.500s has more than %d superclasses or %d superinterfaces",
             describe_class(shape).text, MAX_CLASS_DEPTH, MAX_SUPERINTERFACES);
    return false;
}

struct shape *shape_build(struct classfile *file, const struct shape_recipe *recipe, struct class_error *error)
{
    error->type = "java/lang/OutOfMemoryError";
    snprintf(error->message, sizeof error->message, "Metaspace");
    bool is_boot = recipe->flags & SHAPE_BOOT;
    struct shape *shape =
        allocate(recipe->super, shape_vtable_bound(file, recipe->super),
                 file->field_count + (is_boot ? injected_field_count(file->name) : 0), file->method_count);
    if (!shape) {
        classfile_free(file);
        return NULL;
    }
    shape->file = file;
    shape->access = file->access;
    shape->flags = recipe->flags;
    shape->package_mate = recipe->package_mate;
    shape->original = recipe->original;
    if (!shape_is_interface(shape) && shape->depth < DISPLAY_DEPTH)
        shape->display[shape->depth] = shape;
    bool done = name_shape(shape, recipe->hidden_name);
    if (done && is_boot)
        recognise(shape);
    done = done && slots_open(shape) && copy_interfaces(shape, recipe->interfaces, file->interfaces.count) &&
           shape_gather_interfaces(shape) && check_limits(shape, error) && shape_lay_out(shape) &&
           describe_methods(shape) && shape_build_vtable(shape, error) &&
           (shape->access & (ACC_INTERFACE | ACC_ABSTRACT) || shape_build_itables(shape));
    if (!done) {
        shape_destroy(shape);
        return NULL;
    }
    if (!shape_is_interface(shape) && is_finalizable(shape))
        shape->flags |= SHAPE_FINALIZABLE;
    shape->bytes = shape->low_bytes + shape->low_bytes / 8 + shape->arena.bytes + file->arena.bytes + BOOKKEEPING_BYTES;
    return shape;
}

static struct shape *finish_fileless(struct shape *shape, bool is_named)
{
    if (is_named && slots_open(shape) && shape_gather_interfaces(shape) && shape_lay_out(shape) &&
        shape_build_vtable(shape, NULL))
        return shape;
    shape_destroy(shape);
    return NULL;
}

struct shape *shape_build_array(struct shape *component)
{
    struct shape *shape = allocate(known.Object, known.Object->vtable_length, 0, 0);
    if (!shape)
        return NULL;
    bool is_primitive = component->kind == SHAPE_PRIMITIVE;
    shape->kind = is_primitive ? SHAPE_PRIMITIVE_ARRAY : SHAPE_REFERENCE_ARRAY;
    shape->component = component;
    shape->element_shift = type_shift(component->type);
    shape->flags = component->flags & (SHAPE_BOOT | SHAPE_TRUSTED);
    shape->access = (component->access & ACC_PUBLIC) | ACC_FINAL | ACC_ABSTRACT;
    shape->package = component->package;
    AUTO_FREE char *name = is_primitive ? format_text("[%c", component->type)
                                        : format_text(component->component ? "[%s" : "[L%s;", component->name);
    shape->name = name ? arena_text(&shape->arena, name, strlen(name)) : NULL;
    struct shape *interfaces[] = { known.Cloneable, known.Serializable };
    return finish_fileless(shape, shape->name && copy_interfaces(shape, interfaces, COUNT_OF(interfaces)));
}

struct shape *shape_build_primitive(char type, const char *name)
{
    struct shape *shape = allocate(NULL, 0, 0, 0);
    if (!shape)
        return NULL;
    shape->kind = SHAPE_PRIMITIVE;
    shape->type = type;
    shape->flags = SHAPE_BOOT | SHAPE_TRUSTED;
    shape->access = ACC_PUBLIC | ACC_FINAL | ACC_ABSTRACT;
    shape->name = name;
    shape->package = "java/lang";
    return finish_fileless(shape, true);
}

void shape_destroy(struct shape *shape)
{
    for (uint32_t i = 0; i < shape->method_count; i++) {
        method_free_prepared(&shape->methods[i]);
        if (shape->methods[i].redirect)
            low_free(shape->methods[i].redirect, sizeof(struct redirect));
        if (shape->methods[i].kind == METHOD_NATIVE)
            free(shape->methods[i].native);
    }
    for (size_t i = 0; i < shape->stand_ins.count; i++)
        low_free(shape->stand_ins.items[i], sizeof(struct method));
    free((void *)shape->stand_ins.items);
    free(shape->verification);
    free(shape->precedents);
    slots_close(shape);
    if (shape->file)
        classfile_free(shape->file);
    arena_free(&shape->arena);
    low_free(shape, shape->low_bytes);
}
