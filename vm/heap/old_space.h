/* The old space: regions of 64 KiB, and the holes that sweeping finds in them. Objects may span regions. The space
 * cannot be walked by headers: the start bits say where objects are. */
#pragma once

#include "vm/heap/spaces.h"

void old_open(struct heap *heap, size_t start);

/* Points the allocator at room for `bytes`. It never fails. */
void old_refill(struct heap *heap, struct old_allocator *allocator, size_t bytes);

/* The caller adds what it keeps to `used`. */
static ALWAYS_INLINE size_t old_allocate(struct heap *heap, struct old_allocator *allocator, size_t bytes)
{
    if (unlikely(allocator->top + bytes > allocator->end))
        old_refill(heap, allocator, bytes);
    allocator->top += bytes;
    return allocator->top - bytes;
}

void old_note_large(char *base, size_t offset, size_t bytes);

/* Lets card scanners find an object, whose header and references are in place. */
static ALWAYS_INLINE void old_publish(char *base, size_t offset, size_t bytes, enum sharing sharing)
{
    bitmap_set(heap_starts(base), offset_ref(offset), sharing);
    if (unlikely(bytes >= REGION_BYTES))
        old_note_large(base, offset, bytes);
}

/* Whether the addresses for such an object are there without a compaction. */
bool old_has_addresses(struct heap *heap, size_t bytes);
/* Zeroes what old_allocate has just given; the regions from `fresh` on were taken for it. */
void old_zero(struct heap *heap, size_t offset, size_t bytes, size_t fresh);

/* In a pause, with marking ended and all allocators emptied: from now on what is unmarked is dead. */
void old_begin_sweep(struct heap *heap);
/* Sweeps some regions, but for candidates. From any thread. Returns the bytes covered, which is 0 if none are left. */
size_t old_sweep_next(struct heap *heap);
void old_sweep_region(struct heap *heap, size_t index);
/* In a pause, with every region swept. */
void old_end_sweep(struct heap *heap);
/* In a pause: keeps a region's holes from being filled. The allocators must be emptied too. */
void old_withhold(struct heap *heap, struct region *region, uint8_t candidate);
/* After a compaction, which has left the objects below `top`. */
void old_repack(struct heap *heap, size_t top);

/* Commits up to `bytes` more of the free regions that will be taken first, and has their pages brought in. */
void old_commit_ahead(struct heap *heap, size_t bytes);
/* Gives about `bytes` of free regions back to the kernel, the highest first. Returns how much it gave. */
size_t old_release(struct heap *heap, size_t bytes);
/* When huge pages are turned on: any that has a committed region may now be resident in full. */
void old_commit_huge_pages(struct heap *heap);

static inline bool old_is_unswept(const struct heap *heap, const struct region *region)
{
    return region->state == REGION_EVEN + REGION_ODD - heap->old.parity;
}

/* The start bits of one card, of the template or the old space, without the dead and those on the move. A sweeper
 * changes the start bits, then the parity, then the marks, so this reads them the other way round. */
static ALWAYS_INLINE uint64_t old_live_starts(const struct heap *heap, size_t card)
{
    char *base = heap->base;
    if (unlikely(card << CARD_SHIFT < heap->old.start))
        return heap->image ? heap->image->starts[card] : 0;
    uint64_t live = ALL_BITS;
    if (heap->phase == PHASE_CLEARING) {
        live = bitmap_word(heap_marks(base), card);
    } else if (heap->old.is_sweeping) {
        uint64_t marks = bitmap_word(heap_marks(base), card);
        const struct region *region = region_at(base, card / REGION_WORDS);
        if (old_is_unswept(heap, region))
            live = region->is_moving ? 0 : marks;
    }
    return bitmap_word(heap_starts(base), card) & live;
}

static inline bool old_holds(const struct heap *heap, ref object)
{
    return old_live_starts(heap, object / WORD_BITS) >> (object % WORD_BITS) & 1;
}

struct extent {
    size_t start, end;
};

/* The live object, of the template or the old space, that covers a byte; or an empty extent. */
struct extent old_object_over(const struct heap *heap, size_t offset);
