/* A heap's address space, and allocation in it. */
#include "vm/gc/cycle.h"
#include "vm/gc/gc.h"
#include "vm/gc/refine.h"
#include "vm/heap/old_space.h"
#include "vm/heap/root_tables.h"
#include "vm/heap/sizing.h"
#include "vm/heap/written_pages.h"

#include <string.h>
#include <sys/mman.h>

#define MAPPING_BYTES (SCRATCH_BELOW + HEAP_RESERVED)
#define BUFFER_SMALLEST (2 * KIB)
#define BUFFER_LARGEST (32 * KIB)
#define ZEROED_BY_KERNEL_BYTES (32 * MIB)

enum { FUTILE_COLLECTIONS_ALLOWED = 2, SPARED_SHARE = 64 };

/* Returns the base, aligned for huge pages. */
static char *reserve(void)
{
    char *mapping = mmap(NULL, MAPPING_BYTES + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t skipped = align_up((uintptr_t)mapping, HUGE_PAGE_BYTES) - (uintptr_t)mapping;
    char *start = mapping + skipped, *base = start + SCRATCH_BELOW;
    if (skipped)
        munmap(mapping, skipped);
    munmap(start + MAPPING_BYTES, HUGE_PAGE_BYTES - skipped);
    (void)madvise(start, MAPPING_BYTES, MADV_NOHUGEPAGE);
    if (mprotect(base, NULL_GUARD_BYTES, PROT_NONE) != 0) {
        munmap(start, MAPPING_BYTES);
        return NULL;
    }
    return base;
}

static struct space empty_space(size_t start)
{
    return (struct space){ start, start, start };
}

bool heap_open(struct isolate *isolate, const struct heap_image *image)
{
    struct heap *heap = calloc(1, sizeof *heap);
    if (!heap)
        return false;
    isolate->heap = heap;
    heap->isolate = isolate;
    pthread_mutex_init(&heap->lock, NULL);
    pthread_mutex_init(&heap->old.lock, NULL);
    for (size_t i = 0; i < COUNT_OF(heap->prefault.locks); i++)
        pthread_mutex_init(&heap->prefault.locks[i], NULL);
    isolate->base = heap->base = reserve();
    heap->roots = roots_open(isolate, image ? image->roots : NULL);
    if (!heap->base || !heap->roots || !cycle_open(heap) || (image && !heap_map_image(heap, image))) {
        heap_close(isolate);
        return false;
    }
    old_open(heap, image ? image->top : NULL_GUARD_BYTES);
    heap->survivors[0] = empty_space(YOUNG_START);
    heap->survivors[1] = empty_space(EDEN_START + EDEN_MAXIMUM);
    heap->eden_top = heap->eden_end = heap->eden_committed = heap->eden_touched = EDEN_START;
    heap->last_pause_end = monotonic_nanos();
    sizing_start(heap);
    return true;
}

void heap_stop_collector(struct isolate *isolate)
{
    cycle_close(isolate->heap);
}

void heap_close(struct isolate *isolate)
{
    struct heap *heap = isolate->heap;
    if (!heap)
        return;
    cycle_close(heap);
    if (heap->image)
        written_pages_learn(heap);
    if (heap->base)
        munmap(heap->base - SCRATCH_BELOW, MAPPING_BYTES);
    roots_close(heap->roots);
    isolate_refund(isolate, heap->charged);
    pthread_mutex_destroy(&heap->lock);
    free(heap);
    isolate->heap = NULL;
    isolate->base = NULL;
}

void heap_discard(char *start, char *end)
{
    start += align_up((uintptr_t)start, PAGE_BYTES) - (uintptr_t)start;
    end -= (uintptr_t)end % PAGE_BYTES;
    if (start < end && madvise(start, (size_t)(end - start), MADV_DONTNEED) != 0)
        memset(start, 0, (size_t)(end - start));
}

void heap_zero(char *start, char *end)
{
    if (start < end && (size_t)(end - start) >= ZEROED_BY_KERNEL_BYTES) {
        char *first = start + (align_up((uintptr_t)start, HUGE_PAGE_BYTES) - (uintptr_t)start);
        char *last = end - (uintptr_t)end % HUGE_PAGE_BYTES;
        heap_discard(first, last);
        memset(start, 0, (size_t)(first - start));
        start = last;
    }
    if (start < end)
        memset(start, 0, (size_t)(end - start));
}

/* Takes between `least` and `*most` zeroed bytes of eden, but none of the last `spared`. Returns their offset, or 0. */
static size_t take_from_eden(struct heap *heap, size_t least, size_t *most, size_t spared)
{
    size_t top = heap->eden_top, taken;
    do {
        taken = LESSER(*most, minus(heap->eden_end - spared, top));
        if (taken < least)
            return 0;
    } while (!atomic_compare_exchange_weak(&heap->eden_top, &top, top + taken));
    if (top < heap->eden_touched)
        memset(heap->base + top, 0, LESSER(taken, heap->eden_touched - top));
    *most = taken;
    return top;
}

/* If each thread took this much, a quarter of eden would be gone. */
static size_t modest_bytes(const struct heap *heap)
{
    return heap_eden_bytes(heap) / (4 * (size_t)__atomic_load_n(&heap->isolate->thread_count, __ATOMIC_RELAXED) + 4);
}

/* A buffer is zeroed just before it is filled, so it is kept small enough to stay in the processor's cache. */
static size_t buffer_bytes(const struct heap *heap)
{
    return LESSER(GREATER(modest_bytes(heap), BUFFER_SMALLEST), BUFFER_LARGEST) & ~(size_t)63;
}

/* A thread that has allocated little since the last collection is given none of the
 * collector's work, and finds room while a busier thread prepares the next collection. */
static bool is_modest(const struct thread *self, const struct heap *heap, size_t bytes)
{
    return self->eden_bytes_taken <= modest_bytes(heap) / 2 && bytes <= BUFFER_SMALLEST / 2 &&
           !heap_is_stressed(heap, STRESS_GC);
}

static size_t allocate_young(struct thread *self, struct heap *heap, size_t bytes)
{
    size_t wanted = buffer_bytes(heap);
    size_t spared = is_modest(self, heap, bytes) ? 0 : heap_eden_bytes(heap) / SPARED_SHARE & ~(size_t)63;
    bool keeps_buffer = bytes > wanted / 2 || self->buffer_end - self->buffer_top > wanted / 8;
    keeps_buffer |= heap_is_stressed(heap, STRESS_GC);
    wanted = keeps_buffer ? bytes : wanted;
    size_t offset = take_from_eden(heap, bytes, &wanted, spared);
    if (offset && !keeps_buffer)
        set_allocation_buffer(self, offset + bytes, offset + wanted);
    self->eden_bytes_taken += offset ? wanted : 0;
    return offset;
}

static bool is_large(const struct heap *heap, size_t bytes)
{
    return bytes > heap_eden_bytes(heap) / 2 || (bytes >= BULKY_BYTES && heap->bulky_cycles);
}

/* Where an object is to be. If it is old, it has yet to be zeroed, and the regions from `fresh` on are new. */
struct spot {
    size_t offset, fresh;
};

/* With the heap's lock. */
static struct spot allocate_old(struct heap *heap, size_t bytes)
{
    struct old_allocator *allocator = &heap->old.direct;
    allocator->fresh = SIZE_MAX;
    size_t offset = old_allocate(heap, allocator, bytes);
    heap->old.used += bytes;
    heap->allocated += bytes;
    heap->pace.allocated += bytes;
    sizing_expect_more_like(heap, bytes);
    sizing_settle(heap);
    return (struct spot){ offset, allocator->fresh };
}

/* The object is left for marking to find like any other, but while references are judged it must not seem dead. */
static void prepare_old(struct heap *heap, struct spot spot, const struct shape *shape, size_t bytes)
{
    old_zero(heap, spot.offset, bytes, spot.fresh);
    *(uint32_t *)(heap->base + spot.offset + OBJECT_SHAPE) = (uint32_t)(uintptr_t)shape;
    if (!surviving(heap->base, offset_ref(spot.offset)))
        bitmap_set_run(heap_marks(heap->base), offset_ref(spot.offset), bytes >> REF_SHIFT, SHARED);
    old_publish(heap->base, spot.offset, bytes, SHARED);
}

static struct spot try_allocate(struct thread *self, struct heap *heap, size_t bytes)
{
    if (!is_large(heap, bytes))
        return (struct spot){ .offset = allocate_young(self, heap, bytes) };
    struct spot spot = { 0 };
    pthread_mutex_lock(&heap->lock);
    bool is_young = !is_large(heap, bytes) || sizing_grow_eden_for(heap, bytes);
    if (!is_young && sizing_old_may_take(heap, bytes))
        spot = allocate_old(heap, bytes);
    pthread_mutex_unlock(&heap->lock);
    return is_young ? (struct spot){ .offset = allocate_young(self, heap, bytes) } : spot;
}

/* Collects harder and harder. False if there is no room, or if there has been next to none several times running: a
 * program that cannot fit is told so, and is not left to collect for minutes. */
static bool make_room(struct heap *heap, size_t bytes, size_t for_old)
{
    if (sizing_has_room(heap, for_old)) {
        gc_collect(heap, sizing_cycle_is_due(heap, for_old) ? COLLECT_BEGIN_CYCLE : COLLECT_YOUNG,
                   "Allocation Failure");
        if (sizing_fits(heap, bytes))
            return true;
    }
    if (!heap->futile_collections)
        gc_collect(heap, COLLECT_FULL, "Allocation Failure");
    if (heap->futile_collections || sizing_is_tight(heap, bytes))
        gc_collect(heap, COLLECT_EVERYTHING, "Last Resort");
    heap->futile_collections = sizing_is_tight(heap, 0) ? heap->futile_collections + 1 : 0;
    if (heap->futile_collections <= FUTILE_COLLECTIONS_ALLOWED)
        return sizing_fits(heap, bytes);
    heap->futile_collections = 0;
    return false;
}

/* Eden is empty, and the other threads are stopped. */
static struct spot allocate_after_collecting(struct thread *self, struct heap *heap, size_t bytes)
{
    if (!is_large(heap, bytes))
        return (struct spot){ .offset = allocate_young(self, heap, bytes) };
    pthread_mutex_lock(&heap->lock);
    sizing_resize(heap, bytes);
    struct spot spot = allocate_old(heap, bytes);
    pthread_mutex_unlock(&heap->lock);
    return spot;
}

static struct spot collect_and_allocate(struct thread *self, struct heap *heap, size_t bytes)
{
    for (;;) {
        size_t for_old = is_large(heap, bytes) ? bytes : 0;
        if (!cycle_make_room(self, for_old) || !prefault_catch_up(self) || !refine_cards(self))
            return (struct spot){ 0 };
        uint64_t seen = heap_pause_count(heap);
        struct spot spot = try_allocate(self, heap, bytes);
        if (spot.offset)
            return spot;
        safepoint_begin(self);
        bool is_first = heap_pause_count(heap) == seen;
        if (is_first && make_room(heap, bytes, for_old))
            spot = allocate_after_collecting(self, heap, bytes);
        else if (!is_first)
            spot = try_allocate(self, heap, bytes);
        gc_resume(self);
        if (spot.offset || is_first)
            return spot;
    }
}

static size_t allocate_slowly(struct thread *self, const struct shape *shape, size_t bytes)
{
    struct heap *heap = self->isolate->heap;
    heap_stress(self);
    bool has_duties = !is_modest(self, heap, bytes);
    if (has_duties)
        cycle_keep_pace(self, is_large(heap, bytes) ? bytes : 0);
    if (!is_large(heap, bytes))
        prefault_eden(self, bytes + (has_duties ? HUGE_PAGE_BYTES : 0));
    struct spot spot = try_allocate(self, heap, bytes);
    if (!spot.offset)
        spot = collect_and_allocate(self, heap, bytes);
    if (spot.offset && spot.offset < YOUNG_START)
        prepare_old(heap, spot, shape, bytes);
    else if (spot.offset)
        *(uint32_t *)(self->base + spot.offset + OBJECT_SHAPE) = (uint32_t)(uintptr_t)shape;
    if (spot.offset >= YOUNG_START && bytes >= BULKY_BYTES)
        heap->bulky_allocated += bytes;
    self->allocation_bias += spot.offset ? bytes : 0;
    return spot.offset;
}

ref heap_allocate(struct thread *self, const struct shape *shape, size_t bytes)
{
    size_t offset = self->buffer_top;
    if (unlikely(offset + bytes > self->buffer_end))
        return offset_ref(allocate_slowly(self, shape, bytes));
    self->buffer_top += bytes;
    *(uint32_t *)(self->base + offset + OBJECT_SHAPE) = (uint32_t)(uintptr_t)shape;
    return offset_ref(offset);
}

void heap_thread_ends(struct thread *self)
{
    set_allocation_buffer(self, 0, 0);
}

void heap_mark_cards(char *base, size_t offset, size_t count)
{
    if (count == 0 || offset >= YOUNG_START)
        return;
    size_t first = offset >> CARD_SHIFT, last = (offset + (count - 1) * sizeof(ref)) >> CARD_SHIFT;
    atomic_thread_fence(memory_order_release);
    memset(heap_cards(base) + first, CARD_DIRTY, last - first + 1);
}

size_t heap_object_bytes(char *base, ref object)
{
    return bytes_at(object_address(base, object), object_shape(base, object));
}

bool heap_is_immortal(const struct isolate *isolate, ref object)
{
    return ref_offset(object) < isolate->heap->old.start;
}

void heap_get_usage(struct isolate *isolate, struct heap_usage *usage)
{
    struct heap *heap = isolate->heap;
    pthread_mutex_lock(&heap->lock);
    size_t maximum = sizing_budget(heap), used = heap_used(heap);
    size_t committed = GREATER(sizing_committed(heap), isolate->options.initial_heap_bytes);
    *usage = (struct heap_usage){
        .used = used,
        .committed = GREATER(LESSER(committed, maximum), used),
        .maximum = GREATER(maximum, used),
        .eden_used = heap->eden_top - EDEN_START,
        .eden_committed = heap->eden_end - EDEN_START,
        .survivor_used = space_used(&heap->survivors[heap->occupied]),
        .live = heap->live,
        .allocated = heap_allocated(heap),
        .charged = heap->charged,
        .counts = heap->counts,
        .cpu_nanos = heap->cpu_nanos,
    };
    pthread_mutex_unlock(&heap->lock);
}
