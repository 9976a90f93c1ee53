/* Java's monitors.
 *
 * To enter: if the lock stack has room, and the object is on its top or the mark's lock bits go atomically from
 * LOCK_FREE to LOCK_LIGHT, push it. To exit: if it is on top, and the entry below is the same object or the bits go
 * atomically from LOCK_LIGHT to LOCK_FREE, pop it. Generated code does that much itself, and calls these functions
 * otherwise. */
#pragma once

#include "vm/runtime/handle.h"

struct waiter;

/* Safepoints. They fail only with an exception pending. */
bool monitor_enter(struct thread *self, handle object);
bool monitor_exit(struct thread *self, handle object);
void monitor_notify(struct thread *self, handle object, bool all);

/* Short cuts for a lock that is inflated already. False if they have done nothing. */
bool monitor_enter_if_idle(struct thread *self, ref object);
bool monitor_exit_if_inflated(struct thread *self, ref object);

/* These may instead ask for the virtual thread to be unmounted (see continuation.h), and then have taken effect when it
 * goes on. So the caller must return to generated code at once. */
bool monitor_enter_or_unmount(struct thread *self, handle object);
void monitor_wait(struct thread *self, handle object, int64_t millis);

/* The steps of such a request. Each that ends it frees the waiter. The first queues the thread; false if the monitor
 * has come free, and it need not go. */
bool monitor_unmounting(struct thread *self, struct waiter *waiter);
bool monitor_try_after_mounting(struct thread *self, struct waiter *waiter);
/* For when there is no memory to unmount it. */
void monitor_block_pinned(struct thread *self, struct waiter *waiter);
/* Before a virtual thread runs: empties the lock stack, whose locks stay the carrier's. */
MUST_CHECK bool monitor_keep_for_carrier(struct thread *self);

bool monitor_is_held(struct thread *self, handle object);
/* At a safepoint: the thread that holds an object's lock, or NULL; and the object of `entering` or `waiting_on`. */
struct thread *monitor_owner(struct isolate *isolate, ref object);
ref monitor_object(const struct monitor *monitor);

/* For the collector, before it moves anything: frees monitors that no thread uses. Unless it is to find them all, it
 * takes time only for as many as have been made since the last call. */
void monitors_drop_idle(struct isolate *isolate, bool all);

MUST_CHECK bool monitors_open(struct isolate *isolate);
void monitors_close(struct isolate *isolate);
