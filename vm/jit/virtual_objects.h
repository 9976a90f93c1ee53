/* Making the objects that compiled code has done without (see escapes.c), as its frame is deoptimised. */
#pragma once

#include "vm/jit/records.h"
#include "vm/runtime/handle.h"

/* For a record that has been read as far as its objects, of which it has some. Fills `objects`, which has room for
 * them all, and has the record's values name them from here on. A safepoint. If memory is short, all are NULL
 * and an exception is pending. */
void virtual_objects_make(struct thread *self, struct record *record, handle *objects);
