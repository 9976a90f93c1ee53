/* The one thread that watches apps: it tells the server of their events, governs their CPU time, gets the threads of a
 * dying one out of the kernel, and has idle ones trimmed. An app that does nothing is on none of its lists. */
#pragma once

#include "isolation/isolation.h"
#include "vm/base/base.h"

#include <sys/queue.h>

struct supervision {
    struct app *next_stirred;
    _Atomic bool is_stirred;
    /* The rest is under the supervisor's lock. */
    unsigned events, events_told; /* a bit for each enum app_event */
    STAILQ_ENTRY(app) news_link;
    LIST_ENTRY(app) recent_link, dying_link;
    bool is_recent, is_dying, is_abandoned;
    int64_t active_at, dying_since, next_signal_at;
};

/* On a thread that has the server's descriptors. */
MUST_CHECK bool supervisor_start(void);
/* Each event is told once. After APP_ENDED the caller must not touch the app. */
void supervisor_post(struct app *app, enum app_event event);
/* One of its threads runs. This takes no lock. */
void supervisor_note_stirring(struct app *app);
void supervisor_note_dying(struct app *app);
/* From now on the server is told nothing, and the app is unloaded when it ends. False if it has ended already. */
bool supervisor_adopt(struct app *app);

/* Before its first thread. */
void supervisor_begin_start(struct app *app, bool is_restart);
/* Returns how many cores the app can use, by all the limits on it. */
double supervisor_set_app_limit(struct app *app, double cores);
void supervisor_set_tenant_limit(struct tenancy *tenancy, double cores, double weight);
/* An app has freed so much, or has been freed. The C library is soon made to give the system what it keeps of that. */
void supervisor_note_freed(size_t bytes);
/* Has each of its apps give back what memory it can. */
void supervisor_squeeze_tenant(struct tenancy *tenancy);
