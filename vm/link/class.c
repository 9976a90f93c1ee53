/* Mirrors: making a shape a class of an isolate, and what is read from or kept in its mirror. */
#include "vm/base/low_memory.h"
#include "vm/heap/heap.h"
#include "vm/heap/roots.h"
#include "vm/jdk/jdk.h"
#include "vm/link/describe.h"
#include "vm/link/image.h"
#include "vm/link/linkage.h"
#include "vm/link/rehearsal.h"
#include "vm/link/shape_cache.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

#include <string.h>

enum { VISIBLE_FLAGS = 0x7fff & ~ACC_SUPER };

static handle mirror_field(struct thread *self, const struct shape *shape, uint32_t offset)
{
    char *mirror = object_address(self->base, class_mirror_ref(self->base, shape));
    return handle_new(self, *(ref *)(mirror + offset));
}

handle class_loader(struct thread *self, const struct shape *shape)
{
    return shape->flags & SHAPE_BOOT ? NULL : mirror_field(self, shape, known.Class_classLoader);
}

handle class_module(struct thread *self, const struct shape *shape)
{
    return mirror_field(self, shape, known.Class_module);
}

bool class_same_loader(struct thread *self, const struct shape *first, const struct shape *second)
{
    HANDLE_SCOPE(self);
    return deref(class_loader(self, first)) == deref(class_loader(self, second));
}

bool class_same_package(struct thread *self, const struct shape *first, const struct shape *second)
{
    return strcmp(first->package, second->package) == 0 && class_same_loader(self, first, second);
}

/* Class.getModifiers: a nested class has the flags that its InnerClasses entry gives it. */
static uint16_t modifiers_of(const struct shape *shape)
{
    if (shape->component)
        return (modifiers_of(shape_element(shape)) & (ACC_PUBLIC | ACC_PROTECTED | ACC_PRIVATE)) | ACC_FINAL |
               ACC_ABSTRACT;
    const struct classfile *file = shape->file;
    for (uint32_t i = 0; file && i < file->inner_class_count; i++)
        if (file->inner_classes[i].inner && !(shape->flags & SHAPE_HIDDEN) &&
            strcmp(file->constants[file->inner_classes[i].inner].text, file->name) == 0)
            return file->inner_classes[i].access & VISIBLE_FLAGS;
    return shape->access & VISIBLE_FLAGS;
}

handle mirror_new(struct thread *self, const struct shape *shape, handle loader, handle module)
{
    handle mirror = handle_new(self, heap_allocate(self, known.Class, shape->mirror_bytes));
    if (!mirror)
        return throw_out_of_memory(self, "Java heap space");
    FIELD(self, mirror, known.Class_vm_shape, uint32_t) = low_number(shape);
    FIELD(self, mirror, known.Class_modifiers, uint16_t) = modifiers_of(shape);
    FIELD(self, mirror, known.Class_primitive, bool) = shape->kind == SHAPE_PRIMITIVE;
    field_set(self, mirror, known.Class_classLoader, loader);
    field_set(self, mirror, known.Class_module, module);
    if (shape->component)
        field_set(self, mirror, known.Class_componentType, class_mirror(self, shape->component));
    return mirror;
}

static bool is_permanent(struct thread *self, const struct shape *shape, handle loader)
{
    return !(shape_element(shape)->flags & SHAPE_HIDDEN) && loader_is_built_in(self, loader);
}

bool class_is_permanent(struct thread *self, const struct shape *shape)
{
    return is_permanent(self, shape, class_loader(self, shape));
}

bool class_publish(struct thread *self, struct shape *shape, handle mirror)
{
    bool permanent = is_permanent(self, shape, field_get(self, mirror, known.Class_classLoader));
    struct linkage *linkage = linkage_lock(self);
    if (!class_mirror_ref(self->base, shape) && VECTOR_PUSH(&linkage->classes, shape)) {
        *slot_address(self->base, shape->state_slot) = shape->file ? CLASS_LOADED : CLASS_INITIALISED;
        if (!roots_publish_slot(self, shape->mirror_slot, deref(mirror), permanent ? ROOT_STRONG : ROOT_WEAK)) {
            *slot_address(self->base, shape->state_slot) = CLASS_ABSENT;
            linkage->classes.count--;
        }
    }
    linkage_unlock(self);
    if (self->isolate->is_hosted && rehearsal_covers(shape))
        rehearsal_note_class(shape);
    return class_mirror_ref(self->base, shape) || throw_metaspace(self);
}

bool class_keep(struct thread *self, const struct shape *shape, handle object)
{
    return linkage_keep(self, class_mirror(self, shape), known.Class_vm_kept, object);
}

