#include "vm/base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer, a poisoned gap follows each allocation. */
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
enum { GAP_BYTES = 8 };
#else
enum { GAP_BYTES = 0 };
#endif

struct arena_block {
    struct arena_block *previous;
};

bool arena_reserve(struct arena *arena, size_t size)
{
    if (arena->limit && size > arena->limit - arena->bytes)
        return false;
    struct arena_block *block = calloc(1, sizeof *block + size);
    if (!block)
        return false;
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->next = (char *)(block + 1);
    arena->end = arena->next + size;
    arena->bytes += size;
    ASAN_POISON_MEMORY_REGION(arena->next, size);
    return true;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size_t taken = align_up(GREATER(size, 1), 8) + GAP_BYTES;
    if (taken > (size_t)(arena->end - arena->next)) {
        size_t step = LESSER(arena->bytes / 4 + 512, 256 * KIB);
        if (!arena_reserve(arena, GREATER(taken, step)))
            return NULL;
    }
    void *memory = arena->next;
    arena->next += taken;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){ .limit = arena->limit };
}
