/* An interpreted frame. A native method has one too, whose locals are its arguments.
 *
 *     fp[1]        return address
 *     fp[0]        the caller's fp
 *     fp[-4..-1]   struct interp_frame
 *     fp[-5 - i]   local i
 *     below that   the operand stack, down to sp
 *
 * Every entry is 8 bytes, and an int, float or reference is zero-extended. A long or double takes two entries and lies
 * in the first (the higher address); the second holds anything. During a call the arguments are off the caller's stack.
 */
#pragma once

#include "vm/interp/prepare.h"

struct interp_frame {
    ref locked;           /* what a synchronized method has locked, else 0 */
    uint32_t block_locks; /* its monitorenters less its monitorexits */
    struct site *sites;
    const uint8_t *code; /* the current instruction, in the prepared code; NULL while the frame holds only arguments */
    struct method *method;
};

static inline struct interp_frame *interp_frame_at(uint64_t *fp)
{
    return (struct interp_frame *)fp - 1;
}

/* The method's own, or an isolate's copy. The frame has `code`. */
static inline struct prepared_method *interp_frame_prepared(const struct interp_frame *frame)
{
    return (struct prepared_method *)frame->sites - 1;
}

/* Local i is at [-i]; stack entry j is at [-local_count - j]. */
static inline uint64_t *interp_locals(uint64_t *fp)
{
    return (uint64_t *)interp_frame_at(fp) - 1;
}
