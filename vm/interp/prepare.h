/* A method made ready to run: its sites, and a copy of its bytecode whose operands name them. Shared by all isolates.
 */
#pragma once

#include "vm/link/site.h"

struct instruction;

/* One block: this, the sites, the code, and a row of counts as long as the code. */
struct prepared_method {
    uint8_t *code; /* the interpreter's own form, with every instruction at its original index */
    struct site *sites;
    uint32_t site_count;
    uint32_t local_count;
    uint32_t code_length;
    int32_t countdown;                     /* changes, racily: calls and loop turns until the compiler is told */
    bool has_choices;                      /* some instruction has counts */
    uint32_t frame_bytes;                  /* the most stack that an interpreted frame takes */
    struct reference_maps *reference_maps; /* set when first needed */
};

/* Sets method->prepared if no one has, for a method of a linked class. Any thread may call it; it runs no Java code.
 * NULL when memory or slots have run out. */
struct prepared_method *method_prepare(struct method *method);
/* The site of the instruction at `bci`, which names a constant. */
struct site *method_site_at(const struct method *method, uint32_t bci);

/* An isolate may run a copy, for counts of its own. */
size_t prepared_bytes(const struct prepared_method *prepared);
struct prepared_method *prepared_copy(void *memory, const struct prepared_method *prepared);
void prepared_clear_counts(struct prepared_method *prepared);

/* An instruction's counts lie at its own place in the row. Those of a conditional branch and of a site's receivers are
 * bytes: when one overflows all are halved, but none goes back to zero. */
struct branch_counts {
    uint8_t passed, taken;
};
struct receiver_counts {
    uint8_t seen[2], others;
};
struct branch_counts prepared_branch_counts(const struct prepared_method *prepared, uint32_t bci);
struct receiver_counts prepared_receiver_counts(const struct prepared_method *prepared, uint32_t bci);
/* Of a switch's target, numbered as for instruction_target. */
uint32_t prepared_case_count(const struct prepared_method *prepared, const struct instruction *instruction,
                             uint32_t number);
/* For the interpreter, as a leaf, when counting a receiver is more than adding one. */
void prepared_tally(struct site *site, struct receiver_counts *counts, uint32_t shape);

/* The prepared method's maps, or NULL when memory is short. */
const struct reference_maps *method_reference_maps(const struct method *method);
void method_free_prepared(struct method *method);
