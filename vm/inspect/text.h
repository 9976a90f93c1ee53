/* An app's names in reports. They are cut to a bounded length, and come out as valid UTF-8 with no control character,
 * so they can neither forge a line nor drive a terminal. */
#pragma once

#include "vm/runtime/handle.h"

#include <stdio.h>

/* `text` is modified UTF-8. */
void report_text(FILE *output, const char *text);
void report_string(FILE *output, struct thread *self, handle string);
/* "java.base@25". False, with nothing written, for a class in an unnamed module. */
bool report_module(FILE *output, struct thread *self, const struct shape *shape);
/* "java.lang.String.length" */
void report_method(FILE *output, const struct method *method);
