/* The pages of a template that all its copies have been seen to write. A new copy takes its own of those at once: if it
 * read one first and wrote it later, the kernel would have to interrupt every processor that runs the process. */
#pragma once

#include "vm/heap/spaces.h"

/* NULL when the system has no memory. Freed with free. */
struct written_pages *written_pages_new(const struct heap_image *image);
/* For a copy that has ended, on a thread that has the server's descriptors. */
void written_pages_learn(const struct heap *heap);
void written_pages_take(const struct heap *heap);
