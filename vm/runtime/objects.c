#include "vm/runtime/objects.h"

#include "vm/heap/heap.h"
#include "vm/link/class.h"
#include "vm/link/describe.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"

#include <string.h>

enum { MOVE_STEP_BYTES = 1 << 20 };

static handle allocate(struct thread *self, const struct shape *shape, size_t bytes)
{
    handle object = handle_new(self, heap_allocate(self, shape, bytes));
    return object ? object : throw_out_of_memory(self, "Java heap space");
}

handle object_constructed(struct thread *self, handle object)
{
    if (likely(!(shape_of(self, object)->flags & SHAPE_FINALIZABLE)) || self->isolate->options.no_finalization)
        return object;
    call_static(self, known.Finalizer_register, object);
    return thread_failed(self) ? NULL : object;
}

handle object_new(struct thread *self, const struct shape *shape)
{
    return allocate(self, shape, shape->instance_bytes);
}

/* In steps with a poll between them, so that a huge array holds up no pause and no kill. Whole references are copied
 * one at a time or wider, so that no thread sees half of one; memmove does that on x86-64. */
static void move_bytes(struct thread *self, handle source, size_t from, handle target, size_t to, size_t bytes)
{
    bool may_hold_references = shape_of(self, target)->kind != SHAPE_PRIMITIVE_ARRAY;
    bool backwards = deref(source) == deref(target) && from < to;
    for (size_t done = 0; done < bytes && (done == 0 || thread_poll(self)); done += MOVE_STEP_BYTES) {
        size_t size = LESSER(bytes - done, MOVE_STEP_BYTES), start = backwards ? bytes - done - size : done;
        char *place = (char *)object_address(self->base, deref(target)) + to + start;
        memmove(place, (char *)object_address(self->base, deref(source)) + from + start, size);
        if (may_hold_references)
            heap_mark_cards(self->base, (size_t)(place - self->base), size / sizeof(ref));
    }
}

handle object_clone(struct thread *self, handle object)
{
    const struct shape *shape = shape_of(self, object);
    if (shape->strength || !shape_find_interface(shape, known.Cloneable))
        return throw_new(self, "java/lang/CloneNotSupportedException", "%s", describe_class(shape).text);
    size_t bytes = heap_object_bytes(self->base, deref(object));
    handle copy = allocate(self, shape, bytes);
    if (!copy)
        return NULL;
    move_bytes(self, object, OBJECT_HEADER_BYTES, copy, OBJECT_HEADER_BYTES, bytes - OBJECT_HEADER_BYTES);
    return thread_failed(self) ? NULL : object_constructed(self, copy);
}

int32_t object_hash(struct thread *self, ref object)
{
    _Atomic uint32_t *place = object_address(self->base, object);
    uint32_t mark = atomic_load_explicit(place, memory_order_relaxed);
    while (!(mark >> HASH_SHIFT)) {
        /* Marsaglia's xorshift32 */
        self->hash_state ^= self->hash_state << 13;
        self->hash_state ^= self->hash_state >> 17;
        self->hash_state ^= self->hash_state << 5;
        uint32_t hashed = mark | self->hash_state << HASH_SHIFT;
        if (atomic_compare_exchange_weak(place, &mark, hashed))
            mark = hashed;
    }
    return (int32_t)(mark >> HASH_SHIFT);
}

handle array_new_shaped(struct thread *self, const struct shape *shape, int32_t length)
{
    if (length < 0)
        return throw_new(self, "java/lang/NegativeArraySizeException", "%d", length);
    if (length > ARRAY_MAX_LENGTH)
        return throw_out_of_memory(self, "Requested array size exceeds VM limit");
    handle array = allocate(
        self, shape, align_up(array_data_offset(shape->element_shift) + ((size_t)length << shape->element_shift), 8));
    if (array)
        FIELD(self, array, ARRAY_LENGTH, int32_t) = length;
    return array;
}

handle array_new(struct thread *self, struct shape *component, int32_t length)
{
    const struct shape *shape = class_array_of(self, component);
    return shape ? array_new_shaped(self, shape, length) : NULL;
}

static handle fill_dimensions(struct thread *self, const struct shape *shape, const int32_t *lengths,
                              unsigned dimensions)
{
    handle array = array_new_shaped(self, shape, lengths[0]);
    for (int32_t i = 0; array && dimensions > 1 && i < lengths[0]; i++) {
        HANDLE_SCOPE(self);
        handle element =
            thread_poll(self) ? fill_dimensions(self, shape->component, lengths + 1, dimensions - 1) : NULL;
        if (!element)
            return NULL;
        element_set(self, array, i, element);
    }
    return array;
}

handle array_new_multi(struct thread *self, const struct shape *shape, const int32_t *lengths, unsigned dimensions)
{
    for (unsigned i = 0; i < dimensions; i++)
        if (lengths[i] < 0)
            return array_new_shaped(self, shape, lengths[i]);
    return fill_dimensions(self, shape, lengths, dimensions);
}

handle array_from_bytes(struct thread *self, const void *bytes, size_t length)
{
    handle array = array_new(self, shape_primitive('B'), (int32_t)LESSER(length, INT32_MAX));
    if (array && length)
        memcpy(array_data(self, array), bytes, length);
    return array;
}

