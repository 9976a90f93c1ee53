/* Hardware faults: compiled code's implicit checks, and a report for anything else. */
#pragma once

#include "vm/runtime/thread.h"

void faults_install(void);

/* Runs `access`, which reads or writes raw memory and holds no lock while it does. If a mapped file turns out to be too
 * short, or its disk full, `access` is abandoned and InternalError is left pending. */
void fault_guard(struct thread *self, void (*access)(void *context), void *context);
