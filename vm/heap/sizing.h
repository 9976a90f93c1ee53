/* How large a heap's spaces are, when a full collection is due, and what the isolate's account is charged.
 * Call these during a collection, or with the heap's lock. */
#pragma once

#include "vm/heap/spaces.h"

void sizing_start(struct heap *heap);
/* The most that objects may take now, by the options and by what the memory limit leaves. */
size_t sizing_budget(const struct heap *heap);
/* The budget, less what is retained. */
size_t sizing_free(const struct heap *heap);
size_t sizing_survivor_bytes(const struct heap *heap);
size_t sizing_committed(const struct heap *heap);

/* Whether the old space may take `bytes` more with no full collection first. */
bool sizing_old_may_grow(const struct heap *heap, size_t bytes);
/* Whether `bytes` more fit at all; and whether they fit with so little to spare that collecting is futile. */
bool sizing_fits(const struct heap *heap, size_t bytes);
bool sizing_is_tight(const struct heap *heap, size_t bytes);

/* Told of an object that is too large for eden. True if such objects are so frequent that eden has grown for them. */
bool sizing_grow_eden_for(struct heap *heap, size_t bytes);
/* Learns from a young collection's pause, and from how long the program ran before it. */
void sizing_observe(struct heap *heap, int64_t pause_nanos, int64_t running_nanos);
void sizing_forget_activity(struct heap *heap);
/* With eden empty: sizes it, leaving `reserved` bytes for the old space, and releases what is no longer needed. */
void sizing_resize(struct heap *heap, size_t reserved);
/* Makes the account agree with the spaces. It may take the account over its limit. */
void sizing_settle(struct heap *heap);
