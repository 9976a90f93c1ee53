/* The boot template: the JDK, booted and warmed once, of which an app's isolate is a copy. */
#pragma once

#include "vm/runtime/handle.h"

/* Boots, warms, rehearses and seals one, on a thread of its own. Returns NULL, or a message. One call at a time. */
const char *template_build(struct isolate **built);

/* The properties that every app has unless it says otherwise. The template has them too. */
MUST_CHECK bool template_set_defaults(struct vm_options *options);

/* False if templates have frozen something that these options would have changed. `first` is one that has rehearsed
 * nothing, and `directory` is the app's. */
bool template_suits(const struct isolate *first, const struct vm_options *options, const char *directory);

/* On the first thread of a copy, in place of boot_library. Fails with an exception pending. */
MUST_CHECK bool template_resume(struct thread *self);
