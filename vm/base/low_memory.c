#include "vm/base/low_memory.h"
#include "vm/base/vector.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

/* Clear of a non-PIE program and its heap below, and of AddressSanitizer's shadow above. */
#define LOW_START ((char *)0x20000000)
#define LOW_BYTES (1400 * MIB)

/* Sizes are rounded to 16 bytes up to 1 KiB, and from there to eighths of a power of two. */
enum { SMALL_BYTES = 1024, SIZE_CLASSES = SMALL_BYTES / 16 + 1 + 8 * 22 };

static struct {
    pthread_mutex_t lock;
    char *next;
    VECTOR(uint32_t) free[SIZE_CLASSES];
    uint16_t blocks_in_use[LOW_BYTES / PAGE_BYTES]; /* that touch each page; one with none goes back to the system */
} low = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Present under LeakSanitizer, which must follow the pointers that shapes hold. */
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);

bool low_memory_start(void)
{
    low.next = mmap(LOW_START, LOW_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    if (__lsan_register_root_region)
        __lsan_register_root_region(LOW_START, LOW_BYTES);
    return low.next == LOW_START;
}

static unsigned size_class(size_t *size)
{
    if (*size <= SMALL_BYTES) {
        *size = align_up(GREATER(*size, 1), 16);
        return *size / 16;
    }
    unsigned power = 63 - __builtin_clzl(*size - 1);
    *size = align_up(*size, (size_t)1 << (power - 3));
    return SMALL_BYTES / 16 + (power - 10) * 8 + (*size >> (power - 3)) - 8;
}

static void count_block(const char *block, size_t size, int change)
{
    size_t offset = (size_t)(block - LOW_START);
    for (size_t page = offset / PAGE_BYTES; page <= (offset + size - 1) / PAGE_BYTES; page++)
        if ((low.blocks_in_use[page] += change) == 0)
            madvise(LOW_START + page * PAGE_BYTES, PAGE_BYTES, MADV_DONTNEED);
}

void *low_alloc(size_t size)
{
    if (size > LOW_BYTES)
        return NULL;
    __auto_type list = &low.free[size_class(&size)];
    char *memory = NULL;
    pthread_mutex_lock(&low.lock);
    bool reused = list->count > 0;
    if (reused) {
        memory = low_pointer(list->items[--list->count]);
    } else if (size <= (size_t)(LOW_START + LOW_BYTES - low.next)) {
        memory = low.next;
        low.next += size;
    }
    if (memory)
        count_block(memory, size, 1);
    pthread_mutex_unlock(&low.lock);
    return memory && reused ? memset(memory, 0, size) : memory;
}

void low_free(void *memory, size_t size)
{
    __auto_type list = &low.free[size_class(&size)];
    pthread_mutex_lock(&low.lock);
    (void)VECTOR_PUSH(list, low_number(memory)); /* if that fails, only its addresses are lost */
    count_block(memory, size, -1);
    pthread_mutex_unlock(&low.lock);
}
