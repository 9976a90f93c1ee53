#include "vm/link/redefine.h"

#include "vm/base/low_memory.h"
#include "vm/jit/jit.h"
#include "vm/link/linkage.h"
#include "vm/link/shape_cache.h"
#include "vm/runtime/exceptions.h"

#include <string.h>

static bool is_same_member(const struct member_info *first, const struct member_info *second)
{
    return strcmp(first->name, second->name) == 0 && strcmp(first->descriptor, second->descriptor) == 0 &&
           first->access == second->access;
}

static bool has_same_supertypes(const struct shape *shape, const struct classfile *file)
{
    if (file->interfaces.count != shape->interface_count ||
        strcmp(file->super_class ? file->constants[file->super_class].text : "",
               shape->super ? shape->super->name : "") != 0)
        return false;
    for (uint32_t i = 0; i < shape->interface_count; i++)
        if (strcmp(file->constants[file->interfaces.items[i]].text, shape->interfaces[i]->name) != 0)
            return false;
    return true;
}

/* What the file would change beside code, in HotSpot's words, or NULL. */
static const char *find_change(const struct shape *shape, const struct classfile *file)
{
    if (!has_same_supertypes(shape, file))
        return "attempted to change superclass or interfaces";
    if ((file->access ^ shape->access) & ~ACC_SUPER)
        return "attempted to change the class modifiers";
    bool same_fields = file->field_count == shape->file->field_count;
    for (uint32_t i = 0; same_fields && i < file->field_count; i++)
        same_fields = is_same_member(&file->fields[i], &shape->file->fields[i]);
    if (!same_fields)
        return "attempted to change the schema (add/remove fields)";
    for (uint32_t i = 0; i < file->method_count; i++) {
        const struct member_info *member = &file->methods[i].member;
        const struct method *old = shape_declared_method(shape, member->name, member->descriptor);
        if (!old)
            return "attempted to add a method";
        if (old->access != member->access)
            return "attempted to change method modifiers";
    }
    return file->method_count == shape->method_count ? NULL : "attempted to delete a method";
}

static struct shape *build_bodies(struct thread *self, struct shape *shape, struct bytes bytes)
{
    struct class_error error;
    struct shape_request request = { .bytes = bytes, .name = shape->name, .parse_options = CLASSFILE_PREVIEW };
    if (!shape_request_open(&request, &error))
        return throw_new(self, error.type, "%s", error.message);
    const char *change = find_change(shape, request.file);
    struct shape_recipe recipe = {
        .super = shape->super, .interfaces = shape->interfaces, .package_mate = shape->package_mate, .original = shape
    };
    struct shape *bodies = NULL;
    if (strcmp(request.file->name, shape->name) != 0) {
        throw_new(self, "java/lang/NoClassDefFoundError", "class names don't match");
    } else if (change) {
        throw_new(self, "java/lang/UnsupportedOperationException", "class redefinition failed: %s", change);
    } else {
        bodies = shape_request_claim(&request, &recipe, self->base, &error);
        if (!bodies)
            throw_new(self, error.type, "%s", error.message);
    }
    shape_request_close(&request);
    return bodies;
}

/* It is listed among the isolate's classes, and so is dropped when the mirror that it shares dies. */
static bool hold(struct thread *self, struct shape *bodies)
{
    if (isolate_charge_or_throw(self, bodies->bytes, "Metaspace")) {
        struct linkage *linkage = linkage_lock(self);
        bool is_listed = VECTOR_PUSH(&linkage->classes, bodies);
        linkage->unloadable_bytes += is_listed ? bodies->bytes : 0;
        linkage_unlock(self);
        if (is_listed)
            return true;
        isolate_refund(self->isolate, bodies->bytes);
        throw_metaspace(self);
    }
    shape_cache_release(bodies, false);
    return false;
}

struct shape *redefine_prepare(struct thread *self, struct shape *shape, struct bytes bytes)
{
    struct shape *bodies = class_link(self, shape) ? build_bodies(self, shape, bytes) : NULL;
    return bodies && hold(self, bodies) && class_verify(self, bodies) ? bodies : NULL;
}

static bool has_same_constant(const struct classfile *first, const struct classfile *second, unsigned index)
{
    enum constant_tag tag = first->tags[index];
    if (tag != second->tags[index])
        return false;
    if (tag == CONSTANT_UTF8 || tag == CONSTANT_CLASS || tag == CONSTANT_STRING || tag == CONSTANT_METHOD_TYPE)
        return strcmp(first->constants[index].text, second->constants[index].text) == 0;
    return first->constants[index].bits == second->constants[index].bits;
}

/* Tools mostly add constants to a class and keep the old ones, so unchanged code is the same to the byte. */
static bool keeps_constants(const struct classfile *old, const struct classfile *file)
{
    bool same = file->constant_count >= old->constant_count && file->bootstrap_count >= old->bootstrap_count;
    for (unsigned i = 1; same && i < old->constant_count; i++)
        same = has_same_constant(old, file, i);
    for (unsigned i = 0; same && i < old->bootstrap_count; i++) {
        const struct index_list *first = &old->bootstraps[i].arguments, *second = &file->bootstraps[i].arguments;
        same = old->bootstraps[i].handle == file->bootstraps[i].handle && first->count == second->count &&
               (!first->count || memcmp(first->items, second->items, first->count * sizeof *first->items) == 0);
    }
    return same;
}

static bool is_same_code(const struct code_attribute *first, const struct code_attribute *second)
{
    return first->length == second->length && first->handler_count == second->handler_count &&
           memcmp(first->bytecode, second->bytecode, first->length) == 0 &&
           (!first->handler_count ||
            memcmp(first->handlers, second->handlers, first->handler_count * sizeof *first->handlers) == 0);
}

bool redefine_commit(struct thread *self, struct shape *bodies)
{
    struct shape *shape = bodies->original;
    bool is_comparable = keeps_constants(shape->file, bodies->file);
    for (struct method *method = bodies->methods; method < bodies->methods + bodies->method_count; method++) {
        struct method *old = shape_find_method(shape, method_key_of(method));
        if (old->kind != METHOD_BYTECODE)
            continue;
        bool is_changed = !is_comparable || !is_same_code(&old->info->code, &method->info->code);
        if (is_changed && !jit_add_redirect(old))
            return throw_metaspace(self);
        if (old->redirect)
            __atomic_store_n(slot_address(self->base, old->redirect->slot), is_changed ? low_number(method) : 0,
                             __ATOMIC_RELEASE);
    }
    return true;
}
