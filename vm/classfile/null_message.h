/* The text of a NullPointerException that says what was null (JEP 358), worded as HotSpot words it. */
#pragma once

#include "vm/classfile/classfile.h"

/* For the instruction at `bci` of a verified method. Returns malloc'd modified UTF-8, or NULL when the instruction
 * dereferences nothing (the program made the exception itself) or memory is short. */
char *null_pointer_message(const struct classfile *file, const struct method_info *method, uint32_t bci);
