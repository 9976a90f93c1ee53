#include "isolation/supervisor.h"
#include "isolation/app.h"
#include "isolation/interrupt.h"
#include "isolation/outcome.h"
#include "vm/base/threads.h"
#include "vm/heap/heap.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND ((int64_t)1000000)
#define SECOND (1000 * MILLISECOND)
#define SHORTEST_SLEEP (2 * MILLISECOND)
#define IDLE_SLEEP (40 * MILLISECOND)
/* While no app is known to be busy, the governor looks only when the process has used this much, and more than a
 * trickle of the time, or after a while. Debts are kept, so a late look forgives nothing. */
#define NOTICEABLE_CPU (16 * MILLISECOND)
#define TRICKLE 16 /* as a fraction of one processor */
#define SHORTEST_UNWATCHED (4 * SECOND)
#define LONGEST_UNWATCHED (30 * SECOND)
#define MACHINE_PERIOD (5 * SECOND)
/* After this long, the threads of a dying app are taken to be stuck. */
#define STUCK_AFTER (3 * SECOND)
/* An app is asked whether it wants trimming for so long after it last ran, and a second more for each of these. */
#define RECENT (4 * SECOND)
#define BYTES_PER_RECENT_SECOND (32 * MIB)

#define WORTH_TRIMMING (4 * MIB)
/* With thousands of threads a look is dear, so the governor rests this many times as long as its steps take. */
enum { REST = 20, IDLE_REST = 1000 };

static struct {
    struct app *_Atomic stirred;
    _Atomic size_t freed_bytes;
    pthread_mutex_t lock; /* guards the rest; an isolate's or a tenant's may be taken with it */
    pthread_cond_t woken;
    bool has_news, is_telling;
    STAILQ_HEAD(, app) news;
    LIST_HEAD(, app) recent, dying;
    struct governor governor;
    int64_t step_at;
} supervisor = { .lock = PTHREAD_MUTEX_INITIALIZER,
                 .woken = PTHREAD_COND_INITIALIZER,
                 .news = STAILQ_HEAD_INITIALIZER(supervisor.news) };

static void lock(void)
{
    pthread_mutex_lock(&supervisor.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&supervisor.lock);
}

static void wake_and_unlock(void)
{
    supervisor.has_news = true;
    unlock();
    pthread_cond_signal(&supervisor.woken);
}

static bool has_posted(const struct app *app, enum app_event event)
{
    return app->supervision.events & 1U << event;
}

static void post(struct app *app, enum app_event event)
{
    struct supervision *state = &app->supervision;
    if (state->events == state->events_told && !has_posted(app, event))
        STAILQ_INSERT_TAIL(&supervisor.news, app, supervision.news_link);
    state->events |= 1U << event;
}

void supervisor_post(struct app *app, enum app_event event)
{
    lock();
    post(app, event);
    wake_and_unlock();
}

void supervisor_note_stirring(struct app *app)
{
    if (atomic_exchange(&app->supervision.is_stirred, true))
        return;
    app->supervision.next_stirred = supervisor.stirred;
    while (!atomic_compare_exchange_weak(&supervisor.stirred, &app->supervision.next_stirred, app))
        continue;
}

static void take_in_stirred(void)
{
    for (struct app *next = atomic_exchange(&supervisor.stirred, NULL), *app; (app = next);) {
        next = app->supervision.next_stirred;
        app->supervision.is_stirred = false;
        governor_wake(&supervisor.governor, app);
        if (!app->supervision.is_recent)
            LIST_INSERT_HEAD(&supervisor.recent, app, supervision.recent_link);
        app->supervision.is_recent = true;
        app->supervision.active_at = 0;
    }
}

void supervisor_note_dying(struct app *app)
{
    lock();
    struct supervision *state = &app->supervision;
    if (!state->is_dying && !has_posted(app, APP_ENDED)) {
        LIST_INSERT_HEAD(&supervisor.dying, app, supervision.dying_link);
        state->is_dying = true;
        state->dying_since = monotonic_nanos();
    }
    wake_and_unlock();
}

bool supervisor_adopt(struct app *app)
{
    lock();
    /* The server may be hearing of this very app. */
    while (supervisor.is_telling) {
        unlock();
        sched_yield();
        lock();
    }
    bool lives = !(app->supervision.events_told & 1U << APP_ENDED);
    app->supervision.is_abandoned = lives;
    app->tenancy->zombies += lives;
    unlock();
    return lives;
}

