/* MethodHandleNatives: ties a MemberName to its struct method or struct field. Its `clazz` keeps that loaded. */
#include "vm/jdk/internal.h"
#include "vm/link/resolve.h"

#include <stdio.h>

/* MemberName.flags, above the access flags. */
enum member_flag {
    MEMBER_METHOD = 0x10000,
    MEMBER_CONSTRUCTOR = 0x20000,
    MEMBER_FIELD = 0x40000,
    MEMBER_CALLER_SENSITIVE = 0x100000,
    MEMBER_TRUSTED_FINAL = 0x200000,
    MEMBER_HIDDEN = 0x400000,
    MEMBER_KIND_SHIFT = 24,
    MEMBER_KIND_MASK = 15,
};

enum { LOOKUP_UNCONDITIONAL = 0x20 };

#define INCOMPATIBLE "java/lang/IncompatibleClassChangeError"

static jint member_flags(struct thread *self, handle member)
{
    return FIELD(self, member, known.MemberName_flags, jint);
}

static enum reference_kind member_kind(struct thread *self, handle member)
{
    return member_flags(self, member) >> MEMBER_KIND_SHIFT & MEMBER_KIND_MASK;
}

static void *member_target(struct thread *self, handle member)
{
    return low_pointer(FIELD(self, member, known.MemberName_vm_member, uint32_t));
}

static void member_set(struct thread *self, handle member, const void *target, const struct shape *holder, jint flags,
                       enum reference_kind kind)
{
    FIELD(self, member, known.MemberName_flags, jint) = flags | (jint)kind << MEMBER_KIND_SHIFT;
    FIELD(self, member, known.MemberName_vm_member, uint32_t) = low_number(target);
    field_set(self, member, known.MemberName_clazz, class_mirror(self, holder));
}

int32_t member_method_flags(const struct method *method)
{
    const struct member_info *info = &method->info->member;
    jint access = method->kind >= METHOD_INVOKE_BASIC ? info->access & ~ACC_VARARGS : info->access;
    return access | (method_is_constructor(method) ? MEMBER_CONSTRUCTOR : MEMBER_METHOD) |
           (info->annotated & ANNOTATED_CALLER_SENSITIVE ? MEMBER_CALLER_SENSITIVE : 0) |
           (method_is_hidden(method) ? MEMBER_HIDDEN : 0);
}

/* `owner` is the class through which the method was found. */
static void set_method(struct thread *self, handle member, struct method *method, const struct shape *owner,
                       bool dispatches)
{
    const struct shape *holder = method->holder;
    enum reference_kind kind = REF_INVOKE_VIRTUAL;
    if (method->access & ACC_STATIC)
        kind = REF_INVOKE_STATIC;
    else if (!dispatches || method->dispatch == DISPATCH_DIRECT)
        kind = REF_INVOKE_SPECIAL;
    else if (shape_is_interface(holder) && shape_is_interface(owner))
        kind = REF_INVOKE_INTERFACE;
    else if (shape_is_interface(holder))
        holder = owner; /* to the library, a virtual call is of a class's method */
    member_set(self, member, method, holder, member_method_flags(method), kind);
}

handle member_new(struct thread *self, struct method *method, handle type)
{
    handle name = optional_string(self, method_name(method));
    handle member = boot_object_new(self, "java/lang/invoke/MemberName");
    if (!member)
        return NULL;
    field_set(self, member, known.MemberName_name, name);
    field_set(self, member, known.MemberName_type, type);
    set_method(self, member, method, method->holder, false);
    return member;
}

static void set_field(struct thread *self, handle member, struct field *field, bool is_setter)
{
    enum reference_kind getter = field->access & ACC_STATIC ? REF_GET_STATIC : REF_GET_FIELD;
    jint flags = field->access | MEMBER_FIELD | (field_is_trusted_final(field) ? MEMBER_TRUSTED_FINAL : 0);
    member_set(self, member, field, field->holder, flags,
               is_setter ? getter + (REF_PUT_FIELD - REF_GET_FIELD) : getter);
}

static void init_member(struct thread *self, handle member, handle reflected)
{
    if (shape_of(self, reflected) == known.Field) {
        set_field(self, member, reflected_field(self, reflected), false);
        field_set(self, member, known.MemberName_name, field_get(self, reflected, known.Field_name));
        field_set(self, member, known.MemberName_type, field_get(self, reflected, known.Field_type));
        return;
    }
    struct method *method = reflected_method(self, reflected);
    if (!resolve_is_polymorphic(method->holder, method_name(method)))
        set_method(self, member, method, method->holder, !method_is_constructor(method));
}

