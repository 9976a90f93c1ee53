#include "isolation/supervisor.h"
#include "isolation/interrupt.h"
#include "vm/heap/heap.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND ((int64_t)1000000)
#define SHORTEST_SLEEP (2 * MILLISECOND)
#define IDLE_SLEEP (50 * MILLISECOND)
#define HOUSEKEEPING_PERIOD (1000 * MILLISECOND)

enum {
    IDLE_SHARE = 50, /* the process is idle while its other threads use less than this fraction of a core */
    /* With thousands of threads a look is dear, so the supervisor rests this many times as long as its looks take. */
    BUSY_REST = 50,
    IDLE_REST = 500,
};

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
static int64_t watch_apps(const struct governor_clock *clock, int64_t least_wait, bool keeps_house)
{
    int64_t sleep = HOUSEKEEPING_PERIOD;
    for (struct app *app = supervisor.apps; app; app = app->next) {
        if (app->isolate->dying) {
            interrupt_threads(app->isolate);
            sleep = SHORTEST_SLEEP;
            continue;
        }
        int64_t wait = governor_step(&app->governor, app->isolate, clock);
        if (!app->governor.is_paused)
            wait = GREATER(wait, least_wait);
        sleep = LESSER(sleep, wait);
        if (keeps_house)
            keep_house(app);
    }
    return GREATER(sleep, SHORTEST_SLEEP);
}

/* A short time slice lets this thread in ahead of an app's many busy ones. Kernels before 6.12 ignore it. */
static void ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = { sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                     .runtime = MILLISECOND / 10 };
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *supervise(void *argument UNUSED)
{
    ask_for_prompt_wakeups();
    struct governor_clock clock = governor_clock();
    int64_t busy_at = clock.now, house_kept_at = clock.now, look_nanos = 0;
    lock();
    for (;;) {
        supervisor.has_news = false;
        tell_events();
        struct governor_clock before = clock;
        clock = governor_clock();
        int64_t own = clock.own_cpu - before.own_cpu, others = clock.process_cpu - before.process_cpu - own;
        if (others * IDLE_SHARE > clock.now - before.now)
            busy_at = clock.now;
        look_nanos += (own - look_nanos) / 8;
        bool is_idle = clock.now - busy_at > 4 * IDLE_SLEEP;
        int64_t least_wait = is_idle ? GREATER(look_nanos * IDLE_REST, IDLE_SLEEP) : look_nanos * BUSY_REST;
        bool keeps_house = clock.now - house_kept_at >= HOUSEKEEPING_PERIOD;
        if (keeps_house)
            house_kept_at = clock.now;
        int64_t until = clock.now + watch_apps(&clock, least_wait, keeps_house);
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
