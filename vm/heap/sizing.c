#include "vm/heap/sizing.h"

#include <string.h>
#include <sys/mman.h>

#define EDEN_SMALLEST (16 * KIB)
#define EDEN_FIRST_HOSTED (128 * KIB)
#define EDEN_FIRST_ALONE MIB
#define HUGE_PAGE_EDEN (4 * MIB)
#define HUGE_PAGE_BUDGET (128 * MIB)

enum {
    /* Cards, starts, mark bits and forwarding addresses take less than this fraction of the heap. */
    SIDE_TABLE_SHARE = 32,
    /* Eden grows while collecting it takes more than 1/40 of the time, and shrinks while it takes less than 1/400. */
    BUSY_SHARE = 40,
    QUIET_SHARE = 400,
    /* Fresh pages take the kernel about this long to supply, so eden doubles only once collecting has cost as much. */
    NANOS_PER_FRESH_PAGE = 2000,
    FUTILE_SHARE = 50,
    FREQUENT_LARGE_OBJECTS = 4,
};

static size_t first_eden(const struct heap *heap)
{
    return heap->isolate->is_hosted || heap->image ? EDEN_FIRST_HOSTED : EDEN_FIRST_ALONE;
}

static size_t minus(size_t from, size_t taken)
{
    return from > taken ? from - taken : 0;
}

void sizing_start(struct heap *heap)
{
    const struct isolate *isolate = heap->isolate;
    heap->machine_bytes = heap->image ? isolate->origin->heap->machine_bytes : options_machine_memory();
    heap->eden_wanted = first_eden(heap);
    heap->tenure = MAXIMUM_TENURE;
    sizing_resize(heap, 0);
}

size_t sizing_budget(const struct heap *heap)
{
    const struct isolate *isolate = heap->isolate;
    const struct vm_options *options = &isolate->options;
    size_t limit = isolate_memory_limit(isolate), budget = options->max_heap_bytes;
    if (!budget && options->max_ram_percentage > 0)
        budget = (size_t)((double)(limit ? limit : heap->machine_bytes) * options->max_ram_percentage / 100);
    if (!budget)
        budget = limit ? limit : GREATER(heap->machine_bytes / 4, options->initial_heap_bytes);
    if (limit) {
        size_t left = minus(limit, minus(isolate->memory_used, heap->charged));
        budget = LESSER(budget, left - left / SIDE_TABLE_SHARE);
    }
    return LESSER(budget, HEAP_MAXIMUM);
}

size_t sizing_free(const struct heap *heap)
{
    return minus(sizing_budget(heap), heap_retained(heap));
}

static size_t eden_bytes(const struct heap *heap)
{
    return heap->eden_end - EDEN_START;
}

size_t sizing_survivor_bytes(const struct heap *heap)
{
    return minus(eden_bytes(heap) / 4, COPY_OVERRUN);
}

size_t sizing_committed(const struct heap *heap)
{
    size_t bytes = eden_bytes(heap) + heap->old.committed - heap->old.start;
    for (size_t i = 0; i < COUNT_OF(heap->survivors); i++)
        bytes += heap->survivors[i].committed - heap->survivors[i].start;
    return bytes;
}

bool sizing_old_may_grow(const struct heap *heap, size_t bytes)
{
    size_t live = heap->live_after_full, growth = space_used(&heap->old) + bytes - live;
    size_t allowed = GREATER(live, 16 * first_eden(heap)) + 2 * heap->eden_wanted;
    allowed = GREATER(allowed, minus(heap->isolate->options.initial_heap_bytes, live));
    /* Near the budget, each full collection waits until three quarters of what the last one left is gone. */
    return growth <= allowed && growth / 3 <= minus(sizing_free(heap), bytes) && sizing_fits(heap, bytes);
}

bool sizing_fits(const struct heap *heap, size_t bytes)
{
    return sizing_free(heap) >= bytes + EDEN_SMALLEST;
}

bool sizing_is_tight(const struct heap *heap, size_t bytes)
{
    return minus(sizing_free(heap), bytes) < sizing_budget(heap) / FUTILE_SHARE;
}

/* Eden, the survivors, and a copy of all that is in them fit what is free. */
static size_t largest_eden(const struct heap *heap, size_t reserved)
{
    return LESSER(minus(sizing_free(heap), reserved) * 2 / 5, EDEN_MAXIMUM);
}

static size_t granule(const struct heap *heap)
{
    return heap->has_huge_pages ? HUGE_PAGE_BYTES : PAGE_BYTES;
}

