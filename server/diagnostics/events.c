#include "server/diagnostics/events.h"

#include "server/apps/deployment.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { MOST_FOR_TENANT = 1000, LONGEST_MESSAGE = 768, MOST_WATCHED = 256 };
static const double watch_seconds = 2;
static const double repeat_seconds = 60;    /* between events about a trouble that goes on */
static const double least_throttling = 0.1; /* of the time between two looks */

#define AS_NAME(name, text) text,
const char *const event_kind_names[] = { EVENT_KINDS(AS_NAME) };

struct chronicle {
    TAILQ_HEAD(, app_event_record) records; /* oldest first */
    size_t count;
};

struct events {
    struct catalog by_tenant; /* to struct chronicle */
    int64_t last_id;
    size_t watched;
    struct waiters waiters;
};

static struct chronicle *chronicle_of(struct events *events, const char *tenant)
{
    struct chronicle *chronicle = catalog_get(&events->by_tenant, tenant);
    if (chronicle || !(chronicle = malloc(sizeof *chronicle)))
        return chronicle;
    *chronicle = (struct chronicle){ .records = TAILQ_HEAD_INITIALIZER(chronicle->records) };
    if (catalog_put(&events->by_tenant, tenant, chronicle))
        return chronicle;
    free(chronicle);
    return NULL;
}

static void shorten(struct chronicle *chronicle, size_t count)
{
    for (struct app_event_record *record = TAILQ_FIRST(&chronicle->records), *next; chronicle->count > count;
         record = next, chronicle->count--) {
        next = TAILQ_NEXT(record, link);
        TAILQ_REMOVE(&chronicle->records, record, link);
        free(record);
    }
}

void events_add(const struct deployment *deployment, enum event_kind kind, const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message);
    server_log("%s: %s", deployment->full_name, message);

    struct events *events = deployment->server->events;
    struct chronicle *chronicle = chronicle_of(events, deployment->tenant);
    struct app_event_record *record =
        chronicle ? malloc(sizeof *record + strlen(message) + 1 + strlen(deployment->full_name) + 1) : NULL;
    if (!record)
        return;
    int64_t now = log_now() * 1000;
    record->id = events->last_id = GREATER(now, events->last_id + 1);
    record->kind = kind;
    char *tenant = stpcpy(record->message, message) + 1, *app = stpcpy(tenant, deployment->tenant) + 1;
    stpcpy(app, deployment->name);
    record->tenant = tenant;
    record->app = app;
    shorten(chronicle, MOST_FOR_TENANT - 1);
    TAILQ_INSERT_TAIL(&chronicle->records, record, link);
    chronicle->count++;
    waiters_wake(&events->waiters);
}

void events_forget_tenant(struct server *server, const char *tenant)
{
    struct chronicle *chronicle = catalog_get(&server->events->by_tenant, tenant);
    if (chronicle)
        shorten(chronicle, 0);
    catalog_remove(&server->events->by_tenant, tenant);
    free(chronicle);
}

static int compare_ids(const void *first, const void *second)
{
    const struct app_event_record *const *one = first, *const *other = second;
    return ((*one)->id > (*other)->id) - ((*one)->id < (*other)->id);
}

bool events_find(const struct server *server, const char *tenant, const char *app, int64_t after, event_list *found)
{
    const struct catalog *tenants = &server->events->by_tenant;
    for (size_t i = 0; i < tenants->entries.count; i++) {
        const struct chronicle *chronicle = tenants->entries.items[i].value;
        const struct app_event_record *record;
        if (tenant && strcmp(tenant, tenants->entries.items[i].name) != 0)
            continue;
        TAILQ_FOREACH (record, &chronicle->records, link)
            if (record->id > after && (!app || strcmp(app, record->app) == 0) && !VECTOR_PUSH(found, record))
                return false;
    }
    if (found->count > 1)
        qsort((void *)found->items, found->count, sizeof(void *), compare_ids);
    return true;
}

struct waiters *events_waiters(struct server *server)
{
    return &server->events->waiters;
}

void events_watch(struct deployment *deployment)
{
    struct instance *instance = deployment->current;
    if (!instance)
        return;
    instance_count_troubles(instance);
    struct app_troubles *now = &instance->troubles, *told = &instance->told_troubles;
    double time = monotonic_seconds();
    uint32_t errors = now->out_of_memory_count - told->out_of_memory_count;
    if (errors > 0 && (time >= instance->memory_quiet_until || !instance_is_alive(instance))) {
        char limit[SIZE_TEXT_BYTES];
        format_size(deployment->spec->limits.memory_bytes, limit);
        events_add(deployment, EVENT_OUT_OF_MEMORY, "got %" PRIu32 " OutOfMemoryError%s; its memory limit is %s",
                   errors, errors == 1 ? "" : "s", limit);
        told->out_of_memory_count = now->out_of_memory_count;
        instance->memory_quiet_until = time + repeat_seconds;
    }
    double elapsed = instance->watched_at > 0 ? GREATER(time - instance->watched_at, watch_seconds) : watch_seconds;
    double throttled = (now->throttled_seconds - told->throttled_seconds) / elapsed;
    instance->watched_at = time;
    told->throttled_seconds = now->throttled_seconds;
    if (throttled >= least_throttling && time >= instance->cpu_quiet_until) {
        events_add(deployment, EVENT_THROTTLED, "is held back by a CPU limit, for %.0f%% of the time",
                   LESSER(throttled, 1) * 100);
        instance->cpu_quiet_until = time + repeat_seconds;
    }
}

/* A crowd is watched in turns. */
static void watch_some(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    const struct server *server = context;
    size_t count = server->deployments.entries.count;
    for (size_t i = 0; i < LESSER(count, MOST_WATCHED); i++)
        events_watch(server->deployments.entries.items[server->events->watched++ % count].value);
}

bool events_open(struct server *server)
{
    struct timeval period = timeval_from_seconds(watch_seconds);
    struct event *timer = event_new(server->base, -1, EV_PERSIST, watch_some, server);
    return timer && event_add(timer, &period) == 0 && (server->events = calloc(1, sizeof *server->events));
}
