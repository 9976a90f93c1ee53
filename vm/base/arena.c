#include "vm/base/arena.h"

#include <stdlib.h>
#include <string.h>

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
    return true;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = align_up(GREATER(size, 1), 8);
    if (size > (size_t)(arena->end - arena->next)) {
        size_t step = LESSER(arena->bytes / 4 + 512, 256 * KIB);
        if (!arena_reserve(arena, GREATER(size, step)))
            return NULL;
    }
    void *memory = arena->next;
    arena->next += size;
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
