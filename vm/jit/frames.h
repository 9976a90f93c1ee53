/* Turning a compiled frame into interpreted ones. The compiler's stubs call these. */
#pragma once

#include "vm/jit/compilation.h"
#include "vm/runtime/stack.h"
#include "vm/runtime/thread.h"

enum { FRAME_IMAGE_BYTES = MAX_STATE_WORDS * sizeof(uint64_t) };

/* The innermost of the new frames. */
struct resumption {
    uint64_t *sp, *fp;
};

/* Both write below `image` what is to lie below `fp`, for the stub to copy there, and may leave an exception pending.
 */
struct resumption frames_deoptimise(struct thread *self, uint64_t *fp, uint64_t *image, const uint8_t *pc,
                                    bool has_faulted);
/* For the handler that jit_frame_catch has just chosen. */
struct resumption frames_enter_handler(struct thread *self, uint64_t *fp, uint64_t *image, ref exception);

/* The first two depend only on the place and the exception's class. */
enum catch_result { CATCH_NONE, CATCH_IN_CODE, CATCH_NONE_AFTER_UNLOCKING, CATCH_WITH_WORK };

/* The work of jit_frame_catch. */
enum catch_result frames_find_handler(struct thread *self, struct frame *frame);
