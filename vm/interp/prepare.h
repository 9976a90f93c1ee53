/* A method made ready to run: its sites, and a copy of its bytecode whose operands name them. Shared by all isolates.
 */
#pragma once

#include "vm/link/site.h"

struct prepared_method {
    uint8_t *code; /* the interpreter's own form, with every instruction at its original index */
    struct site *sites;
    uint32_t site_count;
    uint32_t local_count;
    uint32_t code_length;                  /* as many bytes follow the code: see method_branch_counts */
    uint32_t frame_bytes;                  /* the most stack that an interpreted frame takes */
    struct reference_maps *reference_maps; /* set when first needed */
};

/* Sets method->prepared if no one has, for a method of a linked class. Any thread may call it; it runs no Java code.
 * NULL when memory or slots have run out. */
struct prepared_method *method_prepare(struct method *method);
/* The site of the instruction at `bci`, which names a constant. */
struct site *method_site_at(const struct method *method, uint32_t bci);
/* How often the conditional branch at `bci` has gone each way of late. They are bytes, at the branch's place in a row
 * that follows the code. When one overflows both are halved, but neither goes back to zero. */
struct branch_counts {
    uint8_t passed, taken;
};
struct branch_counts method_branch_counts(const struct method *method, uint32_t bci);
/* The prepared method's maps, or NULL when memory is short. */
const struct reference_maps *method_reference_maps(const struct method *method);
void method_free_prepared(struct method *method);
