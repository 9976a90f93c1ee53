#include "vm/runtime/entries.h"

#include "vm/base/low_memory.h"
#include "vm/classfile/bytecode.h"
#include "vm/interp/prepare.h"
#include "vm/link/describe.h"
#include "vm/link/shape_build.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/stack.h"

void runtime_poll(struct thread *self)
{
    if (thread_poll(self))
        (void)!thread_grow_stack(self, (uintptr_t)(self->anchor + 2));
}

uint64_t runtime_resolve(struct thread *self, struct shape *holder, const struct site *site)
{
    return site_resolve(self, holder, site);
}

ref runtime_new(struct thread *self, const struct shape *shape)
{
    HANDLE_SCOPE(self);
    return deref(object_new(self, shape));
}

ref runtime_new_array(struct thread *self, const struct shape *array, int32_t length)
{
    HANDLE_SCOPE(self);
    return deref(array_new_shaped(self, array, length));
}

ref runtime_new_multi_array(struct thread *self, const struct shape *array, uint32_t dimensions)
{
    HANDLE_SCOPE(self);
    int32_t lengths[MAX_ARGUMENT_SLOTS];
    for (uint32_t i = 0; i < dimensions; i++)
        lengths[i] = (int32_t)self->arguments[i];
    return deref(array_new_multi(self, array, lengths, dimensions));
}

void runtime_monitor_enter(struct thread *self, ref object)
{
    if (monitor_enter_if_idle(self, object))
        return;
    HANDLE_SCOPE(self);
    monitor_enter_or_unmount(self, handle_new(self, object));
}

void runtime_monitor_exit(struct thread *self, ref object)
{
    if (monitor_exit_if_inflated(self, object))
        return;
    HANDLE_SCOPE(self);
    monitor_exit(self, handle_new(self, object));
}

void runtime_throw(struct thread *self, ref exception)
{
    if (exception)
        throw_object(self, (handle)&exception);
    else
        throw_null_pointer(self);
}

void runtime_throw_null_pointer(struct thread *self)
{
    throw_null_pointer(self);
}

void runtime_throw_division_by_zero(struct thread *self)
{
    throw_new(self, "java/lang/ArithmeticException", "/ by zero");
}

void runtime_throw_index(struct thread *self, int32_t index, int32_t length)
{
    throw_new(self, "java/lang/ArrayIndexOutOfBoundsException", "Index %d out of bounds for length %d", index, length);
}

void runtime_throw_array_store(struct thread *self, ref value)
{
    throw_new(self, "java/lang/ArrayStoreException", "%s", describe_class(object_shape(self->base, value)).text);
}

void runtime_throw_class_cast(struct thread *self, ref object, const struct shape *target)
{
    HANDLE_SCOPE(self);
    const struct shape *shape = object_shape(self->base, object);
    throw_new(self, "java/lang/ClassCastException", "class %s cannot be cast to class %s (%s)",
              describe_class(shape).text, describe_class(target).text, describe_origins(self, shape, target).text);
}

void runtime_throw_missing_interface(struct thread *self, ref receiver, const struct shape *interface)
{
    throw_new(self, "java/lang/IncompatibleClassChangeError", "Class %s does not implement the requested interface %s",
              describe_class(object_shape(self->base, receiver)).text, describe_class(interface).text);
}

/* What the instruction that is calling has resolved to. NULL if the call comes through a method handle or from C. */
static const struct method *resolved_by_caller(struct thread *self)
{
    struct stack_walk walk = stack_walk(self);
    if (!stack_walk_next(&walk) || walk.method->kind != METHOD_BYTECODE)
        return NULL;
    enum opcode opcode = walk.method->info->code.bytecode[walk.bci];
    if (opcode != OP_invokevirtual && opcode != OP_invokeinterface)
        return NULL;
    const struct site *site = method_site_at(walk.method, walk.bci);
    return site->kind == SITE_INVOKE_POLYMORPHIC ? NULL : low_pointer(*slot_address(self->base, site->slot));
}

static bool inherits_defaults(const struct shape *shape)
{
    for (uint32_t i = 0; i < shape->all_interface_count; i++)
        if (shape->all_interfaces[i]->flags & SHAPE_HAS_DEFAULTS)
            return true;
    return false;
}

static void throw_abstract_method(struct thread *self, const struct shape *receiver, const struct method *selected)
{
    const char *error = "java/lang/AbstractMethodError";
    const struct method *resolved = resolved_by_caller(self);
    bool is_from_interface = shape_is_interface(selected->holder);
    if (is_from_interface && inherits_defaults(receiver)) {
        throw_new(self, error, "Method %s.%s%s is abstract", receiver->name, method_name(selected),
                  method_descriptor(selected));
    } else if (!resolved) {
        throw_new(self, error, NULL);
    } else {
        AUTO_FREE char *other =
            selected == resolved || is_from_interface
                ? NULL
                : format_text(" Selected method is 'abstract %s.", describe_method(selected).text + 1);
        throw_new(
            self, error,
            "Receiver class %s does not define or inherit an implementation of the resolved method '%s%s of %s %s.%s",
            describe_class(receiver).text, resolved->access & ACC_ABSTRACT ? "abstract " : "",
            describe_signature(NULL, method_name(resolved), method_descriptor(resolved)).text + 1,
            describe_kind(resolved->holder), describe_class(resolved->holder).text, other ? other : "");
    }
}

void runtime_throw_bad_method(struct thread *self, ref receiver, const struct method *method)
{
    const struct shape *shape = object_shape(self->base, receiver);
    if (method->kind == METHOD_INACCESSIBLE) {
        throw_new(self, "java/lang/IllegalAccessError", "%s", describe_method(method).text);
    } else if (method->kind == METHOD_CONFLICT) {
        struct interface_choice choice = shape_choose_interface_method(shape, method_key_of(method));
        throw_new(self, "java/lang/IncompatibleClassChangeError", "Conflicting default methods: %s.%s %s.%s",
                  choice.method->holder->name, method_name(method), choice.rival->holder->name, method_name(method));
    } else {
        throw_abstract_method(self, shape, method);
    }
}
