/* Objects, references and an isolate's address space: all that generated code knows about the heap.
 *
 *     base - CARDS_BELOW   base - SLOT_BYTES   base                                         base + 32 GiB
 *     | card table         | slot table        | no access: null | template | heap ...      |
 *
 * A reference is an object's offset from the base, divided by 8. It stays in that form everywhere: in fields, frames
 * and registers, where it is zero-extended. An object starts with two 32-bit words:
 *
 *     mark    31..6 identity hash (0: none yet) | 5..2 age | 1..0 lock
 *     shape   the address of its shape, which is the shape's process-wide number
 *
 * An array goes on with its length; its elements start at 12, or at 16 if they take 8 bytes. */
#pragma once

#include "vm/base/base.h"

typedef uint32_t ref;

/* A byte offset from an isolate's base, always negative, that names a 32-bit slot. Zero in a slot means unresolved. */
typedef int32_t slot;

enum {
    REF_SHIFT = 3,
    OBJECT_MARK = 0,
    OBJECT_SHAPE = 4,
    OBJECT_HEADER_BYTES = 8,
    ARRAY_LENGTH = 8,
    ARRAY_MAX_LENGTH = INT32_MAX - 2,
    NULL_GUARD_BYTES = 64 << 10,
    SLOT_BYTES = 256 << 20,

    /* After storing a reference, write CARD_DIRTY at base - CARDS_BELOW + (offset >> CARD_SHIFT), where offset is that
     * of the element for an array, and that of the object's start otherwise. */
    CARD_SHIFT = 9,
    CARDS_BELOW = SLOT_BYTES + (64 << 20),
    CARD_DIRTY = 1,
    /* A new object no larger than this is young until the next safepoint, so storing into it needs no card. */
    SURELY_YOUNG_BYTES = 1024,
};

enum mark_bits {
    LOCK_MASK = 3,
    LOCK_FREE = 0,
    LOCK_LIGHT = 1,    /* the owner has the object on its lock stack */
    LOCK_INFLATED = 2, /* see the monitor table; the object has a hash */
    AGE_SHIFT = 2,
    AGE_MASK = 15 << AGE_SHIFT,
    HASH_SHIFT = 6,
};

static inline uint32_t array_data_offset(unsigned element_shift)
{
    return element_shift == 3 ? 16 : 12;
}

static inline void *object_address(char *base, ref object)
{
    return base + ((size_t)object << REF_SHIFT);
}

static inline struct shape *object_shape(char *base, ref object)
{
    return (struct shape *)(uintptr_t)((uint32_t *)object_address(base, object))[1];
}

static inline uint32_t *slot_address(char *base, slot number)
{
    return (uint32_t *)(base + number);
}

static inline void card_mark(char *base, size_t offset)
{
    base[(ptrdiff_t)(offset >> CARD_SHIFT) - CARDS_BELOW] = CARD_DIRTY;
}

/* Shown each place that holds a reference, null or not, and may update it. Embed it to give it a context. */
struct ref_visitor {
    void (*visit)(struct ref_visitor *visitor, ref *place);
};
