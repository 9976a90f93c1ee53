/* What the class library links for the VM: method types and handles, dynamic constants and call sites, and
 * signature-polymorphic calls (JVMS 5.4.3.5, 5.4.3.6). */
#include "vm/base/low_memory.h"
#include "vm/classfile/descriptor.h"
#include "vm/heap/roots.h"
#include "vm/link/describe.h"
#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/link/recipes/recipes.h"
#include "vm/link/shape_cache.h"
#include "vm/link/site.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"
#include "vm/x86/stubs.h"

/* Signature-polymorphic methods */

static const char *const intrinsic_names[] = { "invokeBasic", "linkToStatic", "linkToSpecial", "linkToVirtual",
                                               "linkToInterface" };

/* Process-wide, and made when first needed. */
static struct method *intrinsics[COUNT_OF(intrinsic_names)][MAX_ARGUMENT_SLOTS];

bool resolve_is_polymorphic(const struct shape *owner, const char *name)
{
    if (owner != known.MethodHandle && owner != known.VarHandle)
        return false;
    const struct method *method = shape_declared_method(owner, name, NULL);
    return method && method->access & ACC_NATIVE && method->access & ACC_VARARGS;
}

static unsigned intrinsic_number(const char *name)
{
    unsigned number = 0;
    while (number < COUNT_OF(intrinsic_names) && strcmp(intrinsic_names[number], name) != 0)
        number++;
    return number;
}

