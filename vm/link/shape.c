/* Questions about shapes: subtyping, and finding and selecting members. */
#include "vm/link/known.h"
#include "vm/link/shape_build.h"

#include <string.h>

const struct interface_entry *shape_find_interface(const struct shape *shape, const struct shape *interface)
{
    const struct interface_entry *entry = &shape->interface_table[interface->interface_hash & shape->interface_mask];
    for (; entry->interface; entry++)
        if (entry->interface == interface)
            return entry;
    return NULL;
}

bool shape_is_subtype(const struct shape *sub, const struct shape *super)
{
    while (sub != super && sub->kind == SHAPE_REFERENCE_ARRAY && super->kind == SHAPE_REFERENCE_ARRAY) {
        sub = sub->component;
        super = super->component;
    }
    if (sub == super)
        return true;
    if (shape_is_in_display(super))
        return sub->display[super->depth] == super;
    if (shape_is_interface(super))
        return shape_find_interface(sub, super) != NULL;
    while (sub->depth > super->depth)
        sub = sub->super;
    return sub == super;
}

struct shape *shape_element(const struct shape *shape)
{
    while (shape->component)
        shape = shape->component;
    return (struct shape *)shape;
}

unsigned type_shift(char type)
{
    switch (type) {
    case 'Z':
    case 'B':
        return 0;
    case 'C':
    case 'S':
        return 1;
    case 'J':
    case 'D':
        return 3;
    default:
        return 2;
    }
}

static bool member_is(const struct member_info *member, const char *name, const char *descriptor)
{
    return member->name[0] == name[0] && strcmp(member->name, name) == 0 &&
           (!descriptor || strcmp(member->descriptor, descriptor) == 0);
}

struct field *shape_declared_field(const struct shape *shape, const char *name, const char *descriptor)
{
    for (uint32_t i = 0; shape->file && i < shape->file->field_count; i++)
        if (member_is(&shape->file->fields[i], name, descriptor))
            return &shape->fields[i];
    return NULL;
}

struct field *shape_lookup_field(const struct shape *shape, const char *name, const char *descriptor)
{
    for (; shape; shape = shape->super) {
        struct field *field = shape_declared_field(shape, name, descriptor);
        for (uint32_t i = 0; !field && i < shape->interface_count; i++) {
            const struct shape *interface = shape->interfaces[i];
            field = shape_declared_field(interface, name, descriptor);
            for (uint32_t j = 0; !field && j < interface->all_interface_count; j++)
                field = shape_declared_field(interface->all_interfaces[j], name, descriptor);
        }
        if (field)
            return field;
    }
    return NULL;
}

struct method_key method_key(const char *name, const char *descriptor)
{
    return (struct method_key){ name, descriptor, hash_text(name) * 31 + hash_text(descriptor) };
}

struct method *shape_find_method(const struct shape *shape, struct method_key key)
{
    for (uint32_t at = key.hash; shape->method_count; at++) {
        uint16_t position = shape->method_index[at & shape->method_mask];
        if (!position)
            break;
        struct method *method = &shape->methods[position - 1];
        if (method->name_hash == key.hash && member_is(&method->info->member, key.name, key.descriptor))
            return method;
    }
    return NULL;
}

struct method *shape_declared_method(const struct shape *shape, const char *name, const char *descriptor)
{
    if (descriptor)
        return shape_find_method(shape, method_key(name, descriptor));
    for (uint32_t i = 0; i < shape->method_count; i++)
        if (member_is(&shape->methods[i].info->member, name, NULL))
            return &shape->methods[i];
    return NULL;
}

static struct method *inheritable_method(const struct shape *interface, struct method_key key)
{
    struct method *method = shape_find_method(interface, key);
    return method && !(method->access & (ACC_PRIVATE | ACC_STATIC)) ? method : NULL;
}

static bool is_most_specific(const struct shape *shape, const struct method *method, struct method_key key)
{
    for (uint32_t i = 0; i < shape->all_interface_count; i++) {
        const struct shape *other = shape->all_interfaces[i];
        if (other != method->holder && shape_find_interface(other, method->holder) && inheritable_method(other, key))
            return false;
    }
    return true;
}

struct interface_choice shape_choose_interface_method(const struct shape *shape, struct method_key key)
{
    struct interface_choice choice = { 0 };
    for (uint32_t i = 0; i < shape->all_interface_count && !choice.rival; i++) {
        struct method *method = inheritable_method(shape->all_interfaces[i], key);
        if (!method || (choice.method && method->access & ACC_ABSTRACT) || !is_most_specific(shape, method, key))
            continue;
        if (!choice.method || choice.method->access & ACC_ABSTRACT)
            choice.method = method;
        else
            choice.rival = method;
    }
    return choice;
}

struct method *shape_lookup_method(const struct shape *shape, const char *name, const char *descriptor)
{
    struct method_key key = descriptor ? method_key(name, descriptor) : (struct method_key){ 0 };
    const struct shape *at = shape;
    do {
        struct method *method = descriptor ? shape_find_method(at, key) : shape_declared_method(at, name, NULL);
        /* An interface inherits only Object's public instance methods. */
        if (method &&
            (at == shape || !shape_is_interface(shape) || (method->access & (ACC_PUBLIC | ACC_STATIC)) == ACC_PUBLIC))
            return method;
        at = at->super;
    } while (at);
    for (uint32_t i = 0; !key.name && i < shape->all_interface_count; i++) {
        struct method *method = shape_declared_method(shape->all_interfaces[i], name, NULL);
        if (method)
            key = method_key_of(method);
    }
    return key.name ? shape_choose_interface_method(shape, key).method : NULL;
}

struct method *shape_select_method(const struct shape *receiver, struct method *resolved)
{
    if (resolved->dispatch == DISPATCH_DIRECT)
        return resolved;
    if (resolved->dispatch == DISPATCH_VTABLE)
        return receiver->vtable[resolved->table_index];
    const struct interface_entry *entry = shape_find_interface(receiver, resolved->holder);
    return entry && entry->methods ? entry->methods[resolved->table_index] : NULL;
}
