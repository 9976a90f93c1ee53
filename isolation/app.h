/* An app, as the parts of isolation/ see it. */
#pragma once

#include "isolation/belongings.h"
#include "isolation/governor.h"
#include "isolation/isolation.h"
#include "isolation/own_libraries.h"
#include "isolation/ports.h"
#include "isolation/sandbox/sandbox.h"
#include "vm/runtime/thread.h"

/* Work for the isolate's attendant, the one of its own threads that can be asked from outside. */
enum errand { ERRAND_STOP = 1, ERRAND_SQUEEZE = 2, ERRAND_TRIM = 4 };

struct app {
    struct isolate *isolate;
    struct arena arena; /* the environment */
    uint16_t port;
    void (*notify)(void *context, enum app_event event);
    void *context;

    struct sandbox sandbox;
    struct ports ports;
    struct belongings belongings;
    struct own_libraries libraries;
    _Atomic uint32_t open_file_limit;
    _Atomic unsigned errands;
    _Atomic bool was_killed, was_asked_to_stop, ran_out_of_files;
    struct app_outcome outcome;

    /* Under the supervisor's lock. */
    struct app *next, *previous;
    unsigned events, events_told; /* a bit for each enum app_event */
    struct governor governor;
};

/* The app that the calling thread belongs to, or NULL. */
static inline struct app *app_current(void)
{
    const struct thread *self = thread_current();
    return self ? self->isolate->owner : NULL;
}

void app_send_errand(struct app *app, enum errand errand);
