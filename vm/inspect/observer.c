#include "vm/inspect/inspect.h"

#include <stdlib.h>

enum { OBSERVER_HANDLES = 256 };

struct thread *observer_open(struct isolate *isolate)
{
    struct thread *observer = calloc(1, sizeof *observer + OBSERVER_HANDLES * sizeof(ref));
    if (!observer)
        return NULL;
    observer->isolate = isolate;
    observer->base = isolate->base;
    observer->next_handle = observer->handles;
    observer->handles_end = observer->handles + OBSERVER_HANDLES;
    isolate_lock_from_outside(isolate);
    isolate->observer_count++;
    pthread_mutex_unlock(&isolate->lock);
    return observer;
}

void observer_close(struct thread *observer, int64_t cpu_nanos)
{
    struct isolate *isolate = observer->isolate;
    free(observer);
    isolate_lock_from_outside(isolate);
    isolate->ended_cpu_nanos += cpu_nanos;
    isolate->observer_count--;
    pthread_cond_broadcast(&isolate->changed);
    pthread_mutex_unlock(&isolate->lock);
}
