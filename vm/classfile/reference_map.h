/* Which local variables and stack entries of an interpreted frame hold references.
 * A local that is never read again still keeps its object alive, as on HotSpot: programs count on that. */
#pragma once

#include "vm/classfile/classfile.h"

struct reference_maps;

/* Analyses a verified method. Threads may share the result, which is one malloc'd block of `*bytes`. NULL when memory
 * is short.
 */
struct reference_maps *reference_maps_compute(const struct classfile *file, const struct method_info *method,
                                              size_t *bytes);

/* The state just before the instruction at `bci`, which must be reachable. Bit i is local i, and bit max_locals + j is
 * stack entry j from the bottom.
 * Fills `bits`, which has room for max_locals + max_stack bits in whole words, and returns the depth of the stack. */
unsigned reference_maps_at(const struct reference_maps *maps, uint32_t bci, uint64_t *bits);
