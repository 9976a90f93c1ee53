/* The log of -verbose:jit, and the tools that the variable SUNDA_JIT turns on (see docs/compiler.md). */
#pragma once

#include "vm/jit/compilation.h"

/* False, with a line on standard error, if the variable makes no sense. */
bool diagnostics_start(void);
/* Whether a thread that asks for a compilation is to wait for it. */
bool diagnostics_waits(const struct isolate *isolate);
void diagnostics_prepare(struct compilation *c);
void diagnostics_report(const struct compilation *c, int64_t nanos);
void diagnostics_adoption(const struct isolate *isolate, const struct code *code);
void diagnostics_trap(const struct isolate *isolate, const struct code *code, const struct method *method, uint32_t bci,
                      enum reason reason);
