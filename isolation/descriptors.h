/* An app's threads share a descriptor table and a working directory of their own. */
#pragma once

#include "isolation/imports.h"
#include "vm/runtime/thread.h"

extern const struct import descriptor_imports[];

/* Starts an isolate's first thread with an empty standard input, `output` as standard output and error, no other
 * descriptor, and none of the process's signals. Returns NULL, or what failed, with errno set. */
const char *descriptors_spawn_first(struct isolate *isolate, int output, const char *directory,
                                    void (*body)(struct thread *, void *));

/* Passes on the result of a call that made a descriptor; past the calling app's limit, closes it and fails with
 * EMFILE. */
int descriptors_admit(int descriptor);

uint32_t descriptors_count(struct isolate *isolate);
