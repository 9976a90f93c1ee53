/* What each instruction requires of the constant that it names (the linking exceptions of JVMS 6.5). */
#include "vm/link/site.h"

#include "vm/base/low_memory.h"
#include "vm/link/describe.h"
#include "vm/link/linkage.h"
#include "vm/link/precedents.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

#define INCOMPATIBLE "java/lang/IncompatibleClassChangeError"

static struct member_reference read_reference(struct shape *holder, const struct site *site, struct shape *owner)
{
    return (struct member_reference){
        .from = shape_class(holder),
        .owner = owner,
        .name = constant_member_name(holder->file, site->constant),
        .descriptor = constant_member_descriptor(holder->file, site->constant),
    };
}

static struct field *link_field(struct thread *self, struct shape *holder, const struct site *site, struct shape *owner)
{
    struct member_reference reference = read_reference(holder, site, owner);
    struct field *field = resolve_field(self, &reference);
    if (!field)
        return NULL;
    bool is_static = site->kind <= SITE_INITIALISE_STATIC;
    const char *kind = is_static ? "static" : "non-static";
    if (is_static != !!(field->access & ACC_STATIC))
        return throw_new(self, INCOMPATIBLE, "Expected %s field %s.%s", kind, describe_class(reference.owner).text,
                         reference.name);
    if (site->kind == SITE_GET_STATIC || site->kind == SITE_GET_FIELD || !(field->access & ACC_FINAL))
        return field;
    if (field->holder != reference.from)
        return throw_new(
            self, "java/lang/IllegalAccessError",
            "Update to %s final field %s.%s attempted from a different class (%s) than the field's declaring class",
            kind, describe_class(reference.owner).text, reference.name, describe_class(holder).text);
    if (site->kind == SITE_PUT_STATIC || site->kind == SITE_PUT_FIELD)
        return throw_new(
            self, "java/lang/IllegalAccessError",
            "Update to %s final field %s.%s attempted from a different method than the initializer method %s ", kind,
            describe_class(reference.owner).text, reference.name, is_static ? "<clinit>" : "<init>");
    return field;
}

static struct method *link_method(struct thread *self, struct shape *holder, const struct site *site,
                                  struct shape *owner)
{
    struct member_reference reference = read_reference(holder, site, owner);
    bool in_interface = holder->file->tags[site->constant] == CONSTANT_INTERFACE_METHOD;
    if (in_interface != shape_is_interface(reference.owner) &&
        (site->kind == SITE_INVOKE_STATIC || site->kind == SITE_INVOKE_SPECIAL))
        return throw_new(self, INCOMPATIBLE, "Method %s must be %sMethodref constant",
                         describe_signature(reference.owner, reference.name, reference.descriptor).text,
                         in_interface ? "" : "Interface");
    bool is_handle = reference.owner->flags & SHAPE_BOOT && shape_is_subtype(reference.owner, known.MethodHandle);
    struct method *method = is_handle ? resolve_handle_intrinsic(reference.name, reference.descriptor) : NULL;
    if (!method)
        method = resolve_method(self, &reference, in_interface);
    else if (!resolve_check_method_access(self, &reference, method))
        return NULL;
    if (!method)
        return NULL;
    if (site->kind == SITE_INVOKE_STATIC && !(method->access & ACC_STATIC))
        return throw_new(self, INCOMPATIBLE, "Expected static method %s", describe_method(method).text);
    if (site->kind != SITE_INVOKE_STATIC && method->access & ACC_STATIC)
        return throw_new(self, INCOMPATIBLE,
                         site->kind == SITE_INVOKE_VIRTUAL ? "Expecting non-static method %s"
                                                           : "Expected instance not static method %s",
                         describe_method(method).text);
    if (site->kind == SITE_INVOKE_INTERFACE)
        *slot_address(self->base, site->extra) = low_number(reference.owner);
    struct method *selected = site->kind == SITE_INVOKE_SPECIAL ? resolve_special(self, &reference, method) : method;
    if (selected == method)
        precedents_record(self, holder, site, owner, method);
    return selected;
}

static struct shape *link_class(struct thread *self, const struct site *site, struct shape *shape)
{
    if (site->kind == SITE_ARRAY_CLASS)
        return class_array_of(self, shape);
    if (site->kind == SITE_NEW && shape->access & (ACC_INTERFACE | ACC_ABSTRACT))
        return throw_new(self, "java/lang/InstantiationError", "%s", describe_class(shape).text);
    if (site->kind == SITE_NEW && shape == known.Class)
        return throw_new(self, "java/lang/IllegalAccessError", "java.lang.Class");
    return shape;
}

/* While its class is being initialised, the target of a site that needs that waits in `extra`. */
static void *linked_target(struct thread *self, const struct site *site)
{
    slot number = site_initialises(site->kind) ? site->extra : site->slot;
    return low_pointer(__atomic_load_n(slot_address(self->base, number), __ATOMIC_ACQUIRE));
}

static void *link_target(struct thread *self, struct shape *holder, const struct site *site)
{
    unsigned constant = site_class_constant(holder, site);
    struct shape *owner = resolve_class(self, holder, constant);
    if (!owner)
        return NULL;
    precedents_follow(self, holder, constant, owner);
    void *target = linked_target(self, site);
    if (target)
        return target;
    if (site_names_method(site->kind))
        return link_method(self, holder, site, owner);
    target = site->kind <= SITE_NEW ? (void *)link_class(self, site, owner) : link_field(self, holder, site, owner);
    if (target)
        precedents_record(self, holder, site, owner, target);
    return target;
}

static uint64_t publish(struct thread *self, slot number, const void *target)
{
    if (target)
        __atomic_store_n(slot_address(self->base, number), low_number(target), __ATOMIC_RELEASE);
    return low_number(target);
}

static uint64_t link_initialising(struct thread *self, struct shape *holder, const struct site *site)
{
    void *target = linked_target(self, site);
    if (!target)
        target = link_target(self, holder, site);
    if (!publish(self, site->extra, target))
        return 0;
    struct shape *shape = site_declaring_class(site->kind, target);
    if (!class_initialise(self, shape))
        return 0;
    return class_state(self->base, shape) == CLASS_INITIALISED ? publish(self, site->slot, target) : low_number(target);
}

static uint64_t load_constant(struct thread *self, struct shape *holder, const struct site *site)
{
    handle object = dynamic_load_constant(self, holder, site);
    if (site->type == 'L' || thread_failed(self))
        return deref(object);
    jvalue value;
    if (box_open(self, object, &value) != site->type)
        return (uintptr_t)throw_new(self, "java/lang/InternalError", "a dynamic constant has the wrong box");
    return value_to_bits(site->type, value);
}

uint64_t site_resolve(struct thread *self, struct shape *holder, const struct site *site)
{
    if (site->kind == SITE_NUMBER)
        return site->number;
    uint32_t value = __atomic_load_n(slot_address(self->base, site->slot), __ATOMIC_ACQUIRE);
    if (value && site->kind != SITE_DYNAMIC_CONSTANT)
        return value;
    HANDLE_SCOPE(self);
    if (site->kind >= SITE_INVOKE_POLYMORPHIC && site->kind <= SITE_REFERENCE)
        precedents_record_use(self, holder, site);
    if (site->kind >= SITE_REFERENCE)
        return load_constant(self, holder, site);
    if (site->kind >= SITE_INVOKE_POLYMORPHIC)
        return low_number(dynamic_link_site(self, holder, site));
    if (site_initialises(site->kind))
        return link_initialising(self, holder, site);
    return publish(self, site->slot, link_target(self, holder, site));
}
