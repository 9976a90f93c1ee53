/* Heap dumps in the HPROF format, which heap analysers read. */
#pragma once

#include "vm/runtime/thread.h"

#include <stdio.h>

/* Collects, and writes what is live to a new file. A safepoint that throws nothing: returns 0, or an errno. */
int heap_dump(struct thread *self, const char *path);
/* The same to an open file, whose error flag tells of a failure. The caller may be an observer (inspect/inspect.h). */
void heap_dump_to(struct thread *self, FILE *file);
