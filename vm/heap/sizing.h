/* How large a heap's spaces are, when a cycle is due, and what the isolate's account is charged. Call what changes
 * the heap in a pause, or with the heap's lock. */
#pragma once

#include "vm/heap/spaces.h"

void sizing_start(struct heap *heap);
/* The most that the spaces may take now, by the options and by what the memory limit leaves. */
size_t sizing_budget(const struct heap *heap);
size_t sizing_survivor_bytes(const struct heap *heap);
size_t sizing_committed(const struct heap *heap);

/* What the old space can still take, in holes and new regions, and leave the young spaces enough. */
size_t sizing_room(const struct heap *heap);
/* Whether young collections can go on, after `bytes` more in the old space, with nothing of it collected first. */
bool sizing_has_room(struct heap *heap, size_t bytes);
/* Whether an object that is too large for eden may be made at once, with no pause. */
bool sizing_old_may_take(struct heap *heap, size_t bytes);
/* After a collection: whether `bytes` more fit at all; and whether so little is to spare that collecting is futile. */
bool sizing_fits(struct heap *heap, size_t bytes);
bool sizing_is_tight(const struct heap *heap, size_t bytes);

bool sizing_cycle_is_due(const struct heap *heap, size_t bytes);
/* False if only a full collection can be expected to make room for `bytes`. */
bool sizing_cycle_may_help(const struct heap *heap, size_t bytes);
/* How much the old space may grow during a phase of a cycle that begins now. */
size_t sizing_allowance(const struct heap *heap);

/* What it learns from. `grown` is what was added to the old space during the marking. */
void sizing_cycle_begins(struct heap *heap);
void sizing_marking_ends(struct heap *heap, size_t traced, size_t grown);
/* An amount of allocation that eden might grow to hold; and how much of what was promoted during that much still lived
 * at the end of it. */
size_t sizing_horizon(const struct heap *heap);
void sizing_note_lifetimes(struct heap *heap, size_t promoted, size_t living);
void sizing_cycle_ends(struct heap *heap);
void sizing_compaction_ends(struct heap *heap);
/* A young collection of `eden_used` bytes, and how long the program ran before it. */
void sizing_observe(struct heap *heap, size_t eden_used, int64_t pause_nanos, int64_t running_nanos);
/* Told of an object that is too large for eden. True if such objects are so frequent that eden has grown for them. */
bool sizing_grow_eden_for(struct heap *heap, size_t bytes);
/* With eden empty. */
void sizing_forget_activity(struct heap *heap);

/* With eden empty: sizes it, leaving `reserved` bytes for the old space, and releases what is no longer needed. */
void sizing_resize(struct heap *heap, size_t reserved);
/* Makes the account agree with the spaces. It may take the account over its limit. */
void sizing_settle(struct heap *heap);
/* After an object has been made in the old space: has pages brought in for the next ones. */
void sizing_expect_more_like(struct heap *heap, size_t bytes);
