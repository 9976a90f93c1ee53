#include "isolation/governor.h"
#include "isolation/app.h"
#include "vm/runtime/turns.h"

#include <math.h>

/* An empty bucket opens again with this much wall time's worth of credit; an idle one saves up to SAVINGS' worth. */
static const double SLICE = 30e6, SAVINGS = 100e6, LEAST_SAVINGS = 40e6;
/* What an app may use outside the limits until it is ready, and what all of a tenant's may. */
static const double APP_BURST = 20e9, TENANT_BURST = 60e9, BURST_RETURN = 0.25;
static const double QUANTUM = 10e6, UNCONTESTED_WAIT = 25e6;
/* An app is paused when it has had this much more for each turn than the others, for two quanta. */
static const double OVERDRAFT_SLACK = 1.125;
/* An app that has the processors to itself is narrowed only when it has this many busy threads for each. */
enum { CROWD = 2 };

static double capacity(const struct bucket *bucket)
{
    return GREATER(bucket->cores * SAVINGS, LEAST_SAVINGS);
}

void bucket_set_limit(struct bucket *bucket, double cores)
{
    bool was_free = bucket->cores == 0;
    bucket->cores = cores;
    bucket->credit = was_free ? capacity(bucket) : LESSER(bucket->credit, capacity(bucket));
}

static void settle(struct bucket *bucket, int64_t now)
{
    double credit = bucket->credit + bucket->cores * (double)(now - bucket->settled_at) - bucket->spent;
    /* An app that is resumed late loses nothing by it. */
    bucket->credit = bucket->is_empty ? credit : LESSER(credit, GREATER(capacity(bucket), bucket->credit));
    bucket->spent = 0;
    bucket->settled_at = now;
    bucket->is_empty = bucket->cores > 0 && bucket->credit < (bucket->is_empty ? bucket->cores * SLICE / 2 : 0);
}

/* Until it may have to close or open. */
static double time_left(const struct bucket *bucket, unsigned processors)
{
    if (bucket->is_empty)
        return (bucket->cores * SLICE - bucket->credit) / bucket->cores;
    return bucket->cores > 0 && bucket->cores < processors ? bucket->credit / (processors - bucket->cores) : INFINITY;
}

static void drain(struct burst *burst, const struct bucket *bucket, int64_t now)
{
    burst->spent = GREATER(burst->spent - bucket->cores * BURST_RETURN * (double)(now - burst->drained_at), 0);
    burst->drained_at = now;
}

static bool may_burst(const struct app *app)
{
    return app->governor.is_starting && app->home->burst.spent < APP_BURST;
}

static void spend(struct app *app, int64_t cpu)
{
    struct app_governor *own = &app->governor;
    struct tenant_governor *tenant = &app->tenancy->governor;
    own->used = cpu - own->cpu_seen;
    own->cpu_seen = cpu;
    tenant->cpu_nanos += own->used;
    double used = (double)own->used;
    bool bursts = may_burst(app);
    *(bursts ? &app->home->burst.spent : &own->bucket.spent) += used;
    if (tenant->bucket.cores > 0)
        *(bursts && tenant->burst.spent < TENANT_BURST ? &tenant->burst.spent : &tenant->bucket.spent) += used;
    own->is_starting &= !own->is_ready;
}

void governor_wake(struct governor *governor, struct app *app)
{
    if (!app->governor.is_awake)
        LIST_INSERT_HEAD(&governor->awake, app, governor.link);
    app->governor.is_awake = true;
}

static void put_to_sleep(struct governor *governor, struct app *app)
{
    gathering_release(&governor->gathering, app);
    if (app->governor.is_awake)
        LIST_REMOVE(app, governor.link);
    app->governor.is_awake = false;
}

void governor_forget(struct governor *governor, struct app *app)
{
    spend(app, isolate_cpu_nanos(app->isolate));
    put_to_sleep(governor, app);
}

static void settle_tenant(struct tenant_governor *tenant, int64_t now)
{
    int64_t elapsed = now - tenant->bucket.settled_at;
    if (elapsed == 0)
        return;
    tenant->throttled_nanos += tenant->bucket.is_empty ? elapsed : 0;
    drain(&tenant->burst, &tenant->bucket, now);
    settle(&tenant->bucket, now);
}

/* An app that is starting does not wait for debts that it has not made. */
static bool must_throttle(const struct app *app)
{
    const struct app_governor *own = &app->governor;
    const struct tenant_governor *tenant = &app->tenancy->governor;
    bool bursts = may_burst(app) && tenant->burst.spent < TENANT_BURST;
    return own->bucket.is_empty || (tenant->bucket.is_empty && !bursts);
}

struct step {
    int64_t now;
    double elapsed;
    unsigned processors;
    double used_in_turns; /* by the apps that ran with turns since the last step */
    unsigned turns_used;
    unsigned demand, contenders;
};

