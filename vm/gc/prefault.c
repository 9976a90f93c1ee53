#include "vm/gc/prefault.h"

#include "vm/heap/spaces.h"

#include <sys/mman.h>

#define STEP_BYTES (128 * KIB)

/* False if the range is used up. Populating is the cheaper way, but it holds up every change to the process's
 * mappings, and a huge page takes long. */
static bool touch_next(struct heap *heap, enum prefault_space space)
{
    size_t at = heap->prefault.ranges[space].next, end = heap->prefault.ranges[space].end;
    bool is_huge = __atomic_load_n(&heap->has_huge_pages, __ATOMIC_RELAXED);
    size_t next = LESSER(align_up(at + 1, is_huge ? HUGE_PAGE_BYTES : STEP_BYTES), end);
    if (at >= end || !atomic_compare_exchange_strong(&heap->prefault.ranges[space].next, &at, next))
        return at < end;
    if (is_huge)
        __asm__ volatile("lock orb $0, %0" : "+m"(heap->base[at]));
    else
        (void)madvise(heap->base + at, next - at, MADV_POPULATE_WRITE);
    return true;
}

static bool serve(struct offer *offer, int64_t deadline)
{
    for (enum prefault_space space = 0; space < PREFAULT_SPACES; space++)
        while (touch_next(offer->isolate->heap, space))
            if (monotonic_nanos() >= deadline)
                return true;
    return false;
}

bool prefault_catch_up(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    for (enum prefault_space space = 0; space < PREFAULT_EDEN; space++) {
        while (heap->prefault.ranges[space].next < heap->prefault.ranges[space].end) {
            thread_become_safe(self);
            touch_next(heap, space);
            thread_become_managed(self);
            if (self->isolate->dying)
                return thread_poll(self);
        }
    }
    return true;
}

void prefault_request(struct heap *heap, enum prefault_space space, size_t from, size_t to)
{
    struct prefault *prefault = &heap->prefault;
    prefault->ranges[space].end = 0;
    if (from + 2 * STEP_BYTES > to)
        return;
    prefault->ranges[space].next = from;
    prefault->ranges[space].end = to;
    if (!prefault->offer.serve)
        prefault->offer = (struct offer){ .isolate = heap->isolate, .serve = serve };
    pool_offer(&prefault->offer, 1);
}

void prefault_stop(struct heap *heap)
{
    if (heap->prefault.offer.serve)
        pool_withdraw(&heap->prefault.offer);
}
