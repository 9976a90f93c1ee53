/* The inside of a heap, for heap/ and gc/ alone. Positions are byte offsets from the isolate's base.
 *
 *     | scratch | marks | regions | starts | cards | slots | null | template | old ...  | survivor | eden | survivor |
 *                                                          ^ base                       ^ YOUNG_START         32 GiB ^
 *
 * All of it is writable from the start, so a collection cannot run out of room; what a heap may *touch* is decided in
 * sizing.c. Eden lies between the survivors so that what a young collection empties is always one range. */
#pragma once

#include "vm/gc/prefault.h"
#include "vm/heap/bitmap.h"
#include "vm/heap/heap.h"
#include "vm/link/known.h"
#include "vm/runtime/thread.h"

#define HEAP_RESERVED (32 * GIB)
#define HEAP_MAXIMUM (30 * GIB)
#define EDEN_MAXIMUM (512 * MIB)
#define SURVIVOR_MAXIMUM (EDEN_MAXIMUM / 4)
#define YOUNG_START (HEAP_RESERVED - EDEN_MAXIMUM - 2 * SURVIVOR_MAXIMUM)
#define EDEN_START (YOUNG_START + SURVIVOR_MAXIMUM)
#define FIRST_YOUNG_REF ((ref)(YOUNG_START >> REF_SHIFT))
/* The old space's addresses above this are left for what a young collection promotes. */
#define OLD_SOFT_END (YOUNG_START - 2 * (EDEN_MAXIMUM + SURVIVOR_MAXIMUM))
#define HUGE_PAGE_BYTES (2 * MIB)
/* From this size on an object is *bulky*, and is made in the old space whenever such objects tend to last. */
#define BULKY_BYTES (256 * KIB)

#define CARD_BYTES ((size_t)1 << CARD_SHIFT)
#define REGION_BYTES ((size_t)1 << REGION_SHIFT)
#define REGION_WORDS (REGION_BYTES >> CARD_SHIFT) /* of a bitmap; and as many cards */
#define BITMAP_BYTES (HEAP_RESERVED >> BITMAP_SHIFT)
/* The table of regions grows down from here, and shares a page table with the first start bits. */
#define STARTS_BELOW (CARDS_BELOW + BITMAP_BYTES + MIB)
/* Scratch is for a compaction's table, and for work lists. */
#define TABLES_BELOW (MARKS_BELOW + 256 * MIB)
#define PACKETS_BYTES (2 * GIB)
#define SCRATCH_BELOW (TABLES_BELOW + PACKETS_BYTES)

enum {
    REGION_SHIFT = 16,
    BITMAP_SHIFT = REF_SHIFT + 3, /* from an offset in the heap to one in a bitmap */
    MAXIMUM_TENURE = 7,

    /* What the collector leaves in a card that it has cleaned. CARD_DIRTY, which overwrites them, stands for all. */
    CARD_YOUNG = 2,    /* some place under it names a young object */
    CARD_UNSHADED = 4, /* it has been written, and the cycle has yet to see with what */
    CARD_OUTWARD = 4,  /* the same bit in the template, where it is never cleared */
    CARD_FIRST_GROUP = 8,
    CARD_GROUPS = 0xf8, /* some place under it names an object of that group: see gc/evacuation.h */
};

enum phase { PHASE_IDLE, PHASE_MARKING, PHASE_CLEARING, PHASE_SWEEPING }; /* see gc/cycle.h */

struct space {
    size_t start, top;
    size_t committed; /* the end of what may have been touched */
};

/* A region that is in use has one of two parities. They swap when a sweep begins, and sweeping gives it the new one. */
enum region_state { REGION_FREE, REGION_EVEN, REGION_ODD };

struct region {
    _Atomic uint8_t state;
    bool is_committed;
    bool is_dirty;               /* while it is free: it may hold other bytes than zero */
    uint8_t candidate;           /* the bit of its group, if it is to be evacuated */
    bool is_moving;              /* in this very pause */
    ref holes;                   /* the first, while it is queued */
    uint32_t next;               /* in the queue */
    int32_t free_bytes;          /* roughly */
    _Atomic ref large;           /* a hint: an object of a region's size or more that covers its first byte */
    _Atomic uint32_t remembered; /* how many places have been found to name a candidate's objects */
    ref destination;             /* in a compaction */
};

