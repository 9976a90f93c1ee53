/* Resolving classes, fields and methods. */
#include "vm/link/resolve.h"

#include "vm/link/describe.h"
#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/link/shape_build.h"
#include "vm/runtime/exceptions.h"

#include <string.h>

bool resolution_failed_before(struct thread *self, const struct shape *from, int32_t key)
{
    HANDLE_SCOPE(self);
    handle error = class_recorded_failure(self, from, key);
    if (error)
        throw_object(self, error);
    return error != NULL;
}

void resolution_has_failed(struct thread *self, const struct shape *from, int32_t key)
{
    HANDLE_SCOPE(self);
    handle error = exception_is(self, known.LinkageError) ? exception_take(self) : NULL;
    if (!error)
        return;
    class_record_failure(self, from, key, error, NULL);
    if (!thread_failed(self))
        resolution_failed_before(self, from, key);
}

bool resolve_check_class_access(struct thread *self, struct shape *from, struct shape *target)
{
    return access_to_class(self, from, target) || throw_inaccessible_class(self, from, target, NULL);
}

/* All threads must see one outcome (JVMS 5.4.3): a failure stands only if it is recorded before the class is loaded. */
static struct shape *load_or_record_failure(struct thread *self, struct shape *from, unsigned constant)
{
    const char *name = from->file->constants[constant].text;
    handle loader = class_loader(self, from);
    struct shape *shape = loader_load(self, loader, name);
    if (!shape && exception_is(self, known.LinkageError)) {
        handle error = exception_take(self);
        struct table_key loaded = { .owner = loader_number(self, loader), .name = name };
        if (error)
            class_record_failure(self, from, (int32_t)constant, error, &loaded);
        shape = thread_failed(self) ? NULL : loader_find_loaded(self, loader, name);
    }
    return thread_failed(self) || resolution_failed_before(self, from, (int32_t)constant) ? NULL : shape;
}

struct shape *resolve_class(struct thread *self, struct shape *from, unsigned constant)
{
    if (constant == from->file->this_class)
        return shape_class(from);
    if (resolution_failed_before(self, from, (int32_t)constant))
        return NULL;
    HANDLE_SCOPE(self);
    struct shape *shape = load_or_record_failure(self, from, constant);
    if (!shape)
        return NULL;
    if (resolve_check_class_access(self, from, shape))
        return shape;
    resolution_has_failed(self, from, (int32_t)constant);
    return NULL;
}

static const char *describe_access(uint16_t access)
{
    return access & ACC_PRIVATE ? "private " : access & ACC_PROTECTED ? "protected " : "";
}

static struct description describe_nest_faults(struct thread *self, const struct shape *from,
                                               const struct shape *holder, uint16_t access)
{
    return access & ACC_PRIVATE ? describe_broken_nests(self, from, holder) : (struct description){ "" };
}

static bool may_access(struct thread *self, const struct member_reference *reference, struct shape *holder,
                       uint16_t access)
{
    return !reference->from || reference->skip_access ||
           access_to_member(self, reference->from, reference->owner, holder, access);
}

static bool constrain(struct thread *self, const struct member_reference *reference, const struct shape *holder)
{
    AUTO_FREE char *name = NULL;
    const struct shape *from = reference->from;
    if (!from || constraints_add(self, from, holder, reference->descriptor, &name))
        return true;
    if (!name)
        return false;
    struct description own_loader = describe_loader(self, class_loader(self, from));
    struct description other_loader = describe_loader(self, class_loader(self, holder));
    if (*reference->descriptor != '(')
        return throw_new(
            self, "java/lang/LinkageError",
            "loader constraint violation: when resolving field \"%s\" of type %s, the class loader %s of the "
            "current class, %s, and the class loader %s for the field's defining %s, %s, have different Class "
            "objects for type %s (%s; %s)",
            reference->name, name, own_loader.text, describe_class(from).text, other_loader.text, describe_kind(holder),
            describe_class(holder).text, name, describe_lineage(self, from).text, describe_lineage(self, holder).text);
    return throw_new(
        self, "java/lang/LinkageError",
        "loader constraint violation: when resolving %smethod %s the class loader %s of the current class, %s, "
        "and the class loader %s for the method's defining class, %s, have different Class objects for the type "
        "%s used in the signature (%s; %s)",
        shape_is_interface(reference->owner) ? "interface " : "",
        describe_signature(reference->owner, reference->name, reference->descriptor).text, own_loader.text, from->name,
        other_loader.text, holder->name, name, describe_lineage(self, from).text, describe_lineage(self, holder).text);
}

