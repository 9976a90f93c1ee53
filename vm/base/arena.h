/* Memory that is freed all at once. A zeroed arena is empty and has no limit. */
#pragma once

#include "vm/base/base.h"

struct arena {
    struct arena_block *blocks;
    char *next, *end;
    size_t bytes; /* taken from the system so far */
    size_t limit; /* 0 for none */
};

/* Zeroed and aligned to 8. NULL past the limit, or when the system has no memory. */
void *arena_alloc(struct arena *arena, size_t size);
char *arena_text(struct arena *arena, const char *text, size_t length);
/* Makes the next block exactly this large, for a caller that knows its total. */
bool arena_reserve(struct arena *arena, size_t size);
void arena_free(struct arena *arena);
