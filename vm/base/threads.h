/* The process's own background threads. */
#pragma once

#include "vm/base/base.h"

/* The thread is detached, and takes no signal that is meant for the process. */
MUST_CHECK bool background_thread_start(void *(*body)(void *), void *argument, size_t stack_bytes);