struct field *resolve_field(struct thread *self, const struct member_reference *reference)
{
    struct field *field = shape_lookup_field(reference->owner, reference->name, reference->descriptor);
    if (!field)
        return throw_new(self, "java/lang/NoSuchFieldError", "Class %s does not have member field '%s %s'",
                         describe_class(reference->owner).text, describe_type(reference->descriptor).text,
                         reference->name);
    if (may_access(self, reference, field->holder, field->access))
        return constrain(self, reference, field->holder) ? field : NULL;
    if (thread_failed(self))
        return NULL;
    return throw_new(self, "java/lang/IllegalAccessError", "class %s tried to access %sfield %s.%s (%s)%s",
                     describe_class(reference->from).text, describe_access(field->access),
                     describe_class(field->holder).text, reference->name,
                     describe_origins(self, reference->from, field->holder).text,
                     describe_nest_faults(self, reference->from, field->holder, field->access).text);
}

bool resolve_check_method_access(struct thread *self, const struct member_reference *reference,
                                 const struct method *method)
{
    bool is_array_clone = shape_is_array(reference->owner) && strcmp(reference->name, "clone") == 0;
    if (is_array_clone || may_access(self, reference, method->holder, method->access))
        return true;
    return !thread_failed(self) &&
           throw_new(self, "java/lang/IllegalAccessError", "class %s tried to access %s%smethod %s (%s)%s",
                     describe_class(reference->from).text, method->access & ACC_ABSTRACT ? "abstract " : "",
                     describe_access(method->access), describe_method(method).text,
                     describe_origins(self, reference->from, method->holder).text,
                     describe_nest_faults(self, reference->from, method->holder, method->access).text);
}

struct method *resolve_method(struct thread *self, const struct member_reference *reference, bool in_interface)
{
    struct shape *owner = reference->owner;
    if (shape_is_interface(owner) != in_interface)
        return throw_new(self, "java/lang/IncompatibleClassChangeError",
                         in_interface ? "Found class %s, but interface was expected"
                                      : "Found interface %s, but class was expected",
                         describe_class(owner).text);
    struct method *method = shape_lookup_method(owner, reference->name, reference->descriptor);
    if (!method || (reference->name[0] == '<' && method->holder != owner))
        return throw_new(self, "java/lang/NoSuchMethodError", "%s",
                         describe_signature(owner, reference->name, reference->descriptor).text);
    return resolve_check_method_access(self, reference, method) && constrain(self, reference, method->holder) ? method
                                                                                                              : NULL;
}

struct method *resolve_special(struct thread *self, const struct member_reference *reference, struct method *resolved)
{
    const struct shape *from = reference->from, *start = reference->owner;
    if (reference->name[0] == '<' || resolved->access & ACC_PRIVATE)
        return resolved;
    if (from && from != start && !shape_is_interface(start) && shape_is_subtype(from, start))
        start = from->super;
    struct method_key key = method_key_of(resolved);
    struct method *method = NULL;
    for (const struct shape *at = start; at && !method; at = at->super) {
        method = shape_find_method(at, key);
        if (method && (method->access & ACC_STATIC ||
                       (shape_is_interface(start) && at != start && !(method->access & ACC_PUBLIC))))
            method = NULL;
    }
    if (!method) {
        struct interface_choice choice = shape_choose_interface_method(start, key);
        if (choice.rival)
            return throw_new(self, "java/lang/IncompatibleClassChangeError", "Conflicting default methods: %s.%s %s.%s",
                             choice.method->holder->name, key.name, choice.rival->holder->name, key.name);
        method = choice.method ? choice.method : resolved;
    }
    if (method->kind == METHOD_ABSTRACT)
        return throw_new(self, "java/lang/AbstractMethodError", "%s", describe_method(method).text);
    return method == resolved || constrain(self, reference, method->holder) ? method : NULL;
}
