/* Library methods whose whole compiled form is a call to C: digests, ciphers, big integers, codecs and sorting.
 *
 * A routine is a leaf. It finds the method's argument slots in `words`, and leaves the result in the first. It returns
 * false, having changed nothing that matters, if the method might throw or the work is too long to go without a
 * safepoint; the interpreter then runs the call. Reflection can reach these methods and their fields, so a routine
 * trusts nothing. */
#pragma once

#include "vm/link/shape.h"

typedef bool routine(char *base, uint64_t *words);

/* NULL if the method has none on this processor. */
routine *routine_for(const struct method *method);

/* What compiled code calls, with the arguments in thread->arguments. */
int32_t routine_run(char *base, routine *function);