static void expand_member(struct thread *self, handle member)
{
    void *target = member_target(self, member);
    if (!target) {
        throw_new(self, ILLEGAL_ARGUMENT, "nothing to expand");
        return;
    }
    bool is_field = member_flags(self, member) & MEMBER_FIELD;
    const struct field *field = target;
    const struct method *method = target;
    const struct member_info *info = is_field ? field->info : &method->info->member;
    if (!FIELD(self, member, known.MemberName_clazz, ref))
        field_set(self, member, known.MemberName_clazz, class_mirror(self, is_field ? field->holder : method->holder));
    if (!FIELD(self, member, known.MemberName_name, ref))
        field_set(self, member, known.MemberName_name, string_interned(self, info->name));
    if (!FIELD(self, member, known.MemberName_type, ref))
        field_set(self, member, known.MemberName_type, optional_string(self, info->descriptor));
}

static void print_descriptor(struct thread *self, FILE *out, ref mirror)
{
    const struct shape *shape = mirror_shape(self, (handle)&mirror);
    if (shape->kind == SHAPE_PRIMITIVE)
        fputc(shape->type, out);
    else
        fprintf(out, shape_is_array(shape) ? "%s" : "L%s;", shape->name);
}

/* `type` is a MethodType, a Class or a descriptor. */
static char *type_descriptor(struct thread *self, handle type)
{
    if (shape_of(self, type) == known.String)
        return string_text(self, type);
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return throw_out_of_memory(self, "descriptor");
    if (shape_of(self, type) == known.MethodType) {
        handle parameters = field_get(self, type, known.MethodType_ptypes);
        fputc('(', out);
        for (int32_t i = 0; i < array_length(self, parameters); i++)
            print_descriptor(self, out, ((ref *)array_data(self, parameters))[i]);
        fputc(')', out);
        type = field_get(self, type, known.MethodType_rtype);
    }
    print_descriptor(self, out, deref(type));
    fclose(out);
    return text ? text : throw_out_of_memory(self, "descriptor");
}

static struct method *find_method(struct thread *self, const struct member_reference *reference,
                                  enum reference_kind kind)
{
    if (resolve_is_polymorphic(reference->owner, reference->name)) {
        unsigned slots = descriptor_parameter_slots(reference->descriptor) + (kind != REF_INVOKE_STATIC);
        return slots > MAX_PARAMETER_SLOTS ? throw_new(self, ILLEGAL_ARGUMENT, "bad parameter count %u", slots)
                                           : resolve_handle_intrinsic(reference->name, reference->descriptor);
    }
    bool in_interface =
        kind == REF_INVOKE_INTERFACE || (kind != REF_INVOKE_VIRTUAL && shape_is_interface(reference->owner));
    struct method *method = resolve_method(self, reference, in_interface);
    if (!method)
        return NULL;
    if (reference->name[0] == '<')
        return method_is_constructor(method) && method->holder == reference->owner ? method : NULL;
    if (!(method->access & ACC_STATIC) == (kind == REF_INVOKE_STATIC)) {
        return throw_new(self, INCOMPATIBLE, "Expected %s method %s",
                         kind == REF_INVOKE_STATIC ? "static" : "non-static", describe_method(method).text);
    }
    return kind == REF_INVOKE_SPECIAL ? resolve_special(self, reference, method) : method;
}

/* May fail with nothing pending. */
static bool link_member(struct thread *self, handle member, struct member_reference *reference)
{
    enum reference_kind kind = member_kind(self, member);
    if (shape_is_array(reference->owner))
        reference->owner = known.Object;
    if (!reference->owner->file || !class_link(self, reference->owner))
        return false;
    if (member_flags(self, member) & MEMBER_FIELD) {
        reference->skip_access = true; /* Lookup checks it */
        struct field *field = resolve_field(self, reference);
        if (field)
            set_field(self, member, field, kind == REF_PUT_FIELD || kind == REF_PUT_STATIC);
        return field;
    }
    struct method *method = find_method(self, reference, kind);
    if (method)
        set_method(self, member, method, reference->owner, kind == REF_INVOKE_VIRTUAL || kind == REF_INVOKE_INTERFACE);
    return method;
}