/* Fills holes and fresh regions. It owns the regions that those lie in, and so their start bits. */
struct old_allocator {
    size_t top, end;
    ref unseen;           /* the rest of a region's holes */
    uint64_t filled_bins; /* holes that it has passed over or left unfinished, by size */
    ref bins[WORD_BITS];
    size_t fresh; /* where the regions that it took last begin */
};

struct old_space {
    size_t start;
    _Atomic size_t top;      /* no region from here on is in use or committed */
    _Atomic size_t used;     /* by the objects that the last marking found, and those added since */
    _Atomic size_t occupied; /* by the regions in use */
    _Atomic size_t committed, hole_bytes;
    size_t swept_hole_bytes; /* all that the last sweep found */
    size_t packed_top;       /* where the last compaction left off */
    uint8_t parity;          /* of the regions that have been swept */
    bool is_sweeping;        /* so an unmarked object in a region of the other parity is dead */
    _Atomic size_t sweep_cursor, swept;
    size_t sweep_end;

    pthread_mutex_t lock; /* for the regions' states and the queue; taken after the heap's */
    uint32_t first_free;  /* no region below is free */
    uint32_t run_hint, run_hint_length;
    uint32_t queue_first, queue_last; /* of the regions with holes */
    struct old_allocator direct;      /* for objects too large for eden; under the heap's lock */
};

/* A sealed template. The file holds its slots, and then its objects. */
struct heap_image {
    int file;
    size_t slot_bytes, top;
    const uint64_t *starts;
    ref pending_references;
    const struct roots *roots;
    struct written_pages *written;
};

/* How far a cycle's phase has come. */
struct pace {
    size_t used;                /* in the old space, as it began */
    size_t work, allowance;     /* the bytes to mark or sweep, and how much the old space may grow meanwhile */
    size_t promoted, allocated; /* in the old space since */
    unsigned attempts;          /* to end it */
    _Atomic unsigned refinements;
    _Atomic bool wants_pause;
};

struct heap {
    struct isolate *isolate;
    char *base;
    const struct heap_image *image; /* or NULL */
    struct roots *roots;
    struct team *team;
    struct marking *marking;
    struct lifetimes *lifetimes; /* NULL while the old space is small */
    enum phase phase;
    uint8_t groups; /* of regions that this cycle has yet to evacuate */
    struct pace pace;
    struct prefault prefault;
    unsigned background_helpers;              /* the pool's */
    _Atomic size_t refine_cursor, refine_end; /* in cards */

    /* Outside pauses, `lock` guards large allocations, the sizes and the account. It is never held across a safepoint.
     */
    pthread_mutex_t lock;
    struct old_space old;
    struct space survivors[2];
    unsigned occupied; /* the survivor space that has objects */
    _Atomic size_t eden_top, eden_end;
    size_t eden_committed; /* an offset, as is the next */
    size_t eden_touched;   /* above this, eden was zero when the last collection ended */
    size_t charged;

    /* sizing.c */
    size_t machine_bytes, eden_wanted;
    size_t live, used_after_marking; /* in the old space: what the last marking traced, and all that it kept */
    size_t least_growth;             /* of the old space between cycles */
    size_t runway;                   /* what it is expected to grow by during one */
    unsigned large_allocations, futile_cycles, futile_collections;
    int64_t pause_goal;
    double fixed_nanos;         /* of a young collection, whatever the size of eden */
    double nanos_per_eden_byte; /* of the dearest recent young collections */
    int64_t busy_nanos;         /* of those that have lately asked for a larger eden */
    double nanos_per_survivor_byte;
    double pause_share;               /* of the time, lately */
    unsigned brief_collections;       /* for how many more, promoted objects are taken to die soon */
    bool stretches_goal, clears_soft; /* the second is of the present cycle, or else the next */
    uint64_t allocated_at_cycle;
    int64_t cycle_ended, cpu_at_cycle, cycle_nanos;
    _Atomic size_t bulky_allocated, bulky_survived; /* in eden */
    double bulky_survival;
    _Atomic unsigned bulky_cycles; /* for how many more they go to the old space */
    bool has_huge_pages, has_huge_marks, eden_is_halved;

