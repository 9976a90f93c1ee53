/* An app's threads share a descriptor table and a working directory of their own, which they inherit from the first. */
#pragma once

#include "vm/runtime/thread.h"

/* Call it once, early. */
MUST_CHECK bool first_thread_prepare(void);

/* Starts an isolate's first thread with an empty standard input, `output` as standard output and error, no other
 * descriptor, and none of the process's signals. Returns NULL, or what failed, with errno set. */
const char *first_thread_spawn(struct isolate *isolate, int output, const char *directory,
                               void (*body)(struct thread *, void *));
