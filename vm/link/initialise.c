/* Linking (JVMS 5.4) and initialisation (5.5). */
#include "vm/link/describe.h"
#include "vm/link/linkage.h"
#include "vm/link/rehearsal.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/strings.h"

#include <string.h>

enum { INITIALISATION_FAILURE = 0 }; /* as a key; no constant has this index */

struct initialisation {
    const struct shape *shape;
    struct initialisation *outer;
};

static bool change_state(struct thread *self, const struct shape *shape, uint32_t from, enum class_state to)
{
    return __atomic_compare_exchange_n(slot_address(self->base, shape->state_slot), &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

static bool constrain_override(struct thread *self, const struct shape *shape, const struct method *selected,
                               const struct method *overridden)
{
    AUTO_FREE char *name = NULL;
    if (constraints_add(self, selected->holder, overridden->holder, method_descriptor(selected), &name))
        return true;
    if (!name)
        return false;
    const struct shape *own = selected->holder, *super = overridden->holder;
    struct description own_loader = describe_loader(self, class_loader(self, own));
    struct description super_loader = describe_loader(self, class_loader(self, super));
    if (shape_is_interface(super))
        return throw_new(
            self, "java/lang/LinkageError",
            "loader constraint violation in interface itable initialization for class %s: when selecting method %s the "
            "class loader %s for super interface %s, and the class loader %s of the selected method's %s, %s have "
            "different Class objects for the type %s used in the signature (%s; %s)",
            describe_class(shape).text, describe_method(overridden).text, super_loader.text, describe_class(super).text,
            own_loader.text, describe_kind(own), describe_class(own).text, name, describe_lineage(self, super).text,
            describe_lineage(self, own).text);
    return throw_new(
        self, "java/lang/LinkageError",
        "loader constraint violation for class %s: when selecting overriding method %s the class loader %s of the "
        "selected method's type %s, and the class loader %s for its super type %s have different Class objects "
        "for the type %s used in the signature (%s; %s)",
        describe_class(shape).text, describe_method(selected).text, own_loader.text, describe_class(own).text,
        super_loader.text, describe_class(super).text, name, describe_lineage(self, own).text,
        describe_lineage(self, super).text);
}

/* JVMS 5.4.2: a method and those that it overrides must mean the same classes by their descriptor. */
static bool constrain_overrides(struct thread *self, const struct shape *shape)
{
    for (uint32_t i = 0; i < shape->super->vtable_length; i++)
        if (shape->vtable[i]->holder == shape &&
            !constrain_override(self, shape, shape->vtable[i], shape->super->vtable[i]))
            return false;
    for (uint32_t i = 0; i < shape->all_interface_count; i++) {
        const struct shape *interface = shape->all_interfaces[i];
        struct method **methods = shape_find_interface(shape, interface)->methods;
        const struct interface_entry *inherited = shape_find_interface(shape->super, interface);
        for (uint32_t j = 0; methods && j < interface->method_count; j++) {
            const struct method *declared = &interface->methods[j];
            if (declared->dispatch != DISPATCH_ITABLE)
                continue;
            const struct method *selected = methods[declared->table_index];
            bool is_settled = inherited && inherited->methods && inherited->methods[declared->table_index] == selected;
            /* A conflict only throws, so no object passes between the loaders. */
            if (!is_settled && selected->kind != METHOD_CONFLICT &&
                !constrain_override(self, shape, selected, declared))
                return false;
        }
    }
    return true;
}

bool class_link(struct thread *self, struct shape *shape)
{
    if (class_state(self->base, shape) >= CLASS_LINKED)
        return true;
    if (!ensure_stack(self) || (shape->super && !class_link(self, shape->super)))
        return false;
    for (uint32_t i = 0; i < shape->interface_count; i++)
        if (!class_link(self, shape->interfaces[i]))
            return false;
    if (!(shape->flags & SHAPE_BOOT) && !(class_verify(self, shape) && constrain_overrides(self, shape)))
        return false;
    change_state(self, shape, CLASS_LOADED, CLASS_LINKED);
    return true;
}

static bool set_constant_values(struct thread *self, const struct shape *shape)
{
    for (uint32_t i = 0; i < shape->field_count; i++) {
        const struct field *field = &shape->fields[i];
        if (!(field->access & ACC_STATIC) || !field->info->constant_value)
            continue;
        HANDLE_SCOPE(self);
        union constant constant = shape->file->constants[field->info->constant_value];
        handle mirror = class_mirror(self, shape);
        if (field->type == 'L') {
            handle string = string_interned(self, constant.text);
            if (!string)
                return false;
            field_set(self, mirror, field->offset, string);
        } else {
            uint64_t bits = field->type == 'Z' ? constant.bits & 1 : constant.bits;
            memcpy(field_address(self, mirror, field->offset), &bits, 1U << type_shift(field->type));
        }
    }
    return true;
}

void class_fix_constants(struct thread *self, const struct shape *shape)
{
    for (const struct field *field = shape->fields; field < shape->fields + shape->field_count; field++) {
        if (field->type != 'L' || (field->access & (ACC_STATIC | ACC_FINAL)) != (ACC_STATIC | ACC_FINAL))
            continue;
        HANDLE_SCOPE(self);
        handle mirror = class_mirror(self, shape), value = field_get(self, mirror, field->offset);
        if (FIELD(self, mirror, field_constant_offset(field), ref) != deref(value))
            field_set(self, mirror, field_constant_offset(field), value);
    }
}

static bool needs_initialising(struct thread *self, const struct shape *interface)
{
    return interface->flags & SHAPE_HAS_DEFAULTS && class_state(self->base, interface) != CLASS_INITIALISED;
}

static bool initialise_interfaces(struct thread *self, const struct shape *shape)
{
    bool any = false;
    for (uint32_t i = 0; !any && i < shape->all_interface_count; i++)
        any = needs_initialising(self, shape->all_interfaces[i]);
    for (uint32_t i = 0; any && i < shape->interface_count; i++) {
        struct shape *interface = shape->interfaces[i];
        if (!ensure_stack(self) || !thread_poll(self) || !initialise_interfaces(self, interface) ||
            (needs_initialising(self, interface) && !class_initialise(self, interface)))
            return false;
    }
    return true;
}

/* Keeps only the words of the error: the error itself could hold on to any amount of the heap. */
static void remember_failure(struct thread *self, const struct shape *shape, handle error)
{
    handle message = field_get(self, error, known.Throwable_detailMessage);
    handle thread = handle_new(self, self->object);
    handle name = thread ? field_get(self, thread, known.Thread_name) : NULL;
    AUTO_FREE char *message_text = message ? string_text(self, message) : NULL;
    AUTO_FREE char *name_text = name && !thread_failed(self) ? string_text(self, name) : NULL;
    if (!thread_failed(self)) {
        throw_new(self, "java/lang/ExceptionInInitializerError", "Exception %s%s%s [in thread \"%s\"]",
                  describe_class(shape_of(self, error)).text, message_text ? ": " : "",
                  message_text ? message_text : "", name_text ? name_text : "");
        handle summary = exception_take(self);
        if (summary) {
            field_set(self, summary, known.Throwable_backtrace, field_get(self, error, known.Throwable_backtrace));
            FIELD(self, summary, known.Throwable_depth, int32_t) = FIELD(self, error, known.Throwable_depth, int32_t);
            class_record_failure(self, shape, INITIALISATION_FAILURE, summary, NULL);
        }
    }
    exception_take(self);
}

static void report_failure(struct thread *self, const struct shape *shape)
{
    handle error = exception_take(self);
    if (!error)
        return;
    if (!self->error_depth)
        remember_failure(self, shape, error);
    if (!is_instance(self, error, known.Error))
        error = call_constructor(self, "java/lang/ExceptionInInitializerError", "(Ljava/lang/Throwable;)V", error);
    if (error)
        throw_object(self, error);
}

static bool run_initialisation(struct thread *self, struct shape *shape)
{
    HANDLE_SCOPE(self);
    struct initialisation initialisation = { shape, self->initialising };
    self->initialising = &initialisation;
    if (set_constant_values(self, shape) &&
        (shape_is_interface(shape) ||
         ((!shape->super || class_initialise(self, shape->super)) && initialise_interfaces(self, shape)))) {
        struct method *initialiser = shape_declared_method(shape, "<clinit>", "()V");
        if (initialiser && initialiser->access & ACC_STATIC)
            call_static(self, initialiser);
    }
    self->initialising = initialisation.outer;
    bool failed = thread_failed(self);
    if (failed)
        report_failure(self, shape);
    else
        class_fix_constants(self, shape);
    change_state(self, shape, CLASS_INITIALISING, failed ? CLASS_FAILED : CLASS_INITIALISED);
    if (self->isolate->linkage->initialisation_waiters)
        thread_wake_all(self->isolate);
    return !failed;
}

static bool is_initialising(const struct thread *self, const struct shape *shape)
{
    for (const struct initialisation *at = self->initialising; at; at = at->outer)
        if (at->shape == shape)
            return true;
    return false;
}

static bool wait_for_initialisation(struct thread *self, const struct shape *shape)
{
    self->isolate->linkage->initialisation_waiters++;
    uint32_t seen = self->wakeups;
    bool alive = class_state(self->base, shape) != CLASS_INITIALISING || thread_block(self, seen, 0);
    self->isolate->linkage->initialisation_waiters--;
    return alive;
}

static bool throw_erroneous(struct thread *self, const struct shape *shape)
{
    HANDLE_SCOPE(self);
    handle cause = class_recorded_failure(self, shape, INITIALISATION_FAILURE);
    if (cause)
        throw_object(self, cause);
    return throw_caused(self, "java/lang/NoClassDefFoundError", "Could not initialize class %s",
                        describe_class(shape).text);
}

bool class_initialise(struct thread *self, struct shape *shape)
{
    for (;;) {
        switch (class_state(self->base, shape)) {
        case CLASS_INITIALISED:
            return true;
        case CLASS_FAILED:
            return throw_erroneous(self, shape);
        case CLASS_INITIALISING:
            if (is_initialising(self, shape))
                return true;
            if (!wait_for_initialisation(self, shape))
                return false;
            break;
        case CLASS_LINKED:
            if (!ensure_stack(self))
                return false;
            if (self->isolate->linkage->is_rehearsing && !initialiser_is_inert(self->base, shape))
                return throw_new(self, "java/lang/InternalError", "%s is for each app to initialise", shape->name);
            if (change_state(self, shape, CLASS_LINKED, CLASS_INITIALISING))
                return run_initialisation(self, shape);
            break;
        case CLASS_LOADED:
            if (!class_link(self, shape))
                return false;
            break;
        case CLASS_ABSENT:
            ASSERT(shape->flags & SHAPE_BOOT);
            if (!class_adopt_boot(self, shape))
                return false;
            break;
        }
    }
}
