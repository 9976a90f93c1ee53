#include "vm/gc/team.h"

#include <string.h>

/* Waking a helper takes about a tenth of this. */
enum { SOLO_NANOS = 500000, CACHE_LINE_PAIR = 128 };

static struct worker *new_worker(struct team *team, unsigned number)
{
    struct worker *worker = aligned_alloc(CACHE_LINE_PAIR, align_up(sizeof *worker, CACHE_LINE_PAIR));
    if (!worker)
        return NULL;
    *worker = (struct worker){ .team = team, .heap = team->heap, .number = number };
    for (size_t i = 0; i < COUNT_OF(worker->shelves); i++)
        pthread_mutex_init(&worker->shelves[i].lock, NULL);
    team->workers[number] = worker;
    return worker;
}

unsigned team_size(const struct heap *heap)
{
    const struct isolate *isolate = heap->isolate;
    unsigned processors = isolate->processors ? isolate->processors : isolate->options.processors;
    unsigned size = processors ? LESSER(processors, pool_size()) : pool_size();
    return isolate->options.collector_threads ? LESSER(isolate->options.collector_threads, size) : size;
}

static void stand_up(struct worker *worker)
{
    worker->team->seated &= ~(1U << worker->number);
}

/* NULL if there is no seat. */
static struct worker *sit_down(struct team *team, struct thread *thread, int64_t deadline)
{
    uint32_t seated = team->seated;
    unsigned number;
    do {
        number = (unsigned)__builtin_ctz(~seated);
        if (number == MOST_WORKERS || (number > 0 && !team->workers[number - 1]))
            return NULL;
    } while (!atomic_compare_exchange_weak(&team->seated, &seated, seated | 1U << number));
    struct worker *worker = team->workers[number] ? team->workers[number] : new_worker(team, number);
    if (!worker) {
        team->seated &= ~(1U << number);
        return NULL;
    }
    worker->thread = thread;
    worker->deadline = deadline;
    return worker;
}

static bool take_turn(struct team *team, struct thread *thread, team_job *job, void *context, int64_t deadline)
{
    struct worker *worker = sit_down(team, thread, deadline);
    if (!worker)
        return false;
    bool has_more = job(worker, context);
    stand_up(worker);
    return has_more;
}

static bool is_cut_short(const struct team *team, int64_t now)
{
    return now >= team->deadline || (team->deadline != TO_THE_END && team->heap->isolate->dying);
}

static bool serve_pause(struct offer *offer, int64_t deadline)
{
    struct team *team = offer->isolate->heap->team;
    return take_turn(team, NULL, team->job, team->context, deadline) && !is_cut_short(team, monotonic_nanos());
}

static bool serve_background(struct offer *offer, int64_t deadline)
{
    struct team *team = offer->isolate->heap->team;
    return take_turn(team, NULL, team->background_job, NULL, deadline) && !team->is_stopping && !offer->isolate->dying;
}

struct team *team_open(struct heap *heap, team_job *background_job)
{
    struct team *team = calloc(1, sizeof *team);
    if (!team)
        return NULL;
    team->heap = heap;
    team->urgent = (struct offer){ .isolate = heap->isolate, .serve = serve_pause, .is_urgent = true };
    team->background = (struct offer){ .isolate = heap->isolate, .serve = serve_background };
    team->background_job = background_job;
    pthread_mutex_init(&team->packet_lock, NULL);
    if (new_worker(team, 0))
        return team;
    free(team);
    return NULL;
}

static void stop_background(struct team *team)
{
    team->is_stopping = true;
    if (team->background.wanted)
        pool_withdraw(&team->background);
}

void team_close(struct team *team)
{
    if (!team)
        return;
    stop_background(team);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        free(team->workers[i]);
    free(team);
}

void team_begin_pause(struct team *team, bool is_long)
{
    stop_background(team);
    team->is_paused = true;
    sit_down(team, NULL, NO_DEADLINE);
    bool is_eager = is_long || heap_is_stressed(team->heap, STRESS_MARK);
    team->help_at = team_size(team->heap) == 1 ? INT64_MAX : is_eager ? 0 : monotonic_nanos() + SOLO_NANOS;
}

void team_end_pause(struct team *team)
{
    stand_up(team_leader(team));
    team->is_paused = false;
    team->is_stopping = false;
}

bool team_run(struct team *team, team_job *job, void *context, int64_t deadline)
{
    team->job = job;
    team->context = context;
    team->deadline = deadline;
    bool is_unfinished = job(team_leader(team), context);
    if (team->is_shared) {
        pool_withdraw(&team->urgent);
        team->is_shared = false;
        /* A helper may have put work back at the end of its turn. */
        int64_t help_at = team->help_at;
        team->help_at = INT64_MAX;
        is_unfinished = is_unfinished || job(team_leader(team), context);
        team->help_at = help_at;
    }
    team->job = NULL;
    return !is_unfinished;
}

void team_empty_allocators(struct team *team)
{
    team->heap->old.direct = (struct old_allocator){ 0 };
    FOR_WORKERS (worker, team)
        worker->allocator = (struct old_allocator){ 0 };
}

void team_offer_background(struct team *team)
{
    if (!team->background.is_listed)
        pool_offer(&team->background, team_background_size(team->heap));
}

bool team_assist(struct team *team, struct thread *self, int64_t nanos)
{
    int64_t start = thread_clock_nanos();
    bool has_more = take_turn(team, self, team->background_job, NULL, monotonic_nanos() + nanos);
    int64_t spent = thread_clock_nanos() - start;
    team->heap->cpu_nanos += spent;
    team->heap->background_nanos += spent;
    return has_more;
}

bool worker_goes_on(struct worker *worker)
{
    struct team *team = worker->team;
    int64_t now = monotonic_nanos();
    if (!team->is_paused) {
        const struct thread *thread = worker->thread;
        return now < worker->deadline && !team->is_stopping && (!thread || thread->poll_limit == thread->stack_limit);
    }
    if (worker == team_leader(team) && team->job && !team->is_shared && now >= team->help_at) {
        team->is_shared = true;
        pool_offer(&team->urgent, GREATER(team_size(team->heap), 2) - 1);
    }
    return now < worker->deadline && !is_cut_short(team, now);
}