static void use_huge_pages_for(struct heap *heap, size_t eden)
{
    bool wanted = eden >= HUGE_PAGE_EDEN && sizing_budget(heap) >= HUGE_PAGE_BUDGET;
    if (wanted == heap->has_huge_pages)
        return;
    heap->has_huge_pages = wanted;
    (void)madvise(heap->base + heap->old.start, HEAP_RESERVED - heap->old.start,
                  wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static void release(struct heap *heap, size_t from, size_t to)
{
    if (from >= to)
        return;
    char *cards = (char *)heap_cards(heap->base), *starts = (char *)heap_starts(heap->base);
    size_t first = (from + CARD_BYTES - 1) >> CARD_SHIFT, last = align_up(to >> CARD_SHIFT, PAGE_BYTES);
    heap_discard(heap->base + from, heap->base + to);
    heap_discard(cards + first, cards + last);
    if (from < YOUNG_START)
        heap_discard(starts + first * sizeof(ref), starts + last * sizeof(ref));
}

static void set_eden(struct heap *heap, size_t bytes)
{
    use_huge_pages_for(heap, bytes);
    size_t end = EDEN_START + GREATER(bytes & ~(granule(heap) - 1), EDEN_SMALLEST);
    release(heap, end, heap->eden_end);
    heap->eden_touched = LESSER(heap->eden_touched, end);
    heap->eden_end = end;
}

bool sizing_grow_eden_for(struct heap *heap, size_t bytes)
{
    size_t wanted = 4 * bytes;
    if (++heap->large_allocations < FREQUENT_LARGE_OBJECTS || wanted > largest_eden(heap, 0) ||
        wanted <= eden_bytes(heap))
        return false;
    heap->eden_wanted = wanted;
    set_eden(heap, wanted);
    sizing_settle(heap);
    return true;
}

void sizing_observe(struct heap *heap, int64_t pause_nanos, int64_t running_nanos)
{
    size_t bytes = eden_bytes(heap);
    heap->busy_nanos = pause_nanos * BUSY_SHARE > running_nanos ? heap->busy_nanos + pause_nanos : 0;
    if ((size_t)heap->busy_nanos >= bytes / PAGE_BYTES * NANOS_PER_FRESH_PAGE) {
        heap->busy_nanos = 0;
        bytes *= 2;
    } else if (pause_nanos * QUIET_SHARE < running_nanos) {
        bytes -= bytes / 8;
    }
    heap->eden_wanted = GREATER(bytes, first_eden(heap));
    heap->large_allocations = 0;
}

void sizing_forget_activity(struct heap *heap)
{
    heap->eden_wanted = EDEN_FIRST_HOSTED;
    heap->large_allocations = 0;
    /* Whole ranges, so that the kernel can drop their page tables too. */
    bool has_survivors = space_used(&heap->survivors[heap->occupied]) > 0;
    release(heap, has_survivors ? EDEN_START : YOUNG_START, has_survivors ? heap->eden_end : HEAP_RESERVED);
    heap_discard(heap->base - COPY_STACK_BELOW, heap->base - STARTS_BELOW);
    heap->eden_touched = EDEN_START;
}

static void shrink(struct heap *heap, struct space *space, size_t keep)
{
    size_t end = GREATER(align_up(keep, granule(heap)), space->start);
    release(heap, end, space->committed);
    space->committed = LESSER(space->committed, end);
}

void sizing_resize(struct heap *heap, size_t reserved)
{
    set_eden(heap, LESSER(heap->eden_wanted, largest_eden(heap, reserved)));
    size_t survived = space_used(&heap->survivors[heap->occupied]);
    for (size_t i = 0; i < COUNT_OF(heap->survivors); i++) {
        struct space *space = &heap->survivors[i];
        size_t spare = survived ? sizing_survivor_bytes(heap) : 0;
        shrink(heap, space, GREATER(space->top, space->start + spare));
    }
    shrink(heap, &heap->old, heap->old.top);
    sizing_settle(heap);
}

static void cover(const struct heap *heap, struct space *space)
{
    if (space_used(space))
        space->committed = GREATER(space->committed, align_up(space->top + COPY_OVERRUN, granule(heap)));
}

void sizing_settle(struct heap *heap)
{
    cover(heap, &heap->old);
    cover(heap, &heap->survivors[heap->occupied]);
    size_t bytes = sizing_committed(heap);
    bytes += bytes / SIDE_TABLE_SHARE;
    isolate_charge_anyway(heap->isolate, (int64_t)(bytes - heap->charged));
    heap->charged = bytes;
}
