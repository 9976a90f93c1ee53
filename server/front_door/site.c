#include "server/front_door/site.h"

#include "server/apps/deployment.h"
#include "server/front_door/routes.h"

#include <string.h>

enum { MOST_UNWRITTEN_BYTES = 4 * 1024 * 1024, EARLY_FLUSH_BYTES = 128 * 1024 };
static const double flush_seconds = 0.1;

void site_flush_access_log(struct site *site)
{
    struct deployment *deployment = site->deployment;
    struct app_log *log = deployment->spec ? log_of_requests(&deployment->log) : NULL;
    if (log && log_is_backed_up(log)) {
        timer_set(site->event, flush_seconds);
        return;
    }
    pthread_mutex_lock(&site->lock);
    struct evbuffer *lines = site->access_lines;
    site->access_lines = NULL;
    pthread_mutex_unlock(&site->lock);
    if (lines && log)
        log_append_stamped(log, lines);
    if (lines)
        evbuffer_free(lines);
}

static void on_event(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct site *site = context;
    site_flush_access_log(site);
    if (site->waits_for_request)
        wake(site->deployment->event);
}

struct site *site_open(struct deployment *deployment)
{
    struct site *site = calloc(1, sizeof *site + strlen(deployment->full_name) + 1);
    if (!site)
        return NULL;
    site->door = deployment->server->front_door;
    site->references = 1;
    site->deployment = deployment;
    site->availability = SITE_COMING;
    pthread_mutex_init(&site->lock, NULL);
    memcpy(site->name, deployment->full_name, strlen(deployment->full_name) + 1);
    site->event = evtimer_new(deployment->server->base, on_event, site);
    if (site->event && routes_add_site(site->door->routes, site, deployment->tenant))
        return site;
    event_dispose(site->event);
    free(site);
    return NULL;
}

void site_release(struct site *site)
{
    if (--site->references > 0)
        return;
    site_group_release(site->tenancy);
    if (site->access_lines)
        evbuffer_free(site->access_lines);
    free(site);
}

/* A request enters the pool under this lock, so once the old pool is out, its drain misses none. */
static void publish(struct site *site, const struct deployment *deployment)
{
    struct spec *spec = deployment ? (struct spec *)deployment_spec(deployment) : NULL;
    pthread_mutex_lock(&site->lock);
    struct upstream_pool *old_pool = site->pool;
    struct spec *old_spec = site->spec;
    site->spec = spec ? spec_retain(spec) : NULL;
    site->callers = spec ? spec->callers : NULL;
    site->pool = spec && deployment->current ? upstream_pool_retain(deployment->current->pool) : NULL;
    if (spec) {
        enum app_state state = deployment_state(deployment);
        site->state = app_state_names[state];
        site->will_restart = deployment_will_restart(deployment);
        site->waits_for_request = state == STATE_SLEEPING || deployment->boot == BOOT_WAITING;
        site->availability = !spec->port                                          ? SITE_PORTLESS
                             : site->pool                                         ? SITE_SERVING
                             : state == STATE_STARTING || site->waits_for_request ? SITE_COMING
                                                                                  : SITE_DOWN;
    } else {
        site->availability = SITE_ABSENT;
        site->traffic = (struct site_traffic){ .active = site->traffic.active };
    }
    if (site->availability != SITE_COMING)
        waiters_wake(&site->held);
    else if (site->waits_for_request && !LIST_EMPTY(&site->held))
        wake(site->event);
    pthread_mutex_unlock(&site->lock);
    upstream_pool_release(old_pool);
    spec_release(old_spec);
}

void site_publish(struct site *site)
{
    publish(site, site->deployment);
}

void site_close(struct site *site)
{
    if (!site)
        return;
    routes_remove_site(site->door->routes, site);
    publish(site, NULL);
    pthread_mutex_lock(&site->lock);
    struct event *event = site->event;
    site->event = NULL;
    pthread_mutex_unlock(&site->lock);
    event_free(event);
    site_release(site);
}

void site_get_traffic(struct site *site, struct site_traffic *traffic)
{
    pthread_mutex_lock(&site->lock);
    *traffic = site->traffic;
    pthread_mutex_unlock(&site->lock);
}

