/* Handles: how C code holds objects across safepoints. A handle points at a place that the collector updates; null is
 * NULL. It is also a JNI local reference. Only a managed thread may use what is here. */
#pragma once

#include "vm/link/shape.h"
#include "vm/runtime/thread.h"

typedef jobject handle;

static inline ref deref(handle object)
{
    return object ? *(ref *)object : 0;
}

/* It lasts until the innermost HANDLE_SCOPE, native method or runtime call ends. A loop needs a scope of its own. */
static inline handle handle_new(struct thread *self, ref object)
{
    if (!object)
        return NULL;
    ASSERT(self->next_handle < self->handles_end);
    *self->next_handle = object;
    return (handle)self->next_handle++;
}

struct handle_scope {
    struct thread *thread;
    ref *mark;
};

static inline void handle_scope_end(struct handle_scope *scope)
{
    scope->thread->next_handle = scope->mark;
}

/* Frees, at the end of the enclosing block, the handles made from here on. */
#define HANDLE_SCOPE(self) \
    struct handle_scope handle_scope __attribute__((cleanup(handle_scope_end))) = { (self), (self)->next_handle }

/* Addresses in an object are good until the next safepoint. */
static inline void *field_address(struct thread *self, handle object, size_t offset)
{
    return (char *)object_address(self->base, deref(object)) + offset;
}

/* A primitive field, to read or assign. No other part of the expression may be a safepoint. */
#define FIELD(self, object, offset, type) (*(type *)field_address(self, object, offset))

static inline struct shape *shape_of(struct thread *self, handle object)
{
    return object_shape(self->base, deref(object));
}

static inline bool is_instance(struct thread *self, handle object, const struct shape *shape)
{
    return object && shape_is_subtype(shape_of(self, object), shape);
}

static inline handle field_get(struct thread *self, handle object, size_t offset)
{
    return handle_new(self, surviving(self->base, FIELD(self, object, offset, ref)));
}

static inline void field_set(struct thread *self, handle object, size_t offset, handle value)
{
    __atomic_store_n(&FIELD(self, object, offset, ref), deref(value), __ATOMIC_RELEASE);
    card_mark(self->base, ((size_t)deref(object) << REF_SHIFT) + offset);
}

static inline int32_t array_length(struct thread *self, handle array)
{
    return FIELD(self, array, ARRAY_LENGTH, int32_t);
}

static inline void *array_data(struct thread *self, handle array)
{
    return field_address(self, array, array_data_offset(shape_of(self, array)->element_shift));
}

/* Neither checks the index, nor the value's class. */
static inline handle element_get(struct thread *self, handle array, int32_t index)
{
    return handle_new(self, ((ref *)array_data(self, array))[index]);
}

static inline void element_set(struct thread *self, handle array, int32_t index, handle value)
{
    ref *element = (ref *)array_data(self, array) + index;
    __atomic_store_n(element, deref(value), __ATOMIC_RELEASE);
    card_mark(self->base, (size_t)((char *)element - self->base));
}

static inline handle slot_get(struct thread *self, slot number)
{
    return handle_new(self, *slot_address(self->base, number));
}
