#include "vm/gc/prefault.h"

#include "vm/gc/team.h"

#include <sys/mman.h>

#define WORTH_BYTES (256 * KIB)

static void touch(void *byte)
{
    __asm__ volatile("lock orb $0, %0" : "+m"(*(char *)byte));
}

static void touch_tables(char *base, size_t from, size_t to)
{
    for (size_t at = from; at < to; at += PAGE_BYTES << BITMAP_SHIFT) {
        touch(heap_cards(base) + (at >> CARD_SHIFT));
        touch((char *)heap_starts(base) + (at >> BITMAP_SHIFT));
        touch((char *)heap_marks(base) + (at >> BITMAP_SHIFT));
    }
}

static void touch_huge_page(struct heap *heap, size_t at)
{
    pthread_mutex_t *lock = &heap->prefault.locks[at / HUGE_PAGE_BYTES % COUNT_OF(heap->prefault.locks)];
    pthread_mutex_lock(lock);
    touch(heap->base + at);
    if (at < YOUNG_START)
        touch_tables(heap->base, at, align_up(at + 1, HUGE_PAGE_BYTES));
    pthread_mutex_unlock(lock);
}

/* False if the range is used up. The old space's may have regions that were given back. Populating is the cheaper way,
 * but it holds up every change to the process's mappings, and a huge page takes long. */
static bool touch_next(struct heap *heap, enum prefault_space space)
{
    size_t at = heap->prefault.ranges[space].next, end = heap->prefault.ranges[space].end;
    bool is_huge = __atomic_load_n(&heap->has_huge_pages, __ATOMIC_RELAXED);
    size_t next = LESSER(align_up(at + 1, is_huge ? HUGE_PAGE_BYTES : REGION_BYTES), end);
    if (at >= end || !atomic_compare_exchange_strong(&heap->prefault.ranges[space].next, &at, next))
        return at < end;
    if (space == PREFAULT_OLD &&
        !__atomic_load_n(&region_at(heap->base, at >> REGION_SHIFT)->is_committed, __ATOMIC_RELAXED))
        return true;
    if (is_huge)
        touch_huge_page(heap, at);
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

static bool is_untouched_below(const struct heap *heap, enum prefault_space space, size_t end)
{
    return heap->prefault.ranges[space].next < LESSER(heap->prefault.ranges[space].end, end);
}

static void touch_below(struct thread *self, enum prefault_space space, size_t end)
{
    while (is_untouched_below(self->isolate->heap, space, end) && !self->isolate->dying) {
        thread_become_safe(self);
        touch_next(self->isolate->heap, space);
        thread_become_managed(self);
    }
}

bool prefault_catch_up(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    for (enum prefault_space space = 0; space < PREFAULT_EDEN; space++)
        touch_below(self, space, SIZE_MAX);
    for (size_t i = 0; heap->has_huge_pages && i < COUNT_OF(heap->prefault.locks); i++) {
        thread_become_safe(self);
        pthread_mutex_lock(&heap->prefault.locks[i]);
        pthread_mutex_unlock(&heap->prefault.locks[i]);
        thread_become_managed(self);
    }
    return thread_poll(self);
}

void prefault_eden(struct thread *self, size_t bytes)
{
    struct heap *heap = self->isolate->heap;
    if (likely(heap->eden_top + bytes <= heap->eden_touched) || !heap->has_huge_pages)
        return;
    touch_below(self, PREFAULT_EDEN, heap->eden_top + bytes);
    size_t next = heap->eden_top;
    if (next < heap->eden_touched || next >= heap->eden_end)
        return;
    thread_become_safe(self);
    touch_huge_page(heap, next);
    thread_become_managed(self);
}

void prefault_request(struct heap *heap, enum prefault_space space, size_t from, size_t to)
{
    struct prefault *prefault = &heap->prefault;
    if (from + WORTH_BYTES > to)
        return;
    size_t end = atomic_exchange(&prefault->ranges[space].end, 0), next = prefault->ranges[space].next;
    prefault->ranges[space].next = next < end ? LESSER(next, from) : from;
    prefault->ranges[space].end = next < end ? GREATER(end, to) : to;
    if (!prefault->offer.serve)
        prefault->offer = (struct offer){ .isolate = heap->isolate, .serve = serve };
    pool_offer(&prefault->offer, team_background_size(heap));
}

void prefault_cut(struct heap *heap, size_t from, size_t to)
{
    for (enum prefault_space space = PREFAULT_SURVIVORS; space < PREFAULT_SPACES; space++)
        if (heap->prefault.ranges[space].end > from && heap->prefault.ranges[space].end <= to)
            heap->prefault.ranges[space].end = from;
}

void prefault_stop(struct heap *heap)
{
    if (heap->prefault.offer.serve)
        pool_withdraw(&heap->prefault.offer);
}
