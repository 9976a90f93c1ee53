/* A growable malloc'd array. A zeroed one is empty; free `items` to dispose of it. */
#pragma once

#include "vm/base/base.h"

#include <stdlib.h>

#define VECTOR(type)             \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

/* False, with the vector unchanged, when the system has no memory. */
#define VECTOR_PUSH(vector, item)                                                                                 \
    (vector_grow(&(vector)->items, (vector)->count, &(vector)->capacity, sizeof(__typeof__(*(vector)->items))) && \
     ((vector)->items[(vector)->count++] = (item), true))

static inline bool vector_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return true;
    size_t wanted = *capacity * 2 + 8;
    void *grown = reallocarray(*(void **)items, wanted, item_size);
    if (!grown)
        return false;
    *(void **)items = grown;
    *capacity = wanted;
    return true;
}
