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
     * of the field or element. This is the only write barrier, and the order matters: collector threads clean a card,
     * and then read what lies under it. */
    CARD_SHIFT = 9,
    CARDS_BELOW = SLOT_BYTES + (64 << 20),
    CARD_DIRTY = 1,
    /* Bit n, counted from base - MARKS_BELOW, is the mark of reference n. */
    MARKS_BELOW = CARDS_BELOW + (1088 << 20),
    /* Two slots that bound the references which are dead unless marked. They are zero unless java.lang.ref.References
     * are being cleared beside the program, and change only at safepoints. See surviving(). */
    SLOT_JUDGED_START = -52,
    SLOT_JUDGED_END = -56,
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
    __atomic_store_n(&base[(ptrdiff_t)(offset >> CARD_SHIFT) - CARDS_BELOW], CARD_DIRTY, __ATOMIC_RELEASE);
}

/* For whatever is read from a place that may be a Reference's referent: null for an object that has been found dead. */
static inline ref surviving(char *base, ref object)
{
    if (likely(object >= *slot_address(base, SLOT_JUDGED_END)) || object < *slot_address(base, SLOT_JUDGED_START))
        return object;
    return ((const uint64_t *)(base - MARKS_BELOW))[object / 64] >> object % 64 & 1 ? object : 0;
}

/* Shown each place that holds a reference, null or not, and may update it. Embed it to give it a context. */
struct ref_visitor {
    void (*visit)(struct ref_visitor *visitor, ref *place);
};
