/* The VM's half of java.lang.VirtualThread's state machine: what happens when one blocks on a monitor or waits in one.
 * The library does the rest once the thread is unmounted. */
#pragma once

#include "vm/runtime/handle.h"

/* VirtualThread's native methods. */
void virtual_threads_start(struct thread *self);
handle virtual_threads_take_unblocked(struct thread *self);

/* None of these is a safepoint. The first two are for the current thread, as it is about to be unmounted. */
void virtual_thread_will_block(struct thread *self);
void virtual_thread_will_wait(struct thread *self, int64_t millis);
void virtual_thread_notify(struct thread *self, ref thread);
/* Has it scheduled, to try its monitor again. */
void virtual_thread_unblock(struct thread *self, ref thread);
