/* The compiler's threads, and the requests that wait for them. */
#pragma once

#include "vm/runtime/thread.h"

struct request {
    struct method *method;
    struct isolate *isolate;
    int32_t loop_bci; /* as in struct code */
    uint32_t block_locks;
    bool is_portable;
};

bool queue_start(void);
/* Asking again for what is waiting moves it forward. False if there is no room. */
bool queue_add(struct request request);
/* Returns once the isolate has no request left for the method. A safepoint. */
void queue_wait(struct thread *self, const struct method *method);
/* Drops the isolate's requests, and returns once none of them is running. */
void queue_forget_isolate(const struct isolate *isolate);
