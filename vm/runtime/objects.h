/* Making and copying objects. What allocates is a safepoint, and returns NULL with an exception pending. */
#pragma once

#include "vm/runtime/handle.h"

/* No constructor runs, and the class is neither checked nor initialised. */
handle object_new(struct thread *self, const struct shape *shape);
/* Object's constructor. Only from here on can an object be finalized (JLS 12.6.1), so a finalizer cannot get hold of
 * one that its superclasses' constructors have refused. */
handle object_constructed(struct thread *self, handle object);
/* Object.clone, with its check for Cloneable. */
handle object_clone(struct thread *self, handle object);
/* Not a safepoint. */
int32_t object_hash(struct thread *self, ref object);

handle array_new(struct thread *self, struct shape *component, int32_t length);
/* `shape` is the array's own, or the outermost array's. */
handle array_new_shaped(struct thread *self, const struct shape *shape, int32_t length);
handle array_new_multi(struct thread *self, const struct shape *shape, const int32_t *lengths, unsigned dimensions);
handle array_from_bytes(struct thread *self, const void *bytes, size_t length);
/* A malloc'd copy of a byte[]. */
uint8_t *array_to_bytes(struct thread *self, handle array);
/* System.arraycopy, with all its checks. */
void array_copy(struct thread *self, handle source, int32_t source_index, handle target, int32_t target_index,
                int32_t count);

/* The class of the boxes of a primitive type other than void. */
struct shape *box_shape(char type);
/* A new box for a value of a primitive type. */
handle box_new(struct thread *self, char type, jvalue value);
/* The type of the primitive in a box, with its value; 0 for null or any other object. */
char box_open(struct thread *self, handle box, jvalue *value);
