/* The full collection slides live objects down in address order, young ones after old ones. An object's new place
 * follows from the mark bits alone: the count of bits before it. So one pass both updates and moves, and headers are
 * left alone. (Kermany and Petrank, "The Compressor", PLDI 2006.) */
#include "vm/gc/mark.h"
#include "vm/heap/root_tables.h"

#include <string.h>
#include <sys/mman.h>

#define BIT_WORDS ((HEAP_RESERVED >> REF_SHIFT) / WORD_BITS)
#define COUNTS_BITS __attribute__((target("popcnt")))

struct compaction {
    struct ref_visitor visitor;
    const uint64_t *bits;
    ref *destinations; /* for each word of bits, where the first live 8 bytes that it covers go */
    ref first_moved;   /* all below is live */
};

struct range {
    size_t start, end;
};

static ALWAYS_INLINE COUNTS_BITS void forward(void *context, ref *place)
{
    const struct compaction *compaction = context;
    ref object = *place;
    if (object < compaction->first_moved)
        return;
    uint64_t before = compaction->bits[object / WORD_BITS] & (((uint64_t)1 << (object % WORD_BITS)) - 1);
    *place = compaction->destinations[object / WORD_BITS] + (ref)__builtin_popcountll(before);
}

static COUNTS_BITS void forward_root(struct ref_visitor *visitor, ref *place)
{
    forward(visitor, place);
}

static COUNTS_BITS ref plan(struct compaction *compaction, struct range range, ref destination)
{
    for (size_t word = offset_ref(range.start) / WORD_BITS; ref_offset((ref)(word * WORD_BITS)) < range.end; word++) {
        compaction->destinations[word] = destination;
        destination += (ref)__builtin_popcountll(compaction->bits[word]);
    }
    return destination;
}

/* The first offset from `at` on whose bit, after `flip`, is set; or one that is at least `end`. */
static inline size_t next_with_bit(const uint64_t *bits, size_t at, size_t end, uint64_t flip)
{
    while (at < end) {
        uint64_t rest = (bits[offset_ref(at) / WORD_BITS] ^ flip) >> (offset_ref(at) % WORD_BITS);
        if (rest)
            return at + ref_offset((ref)__builtin_ctzll(rest));
        at = align_up(at + 1, ref_offset(WORD_BITS));
    }
    return at;
}

/* Each run of adjacent live objects is updated where it is, and moved in pieces that are still in the cache. */
static COUNTS_BITS size_t slide(struct compaction compaction, char *base, struct range range, size_t to)
{
    const size_t piece = 8 * KIB;
    for (size_t at = range.start; (at = next_with_bit(compaction.bits, at, range.end, 0)) < range.end;) {
        size_t start = at, end = next_with_bit(compaction.bits, at, LESSER(at + piece, range.end), ~(uint64_t)0);
        while (at < end) {
            const struct shape *shape = shape_at(base + at);
            size_t bytes = bytes_at(base + at, shape);
            gc_each_reference(base + at, shape, forward, &compaction);
            heap_record_start(base, to + (at - start), bytes);
            at += bytes;
        }
        if (to != start)
            memmove(base + to, base + start, at - start);
        to += at - start;
    }
    return to;
}

static void move_all(struct heap *heap, struct compaction *compaction)
{
    struct space *old = &heap->old, *survivors = heap->survivors;
    const struct range ranges[] = {
        { old->start, old->top },
        { survivors[0].start, survivors[0].top },
        { EDEN_START, heap->eden_top },
        { survivors[1].start, survivors[1].top },
    };
    ref destination = offset_ref(old->start);
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        destination = plan(compaction, ranges[i], destination);
    compaction->first_moved = offset_ref(next_with_bit(compaction->bits, old->start, old->top, ~(uint64_t)0));

    gc_visit_runtime_roots(heap, &compaction->visitor);
    roots_visit(heap->roots, ROOT_STRONG, &compaction->visitor);
    roots_visit(heap->roots, ROOT_WEAK, &compaction->visitor);
    gc_visit_template(heap, &compaction->visitor);

    size_t top = old->start;
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        top = slide(*compaction, heap->base, ranges[i], top);

    memset(heap_cards(heap->base) + (old->start >> CARD_SHIFT), 0, align_up(space_used(old), CARD_BYTES) >> CARD_SHIFT);
    if (top < old->top) {
        /* Sizing releases all but the last huge page, at the most. */
        size_t kept = align_up(top, heap->has_huge_pages ? HUGE_PAGE_BYTES : PAGE_BYTES);
        memset(heap->base + top, 0, LESSER(kept, old->top) - top);
        heap_discard(heap->base + kept, heap->base + align_up(old->top, PAGE_BYTES));
    }
    old->top = top;
    survivors[0].top = survivors[0].start;
    survivors[1].top = survivors[1].start;
}

bool gc_compact(struct heap *heap, bool clear_soft)
{
    size_t stack_entries = (heap_used(heap) >> REF_SHIFT) + 1;
    size_t bytes = BIT_WORDS * (sizeof(uint64_t) + sizeof(ref)) + stack_entries * sizeof(ref);
    uint64_t *bits = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bits == MAP_FAILED)
        return false;
    (void)madvise(bits, bytes, heap_used(heap) > 256 * MIB ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    struct compaction compaction = { { forward_root }, bits, (ref *)(bits + BIT_WORDS), 0 };
    gc_mark(heap, bits, compaction.destinations + BIT_WORDS, clear_soft);
    move_all(heap, &compaction);
    munmap(bits, bytes);
    return true;
}
