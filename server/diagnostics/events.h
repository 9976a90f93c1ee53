/* What has happened to apps lately. Events are kept in memory, a bounded number for each tenant, and each is also a
 * line in the server's log.
 *
 * Locking: the loop's thread owns all of it. */
#pragma once

#include "server/support/loop.h"
#include "server/support/quantity.h"
#include "vm/base/vector.h"

struct deployment;
struct server;

#define EVENT_KINDS(X)                \
    X(DEPLOYED, "deployed")           \
    X(DEPLOY_FAILED, "deploy_failed") \
    X(STARTED, "started")             \
    X(RESTARTED, "restarted")         \
    X(CHANGED, "changed")             \
    X(STOPPED, "stopped")             \
    X(ASLEEP, "asleep")               \
    X(EXITED, "exited")               \
    X(FAILED, "failed")               \
    X(REMOVED, "removed")             \
    X(OUT_OF_MEMORY, "out_of_memory") \
    X(THROTTLED, "throttled")
#define AS_EVENT_KIND(name, text) EVENT_##name,
enum event_kind { EVENT_KINDS(AS_EVENT_KIND) };
extern const char *const event_kind_names[];

struct app_event_record {
    TAILQ_ENTRY(app_event_record) link;
    int64_t id; /* microseconds since 1970, made unique; so ids also rise across restarts */
    enum event_kind kind;
    const char *tenant, *app; /* in the same block */
    char message[];
};

/* Sets `server->events`, and begins to watch apps for what they do not announce. */
MUST_CHECK bool events_open(struct server *server);
void events_add(const struct deployment *deployment, enum event_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
/* Notes the OutOfMemoryErrors and the throttling of the current isolate since the last look. */
void events_watch(struct deployment *deployment);
void events_forget_tenant(struct server *server, const char *tenant);

typedef VECTOR(const struct app_event_record *) event_list;
/* Those with an id above `after`, oldest first. `tenant` and `app` may be NULL for all. They last until the next
 * change. */
MUST_CHECK bool events_find(const struct server *server, const char *tenant, const char *app, int64_t after,
                            event_list *found);
/* Woken by each new event. */
struct waiters *events_waiters(struct server *server);
