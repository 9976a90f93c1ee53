#include "vm/runtime/virtual_thread.h"

#include "vm/heap/roots.h"
#include "vm/link/known.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

/* VirtualThread.state */
enum { BLOCKING = 12, BLOCKED = 13, WAITING = 15, WAIT = 16, TIMED_WAITING = 17, TIMED_WAIT = 18 };

#define SHARED(self, thread, name, type) FIELD(self, (handle) & (thread), known.VirtualThread_##name, _Atomic type)

void virtual_threads_start(struct thread *self)
{
    handle list = array_new(self, known.Object, 1);
    if (list && !roots_publish_slot(self, SLOT_UNBLOCKED, deref(list), ROOT_STRONG))
        throw_out_of_memory(self, "roots");
}

void virtual_thread_will_block(struct thread *self)
{
    SHARED(self, self->object, state, int32_t) = BLOCKING;
}

void virtual_thread_will_wait(struct thread *self, int64_t millis)
{
    SHARED(self, self->object, notified, bool) = false;
    SHARED(self, self->object, timeout, int64_t) = millis;
    SHARED(self, self->object, state, int32_t) = millis ? TIMED_WAITING : WAITING;
}

void virtual_thread_notify(struct thread *self, ref thread)
{
    SHARED(self, thread, notified, bool) = true;
    int32_t state = SHARED(self, thread, state, int32_t);
    if (state == WAIT || state == TIMED_WAIT)
        atomic_compare_exchange_strong(&SHARED(self, thread, state, int32_t), &state, BLOCKED);
}

void virtual_thread_unblock(struct thread *self, ref thread)
{
    if (atomic_exchange(&SHARED(self, thread, onWaitingList, bool), true))
        return;
    HANDLE_SCOPE(self);
    handle list = slot_get(self, SLOT_UNBLOCKED);
    pthread_mutex_lock(&self->isolate->lock);
    field_set(self, (handle)&thread, known.VirtualThread_next, element_get(self, list, 0));
    element_set(self, list, 0, (handle)&thread);
    if (self->isolate->unblocker)
        thread_wake(self->isolate->unblocker);
    pthread_mutex_unlock(&self->isolate->lock);
}

handle virtual_threads_take_unblocked(struct thread *self)
{
    handle list = slot_get(self, SLOT_UNBLOCKED);
    for (bool alive = true;;) {
        uint32_t seen = self->wakeups;
        pthread_mutex_lock(&self->isolate->lock);
        handle first = element_get(self, list, 0);
        element_set(self, list, 0, NULL);
        self->isolate->unblocker = first || !alive ? NULL : self;
        pthread_mutex_unlock(&self->isolate->lock);
        if (first || !alive)
            return first;
        alive = thread_block(self, seen, 0);
    }
}
