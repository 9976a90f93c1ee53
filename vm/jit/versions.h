/* A method's compiled versions, and which of them each isolate runs.
 *
 * A portable version suits every isolate. Any other has assumptions; an isolate in which they hold adopts it, by naming
 * it in the method's version slot. The method's entry is its newest version, which passes the call on to the one that
 * this isolate has adopted, or else to the fallback: the portable version, or the interpreter. */
#pragma once

#include "vm/jit/compilation.h"
#include "vm/runtime/thread.h"

/* Portable code adds this to the method's heat slot for each unit of `countdown`, and is hot when that wraps. */
enum { PORTABLE_HEAT_UNIT = 1 << 16 };

/* Whether compiled code has been left at this instruction for this reason. */
bool versions_has_failed(const struct method *method, uint32_t bci, enum reason reason);
/* Of its newest version, or 0. */
uint32_t versions_code_size(const struct method *method);

/* `code` is being left, at an instruction of `method`. No safepoint. */
void versions_note_trap(struct thread *self, struct code *code, struct method *method, uint32_t bci,
                        enum reason reason);
void versions_portable_is_hot(struct thread *self, struct method *method);

/* For the compiler's threads: filling in a request, and taking what came of it. */
MUST_CHECK bool versions_prepare(struct compilation *c);
void versions_finish(struct compilation *c);
