/* An app, as the parts of isolation/ see it. */
#pragma once

#include "isolation/belongings.h"
#include "isolation/children.h"
#include "isolation/descriptors.h"
#include "isolation/own_libraries.h"
#include "isolation/ports.h"
#include "isolation/sandbox/sandbox.h"
#include "isolation/supervisor.h"
#include "isolation/tenancy.h"
#include "vm/runtime/thread.h"

/* Work for the isolate's attendant, the one of its own threads that can be asked from outside. */
enum errand { ERRAND_STOP = 1, ERRAND_SQUEEZE = 2, ERRAND_TRIM = 4 };

struct app {
    struct isolate *isolate;
    struct arena arena; /* the environment and the two names */
    const char *name, *temporary_directory;
    uint16_t port;
    void (*notify)(void *context, enum app_event event);
    void *context;

    struct tenancy *tenancy;
    struct home *home;
    struct holdings holdings;
    _Atomic int64_t disk_limit;

    struct sandbox sandbox;
    struct descriptors descriptors;
    struct ports ports;
    struct belongings belongings;
    struct own_libraries libraries;
    struct children children;
    _Atomic unsigned errands;

    /* What its outcome is made from. */
    _Atomic bool was_killed, was_asked_to_stop, is_stuck, has_outcome;
    _Atomic bool met_disk_limit, met_tenant_disk_limit;
    struct app_outcome outcome;

    struct supervision supervision;
    struct app_governor governor;
};

/* The app that the calling thread belongs to, or NULL. */
static inline struct app *app_current(void)
{
    const struct thread *self = thread_current();
    return self ? self->isolate->owner : NULL;
}

void app_send_errand(struct app *app, enum errand errand);
/* Charges the calling app's memory from a function that stands in for the C library's. It may collect. */
MUST_CHECK bool app_charge_from_native(struct app *app, size_t bytes);
/* app_unload, for one that has no thread left. */
void app_free(struct app *app);
