/* The second wall: Landlock, seccomp and capabilities. Each binds one thread, and all that it starts. */
#pragma once

#include "isolation/sandbox/sandbox.h"

/* For good. Fails with errno set. */
MUST_CHECK bool kernel_confine_thread(const struct sandbox *sandbox);
