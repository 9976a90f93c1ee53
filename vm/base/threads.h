/* The process's own background threads. */
#pragma once

#include "vm/base/base.h"

#include <pthread.h>

/* The thread is detached, and takes no signal that is meant for the process. */
MUST_CHECK bool background_thread_start(void *(*body)(void *), void *argument, size_t stack_bytes);
/* Sets the caller's time slice to a multiple of the usual one. A thread that wakes takes the processor at once from one
 * with a longer slice. Kernels before 6.12 ignore it. */
void scale_time_slice(double factor);
/* From now on the caller takes no processor from a thread that wakes it, and gives its own to one that wakes. */
void give_way_to_others(void);
/* Of any living thread. */
int64_t cpu_nanos_of(pthread_t thread);
