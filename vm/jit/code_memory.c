#include "vm/jit/code_memory.h"

#include "vm/base/vector.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { REGION_BYTES = 512 << 20, GRANULE = CODE_LINE_BYTES, GRANULE_COUNT = REGION_BYTES / GRANULE };

/* A run of granules. */
struct run {
    uint32_t first, count;
};

/* Precedes the code of each allocation. */
struct header {
    void *owner;
    struct run run;
};
_Static_assert(sizeof(struct header) == CODE_ALIGNMENT, "the header keeps code aligned");

static struct {
    const uint8_t *executable;
    uint8_t *writable;
    uint8_t back[GRANULE_COUNT]; /* steps towards the first granule of an allocation, which has 0 */
    pthread_mutex_t lock;        /* guards the rest */
    VECTOR(struct run) holes;    /* in address order, and never adjacent */
    size_t used;
} region;

/* Remapping none of a shared mapping makes a second view of it. Unlike a memfd, such memory counts as anonymous to
 * perf, which then looks its addresses up in a map. */
bool code_memory_start(void)
{
    region.writable = mmap(NULL, REGION_BYTES, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    void *second =
        region.writable == MAP_FAILED ? MAP_FAILED : mremap(region.writable, 0, REGION_BYTES, MREMAP_MAYMOVE);
    region.executable = second;
    pthread_mutex_init(&region.lock, NULL);
    return second != MAP_FAILED && mprotect(second, REGION_BYTES, PROT_READ | PROT_EXEC) == 0 &&
           mprotect(region.writable, REGION_BYTES, PROT_READ | PROT_WRITE) == 0 &&
           madvise(region.writable, REGION_BYTES, MADV_DONTFORK) == 0 &&
           VECTOR_PUSH(&region.holes, ((struct run){ 0, GRANULE_COUNT }));
}

static void remove_hole(struct run *hole)
{
    region.holes.count--;
    memmove(hole, hole + 1, (size_t)(region.holes.items + region.holes.count - hole) * sizeof *hole);
}

/* The first hole that fits gives the granules. The result is empty if none does. */
static struct run take_granules(uint32_t count)
{
    for (struct run *hole = region.holes.items; hole < region.holes.items + region.holes.count; hole++) {
        if (hole->count < count)
            continue;
        struct run run = { hole->first, count };
        hole->first += count;
        hole->count -= count;
        if (!hole->count)
            remove_hole(hole);
        region.used += (size_t)count * GRANULE;
        return run;
    }
    return (struct run){ 0 };
}

const uint8_t *code_allocate(size_t size, void *owner)
{
    if (size >= REGION_BYTES)
        return NULL;
    pthread_mutex_lock(&region.lock);
    struct run run = take_granules((uint32_t)(align_up(sizeof(struct header) + size, GRANULE) / GRANULE));
    pthread_mutex_unlock(&region.lock);
    if (!run.count)
        return NULL;
    for (uint32_t i = 0; i < run.count; i++)
        region.back[run.first + i] = (uint8_t)LESSER(i, UINT8_MAX);
    const uint8_t *start = region.executable + (size_t)run.first * GRANULE;
    code_write(start, &(struct header){ owner, run }, sizeof(struct header));
    return start + sizeof(struct header);
}

/* The pages leave the writable mapping again, or the process would count them twice. */
void code_write(const uint8_t *code, const void *bytes, size_t size)
{
    size_t start = (size_t)(code - region.executable), first_page = start & ~(PAGE_BYTES - 1);
    memcpy(region.writable + start, bytes, size);
    size_t whole_pages = (start + size - first_page) & ~(PAGE_BYTES - 1);
    if (whole_pages)
        madvise(region.writable + first_page, whole_pages, MADV_DONTNEED);
}

static bool merge_with_next(struct run *hole)
{
    if (hole + 1 == region.holes.items + region.holes.count || hole->first + hole->count != hole[1].first)
        return false;
    hole->count += hole[1].count;
    remove_hole(hole + 1);
    return true;
}

static void give_granules(struct run run)
{
    /* With no memory to note the hole, its granules stay in use. */
    if (!VECTOR_PUSH(&region.holes, run))
        return;
    region.used -= (size_t)run.count * GRANULE;
    struct run *hole = &region.holes.items[region.holes.count - 1];
    for (; hole > region.holes.items && hole[-1].first > run.first; hole--)
        *hole = hole[-1];
    *hole = run;
    merge_with_next(hole);
    if (hole > region.holes.items && merge_with_next(hole - 1))
        hole--;

    size_t start = align_up((size_t)hole->first * GRANULE, PAGE_BYTES);
    size_t end = (size_t)(hole->first + hole->count) * GRANULE & ~(PAGE_BYTES - 1);
    if (start < end)
        madvise(region.writable + start, end - start, MADV_REMOVE);
}

void code_free(const uint8_t *code)
{
    pthread_mutex_lock(&region.lock);
    give_granules(((const struct header *)code)[-1].run);
    pthread_mutex_unlock(&region.lock);
}

size_t code_bytes_in_use(void)
{
    pthread_mutex_lock(&region.lock);
    size_t used = region.used;
    pthread_mutex_unlock(&region.lock);
    return used;
}

bool code_contains(const void *address)
{
    return (uintptr_t)address - (uintptr_t)region.executable < REGION_BYTES;
}

void *code_owner(const void *address)
{
    size_t granule = (size_t)((const uint8_t *)address - region.executable) / GRANULE;
    while (region.back[granule])
        granule -= region.back[granule];
    return ((const struct header *)(region.executable + granule * GRANULE))->owner;
}
