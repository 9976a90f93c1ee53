/* The first half of a full collection. */
#pragma once

#include "vm/gc/gc.h"

enum { WORD_BITS = 64 };

/* Sets the bit of every 8 bytes of every live object outside the template; bit n stands for reference n. Clears
 * references and weak roots. `stack` has room for an entry for each 8 bytes in use. */
void gc_mark(struct heap *heap, uint64_t *bits, ref *stack, bool clear_soft);
