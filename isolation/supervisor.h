/* The one thread that watches all apps: it tells the server of their events, governs their CPU time, gets the threads
 * of a dying one out of the kernel, and has idle ones trimmed. */
#pragma once

#include "isolation/app.h"

/* On a thread that has the server's descriptors. */
MUST_CHECK bool supervisor_start(void);
/* Watches an app until it has told the server of APP_ENDED. Events posted earlier are not lost. */
void supervisor_add(struct app *app);
/* Each event is told once. After APP_ENDED the caller must not touch the app. */
void supervisor_post(struct app *app, enum app_event event);
/* Has the supervisor look at the apps now. */
void supervisor_wake(void);
void supervisor_set_cpu_limit(struct app *app, double cores);
