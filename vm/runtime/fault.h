/* Hardware faults: compiled code's implicit checks, those that end only a hosted isolate, and a report for the rest. */
#pragma once

#include "vm/runtime/thread.h"

void faults_install(void);

/* Runs `access`, which reads or writes raw memory and holds no lock while it does. If a mapped file turns out to be too
 * short, or its disk full, `access` is abandoned and InternalError is left pending. A wild address ends the isolate. */
void fault_guard(struct thread *self, void (*access)(void *context), void *context);
/* Runs `call`, which enters foreign code. A fault in a library of the isolate's own abandons it, and ends the isolate.
 */
void fault_guard_foreign(struct thread *self, void (*call)(void *context), void *context);

/* One that ends the process. */
struct fatal_fault {
    int signal;
    const void *address;
    const struct thread *thread; /* NULL if it is no isolate's */
    void *frames[32];
    int frame_count;
};
/* Reads state that may be damaged, so it may fault in turn. */
void fault_print(const struct fatal_fault *fault, int descriptor);
/* `report` runs in the signal handler, in place of printing on standard error. */
void faults_set_reporter(void (*report)(const struct fatal_fault *fault));
