/* What only the interpreter calls through stubs.call_runtime. */
#pragma once

#include "vm/link/site.h"

/* For a frame that holds only its arguments: prepares the method, polls, and makes room for the rest of the frame. */
void interp_enter(struct thread *self);
/* The poll of a frame that compiled code has handed over, perhaps before its own first poll. */
void interp_resume(struct thread *self);
/* At a backward branch's target. Returns NULL, or compiled code that takes over the frame. */
const void *interp_loop(struct thread *self);
uint64_t interp_resolve(struct thread *self, const struct site *site);
/* Locks, and unlocks, the object of the frame's synchronized method. */
void interp_lock_method(struct thread *self, ref object);
void interp_unlock_method(struct thread *self);
/* Throws unless the receiver is an instance of the frame's interface. */
void interp_check_receiver(struct thread *self, ref receiver);
void interp_throw_unbalanced(struct thread *self);
