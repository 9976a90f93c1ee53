/* The inside of a heap, for heap/ and gc/ alone. Positions are byte offsets from the isolate's base.
 *
 *     | copy stack | starts | cards | slots | null | template | old ...        | survivor 0 | eden | survivor 1 |
 *                                           ^ base                             ^ YOUNG_START           32 GiB ^
 *
 * All of it is writable from the start, so a collection cannot run out of room; what a heap may *touch* is decided in
 * sizing.c. Eden lies between the survivors so that what a young collection empties is always one range.
 *
 * The old space and the template are packed with objects, and memory above the old space's top is zero. */
#pragma once

#include "vm/heap/heap.h"
#include "vm/link/known.h"
#include "vm/runtime/thread.h"

#define HEAP_RESERVED (32 * GIB)
#define HEAP_MAXIMUM (30 * GIB)
#define EDEN_MAXIMUM GIB
#define SURVIVOR_MAXIMUM (EDEN_MAXIMUM / 4)
#define YOUNG_START (HEAP_RESERVED - EDEN_MAXIMUM - 2 * SURVIVOR_MAXIMUM)
#define EDEN_START (YOUNG_START + SURVIVOR_MAXIMUM)
#define FIRST_YOUNG_REF ((ref)(YOUNG_START >> REF_SHIFT))
#define HUGE_PAGE_BYTES (2 * MIB)

#define CARD_BYTES ((size_t)1 << CARD_SHIFT)
#define STARTS_BELOW (CARDS_BELOW + (HEAP_RESERVED >> CARD_SHIFT) * sizeof(ref))
/* Room for a pointer to every field of every young object. */
#define COPY_STACK_BYTES (2 * (EDEN_MAXIMUM + SURVIVOR_MAXIMUM))
#define COPY_STACK_BELOW (STARTS_BELOW + COPY_STACK_BYTES)

enum {
    /* A template's card that may lead out of the template, though to nothing young. */
    CARD_OUTWARD = 2,
    /* Copying a small object may write this far past its end. */
    COPY_OVERRUN = 32,
    MAXIMUM_TENURE = 7,
};

struct space {
    size_t start, top;
    size_t committed; /* the end of what may have been touched */
};

/* A sealed template. The file holds its slots, and then its objects. */
struct heap_image {
    int file;
    size_t slot_bytes, top;
    ref *starts;
    ref pending_references;
    const struct roots *roots;
};

struct heap {
    struct isolate *isolate;
    char *base;
    const struct heap_image *image; /* or NULL */
    struct roots *roots;

    /* Outside collections, `lock` guards the old space, the growth of eden and the account. It is never held across a
     * safepoint. */
    pthread_mutex_t lock;
    struct space old, survivors[2];
    unsigned occupied; /* the survivor space that has objects */
    _Atomic size_t eden_top, eden_end;
    size_t eden_touched; /* above this, eden was zero when the last collection ended */
    size_t charged;

    /* sizing.c */
    size_t machine_bytes, eden_wanted, live_after_full;
    unsigned large_allocations, tenure, futile_collections;
    int64_t busy_nanos; /* of the young collections that have lately asked for a larger eden */
    bool has_huge_pages;

    _Atomic ref pending_references;
    struct thread *reference_waiter; /* under `lock` */
    _Atomic bool attendant_is_called;

    uint64_t young_collections, full_collections;
    int64_t young_nanos, full_nanos, last_collection_end;
    _Atomic int64_t next_stress;

    /* The total of what was allocated until the last collection, and that total at the last trim and the last look. */
    uint64_t allocated, allocated_at_trim, allocated_at_look;
    size_t used_after_collection, quiet_looks;
};

static inline size_t ref_offset(ref object)
{
    return (size_t)object << REF_SHIFT;
}

static inline ref offset_ref(size_t offset)
{
    return (ref)(offset >> REF_SHIFT);
}

static inline size_t space_used(const struct space *space)
{
    return space->top - space->start;
}

static inline uint8_t *heap_cards(char *base)
{
    return (uint8_t *)base - CARDS_BELOW;
}

/* For each card of the old space, the object that covers its first byte. */
static inline ref *heap_starts(char *base)
{
    return (ref *)(base - STARTS_BELOW);
}

static inline void heap_record_start(char *base, size_t offset, size_t bytes)
{
    for (size_t card = (offset + CARD_BYTES - 1) >> CARD_SHIFT; card << CARD_SHIFT < offset + bytes; card++)
        heap_starts(base)[card] = offset_ref(offset);
}

/* What has outlived a collection or was too large for eden; and that with eden's objects. Neither has the template. */
static inline size_t heap_retained(const struct heap *heap)
{
    return space_used(&heap->old) + space_used(&heap->survivors[heap->occupied]);
}

static inline size_t heap_used(const struct heap *heap)
{
    return heap_retained(heap) + (heap->eden_top - EDEN_START);
}

static inline void set_allocation_buffer(struct thread *thread, size_t top, size_t end)
{
    thread->allocation_bias += thread->buffer_top - top;
    thread->buffer_top = top;
    thread->buffer_end = end;
}

static inline struct shape *shape_at(const char *object)
{
    return (struct shape *)(uintptr_t) * (const uint32_t *)(object + OBJECT_SHAPE);
}

static inline size_t length_at(const char *array)
{
    return *(const uint32_t *)(array + ARRAY_LENGTH);
}

static inline ref *elements_at(char *array)
{
    return (ref *)(array + array_data_offset(2));
}

static inline const struct shape *mirrored_at(const char *mirror)
{
    return (struct shape *)(uintptr_t) * (const uint32_t *)(mirror + known.Class_vm_shape);
}

static inline size_t bytes_at(const char *object, const struct shape *shape)
{
    if (likely(shape->kind == SHAPE_INSTANCE))
        return shape->instance_bytes;
    if (unlikely(shape->kind == SHAPE_MIRROR))
        return mirrored_at(object) ? GREATER(mirrored_at(object)->mirror_bytes, shape->instance_bytes)
                                   : shape->instance_bytes;
    return align_up(array_data_offset(shape->element_shift) + (length_at(object) << shape->element_shift), 8);
}

/* Gives pages back to the kernel; they read as zero afterwards. Only whole pages within the range are affected. */
void heap_discard(char *start, char *end);
/* Maps an image over a fresh heap. */
MUST_CHECK bool heap_map_image(struct heap *heap, const struct heap_image *image);
