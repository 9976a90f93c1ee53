/* The routes from Java to native code, the JDK's internals and other processes, each of which needs a grant. */
#pragma once

#include "isolation/sandbox/sandbox.h"
#include "vm/classfile/classfile.h"
#include "vm/jdk/binding.h"

extern const struct binding guard_bindings[];

/* An image_editor: adds the classes of this folder to java.base, and has jdk.unsupported call them. */
struct bytes guards_edit_class(const char *name, struct bytes file);

/* The name of an option that needs `internals`, or NULL. */
const char *guards_find_internal_option(const struct vm_options *options);

/* Isolate hooks. */
bool guards_admit_native(struct thread *self, const struct method *method);
bool guards_admit_to_jdk(struct thread *self, const char *class_name);
