/* Counted loops, and the values that go in step with their counters. Needs the blocks in order. */
#pragma once

#include "vm/jit/values.h"

/* A phi that goes up or down by a constant, and the last value that it may have in some block. */
struct counter {
    const struct loop *loop;
    struct node *phi, *bound;
    int64_t step, excess; /* the last value is bound + excess */
    bool stops_on_equal;  /* so the bound holds only if the phi starts on the right side of it */
};

/* scale * counter + offset, with an int's wrapping. Neither part varies in the loop. */
struct affine {
    struct node *scale, *offset;
};

/* The value may be NULL. */
bool is_invariant(const struct compilation *c, const struct loop *loop, const struct node *value);

/* What each turn adds to a phi of the loop's header, or 0 if that is no constant. */
int64_t induction_step(const struct loop *loop, const struct node *phi);

/* Whether the phi is a counter that every turn tests, and has tested before it reaches `block`. */
bool find_counter(const struct compilation *c, const struct loop *loop, struct node *phi, const struct block *block,
                  struct counter *counter);

/* Any counter that bounds the whole loop. */
bool find_loop_counter(const struct compilation *c, const struct loop *loop, struct counter *counter);

/* Makes the parts in c->block, which is the one before the loop. */
bool find_affine(struct compilation *c, const struct counter *counter, struct node *value, struct affine *affine);
