/* Process-wide memory below 2 GiB, so that an address fits an object header, a slot or an instruction's immediate.
 * Shapes, with their fields and methods, live here. */
#pragma once

#include "vm/base/base.h"

bool low_memory_start(void);
/* Zeroed and aligned to 16. NULL when the space is used up. */
void *low_alloc(size_t size);
void low_free(void *memory, size_t size);

static inline uint32_t low_number(const void *memory)
{
    return (uint32_t)(uintptr_t)memory;
}

static inline void *low_pointer(uint32_t number)
{
    return (void *)(uintptr_t)number;
}