static void step_soon_and_unlock(void)
{
    supervisor.step_at = 0;
    wake_and_unlock();
}

void supervisor_begin_start(struct app *app, bool is_restart)
{
    lock();
    app->governor.is_starting = true;
    app->governor.share.weight = 1;
    if (!is_restart)
        app->home->burst.spent = 0;
    unlock();
}

double supervisor_set_app_limit(struct app *app, double cores)
{
    lock();
    double most = accounts_processors(), for_tenant = app->tenancy->governor.bucket.cores;
    most = for_tenant > 0 ? LESSER(most, for_tenant) : most;
    bool is_change = app->governor.bucket.cores != cores && app->governor.is_awake;
    bucket_set_limit(&app->governor.bucket, cores);
    if (is_change)
        step_soon_and_unlock();
    else
        unlock();
    return cores > 0 ? LESSER(most, cores) : most;
}

void supervisor_set_tenant_limit(struct tenancy *tenancy, double cores, double weight)
{
    lock();
    bucket_set_limit(&tenancy->governor.bucket, cores);
    tenancy->governor.share.weight = weight;
    step_soon_and_unlock();
}

/* An idle app is trimmed already. */
void supervisor_squeeze_tenant(struct tenancy *tenancy)
{
    lock();
    take_in_stirred();
    struct app *app;
    LIST_FOREACH (app, &supervisor.recent, supervision.recent_link)
        if (app->tenancy == tenancy)
            app_send_errand(app, ERRAND_SQUEEZE);
    unlock();
}

bool isolation_add_door_thread(pthread_t thread)
{
    lock();
    bool is_added = VECTOR_PUSH(&supervisor.governor.gathering.doors, thread);
    unlock();
    return is_added;
}

void supervisor_note_freed(size_t bytes)
{
    supervisor.freed_bytes += bytes;
}

static void leave_recent(struct app *app)
{
    if (app->supervision.is_recent)
        LIST_REMOVE(app, supervision.recent_link);
    app->supervision.is_recent = false;
}

static void forget(struct app *app)
{
    take_in_stirred();
    governor_forget(&supervisor.governor, app);
    leave_recent(app);
    if (app->supervision.is_dying)
        LIST_REMOVE(app, supervision.dying_link);
}

static void tell_events(void)
{
    for (struct app *app; (app = STAILQ_FIRST(&supervisor.news));) {
        STAILQ_REMOVE_HEAD(&supervisor.news, supervision.news_link);
        struct supervision *state = &app->supervision;
        unsigned untold = state->events & ~state->events_told;
        bool is_abandoned = state->is_abandoned, has_ended = untold & 1U << APP_ENDED;
        state->events_told |= untold;
        if (has_ended)
            forget(app);
        supervisor.is_telling = !is_abandoned;
        unlock();
        for (enum app_event event = APP_ENTERED_MAIN; event <= APP_ENDED && !is_abandoned; event++)
            if (untold & 1U << event)
                app->notify(app->context, event);
        if (is_abandoned && has_ended) {
            app->tenancy->zombies--;
            app_free(app);
        }
        lock();
        supervisor.is_telling = false;
    }
}

/* Returns when to look again. The signals grow rarer, as a zombie may stay for ever. */
static int64_t press_dying(int64_t now)
{
    int64_t next = INT64_MAX;
    struct app *app;
    LIST_FOREACH (app, &supervisor.dying, supervision.dying_link) {
        struct supervision *state = &app->supervision;
        if (now >= state->next_signal_at) {
            int64_t age = now - state->dying_since;
            if (age > STUCK_AFTER && !has_posted(app, APP_STUCK) && !has_posted(app, APP_ENDED) &&
                outcome_record(app, true)) {
                post(app, APP_STUCK);
                supervisor.has_news = true;
            }
            interrupt_threads(app->isolate);
            state->next_signal_at = now + LESSER(GREATER(age / 8, SHORTEST_SLEEP), 10 * SECOND);
        }
        next = LESSER(next, state->next_signal_at);
    }
    return next;
}

