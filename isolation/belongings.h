/* What the JDK's native code holds for an app's Java objects, and would leave behind after a kill: open folders, mount
 * tables and mapped files. Each is charged to the app. */
#pragma once

#include "isolation/imports.h"
#include "vm/base/table.h"

#include <pthread.h>

struct app;

struct belongings {
    pthread_mutex_t lock;
    struct table by_address;
};

extern const struct import belonging_imports[];

/* On the isolate's last thread, because closing a folder closes a descriptor. */
void belongings_release(struct app *app);
