/* What the analysis of liveness gives the register allocator, and what that gives the emitter. */
#pragma once

#include "vm/jit/flow.h"

struct use_position {
    uint32_t position;
    struct use_position *next;
};

struct death {
    struct node *value;
    struct death *next;
};

/* Between two locations. From LOCATION_NONE, the value is made anew. */
struct move {
    struct node *value;
    int16_t from, to;
};

struct allocation {
    /* As a value. */
    uint32_t bit, last_position;
    struct use_position *uses; /* in order; only those that are worth a register */
    struct node *partner;      /* a value whose register it would like */
    int16_t home;              /* its place on the stack, or LOCATION_NONE */
    int8_t hint, current;      /* registers, or LOCATION_NONE */

    /* As an instruction. */
    uint32_t position;
    struct death *deaths, *state_deaths; /* what it is the last to need: as an input only, and in its state */
    struct move *moves;                  /* to do first, one by one */
    uint32_t move_count;
    int8_t result, temporary;
    uint32_t saved;  /* the registers that its slow path saves */
    uint32_t record; /* see records.h */
    int16_t inputs[];
};

static inline bool needs_location(const struct node *value)
{
    return value && !node_is(value, FLOATS);
}

static inline uint32_t live_set_words(const struct compilation *c)
{
    return c->live_values.count / 64 + 1;
}

static inline uint32_t block_start(const struct block *block)
{
    return block->first->allocation->position;
}

static inline uint32_t block_end(const struct block *block)
{
    return block->last->allocation->position;
}

/* `bit` takes each member of the set in turn. */
#define FOR_SET(bit, set, words)                                                                        \
    for (uint32_t word_ = 0, bit; word_ < (words); word_++)                                             \
        for (uint64_t rest_ = (set)[word_]; rest_ && (bit = word_ * 64 + __builtin_ctzll(rest_), true); \
             rest_ &= rest_ - 1)