bool class_adopt_boot(struct thread *self, struct shape *shape)
{
    if (likely(class_mirror_ref(self->base, shape)))
        return true;
    if (shape->component)
        return class_adopt_boot(self, shape->component) && class_array_of(self, shape->component);
    if (shape->super && !class_adopt_boot(self, shape->super))
        return false;
    for (uint32_t i = 0; i < shape->interface_count; i++)
        if (!class_adopt_boot(self, shape->interfaces[i]))
            return false;
    HANDLE_SCOPE(self);
    handle mirror = mirror_new(self, shape, NULL, module_of_package(self, NULL, shape->package));
    if (!mirror || !class_publish(self, shape, mirror))
        return false;
    if (!shape->file || deref(mirror) != class_mirror_ref(self->base, shape))
        return true;
    if (self->isolate->options.verbose_class)
        isolate_log(self->isolate, "class,load", "%s source: jrt:/%s", describe_class(shape).text,
                    image_package_module(shape->package));
    return !jdk_wants_classes(self) || jdk_transform_boot_class(self, shape);
}

bool classes_adopt_known(struct thread *self)
{
#define AS_SHAPE(name, text) known.name,
    struct shape *const shapes[] = { KNOWN_CLASSES(AS_SHAPE) known.Object->array };
    for (unsigned i = 0; i < COUNT_OF(shapes); i++)
        if (!class_adopt_boot(self, shapes[i]))
            return false;
    for (const char *type = "ZBCSIJFD"; *type; type++)
        if (!class_adopt_boot(self, shape_primitive(*type)->array))
            return false;
    return class_adopt_boot(self, shape_primitive('V'));
}

struct shape *class_array_of(struct thread *self, struct shape *component)
{
    struct shape *array = __atomic_load_n(&component->array, __ATOMIC_ACQUIRE);
    if (likely(array && class_mirror_ref(self->base, array)))
        return array;
    if (strspn(component->name, "[") >= MAX_ARRAY_DIMENSIONS || component->type == 'V')
        return throw_new(self, "java/lang/IllegalArgumentException", NULL);
    array = shape_cache_array(component);
    if (!array)
        return throw_metaspace(self);
    HANDLE_SCOPE(self);
    handle mirror = mirror_new(self, array, class_loader(self, component), class_module(self, component));
    /* An array class lives exactly as long as its component. */
    if (!mirror || (!class_is_permanent(self, component) && !class_keep(self, component, mirror)))
        return NULL;
    return class_publish(self, array, mirror) ? array : NULL;
}

/* Each failure is a pair: its key in an int[], and the error. The oldest under a key counts. */
void class_record_failure(struct thread *self, const struct shape *shape, int32_t key, handle error,
                          const struct table_key *unless_loaded)
{
    HANDLE_SCOPE(self);
    handle boxed_key = array_new(self, shape_primitive('I'), 1);
    handle pair = boxed_key ? array_new(self, known.Object, 2) : NULL;
    if (!pair)
        return;
    *(int32_t *)array_data(self, boxed_key) = key;
    element_set(self, pair, 0, boxed_key);
    element_set(self, pair, 1, error);
    (void)!linkage_keep_unless_loaded(self, class_mirror(self, shape), known.Class_vm_failures, pair, unless_loaded);
}

handle class_recorded_failure(struct thread *self, const struct shape *shape, int32_t key)
{
    handle cell = mirror_field(self, shape, known.Class_vm_failures);
    ref error = 0;
    for (; deref(cell); *(ref *)cell = ((ref *)array_data(self, cell))[1]) {
        HANDLE_SCOPE(self);
        handle pair = element_get(self, cell, 0);
        if (*(int32_t *)array_data(self, element_get(self, pair, 0)) == key)
            error = deref(element_get(self, pair, 1));
    }
    return handle_new(self, error);
}

static bool lists_as_member(const struct shape *host, const struct shape *member)
{
    for (uint32_t i = 0; host->file && i < host->file->nest_members.count; i++)
        if (strcmp(host->file->constants[host->file->nest_members.items[i]].text, member->name) == 0)
            return true;
    return false;
}

/* JVMS 5.4.4: a class whose claim to a nest does not hold up is its own host. */
struct shape *class_nest_host(struct thread *self, struct shape *shape)
{
    HANDLE_SCOPE(self);
    handle recorded = mirror_field(self, shape, known.Class_vm_nest_host);
    if (recorded)
        return mirror_shape(self, recorded);
    if (!shape->file || !shape->file->nest_host || shape->flags & SHAPE_HIDDEN)
        return shape;
    struct shape *host = resolve_class(self, shape, shape->file->nest_host);
    if (!host && (exception_is(self, known.OutOfMemoryError) || exception_is(self, known.StackOverflowError) ||
                  !exception_take(self)))
        return NULL;
    if (!host || !class_same_package(self, shape, host) || !lists_as_member(host, shape))
        host = shape;
    field_set(self, class_mirror(self, shape), known.Class_vm_nest_host, class_mirror(self, host));
    return host;
}
