/* A shape's dispatch tables: overriding (JVMS 5.4.5) and selection (5.4.6), worked out once. */
#include "vm/base/low_memory.h"
#include "vm/link/describe.h"
#include "vm/link/shape_build.h"
#include "vm/x86/stubs.h"

#include <stdio.h>
#include <string.h>

static bool is_virtual(const struct member_info *member)
{
    return !(member->access & (ACC_STATIC | ACC_PRIVATE)) && member->name[0] != '<';
}

static bool is_package_private(const struct method *method)
{
    return !(method->access & (ACC_PUBLIC | ACC_PROTECTED));
}

uint32_t shape_vtable_bound(const struct classfile *file, const struct shape *super)
{
    uint32_t length = super ? super->vtable_length : 0;
    for (uint32_t i = 0; !(file->access & (ACC_INTERFACE | ACC_FINAL)) && i < file->method_count; i++)
        length += is_virtual(&file->methods[i].member);
    return length;
}

static bool is_package_mate(const struct shape *shape, const struct shape *ancestor)
{
    const struct shape *mate = shape->package_mate;
    while (mate && mate->depth > ancestor->depth)
        mate = mate->package_mate;
    return mate && mate == ancestor;
}

/* A method overrides an entry if it may override any method that has held it; before Java 7, only the last counts. */
static bool may_override(const struct shape *shape, uint32_t index)
{
    for (const struct shape *at = shape->super; at && index < at->vtable_length; at = at->super) {
        if (!is_package_private(at->vtable[index]) || is_package_mate(shape, at->vtable[index]->holder))
            return true;
        if (shape->file->major_version < VERSION_INVOKE_DYNAMIC)
            break;
    }
    return false;
}

static bool override_entries(struct shape *shape, struct class_error *error)
{
    for (uint32_t i = 0; i < shape->vtable_length; i++) {
        struct method *inherited = shape->vtable[i], *method = shape_find_method(shape, method_key_of(inherited));
        if (!method || !is_virtual(&method->info->member) || !may_override(shape, i))
            continue;
        if (inherited->access & ACC_FINAL) {
            error->type = "java/lang/IncompatibleClassChangeError";
            snprintf(error->message, sizeof error->message, "class %.200s overrides final method %.200s.%.200s%.300s",
                     describe_class(shape).text, describe_class(inherited->holder).text, method_name(method),
                     method_descriptor(method));
            return false;
        }
        if (shape_is_interface(shape))
            continue;
        inherited->overridden = true;
        shape->vtable[i] = method;
        /* A package-private method gets an entry of its own, which other packages cannot override. */
        if (!is_package_private(method)) {
            method->dispatch = DISPATCH_VTABLE;
            method->table_index = i;
        }
    }
    return true;
}

bool shape_build_vtable(struct shape *shape, struct class_error *error)
{
    if (shape->super) {
        shape->vtable_length = shape->super->vtable_length;
        memcpy((void *)shape->vtable, (void *)shape->super->vtable, shape->vtable_length * sizeof(struct method *));
    }
    if (!override_entries(shape, error))
        return false;
    uint32_t interface_methods = 0;
    for (uint32_t i = 0; i < shape->method_count; i++) {
        struct method *method = &shape->methods[i];
        if (!is_virtual(&method->info->member))
            continue;
        if (shape_is_interface(shape)) {
            method->dispatch = DISPATCH_ITABLE;
            method->table_index = interface_methods++;
            continue;
        }
        /* A final method has an entry too, so that an attempt to override it is seen. */
        if (method->dispatch == DISPATCH_DIRECT && !(shape->access & ACC_FINAL)) {
            method->table_index = shape->vtable_length;
            shape->vtable[shape->vtable_length++] = method;
        }
        method->dispatch = (method->access | shape->access) & ACC_FINAL ? DISPATCH_DIRECT : DISPATCH_VTABLE;
    }
    return true;
}

/* False if it was there already. */
static bool insert_interface(struct interface_entry *table, uint32_t mask, const struct shape *interface)
{
    struct interface_entry *entry = &table[interface->interface_hash & mask];
    for (; entry->interface; entry++)
        if (entry->interface == interface)
            return false;
    entry->interface = interface;
    return true;
}

struct interface_set {
    struct interface_entry *table;
    struct shape **list;
    uint32_t mask, count;
};

static void add_interfaces(struct interface_set *set, struct shape *const *interfaces, uint32_t count)
{
    for (uint32_t i = 0; i < count && set->count <= MAX_SUPERINTERFACES; i++)
        if (insert_interface(set->table, set->mask, interfaces[i]))
            set->list[set->count++] = interfaces[i];
}

