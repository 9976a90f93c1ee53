/* Heap dumps in the HPROF format, which heap analysers read. */
#pragma once

#include "vm/runtime/thread.h"

/* Collects, and writes what is live to a new file. A safepoint that throws nothing: returns 0, or an errno. */
int heap_dump(struct thread *self, const char *path);
