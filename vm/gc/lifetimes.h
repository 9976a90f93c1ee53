/* Whether promoted objects die so soon that a larger eden would have spared them their copy. Young collections note
 * some of the bytes that they promote, and the next marking shows which of those still live. */
#pragma once

#include "vm/gc/team.h"

/* In a pause, after a young collection: begins to take notes once the old space is worth it. */
void lifetimes_watch(struct heap *heap);
/* In a pause: the worker has promoted so many more bytes, and its allocator stands after the last of them. */
void lifetimes_note(struct worker *worker, size_t bytes);
/* In the pause that ends a cycle's marking: tells the sizing what it has found, and starts afresh. */
void lifetimes_judge(struct heap *heap);
/* When old objects have moved, or the heap closes. */
void lifetimes_forget(struct heap *heap);