static void keep_house(int64_t now)
{
    for (struct app *next = LIST_FIRST(&supervisor.recent), *app; (app = next);) {
        next = LIST_NEXT(app, supervision.recent_link);
        struct supervision *state = &app->supervision;
        if (app->governor.is_awake || state->active_at == 0)
            state->active_at = now;
        supervisor_note_freed(atomic_exchange(&app->isolate->memory_slack, 0));
        if (!app->isolate->dying && heap_wants_trim(app->isolate))
            app_send_errand(app, ERRAND_TRIM);
        if (now - state->active_at > RECENT + (int64_t)(app->isolate->memory_used / BYTES_PER_RECENT_SECOND) * SECOND)
            leave_recent(app);
    }
}

/* While a timer runs on the process's clock the kernel keeps a running total. Otherwise each reading visits every
 * thread. This one is due in a century. */
static void make_process_clock_cheap(void)
{
    timer_t timer;
    struct sigevent notice = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &notice, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = INT32_MAX }, NULL);
}

/* From Linux 6.16 a process has a table of futexes of its own, sized by its processors and not by its waiting threads.
 */
static void widen_futex_table(void)
{
    enum { FUTEX_HASH = 78, SET_SLOTS = 1, SLOTS = 4096 };
    (void)prctl(FUTEX_HASH, SET_SLOTS, SLOTS, 0, 0);
}

static int64_t cpu_nanos(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

struct pace {
    int64_t process_cpu, last_step_nanos; /* at the last step, and what it took */
    int64_t step_nanos;                   /* what steps have taken lately */
};

static void govern(struct pace *pace, int64_t now)
{
    int64_t process_cpu = cpu_nanos(CLOCK_PROCESS_CPUTIME_ID), since = now - supervisor.governor.stepped_at;
    bool is_noticeable =
        process_cpu - pace->process_cpu >= GREATER(NOTICEABLE_CPU, since / TRICKLE) && since >= IDLE_SLEEP / 2;
    int64_t unwatched = LESSER(GREATER(pace->last_step_nanos * IDLE_REST, SHORTEST_UNWATCHED), LONGEST_UNWATCHED);
    if (now < supervisor.step_at && !is_noticeable && since < unwatched)
        return;
    int64_t began = cpu_nanos(CLOCK_THREAD_CPUTIME_ID);
    take_in_stirred();
    int64_t wait = governor_step(&supervisor.governor, now);
    pace->last_step_nanos = cpu_nanos(CLOCK_THREAD_CPUTIME_ID) - began;
    pace->step_nanos += (pace->last_step_nanos - pace->step_nanos) / 8;
    pace->process_cpu = process_cpu;
    int64_t least = LESSER(GREATER(pace->step_nanos * REST, SHORTEST_SLEEP), IDLE_SLEEP);
    supervisor.step_at = wait == INT64_MAX ? wait : now + GREATER(wait, least);
}

static void *supervise(void *argument UNUSED)
{
    scale_time_slice(1.0 / 16); /* to get in ahead of an app's many busy threads */
    make_process_clock_cheap();
    widen_futex_table();
    struct pace pace = { 0 };
    int64_t house_at = 0, machine_at = monotonic_nanos() + MACHINE_PERIOD;
    lock();
    for (;;) {
        supervisor.has_news = false;
        tell_events();
        int64_t now = monotonic_nanos(), until = press_dying(now);
        govern(&pace, now);
        if (now >= house_at) {
            house_at = now + SECOND;
            take_in_stirred();
            keep_house(now);
            if (supervisor.freed_bytes >= WORTH_TRIMMING) {
                supervisor.freed_bytes = 0;
                unlock();
                malloc_trim(0);
                lock();
            }
        }
        if (now >= machine_at) {
            machine_at = now + MACHINE_PERIOD;
            unlock();
            accounts_follow_machine();
            lock();
        }
        until = LESSER(LESSER(until, supervisor.step_at), now + IDLE_SLEEP);
        struct timespec deadline = { until / SECOND, until % SECOND };
        if (!supervisor.has_news)
            pthread_cond_clockwait(&supervisor.woken, &supervisor.lock, CLOCK_MONOTONIC, &deadline);
    }
    return NULL;
}

bool supervisor_start(void)
{
    pthread_t thread;
    /* Small free blocks, and a threshold that follows the largest block, would keep an ended app's memory. */
    mallopt(M_MXFAST, 0);
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
    accounts_follow_machine();
    if (!interrupt_start() || pthread_create(&thread, NULL, supervise, NULL) != 0)
        return false;
    pthread_setname_np(thread, "supervisor");
    pthread_detach(thread);
    return true;
}
