#include "vm/heap/written_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FEWEST_COPIES = 2, MOST_COPIES = 16 };
/* In an entry of /proc/self/pagemap. */
#define PAGE_IS_PRESENT ((uint64_t)1 << 63)
#define PAGE_IS_SHARED ((uint64_t)1 << 61)

struct written_pages {
    _Atomic unsigned copies;
    size_t count;
    _Atomic bool was_spared[]; /* from the lowest slot to the last object */
};

struct written_pages *written_pages_new(const struct heap_image *image)
{
    size_t count = (image->slot_bytes + align_up(image->top, PAGE_BYTES)) / PAGE_BYTES;
    struct written_pages *pages = calloc(1, sizeof *pages + count);
    if (pages)
        pages->count = count;
    return pages;
}

static char *first_page(const struct heap *heap)
{
    return heap->base - heap->image->slot_bytes;
}

void written_pages_learn(const struct heap *heap)
{
    struct written_pages *pages = heap->image->written;
    size_t bytes = pages->count * sizeof(uint64_t);
    AUTO_FREE uint64_t *entries = pages->copies < MOST_COPIES ? malloc(bytes) : NULL;
    int file = entries ? open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    off_t position = (off_t)((uintptr_t)first_page(heap) / PAGE_BYTES * sizeof *entries);
    if (pread(file, entries, bytes, position) == (ssize_t)bytes) {
        for (size_t i = 0; i < pages->count; i++)
            if ((entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SHARED)) != PAGE_IS_PRESENT)
                pages->was_spared[i] = true;
        pages->copies++;
    }
    close(file);
}

void written_pages_take(const struct heap *heap)
{
    const struct written_pages *pages = heap->image->written;
    for (size_t first = 0, end; pages->copies >= FEWEST_COPIES && first < pages->count; first = end + 1) {
        for (end = first; end < pages->count && !pages->was_spared[end];)
            end++;
        if (end > first)
            (void)madvise(first_page(heap) + first * PAGE_BYTES, (end - first) * PAGE_BYTES, MADV_POPULATE_WRITE);
    }
}
