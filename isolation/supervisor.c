#include "isolation/supervisor.h"
#include "isolation/interrupt.h"
#include "vm/heap/heap.h"

#include <time.h>

#define MILLISECOND ((int64_t)1000000)
#define SHORTEST_SLEEP (2 * MILLISECOND)
#define IDLE_SLEEP (50 * MILLISECOND)
#define HOUSEKEEPING_PERIOD (1000 * MILLISECOND)

enum { IDLE_SHARE = 50 }; /* the process is idle while it uses less than this fraction of a core */

static struct {
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool has_news;
    struct app *apps;
} supervisor = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, NULL };

static void lock(void)
{
    pthread_mutex_lock(&supervisor.lock);
}

static void wake_and_unlock(void)
{
    supervisor.has_news = true;
    pthread_mutex_unlock(&supervisor.lock);
    pthread_cond_signal(&supervisor.woken);
}

void supervisor_wake(void)
{
    lock();
    wake_and_unlock();
}

void supervisor_add(struct app *app)
{
    lock();
    app->next = supervisor.apps;
    if (app->next)
        app->next->previous = app;
    supervisor.apps = app;
    wake_and_unlock();
}

static void remove_app(struct app *app)
{
    *(app->previous ? &app->previous->next : &supervisor.apps) = app->next;
    if (app->next)
        app->next->previous = app->previous;
}

void supervisor_post(struct app *app, enum app_event event)
{
    lock();
    app->events |= 1U << event;
    wake_and_unlock();
}

void supervisor_set_cpu_limit(struct app *app, double cores)
{
    lock();
    governor_set_limit(&app->governor, app->isolate, cores);
    wake_and_unlock();
}

/* Only this thread removes apps, so the next one stays in the list while the lock is let go. */
static void tell_events(void)
{
    for (struct app *app = supervisor.apps, *next; app; app = next) {
        next = app->next;
        unsigned untold = app->events & ~app->events_told;
        if (!untold)
            continue;
        app->events_told |= untold;
        if (untold & 1U << APP_ENDED)
            remove_app(app);
        pthread_mutex_unlock(&supervisor.lock);
        for (enum app_event event = APP_ENTERED_MAIN; event <= APP_ENDED; event++)
            if (untold & 1U << event)
                app->notify(app->context, event);
        lock();
    }
}

static void keep_house(struct app *app)
{
    if (heap_wants_trim(app->isolate))
        app_send_errand(app, ERRAND_TRIM);
}

/* Returns how long to sleep. */
static int64_t watch_apps(const struct governor_clock *clock, bool is_idle, bool keeps_house)
{
    int64_t sleep = HOUSEKEEPING_PERIOD;
    for (struct app *app = supervisor.apps; app; app = app->next) {
        if (app->isolate->dying) {
            interrupt_threads(app->isolate);
            sleep = SHORTEST_SLEEP;
            continue;
        }
        int64_t wait = governor_step(&app->governor, app->isolate, clock);
        if (is_idle && !app->governor.is_paused)
            wait = GREATER(wait, IDLE_SLEEP);
        sleep = LESSER(sleep, wait);
        if (keeps_house)
            keep_house(app);
    }
    return GREATER(sleep, SHORTEST_SLEEP);
}

static void *supervise(void *argument UNUSED)
{
    struct governor_clock clock = governor_clock();
    int64_t busy_at = clock.now, house_kept_at = clock.now;
    lock();
    for (;;) {
        supervisor.has_news = false;
        tell_events();
        struct governor_clock before = clock;
        clock = governor_clock();
        if ((clock.process_cpu - before.process_cpu) * IDLE_SHARE > clock.now - before.now)
            busy_at = clock.now;
        bool keeps_house = clock.now - house_kept_at >= HOUSEKEEPING_PERIOD;
        if (keeps_house)
            house_kept_at = clock.now;
        int64_t until = clock.now + watch_apps(&clock, clock.now - busy_at > 10 * IDLE_SLEEP, keeps_house);
        struct timespec deadline = { until / (1000 * MILLISECOND), until % (1000 * MILLISECOND) };
        if (!supervisor.has_news)
            pthread_cond_clockwait(&supervisor.woken, &supervisor.lock, CLOCK_MONOTONIC, &deadline);
    }
    return NULL;
}

bool supervisor_start(void)
{
    pthread_t thread;
    if (!interrupt_start() || pthread_create(&thread, NULL, supervise, NULL) != 0)
        return false;
    pthread_setname_np(thread, "supervisor");
    pthread_detach(thread);
    return true;
}
