#include "vm/gc/lifetimes.h"

#include "vm/heap/sizing.h"

#define WORTH_WATCHING_BYTES (4 * MIB)

enum { SAMPLE_COUNT = 256, FEWEST_SAMPLES = 12 };

struct lifetimes {
    size_t stride; /* the promoted bytes that each sample stands for */
    _Atomic size_t count;
    struct {
        ref word;               /* marking sets a bit for every word of an object */
        uint32_t allocated_kib; /* until then; it wraps */
    } samples[SAMPLE_COUNT];
};

static void start_afresh(const struct heap *heap)
{
    heap->lifetimes->count = 0;
    heap->lifetimes->stride = GREATER(sizing_horizon(heap) / SAMPLE_COUNT, PAGE_BYTES);
}

void lifetimes_watch(struct heap *heap)
{
    if (!heap->lifetimes && heap->old.used > WORTH_WATCHING_BYTES &&
        (heap->lifetimes = malloc(sizeof *heap->lifetimes)))
        start_afresh(heap);
}

/* What a marking promotes counts as live, so that is left out. */
void lifetimes_note(struct worker *worker, size_t bytes)
{
    const struct heap *heap = worker->heap;
    struct lifetimes *lifetimes = heap->lifetimes;
    if (!lifetimes || !bytes || heap->phase == PHASE_MARKING)
        return;
    for (worker->unsampled += bytes; worker->unsampled >= lifetimes->stride; worker->unsampled -= lifetimes->stride) {
        size_t index = lifetimes->count++ % SAMPLE_COUNT;
        __atomic_store_n(&lifetimes->samples[index].word, offset_ref(worker->allocator.top) - 1, __ATOMIC_RELAXED);
        __atomic_store_n(&lifetimes->samples[index].allocated_kib, (uint32_t)(heap->allocated / KIB), __ATOMIC_RELAXED);
    }
}

/* Only what was promoted within the horizon before the cycle counts. */
void lifetimes_judge(struct heap *heap)
{
    struct lifetimes *lifetimes = heap->lifetimes;
    if (!lifetimes)
        return;
    size_t recent = 0, living = 0;
    for (size_t i = 0; i < LESSER(lifetimes->count, SAMPLE_COUNT); i++) {
        uint32_t age = (uint32_t)(heap->allocated_at_cycle / KIB) - lifetimes->samples[i].allocated_kib;
        bool is_recent = age < sizing_horizon(heap) / KIB;
        recent += is_recent;
        living += is_recent && heap_is_marked(heap, lifetimes->samples[i].word);
    }
    if (recent >= FEWEST_SAMPLES)
        sizing_note_lifetimes(heap, recent * lifetimes->stride, living * lifetimes->stride);
    start_afresh(heap);
}

void lifetimes_forget(struct heap *heap)
{
    free(heap->lifetimes);
    heap->lifetimes = NULL;
}