static uint32_t mask_for(uint32_t count)
{
    return count ? UINT32_MAX >> __builtin_clz(count * 2 - 1) : 0;
}

static bool list_interfaces(struct shape *shape, struct arena *scratch)
{
    size_t bound = shape->super ? shape->super->all_interface_count : 0;
    for (uint32_t i = 0; i < shape->interface_count; i++)
        bound += 1 + shape->interfaces[i]->all_interface_count;
    bound = LESSER(bound, MAX_SUPERINTERFACES + 1);
    struct interface_set set = { .mask = mask_for(bound) };
    set.table = arena_alloc(scratch, (set.mask + 2 + bound) * sizeof *set.table);
    set.list = arena_alloc(scratch, bound * sizeof(struct shape *));
    if (!set.table || !set.list)
        return false;
    for (uint32_t i = 0; i < shape->interface_count; i++) {
        add_interfaces(&set, &shape->interfaces[i], 1);
        add_interfaces(&set, shape->interfaces[i]->all_interfaces, shape->interfaces[i]->all_interface_count);
    }
    if (shape->super)
        add_interfaces(&set, shape->super->all_interfaces, shape->super->all_interface_count);
    shape->all_interface_count = set.count;
    shape->all_interfaces = arena_alloc(&shape->arena, set.count * sizeof(struct shape *));
    if (shape->all_interfaces)
        memcpy((void *)shape->all_interfaces, (void *)set.list, set.count * sizeof(struct shape *));
    return shape->all_interfaces != NULL;
}

static bool hash_interfaces(struct shape *shape, struct arena *scratch)
{
    uint32_t count = shape->all_interface_count + shape_is_interface(shape), mask = mask_for(count);
    struct interface_entry *table = arena_alloc(scratch, (mask + 2 + count) * sizeof *table);
    if (!table)
        return false;
    if (shape_is_interface(shape))
        insert_interface(table, mask, shape);
    for (uint32_t i = 0; i < shape->all_interface_count; i++)
        insert_interface(table, mask, shape->all_interfaces[i]);
    uint32_t last = mask;
    while (table[last].interface)
        last++;
    shape->interface_mask = mask;
    shape->interface_table = arena_alloc(&shape->arena, (last + 1) * sizeof *table);
    return shape->interface_table && memcpy(shape->interface_table, table, last * sizeof *table);
}

bool shape_gather_interfaces(struct shape *shape)
{
    struct arena scratch = { 0 };
    bool done = list_interfaces(shape, &scratch) && hash_interfaces(shape, &scratch);
    arena_free(&scratch);
    return done;
}

static struct method *stand_in(struct shape *shape, const struct method *model, enum method_kind kind)
{
    struct method *method = low_alloc(sizeof *method);
    if (!method)
        return NULL;
    if (!VECTOR_PUSH(&shape->stand_ins, method)) {
        low_free(method, sizeof *method);
        return NULL;
    }
    *method = *model;
    method->prepared = NULL;
    method->jit = NULL;
    method->entry_slot_offset = 0;
    method->kind = kind;
    method->entry = stubs.entries[kind];
    return method;
}

static struct method *select_implementation(struct shape *shape, struct method *declared)
{
    struct method_key key = method_key_of(declared);
    for (const struct shape *at = shape; at; at = at->super) {
        struct method *method = shape_find_method(at, key);
        if (method && is_virtual(&method->info->member))
            return method->access & ACC_PUBLIC ? method : stand_in(shape, method, METHOD_INACCESSIBLE);
    }
    struct interface_choice choice = shape_choose_interface_method(shape, key);
    return choice.rival ? stand_in(shape, choice.method, METHOD_CONFLICT) : choice.method;
}

bool shape_build_itables(struct shape *shape)
{
    for (uint32_t i = 0; i < shape->all_interface_count; i++) {
        const struct shape *interface = shape->all_interfaces[i];
        uint32_t count = 0;
        for (uint32_t j = 0; j < interface->method_count; j++)
            count += interface->methods[j].dispatch == DISPATCH_ITABLE;
        struct method **methods = arena_alloc(&shape->arena, count * sizeof(struct method *));
        if (!methods)
            return false;
        ((struct interface_entry *)shape_find_interface(shape, interface))->methods = methods;
        for (uint32_t j = 0; j < interface->method_count; j++) {
            struct method *declared = &interface->methods[j];
            if (declared->dispatch != DISPATCH_ITABLE)
                continue;
            struct method *selected = methods[declared->table_index] = select_implementation(shape, declared);
            if (!selected)
                return false;
            if (selected != declared)
                declared->overridden = true;
        }
    }
    return true;
}