/* Threads count as demand once they have been runnable at two looks, so an app that answers a request now and then is
 * left alone. */
static void look_at(struct app *app, struct step *step)
{
    struct app_governor *own = &app->governor;
    struct isolate_load load = isolate_look(app->isolate);
    spend(app, load.cpu_nanos);
    unsigned steady = LESSER(own->runnable, load.runnable), kept_busy = (unsigned)((double)own->used / step->elapsed);
    own->share.demand = GREATER(steady, LESSER(kept_busy, step->processors));
    own->gathering.cpu_seen = load.thread_nanos;
    own->runnable = load.runnable;
    own->computing = load.computing;
    own->is_dormant = load.is_dormant;
    if (own->is_paused)
        *(own->is_throttled ? &own->throttled_nanos : &own->waited_nanos) += (int64_t)step->elapsed;
    else if (own->turns) {
        step->used_in_turns += (double)own->used;
        step->turns_used += own->turns;
    }
}

/* Turns hold only threads that compute. Those that keep calling out can use more, which the app then sits out. */
static void weigh_overdraft(struct app_governor *own, const struct step *step)
{
    bool ran = own->turns && !own->is_paused;
    unsigned others_turns = step->turns_used - (ran ? own->turns : 0);
    if (own->turns == 0)
        return;
    double others_used = step->used_in_turns - (ran ? (double)own->used : 0);
    double due = others_turns ? own->turns * others_used / others_turns * OVERDRAFT_SLACK : INFINITY;
    own->overdraft = LESSER(GREATER(own->overdraft + (double)own->used - due, -2 * QUANTUM), 20 * QUANTUM);
}

static void enter_contest(struct governor *governor, struct app *app, struct step *step)
{
    struct app_governor *own = &app->governor;
    struct tenant_governor *tenant = &app->tenancy->governor;
    weigh_overdraft(own, step);
    settle(&own->bucket, step->now);
    drain(&app->home->burst, &own->bucket, step->now);
    settle_tenant(tenant, step->now);
    own->is_throttled = must_throttle(app);
    unsigned demand = own->is_throttled ? 0 : own->share.demand;
    step->demand += demand;
    step->contenders += demand > 0;
    shares_enter(&governor->all, &tenant->share, &own->share, (double)own->used, demand);
}

/* Returns how long the app can be left alone. */
static double enforce(struct app *app, const struct step *step)
{
    struct app_governor *own = &app->governor;
    bool is_contested = step->contenders > 1 && step->demand > step->processors && own->share.demand > 0;
    own->turns = is_contested ? own->share.turns : 0;
    own->overdraft = is_contested ? own->overdraft : 0;
    bool pauses = own->is_throttled || (is_contested && (own->turns == 0 || own->overdraft > 2 * QUANTUM));
    bool narrows = is_contested ? own->turns < own->share.demand : own->computing > CROWD * step->processors;
    if (!pauses && (narrows || own->is_narrowed)) {
        isolate_set_turns(app->isolate, !narrows ? 0 : is_contested ? own->turns : step->processors);
        own->is_narrowed = narrows;
    }
    if (pauses != own->is_paused)
        isolate_set_paused(app->isolate, pauses);
    own->is_paused = pauses;

    double for_app = time_left(&own->bucket, step->processors);
    double for_tenant = time_left(&app->tenancy->governor.bucket, step->processors);
    double wait = LESSER(for_app, for_tenant);
    if (own->is_throttled)
        return own->bucket.is_empty ? for_app : for_tenant;
    if (is_contested || narrows)
        return LESSER(wait, QUANTUM);
    if (own->runnable > 0 || (double)own->used > step->elapsed / 8)
        return LESSER(wait, own->runnable > own->share.demand ? QUANTUM : UNCONTESTED_WAIT);
    return INFINITY;
}

int64_t governor_step(struct governor *governor, int64_t now)
{
    struct step step = { .now = now,
                         .elapsed = (double)GREATER(now - governor->stepped_at, 1),
                         .processors = accounts_processors() };
    governor->stepped_at = now;
    struct app *app;
    LIST_FOREACH (app, &governor->awake, governor.link)
        look_at(app, &step);
    LIST_FOREACH (app, &governor->awake, governor.link)
        enter_contest(governor, app, &step);
    shares_deal(&governor->all, step.processors, QUANTUM);
    double wait = gathering_review(governor, now) ? UNCONTESTED_WAIT : INFINITY;
    for (struct app *next = LIST_FIRST(&governor->awake); (app = next);) {
        next = LIST_NEXT(app, governor.link);
        double own_wait = enforce(app, &step);
        wait = LESSER(wait, own_wait);
        if (app->governor.is_dormant && !app->governor.is_paused)
            put_to_sleep(governor, app);
    }
    return isfinite(wait) ? (int64_t)LESSER(wait, 1e9) : INT64_MAX;
}