    /* scavenge.c */
    unsigned tenure, lasting_collections;
    size_t newcomers, survived, promoted; /* in the last collection */
    size_t young_cards;                   /* that led it to young objects */
    int64_t thread_nanos;                 /* that it spent on the threads */

    _Atomic ref pending_references;
    _Atomic int64_t last_enqueued;
    struct thread *reference_waiter; /* under `lock` */
    _Atomic bool attendant_is_called, has_weak_handles;

    struct collector_counts counts;              /* under `lock`, but for the CPU time */
    _Atomic int64_t cpu_nanos, background_nanos; /* the second is the part of the first that was between pauses */
    _Atomic int64_t last_pause_end, next_stress;
    int64_t last_pause_nanos, cpu_logged;

    /* The total of what was allocated, but for what is in eden; and all of it at the last trim and the last look. */
    uint64_t allocated, allocated_at_trim, allocated_at_look;
    size_t quiet_looks;
};

static inline size_t ref_offset(ref object)
{
    return (size_t)object << REF_SHIFT;
}

static inline ref offset_ref(size_t offset)
{
    return (ref)(offset >> REF_SHIFT);
}

static inline size_t minus(size_t from, size_t taken)
{
    return from > taken ? from - taken : 0;
}

static inline size_t space_used(const struct space *space)
{
    return space->top - space->start;
}

static inline uint8_t *heap_cards(char *base)
{
    return (uint8_t *)base - CARDS_BELOW;
}

/* A bit for the first 8 bytes of each old object. It is set once the object has its header. */
static inline uint64_t *heap_starts(char *base)
{
    return (uint64_t *)(base - STARTS_BELOW);
}

/* A bit for every 8 bytes of each marked object. All are clear between cycles. */
static inline uint64_t *heap_marks(char *base)
{
    return (uint64_t *)(base - MARKS_BELOW);
}

static inline struct region *region_at(char *base, size_t index)
{
    return (struct region *)(base - STARTS_BELOW) - 1 - index;
}

static inline struct region *region_of(char *base, ref object)
{
    return region_at(base, object >> (REGION_SHIFT - REF_SHIFT));
}

static inline bool heap_is_old(const struct heap *heap, ref object)
{
    return object >= offset_ref(heap->old.start) && object < FIRST_YOUNG_REF;
}

/* Once marking has ended. Null, the template and what is young all count as marked. */
static inline bool heap_is_marked(const struct heap *heap, ref object)
{
    return !heap_is_old(heap, object) || bitmap_test(heap_marks(heap->base), object);
}

static inline bool heap_is_stressed(const struct heap *heap, unsigned modes)
{
    return heap->isolate->options.stress & modes;
}

/* What has outlived a collection or was too large for eden; and that with eden's objects. Neither has the template. */
static inline size_t heap_retained(const struct heap *heap)
{
    return heap->old.used + space_used(&heap->survivors[heap->occupied]);
}

static inline size_t heap_used(const struct heap *heap)
{
    return heap_retained(heap) + (heap->eden_top - EDEN_START);
}

static inline size_t heap_eden_bytes(const struct heap *heap)
{
    return heap->eden_end - EDEN_START;
}

static inline uint64_t heap_pause_count(const struct heap *heap)
{
    return heap->counts.young_collections + heap->counts.full_collections;
}

static inline uint64_t heap_allocated(const struct heap *heap)
{
    return heap->allocated + (heap->eden_top - EDEN_START);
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

static ALWAYS_INLINE size_t bytes_at(const char *object, const struct shape *shape)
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
/* Zeroes a range, by discarding most of it if it is long. */
void heap_zero(char *start, char *end);
/* Maps an image over a fresh heap. */
MUST_CHECK bool heap_map_image(struct heap *heap, const struct heap_image *image);
