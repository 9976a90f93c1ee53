/* An app's own JNI libraries. They are unloaded with it, unless their code could still be called afterwards: by a
 * thread or a handler that they have set up, or by a library that they need. */
#pragma once

#include "isolation/imports.h"
#include "vm/base/vector.h"

#include <pthread.h>

struct own_libraries {
    pthread_mutex_t lock;
    VECTOR(void *) handles;
    _Atomic bool must_stay;
};

/* The calls by which a library makes itself stay. */
extern const struct import own_library_imports[];

/* The calling app has opened it. False if it cannot be bound to the app. */
bool own_libraries_add(void *library);
/* Whether the address lies in one of the calling app's. A signal handler may call it. */
bool own_libraries_hold(const void *address);
/* On the isolate's last thread, because their destructors may close descriptors. */
void own_libraries_release(struct own_libraries *libraries);
