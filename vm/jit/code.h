/* A compiled version of a method, with what the VM needs to know about its frames. */
#pragma once

#include "vm/jit/assumptions.h"
#include "vm/jit/ir.h"

/* Where a value is: a register's number, or LOCATION_STACK + n for the frame's word at fp[-1 - n]. */
enum { LOCATION_NONE = -1, LOCATION_STACK = 32 };

/* An activation within a compiled frame. */
struct position {
    uint32_t method;
    uint16_t bci, caller; /* 1 + the caller's index, or 0 */
};

/* A return address, or 1 past the start of an instruction that may fault; and where its record starts. */
struct stop {
    uint32_t offset, record;
};

/* The call that returns to `call` has compiled code for one handler, of the activation `level` callers out. */
struct landing {
    uint32_t call, offset;
    uint16_t level, bci;
};

/* It lies in low memory, so that a slot can name it. */
struct code {
    const uint8_t *body; /* first: a call goes on here in an isolate that has adopted this version */
    const uint8_t *start;
    struct method *method;
    struct code *older;
    uint32_t number, size, frame_words;
    int32_t loop_bci;     /* where it takes over an interpreted frame, or -1 if it is called */
    uint32_t block_locks; /* that frame's */

    /* Under the compiler's lock. */
    uint32_t traps;
    bool is_cautious, is_portable, is_replaced;
    bool is_withdrawn; /* it has inlined a method that now has a redirect */

    uint32_t stop_count, landing_count, assumption_count, pin_count, inlined_count;
    void *tables; /* one malloc'd block that holds all of these */
    const struct assumption *assumptions;
    const struct pin *pins;
    const uint32_t *inlined;
    const struct stop *stops; /* in order */
    const struct landing *landings;
    const struct position *positions;
    const uint8_t *records; /* see records.h */
};

/* Frees all of it and drops its pins. Call it with no lock held. */
void code_destroy(struct code *code);
