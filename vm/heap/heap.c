/* A heap's address space, and allocation in it. */
#include "vm/gc/gc.h"
#include "vm/heap/root_tables.h"
#include "vm/heap/sizing.h"

#include <string.h>
#include <sys/mman.h>

#define MAPPING_BYTES (COPY_STACK_BELOW + HEAP_RESERVED)
#define BUFFER_SMALLEST (2 * KIB)
#define BUFFER_LARGEST (32 * KIB)

enum { FUTILE_COLLECTIONS_ALLOWED = 2 };

/* Returns the base, aligned for huge pages. */
static char *reserve(void)
{
    char *mapping = mmap(NULL, MAPPING_BYTES + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t skipped = align_up((uintptr_t)mapping, HUGE_PAGE_BYTES) - (uintptr_t)mapping;
    char *start = mapping + skipped, *base = start + COPY_STACK_BELOW;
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
    isolate->base = heap->base = reserve();
    heap->roots = roots_open(isolate, image ? image->roots : NULL);
    if (!heap->base || !heap->roots || (image && !heap_map_image(heap, image))) {
        heap_close(isolate);
        return false;
    }
    heap->old = empty_space(image ? align_up(image->top, PAGE_BYTES) : NULL_GUARD_BYTES);
    heap->survivors[0] = empty_space(YOUNG_START);
    heap->survivors[1] = empty_space(EDEN_START + EDEN_MAXIMUM);
    heap->eden_top = heap->eden_end = heap->eden_touched = EDEN_START;
    heap->last_collection_end = monotonic_nanos();
    sizing_start(heap);
    return true;
}

void heap_close(struct isolate *isolate)
{
    struct heap *heap = isolate->heap;
    if (!heap)
        return;
    if (heap->base)
        munmap(heap->base - COPY_STACK_BELOW, MAPPING_BYTES);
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

/* Takes between `least` and `*most` zeroed bytes of eden. Returns their offset, or 0. */
static size_t take_from_eden(struct heap *heap, size_t least, size_t *most)
{
    size_t top = heap->eden_top, taken;
    do {
        taken = LESSER(*most, heap->eden_end - top);
        if (taken < least)
            return 0;
    } while (!atomic_compare_exchange_weak(&heap->eden_top, &top, top + taken));
    if (top < heap->eden_touched)
        memset(heap->base + top, 0, LESSER(taken, heap->eden_touched - top));
    *most = taken;
    return top;
}

/* A buffer is zeroed just before it is filled, so it is kept small enough to stay in the processor's cache. */
static size_t buffer_bytes(const struct heap *heap)
{
    size_t threads = __atomic_load_n(&heap->isolate->thread_count, __ATOMIC_RELAXED);
    size_t share = (heap->eden_end - EDEN_START) / (4 * threads + 4);
    return LESSER(GREATER(share, BUFFER_SMALLEST), BUFFER_LARGEST) & ~(size_t)63;
}

static size_t allocate_young(struct thread *self, struct heap *heap, size_t bytes)
{
    size_t wanted = buffer_bytes(heap);
    bool keeps_buffer = bytes > wanted / 2 || self->buffer_end - self->buffer_top > wanted / 8;
    if (keeps_buffer || heap->isolate->options.stress & STRESS_GC)
        return take_from_eden(heap, bytes, &bytes);
    size_t offset = take_from_eden(heap, bytes, &wanted);
    if (offset)
        set_allocation_buffer(self, offset + bytes, offset + wanted);
    return offset;
}

static bool is_large(const struct heap *heap, size_t bytes)
{
    return bytes > (heap->eden_end - EDEN_START) / 2;
}

static size_t allocate_old(struct heap *heap, size_t bytes)
{
    size_t offset = heap->old.top;
    heap->old.top += bytes;
    heap_record_start(heap->base, offset, bytes);
    sizing_settle(heap);
    return offset;
}

static size_t try_allocate(struct thread *self, struct heap *heap, size_t bytes)
{
    if (!is_large(heap, bytes))
        return allocate_young(self, heap, bytes);
    size_t offset = 0;
    pthread_mutex_lock(&heap->lock);
    if (sizing_grow_eden_for(heap, bytes))
        offset = allocate_young(self, heap, bytes);
    else if (sizing_old_may_grow(heap, bytes) && sizing_fits(heap, bytes + 2 * (heap->eden_end - EDEN_START)))
        offset = allocate_old(heap, bytes);
    pthread_mutex_unlock(&heap->lock);
    return offset;
}

/* Collects harder and harder. False if there is no room, or if there has been next to none several times running: a
 * program that cannot fit is told so, and is not left to collect for minutes. */
static bool make_room(struct heap *heap, size_t bytes)
{
    size_t for_old = is_large(heap, bytes) ? bytes : 0;
    if (sizing_old_may_grow(heap, for_old)) {
        gc_collect(heap, COLLECT_YOUNG, "Allocation Failure");
        if (sizing_fits(heap, bytes))
            return true;
    }
    gc_collect(heap, COLLECT_FULL, "Allocation Failure");
    if (sizing_is_tight(heap, bytes))
        gc_collect(heap, COLLECT_EVERYTHING, "Last Resort");
    heap->futile_collections = sizing_is_tight(heap, 0) ? heap->futile_collections + 1 : 0;
    if (heap->futile_collections <= FUTILE_COLLECTIONS_ALLOWED)
        return sizing_fits(heap, bytes);
    heap->futile_collections = 0;
    return false;
}

static size_t collect_and_allocate(struct thread *self, struct heap *heap, size_t bytes)
{
    safepoint_begin(self);
    size_t offset = try_allocate(self, heap, bytes); /* another thread may have collected meanwhile */
    if (!offset && make_room(heap, bytes)) {
        pthread_mutex_lock(&heap->lock);
        if (is_large(heap, bytes)) {
            sizing_resize(heap, bytes);
            offset = allocate_old(heap, bytes);
        } else {
            offset = allocate_young(self, heap, bytes);
        }
        pthread_mutex_unlock(&heap->lock);
    }
    safepoint_end(self);
    return offset;
}

ref heap_allocate(struct thread *self, const struct shape *shape, size_t bytes)
{
    size_t offset = self->buffer_top;
    if (likely(offset + bytes <= self->buffer_end)) {
        self->buffer_top += bytes;
    } else {
        struct heap *heap = self->isolate->heap;
        heap_stress(self);
        offset = try_allocate(self, heap, bytes);
        if (!offset)
            offset = collect_and_allocate(self, heap, bytes);
        if (!offset)
            return 0;
        self->allocation_bias += bytes;
    }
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
        .used_after_full = heap->live_after_full,
        .allocated = heap->allocated + used - heap->used_after_collection,
        .charged = heap->charged,
        .young_collections = heap->young_collections,
        .full_collections = heap->full_collections,
        .young_nanos = heap->young_nanos,
        .full_nanos = heap->full_nanos,
    };
    pthread_mutex_unlock(&heap->lock);
}
