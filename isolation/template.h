/* The boot template: the JDK, booted and warmed once, of which an app's isolate is a copy. */
#pragma once

#include "vm/runtime/handle.h"

/* Call once, after vm_start. Returns NULL, or a message. Blocks. */
const char *template_build(void);

/* The properties that every app has unless it says otherwise. The template has them too. */
MUST_CHECK bool template_set_defaults(struct vm_options *options);

/* The template, or NULL if it has frozen something that these options would have changed. `directory` is the app's. */
const struct isolate *template_for(const struct vm_options *options, const char *directory);

/* On the first thread of a copy, in place of boot_library. Fails with an exception pending. */
MUST_CHECK bool template_resume(struct thread *self);