uint8_t *array_to_bytes(struct thread *self, handle array)
{
    uint8_t *bytes = malloc((size_t)array_length(self, array) + 1);
    return bytes ? memcpy(bytes, array_data(self, array), array_length(self, array))
                 : throw_out_of_memory(self, "an array's copy");
}

/* System.arraycopy */

#define STORE_ERROR "java/lang/ArrayStoreException"

static const char *element_kind(const struct shape *array)
{
    return array->kind == SHAPE_REFERENCE_ARRAY ? "object array" : array->component->name;
}

static bool check_array_kinds(struct thread *self, const struct shape *source, const struct shape *target)
{
    if (!shape_is_array(source))
        return throw_new(self, STORE_ERROR, "arraycopy: source type %s is not an array", describe_class(source).text);
    if (!shape_is_array(target))
        return throw_new(self, STORE_ERROR, "arraycopy: destination type %s is not an array",
                         describe_class(target).text);
    if (source->component->type != target->component->type)
        return throw_new(self, STORE_ERROR, "arraycopy: type mismatch: can not copy %s[] into %s[]",
                         element_kind(source), element_kind(target));
    return true;
}

static void throw_bad_range(struct thread *self, handle source, int32_t source_index, handle target,
                            int32_t target_index, int32_t count)
{
    const char *error = "java/lang/ArrayIndexOutOfBoundsException";
    bool is_negative = source_index < 0 || target_index < 0;
    if (!is_negative && count < 0) {
        throw_new(self, error, "arraycopy: length %d is negative", count);
        return;
    }
    bool in_source = is_negative ? source_index < 0 : count > array_length(self, source) - source_index;
    handle array = in_source ? source : target;
    throw_new(self, error, "arraycopy: %s%s index %ld out of bounds for %s[%d]", is_negative ? "" : "last ",
              in_source ? "source" : "destination",
              (long)(in_source ? source_index : target_index) + (is_negative ? 0 : count),
              element_kind(shape_of(self, array)), array_length(self, array));
}

/* Returns how many elements fit the target. */
static int32_t copy_checked(struct thread *self, const ref *from, ref *to, int32_t count, const struct shape *bound)
{
    for (int32_t i = 0; i < count; i++) {
        ref element = __atomic_load_n(&from[i], __ATOMIC_RELAXED);
        if (element && !shape_is_subtype(object_shape(self->base, element), bound))
            return i;
        to[i] = element;
    }
    return count;
}

void array_copy(struct thread *self, handle source, int32_t source_index, handle target, int32_t target_index,
                int32_t count)
{
    if (!source || !target) {
        throw_null_pointer(self);
        return;
    }
    const struct shape *from_shape = shape_of(self, source), *to_shape = shape_of(self, target);
    if (!check_array_kinds(self, from_shape, to_shape))
        return;
    if ((source_index | target_index | count) < 0 || count > array_length(self, source) - source_index ||
        count > array_length(self, target) - target_index) {
        throw_bad_range(self, source, source_index, target, target_index, count);
        return;
    }
    unsigned shift = from_shape->element_shift;
    if (from_shape == to_shape || shape_is_subtype(from_shape, to_shape)) {
        size_t data = array_data_offset(shift);
        move_bytes(self, source, data + ((size_t)source_index << shift), target, data + ((size_t)target_index << shift),
                   (size_t)count << shift);
        return;
    }
    ref *to = (ref *)array_data(self, target) + target_index;
    int32_t copied = copy_checked(self, (ref *)array_data(self, source) + source_index, to, count, to_shape->component);
    if (copied)
        heap_mark_cards(self->base, (size_t)((char *)to - self->base), copied);
    if (copied < count)
        throw_new(self, STORE_ERROR,
                  shape_is_subtype(to_shape, from_shape) ? "arraycopy: element type mismatch: can not cast one of the "
                                                           "elements of %s[] to the type of the destination array, %s"
                                                         : "arraycopy: type mismatch: can not copy %s[] into %s[]",
                  describe_class(from_shape->component).text, describe_class(to_shape->component).text);
}

/* Boxes. The value is each one's only field. */

static const char box_types[] = "ZBCSIJFD";

struct shape *box_shape(char type)
{
    struct shape *const shapes[] = { known.Boolean, known.Byte, known.Character, known.Short,
                                     known.Integer, known.Long, known.Float,     known.Double };
    return shapes[strchr(box_types, type) - box_types];
}

handle box_new(struct thread *self, char type, jvalue value)
{
    struct shape *shape = box_shape(type);
    handle box = class_initialise(self, shape) ? object_new(self, shape) : NULL;
    if (box)
        memcpy(field_address(self, box, OBJECT_HEADER_BYTES), &value, 1U << type_shift(type));
    return box;
}

char box_open(struct thread *self, handle box, jvalue *value)
{
    for (unsigned i = 0; box && box_types[i]; i++) {
        if (shape_of(self, box) == box_shape(box_types[i])) {
            *value = (jvalue){ .j = 0 };
            memcpy(value, field_address(self, box, OBJECT_HEADER_BYTES), 1U << type_shift(box_types[i]));
            return box_types[i];
        }
    }
    return 0;
}