static handle resolve_member(struct thread *self, handle member, handle caller, jint lookup_modes, bool is_speculative)
{
    if (member_target(self, member))
        return member;
    handle owner = field_get(self, member, known.MemberName_clazz);
    handle name = field_get(self, member, known.MemberName_name), type = field_get(self, member, known.MemberName_type);
    if (!owner || !name || !type)
        return throw_new(self, ILLEGAL_ARGUMENT, "nothing to resolve");
    AUTO_FREE char *name_text = string_text(self, name);
    AUTO_FREE char *descriptor = name_text ? type_descriptor(self, type) : NULL;
    if (!descriptor)
        return NULL;
    struct member_reference reference = {
        .from = caller && !(lookup_modes & LOOKUP_UNCONDITIONAL) ? mirror_shape(self, caller) : NULL,
        .owner = mirror_shape(self, owner),
        .name = name_text,
        .descriptor = descriptor,
    };
    /* Most speculative lookups are for lambda forms that are not there: spare them an exception. */
    bool is_field = member_flags(self, member) & MEMBER_FIELD;
    if (is_speculative && !is_field && !resolve_is_polymorphic(reference.owner, name_text) &&
        !shape_lookup_method(reference.owner, name_text, descriptor))
        return NULL;
    if (link_member(self, member, &reference))
        return member;
    if (is_speculative)
        exception_take(self);
    else if (!thread_failed(self))
        throw_new(self, is_field ? "java/lang/NoSuchFieldError" : "java/lang/NoSuchMethodError", "%s resolution failed",
                  is_field ? "field" : "method");
    return NULL;
}

static const struct field *member_field(struct thread *self, handle member)
{
    const struct field *field = member_flags(self, member) & MEMBER_FIELD ? member_target(self, member) : NULL;
    return field ? field : throw_new(self, INTERNAL_ERROR, "a resolved field is required");
}

static jlong field_offset(struct thread *self, handle member)
{
    const struct field *field = member_field(self, member);
    return field ? field->offset : 0;
}

static handle static_field_base(struct thread *self, handle member)
{
    const struct field *field = member_field(self, member);
    return field ? class_mirror(self, field->holder) : NULL;
}

/* For the library's assertions: an offset or table index (negative for a direct call), and the target. */
static handle get_vm_info(struct thread *self, handle member)
{
    enum reference_kind kind = member_kind(self, member);
    bool is_field = member_flags(self, member) & MEMBER_FIELD;
    jvalue index = { .j = is_field ? field_offset(self, member) : -1 };
    if (kind == REF_INVOKE_VIRTUAL || kind == REF_INVOKE_INTERFACE)
        index.j = ((const struct method *)member_target(self, member))->table_index;
    handle info = thread_failed(self) ? NULL : array_new(self, known.Object, 2);
    if (info) {
        element_set(self, info, 0, box_new(self, 'J', index));
        element_set(self, info, 1, is_field ? field_get(self, member, known.MemberName_clazz) : member);
    }
    return info;
}

static void set_call_site_target(struct thread *self, handle site, handle target)
{
    named_set(self, site, "target", target);
    atomic_thread_fence(memory_order_seq_cst);
}

static void refuse_invoke(struct thread *self)
{
    throw_new(self, UNSUPPORTED, "cannot reflectively invoke MethodHandle");
}

static void refuse_access(struct thread *self)
{
    throw_new(self, UNSUPPORTED, "VarHandle access mode methods cannot be invoked reflectively");
}

const struct binding method_handle_bindings[] = {
    BIND_CLASS("java/lang/invoke/VarHandle"),
    BIND(BINDING_ANY_NATIVE, refuse_access),

    BIND_CLASS("java/lang/invoke/MethodHandle"),
    BIND("invoke", refuse_invoke),
    BIND("invokeExact", refuse_invoke),

    BIND_CLASS("java/lang/invoke/MethodHandleNatives"),
    BIND("registerNatives", native_nothing),
    BIND("init", init_member),
    BIND("expand", expand_member),
    BIND("resolve", resolve_member),
    BIND("objectFieldOffset", field_offset),
    BIND("staticFieldOffset", field_offset),
    BIND("staticFieldBase", static_field_base),
    BIND("getMemberVMInfo", get_vm_info),
    BIND("setCallSiteTargetNormal", set_call_site_target),
    BIND("setCallSiteTargetVolatile", set_call_site_target),
    BIND("getNamedCon", native_nothing),
    BIND_END,
};
