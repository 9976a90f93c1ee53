/* When an isolate adopts a version, profiles a method, has it compiled, or gives a version up. */
#pragma once

#include "vm/jit/compilation.h"
#include "vm/runtime/thread.h"

/* Counting code takes these from the method's heat slot, and calls for a decision when that is negative. */
enum { HEAT_OF_TURN = 16, HEAT_OF_CALL = 16 * HEAT_OF_TURN };

/* From a loop in portable code. It leaves the heat negative if the frame is to go back to the interpreter. */
void policy_loop_is_hot(struct thread *self, struct method *method);
/* `code` is being left, at an instruction of `method`. No safepoint. */
void policy_note_trap(struct thread *self, struct code *code, struct method *method, uint32_t bci, enum reason reason);

/* For the compiler's threads: filling in a request, and taking what came of it. */
MUST_CHECK bool policy_prepare(struct compilation *c);
void policy_finish(struct compilation *c, int64_t nanos);
/* Sets `work` and `modest_calls`. */
void policy_weigh(const struct compilation *c, struct code *code);

/* The size of the optimised code that calls of a method reach, or 0. */
uint32_t policy_code_size(const struct compilation *c, struct method *method);