double site_idle_seconds(struct site *site)
{
    struct site_traffic traffic;
    site_get_traffic(site, &traffic);
    return traffic.active > 0 ? -1 : monotonic_seconds() - traffic.last_active_at;
}

bool site_allows_caller(struct site *site, const char *caller)
{
    bool allowed = strcmp(caller, site->name) == 0;
    pthread_mutex_lock(&site->lock);
    for (const char *const *rule = site->callers; rule && *rule && !allowed; rule++)
        allowed = caller_rule_fits(*rule, site->tenancy->name, caller);
    pthread_mutex_unlock(&site->lock);
    return allowed;
}

bool site_enter(struct site *site, const char *host, struct problem *problem)
{
    struct front_door *door = site->door;
    const char *whose = NULL;
    if (++door->requests > door->most_connections)
        whose = "the server has";
    if (++site->tenancy->requests > door->most_for_tenant)
        whose = "its tenant has";
    pthread_mutex_lock(&site->lock);
    if (site->traffic.active >= door->most_for_app)
        whose = "it has";
    site->traffic.active += !whose;
    site->traffic.refused += whose != NULL;
    pthread_mutex_unlock(&site->lock);
    if (!whose)
        return true;
    door->requests--;
    site->tenancy->requests--;
    return problem_set(
        problem, 503, "the app for %s cannot take the request: %s as many under way as it may; try again", host, whose);
}

void site_leave(void *context)
{
    struct site *site = context;
    site->door->requests--;
    site->tenancy->requests--;
    pthread_mutex_lock(&site->lock);
    site->traffic.active--;
    pthread_mutex_unlock(&site->lock);
    site_release(site);
}

struct upstream_pool *site_reach(struct site *site, const char *host, struct waiter *waiter, struct event *event,
                                 struct problem *problem)
{
    struct upstream_pool *pool = NULL;
    problem->status = 0;
    pthread_mutex_lock(&site->lock);
    waiter_cancel(waiter);
    switch (site->availability) {
    case SITE_SERVING:
        upstream_pool_enter(pool = site->pool);
        break;
    case SITE_COMING:
        waiter_add(&site->held, waiter, event);
        if (site->waits_for_request)
            wake(site->event);
        break;
    case SITE_ABSENT:
        problem_no_route(problem, host);
        break;
    case SITE_PORTLESS:
        problem_set(problem, 503, "the app for %s has no port; deploy it with the port that it binds", host);
        break;
    case SITE_DOWN:
        problem_set(problem, 503, "the app for %s is not running (%s); %s", host, site->state,
                    site->will_restart ? "it will be restarted, so try again" : "start it");
        break;
    }
    pthread_mutex_unlock(&site->lock);
    return pool;
}

void site_stop_waiting(struct site *site, struct waiter *waiter)
{
    pthread_mutex_lock(&site->lock);
    waiter_cancel(waiter);
    pthread_mutex_unlock(&site->lock);
}

/* Requests never wait for the disk: lines that it cannot keep up with are counted and dropped. */
static void gather_line(struct site *site, const char *line, size_t length)
{
    if (!site->access_lines && (site->access_lines = evbuffer_new()))
        timer_set(site->event, flush_seconds);
    size_t before = site->access_lines ? evbuffer_get_length(site->access_lines) : MOST_UNWRITTEN_BYTES;
    if (before >= MOST_UNWRITTEN_BYTES || evbuffer_add(site->access_lines, line, length) != 0)
        site->traffic.unlogged++;
    else if (before < EARLY_FLUSH_BYTES && before + length >= EARLY_FLUSH_BYTES)
        wake(site->event);
}

void site_record(struct site *site, const struct request_record *record)
{
#define AS_BOUND(seconds) seconds,
    static const double bounds[] = { LATENCY_BUCKETS(AS_BOUND) };
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds) && record->latency > bounds[bucket])
        bucket++;
    struct site_traffic *traffic = &site->traffic;
    pthread_mutex_lock(&site->lock);
    traffic->responses[GREATER(LESSER(record->status / 100, 5), 1) - 1]++;
    traffic->latencies[bucket]++;
    traffic->latency_sum += record->latency;
    traffic->sent_bytes += record->sent_bytes;
    traffic->last_active_at = record->ended_at;
    if (site->event && record->line_length > 0)
        gather_line(site, record->line, record->line_length);
    pthread_mutex_unlock(&site->lock);
}
