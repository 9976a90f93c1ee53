/* Calling Java from C. Arguments follow the method's descriptor as in JNI, with handles for references. An exception is
 * left pending, and the result is then zero. A static method's class is initialised first. With an exception already
 * pending nothing runs, so a sequence of calls may be checked once at its end. */
#pragma once

#include "vm/runtime/handle.h"

#include <stdarg.h>

/* Exactly this method. `receiver` is ignored for a static one. */
jvalue call_method_array(struct thread *self, struct method *method, handle receiver, const jvalue *arguments);
/* Reads a method's arguments from a C argument list. */
void call_read_arguments(const struct method *method, va_list list, jvalue *arguments);

jvalue call_static(struct thread *self, struct method *method, ...);
/* Selects by the receiver's class. A null receiver gives NullPointerException. */
jvalue call_virtual(struct thread *self, struct method *method, handle receiver, ...);

/* By name, for what is not called often. Classes are the boot loader's, and a NULL descriptor matches any. */
jvalue call_static_named(struct thread *self, const char *class_name, const char *name, const char *descriptor, ...);
jvalue call_virtual_named(struct thread *self, handle receiver, const char *name, const char *descriptor, ...);
handle call_constructor(struct thread *self, const char *class_name, const char *descriptor, ...);

/* Between a value as JNI holds it and as a register or a frame does. */
uint64_t value_to_bits(char type, jvalue value);
jvalue value_from_bits(struct thread *self, char type, uint64_t bits);