struct method *resolve_handle_intrinsic(const char *name, const char *descriptor)
{
    unsigned number = intrinsic_number(name);
    if (number == COUNT_OF(intrinsic_names))
        return NULL;
    enum method_kind kind = METHOD_INVOKE_BASIC + number;
    unsigned slots = descriptor_parameter_slots(descriptor) + (kind == METHOD_INVOKE_BASIC);
    if (slots == 0 || slots >= MAX_ARGUMENT_SLOTS)
        return NULL;
    struct method **place = &intrinsics[number][slots], *earlier = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    struct method *method = earlier ? NULL : low_alloc(sizeof *method);
    if (!method)
        return earlier;
    *method = *shape_declared_method(known.MethodHandle, name, NULL);
    method->native = NULL;
    method->kind = kind;
    method->dispatch = DISPATCH_DIRECT;
    method->argument_slots = slots;
    method->entry = stubs.entries[kind];
    if (__atomic_compare_exchange_n(place, &earlier, method, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return method;
    low_free(method, sizeof *method);
    return earlier;
}

/* The class that declares the polymorphic methods of the class of this name, or NULL. */
static struct shape *polymorphic_holder(const char *class_name)
{
    struct class_error error;
    const struct shape *owner =
        strncmp(class_name, "java/lang/invoke/", 17) == 0 ? shape_cache_boot(class_name, &error) : NULL;
    if (!owner)
        return NULL;
    if (shape_is_subtype(owner, known.MethodHandle))
        return known.MethodHandle;
    return shape_is_subtype(owner, known.VarHandle) ? known.VarHandle : NULL;
}

bool site_is_polymorphic(const struct classfile *file, unsigned constant)
{
    const char *name = constant_member_name(file, constant);
    return resolve_is_polymorphic(polymorphic_holder(constant_member_class(file, constant)), name) &&
           intrinsic_number(name) == COUNT_OF(intrinsic_names) && strcmp(name, "linkToNative") != 0;
}

/* Constants */

struct shape *resolve_type(struct thread *self, struct shape *from, const char *type)
{
    HANDLE_SCOPE(self);
    struct shape *shape = loader_load_type(self, from ? class_loader(self, from) : NULL, type);
    return shape && (!from || resolve_check_class_access(self, from, shape)) ? shape : NULL;
}

bool resolve_signature(struct thread *self, struct shape *from, const char *descriptor, struct signature *signature)
{
    const char *type = descriptor + 1;
    for (signature->count = 0; *type != ')'; type = descriptor_skip(type)) {
        if (signature->count == MAX_PARAMETER_SLOTS)
            return throw_new(self, "java/lang/IllegalArgumentException", "bad parameter count %u",
                             descriptor_parameter_slots(descriptor));
        signature->parameters[signature->count] = resolve_type(self, from, type);
        if (!signature->parameters[signature->count++])
            return false;
    }
    signature->result = resolve_type(self, from, type + 1);
    return signature->result != NULL;
}

handle resolve_method_type(struct thread *self, struct shape *from, const char *descriptor)
{
    struct signature signature;
    handle parameters = resolve_signature(self, from, descriptor, &signature)
                            ? array_new(self, known.Class, (int32_t)signature.count)
                            : NULL;
    if (!parameters)
        return NULL;
    for (unsigned i = 0; i < signature.count; i++) {
        HANDLE_SCOPE(self);
        element_set(self, parameters, (int32_t)i, class_mirror(self, signature.parameters[i]));
    }
    return call_static(self, known.MethodHandleNatives_findMethodHandleType, class_mirror(self, signature.result),
                       parameters)
        .l;
}

/* The Class or the MethodType of a member's descriptor. */
static handle resolve_member_type(struct thread *self, struct shape *from, unsigned constant)
{
    const char *descriptor = constant_member_descriptor(from->file, constant);
    if (*descriptor == '(')
        return resolve_method_type(self, from, descriptor);
    const struct shape *type = resolve_type(self, from, descriptor);
    return type ? class_mirror(self, type) : NULL;
}

/* The member comes before the classes in its descriptor, so that its absence is the error (JVMS 5.4.3.5). */
static bool resolve_handle_member(struct thread *self, struct shape *from, struct shape *owner, unsigned member,
                                  unsigned kind)
{
    struct member_reference reference = {
        .from = from,
        .owner = owner,
        .name = constant_member_name(from->file, member),
        .descriptor = constant_member_descriptor(from->file, member),
    };
    if (from->file->tags[member] == CONSTANT_FIELD) {
        reference.skip_access = true; /* Lookup checks it */
        return resolve_field(self, &reference);
    }
    if (resolve_is_polymorphic(owner, reference.name))
        return true;
    const struct method *method = resolve_method(self, &reference, shape_is_interface(owner));
    if (method && kind == REF_INVOKE_STATIC && !(method->access & ACC_STATIC))
        return throw_new(self, "java/lang/IncompatibleClassChangeError", "Expected static method %s",
                         describe_method(method).text);
    return method;
}

static handle link_method_handle(struct thread *self, struct shape *from, unsigned constant)
{
    const struct classfile *file = from->file;
    unsigned kind = file->constants[constant].first, member = file->constants[constant].second;
    struct shape *owner = resolve_class(self, from, file->constants[member].first);
    if (!owner)
        return NULL;
    if (file->tags[member] != CONSTANT_FIELD &&
        shape_is_interface(owner) != (file->tags[member] == CONSTANT_INTERFACE_METHOD))
        return throw_new(
            self, "java/lang/IncompatibleClassChangeError",
            "Inconsistent constant pool data in classfile for class %s. Method '%s' at index %u is %s and should "
            "be %s",
            from->name, constant_member_name(file, member), constant,
            shape_is_interface(owner) ? "CONSTANT_MethodRef" : "CONSTANT_InterfaceMethodRef",
            shape_is_interface(owner) ? "CONSTANT_InterfaceMethodRef" : "CONSTANT_MethodRef");
    handle type =
        resolve_handle_member(self, from, owner, member, kind) ? resolve_member_type(self, from, member) : NULL;
    handle name = type ? string_interned(self, constant_member_name(file, member)) : NULL;
    return call_static(self, known.MethodHandleNatives_linkMethodHandleConstant, class_mirror(self, from), kind,
                       class_mirror(self, owner), name, type)
        .l;
}

/* The library takes no argument as null, one that is neither null nor an array as itself, and others in an array. */
static handle resolve_bootstrap_arguments(struct thread *self, struct shape *from, const struct index_list *constants)
{
    handle arguments = constants->count ? array_new(self, known.Object, constants->count) : NULL;
    for (int32_t i = 0; i < constants->count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        element_set(self, arguments, i, resolve_constant(self, from, constants->items[i]));
    }
    handle only = arguments && constants->count == 1 ? element_get(self, arguments, 0) : NULL;
    return only && !shape_is_array(shape_of(self, only)) ? only : arguments;
}

/* `appendix` is NULL for a dynamic constant. */
static handle call_bootstrap(struct thread *self, struct shape *from, unsigned constant, handle appendix)
{
    const struct bootstrap_method *bootstrap = &from->file->bootstraps[from->file->constants[constant].first];
    handle method = ensure_stack(self) ? resolve_constant(self, from, bootstrap->handle) : NULL;
    handle type = method ? resolve_member_type(self, from, constant) : NULL;
    handle name = type ? string_interned(self, constant_member_name(from->file, constant)) : NULL;
    handle arguments = name ? resolve_bootstrap_arguments(self, from, &bootstrap->arguments) : NULL;
    return call_static(
               self, appendix ? known.MethodHandleNatives_linkCallSite : known.MethodHandleNatives_linkDynamicConstant,
               class_mirror(self, from), method, name, type, arguments, appendix)
        .l;
}

/* A dynamic constant may be null, so its slot holds an array with the value. */
static handle link_dynamic_constant(struct thread *self, struct shape *from, unsigned constant)
{
    handle value = call_bootstrap(self, from, constant, NULL);
    handle holder = thread_failed(self) ? NULL : array_new(self, known.Object, 1);
    if (holder)
        element_set(self, holder, 0, value);
    return holder;
}

static handle link_constant(struct thread *self, struct shape *from, unsigned constant)
{
    switch (from->file->tags[constant]) {
    case CONSTANT_STRING:
        return string_interned(self, from->file->constants[constant].text);
    case CONSTANT_METHOD_TYPE:
        return resolve_method_type(self, from, from->file->constants[constant].text);
    case CONSTANT_METHOD_HANDLE:
        return link_method_handle(self, from, constant);
    default:
        return link_dynamic_constant(self, from, constant);
    }
}

/* The slots of a class that can be unloaded are weak, and its mirror keeps their objects alive. */
static bool choose_strength(struct thread *self, const struct shape *holder, handle object,
                            enum root_strength *strength)
{
    *strength = class_is_permanent(self, holder) ? ROOT_STRONG : ROOT_WEAK;
    return *strength == ROOT_STRONG || class_keep(self, holder, object);
}

static handle resolve_object(struct thread *self, struct shape *from, const struct site *site)
{
    unsigned constant = site->constant;
    handle object = slot_get(self, site->slot);
    if (object || resolution_failed_before(self, from, (int32_t)constant))
        return object;
    object = link_constant(self, from, constant);
    if (!object) {
        resolution_has_failed(self, from, (int32_t)constant);
        return NULL;
    }
    enum root_strength strength;
    if (resolution_failed_before(self, from, (int32_t)constant) || !choose_strength(self, from, object, &strength))
        return NULL;
    object = handle_new(self, roots_publish_slot(self, site->slot, deref(object), strength));
    return object ? object : throw_metaspace(self);
}

handle dynamic_load_constant(struct thread *self, struct shape *holder, const struct site *site)
{
    handle object = resolve_object(self, holder, site);
    return object && site->kind == SITE_DYNAMIC_CONSTANT ? element_get(self, object, 0) : object;
}

handle resolve_constant(struct thread *self, struct shape *from, unsigned constant)
{
    enum constant_tag tag = from->file->tags[constant];
    if (tag >= CONSTANT_INTEGER && tag <= CONSTANT_DOUBLE)
        return box_new(
            self, "IFJD" [tag - CONSTANT_INTEGER], (jvalue) { .j = (jlong)from->file->constants[constant].bits });
    if (tag == CONSTANT_CLASS) {
        struct shape *shape = resolve_class(self, from, constant);
        return shape ? class_mirror(self, shape) : NULL;
    }
    struct site site = { .constant = constant,
                         .kind = tag == CONSTANT_DYNAMIC ? SITE_DYNAMIC_CONSTANT : SITE_REFERENCE };
    return site_assign_slots(from, &site) ? dynamic_load_constant(self, from, &site) : throw_metaspace(self);
}

/* Call sites */

static handle link_polymorphic(struct thread *self, struct shape *from, unsigned constant, handle appendix)
{
    const struct classfile *file = from->file;
    if (!resolve_class(self, from, file->constants[constant].first))
        return NULL;
    handle type = resolve_member_type(self, from, constant);
    handle name = type ? string_interned(self, constant_member_name(file, constant)) : NULL;
    return call_static(self, known.MethodHandleNatives_linkMethod, class_mirror(self, from), REF_INVOKE_VIRTUAL,
                       class_mirror(self, polymorphic_holder(constant_member_class(file, constant))), name, type,
                       appendix)
        .l;
}

static struct method *link_in_library(struct thread *self, struct shape *holder, const struct site *site,
                                      handle *appendix)
{
    handle result = array_new(self, known.Object, 1);
    if (!result)
        return NULL;
    handle member = site->kind == SITE_INVOKE_DYNAMIC ? call_bootstrap(self, holder, site->constant, result)
                                                      : link_polymorphic(self, holder, site->constant, result);
    *appendix = element_get(self, result, 0);
    return member ? low_pointer(FIELD(self, member, known.MemberName_vm_member, uint32_t)) : NULL;
}

struct method *dynamic_link_site(struct thread *self, struct shape *holder, const struct site *site)
{
    if (resolution_failed_before(self, holder, site->slot))
        return NULL;
    handle appendix = NULL;
    struct method *method =
        site->kind == SITE_INVOKE_DYNAMIC ? recipe_link(self, holder, site->constant, &appendix) : NULL;
    if (!method && !thread_failed(self))
        method = link_in_library(self, holder, site, &appendix);
    uint32_t *place = slot_address(self->base, site->slot);
    if (!method) {
        /* Another thread's success stands. */
        if (*place && exception_is(self, known.LinkageError) && exception_take(self))
            return low_pointer(*place);
        resolution_has_failed(self, holder, site->slot);
        return NULL;
    }
    enum root_strength strength = ROOT_STRONG;
    if (!class_initialise(self, method->holder) || (!*place && resolution_failed_before(self, holder, site->slot)) ||
        (!(method->holder->flags & SHAPE_BOOT) && !class_keep(self, holder, class_mirror(self, method->holder))) ||
        (appendix && !choose_strength(self, holder, appendix, &strength)))
        return NULL;
    linkage_lock(self);
    if (!*place && (!appendix || roots_publish_slot(self, site->extra, deref(appendix), strength)))
        __atomic_store_n(place, low_number(method), __ATOMIC_RELEASE);
    linkage_unlock(self);
    return *place ? low_pointer(*place) : throw_metaspace(self);
}
