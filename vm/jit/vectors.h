/* The program of an IR_VECTOR_LOOP, which runs whole groups of a counted loop's turns before the loop itself does.
 *
 * The node's first two inputs are the counter's start and a bound that it stops short of, and its value is where the
 * counter has got to. It stops early if a poll is due. It leaves its nth total in thread->arguments[n]. */
#pragma once

#include "vm/jit/ir.h"

enum { VECTOR_BYTES = 32, VECTOR_REGISTERS = 15, MAX_VECTOR_INPUTS = 20, MAX_VECTOR_STEPS = 64 };

/* These go on from enum ir_op, whose arithmetic, CONVERT, LOAD and STORE steps may also have. */
enum lane_op {
    LANE_LEAST = IR_UNREACHABLE + 1, /* these two give the second source for floating-point zeros and NaNs */
    LANE_GREATEST,
    LANE_EQUAL,   /* all ones where it holds */
    LANE_GREATER, /* the same */
    LANE_COMPARE, /* the same, of floating-point numbers, by an enum lane_relation */
    LANE_BLEND,   /* the second source where the third is set, else the first */
    LANE_COUNTER, /* the first source, which has each lane's number, plus the counter */
    /* Before the first turn. */
    LANE_NUMBERS,
    LANE_SPREAD, /* `input` in every lane */
    LANE_TOTAL,  /* a register to gather lanes in, which `combines` joins after the last turn; it starts from `input` */
};

/* As the processor numbers them. */
enum lane_relation { LANES_UNORDERED = 3, LANES_ORDERED = 7, LANES_AT_LEAST = 13 };

struct vector_step {
    uint8_t op, combines;
    uint8_t mode;     /* an enum lane_relation or an enum rounding */
    char lane, other; /* types, as in struct field: its lanes', and those that it converts from or has in memory */
    uint8_t target, sources[3]; /* vector registers */
    uint8_t input, offset;      /* the node's inputs: a number or an array; a long to add to the counter, or 0 */
    int32_t displacement;
};

struct vector_program {
    unsigned lane_count, step_count;
    int direction;      /* of the counter: 1 or -1 */
    uint32_t registers; /* a bit for each that it uses */
    char constraints[MAX_VECTOR_INPUTS + 1];
    struct vector_step steps[MAX_VECTOR_STEPS];
};

/* Whether the processor can do an operation with two sources or one, or a conversion from `other`, on such lanes. */
bool machine_has_lanes(unsigned op, char lane, char other);
