/* Getting a dying isolate's threads out of blocking system calls. */
#pragma once

#include "vm/runtime/thread.h"

MUST_CHECK bool interrupt_start(void);
/* A thread may block again before it reaches the VM, so this is to be repeated until all are gone. */
void interrupt_threads(struct isolate *isolate);
