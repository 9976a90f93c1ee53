/* What the VM knows of modules: enough for access checks (JVMS 5.4.4). Package names use slashes.
 * The java.lang.Module code has checked the arguments. Failure leaves an exception pending. */
#pragma once

#include "vm/link/class.h"

/* `packages` is an array of Strings, with dots. */
bool module_define(struct thread *self, handle module, bool is_open, handle version, handle location, handle packages);
bool module_set_boot_unnamed(struct thread *self, handle module);
/* A NULL `to` means all unnamed modules. */
bool module_add_reads(struct thread *self, handle from, handle to);

enum export_scope { EXPORT_TO_ONE, EXPORT_TO_UNNAMED, EXPORT_TO_ALL };
bool module_add_exports(struct thread *self, handle from, const char *package, enum export_scope scope, handle to);
