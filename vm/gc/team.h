/* The threads that work on one heap. A thread sits at one of the team's workers for a turn. In a pause the thread that
 * stopped the others leads, and calls on the pool only if the work turns out to be long. Between pauses the pool and
 * the isolate's own allocating threads share the background job. */
#pragma once

#include "vm/gc/pool.h"
#include "vm/heap/spaces.h"

enum { MOST_WORKERS = POOL_MOST_THREADS };
enum generation { GENERATION_YOUNG, GENERATION_OLD, GENERATION_COUNT };

/* Work that a worker has put out for any to take: see worklist.h. */
struct shelf {
    pthread_mutex_t lock;
    struct packet *_Atomic first;
};

struct worker {
    struct team *team;
    struct heap *heap;
    unsigned number;
    struct thread *thread; /* the program's thread that assists here between pauses, or NULL */
    int64_t deadline;
    struct shelf shelves[GENERATION_COUNT];

    struct old_allocator allocator;
    size_t survivor_top, survivor_end;
    size_t unsampled;            /* lifetimes.c */
    _Atomic uint64_t card_share; /* scavenge.c: the next card, with the end above it */

    /* references.c */
    ref discovered[GENERATION_COUNT][STRENGTH_PHANTOM + 1];
    _Atomic bool lists_are_claimed;
};

/* Works until nothing is left for this worker, and returns false; or until worker_goes_on says no, and returns true. */
typedef bool team_job(struct worker *worker, void *context);

#define NO_DEADLINE INT64_MAX
/* As no deadline, but the job is finished even if the isolate dies: a half-moved heap could not be unwound. */
#define TO_THE_END (INT64_MAX - 1)

struct team {
    struct heap *heap;
    struct worker *_Atomic workers[MOST_WORKERS]; /* made as they are needed, in order */
    _Atomic uint32_t seated;                      /* a bit for each */
    _Atomic bool is_stopping;                     /* the background job, for a pause */
    bool is_paused;
    struct offer urgent, background;
    team_job *background_job;

    /* The job of a pause. */
    team_job *job;
    void *context;
    int64_t deadline, help_at;
    bool is_shared; /* it turns true only in the leader's worker_goes_on */

    /* worklist.c */
    pthread_mutex_t packet_lock;
    struct packet *spare_packets;
    size_t packets_made, packets_resident;
};

#define FOR_WORKERS(variable, team)                              \
    for (struct worker *variable = (team)->workers[0]; variable; \
         (variable) = (variable)->number + 1 < MOST_WORKERS ? (team)->workers[(variable)->number + 1] : NULL)

/* NULL when the system has no memory. */
struct team *team_open(struct heap *heap, team_job *background_job);
void team_close(struct team *team);
/* How many threads may work on this heap at once. */
unsigned team_size(const struct heap *heap);

/* How many of the pool's may between pauses. */
static inline unsigned team_background_size(const struct heap *heap)
{
    return (team_size(heap) + 1) / 2;
}

/* Around a pause, with the isolate's other threads stopped. With `is_long`, help is called for at once. */
void team_begin_pause(struct team *team, bool is_long);
void team_end_pause(struct team *team);
/* Runs a job in a pause. False if the deadline, or the isolate's death, cut it short. */
bool team_run(struct team *team, team_job *job, void *context, int64_t deadline);

/* In a pause: the holes that the allocators have are forgotten until the next sweep. */
void team_empty_allocators(struct team *team);

/* Has the pool work at the background job, until it runs out. */
void team_offer_background(struct team *team);
/* One turn at that job, on a managed thread. False if there was nothing for it to do. */
bool team_assist(struct team *team, struct thread *self, int64_t nanos);

/* To be asked every few microseconds. */
bool worker_goes_on(struct worker *worker);

static inline struct worker *team_leader(const struct team *team)
{
    return team->workers[0];
}

/* Room for the state of a turn. It is not on the thread's stack, whose pages an idle app would keep. */
#define WORKER_SCRATCH_BYTES (12 * KIB)
static inline void *worker_scratch(const struct worker *worker)
{
    return worker->heap->base - SCRATCH_BELOW + worker->number * WORKER_SCRATCH_BYTES;
}

static inline enum sharing team_sharing(const struct team *team)
{
    return !team->is_paused || team->is_shared ? SHARED : EXCLUSIVE;
}

/* Claims the next `step` of a range that workers divide among them. False at its end. */
static inline bool team_claim(_Atomic size_t *cursor, size_t step, size_t end, size_t *from, size_t *to)
{
    if (*cursor >= end)
        return false;
    *from = atomic_fetch_add(cursor, step);
    *to = LESSER(*from + step, end);
    return *from < end;
}
