#include "isolation/gathering.h"
#include "isolation/app.h"
#include "vm/base/threads.h"

#include <sched.h>
#include <unistd.h>

static const double AMPLE = 0.85; /* of a processor, or of the time: below this, requests hardly wait for each other */
static const int64_t SHORTEST_REVIEW = 10000000, LONGEST_ANSWER = 500000, LONGEST_GAP = 2000000, BAR = 5000000000;
enum { MOST_THREADS = 256 };

void app_note_answer(struct app *app, int64_t nanos)
{
    app->governor.gathering.answers++;
    app->governor.gathering.answer_nanos += nanos;
}

/* The main thread is never gathered, so it has the processors that the operator allows. */
static cpu_set_t processors_for(const struct gathering *gathering, bool is_gathered)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    if (is_gathered)
        CPU_SET(gathering->processor, &set);
    else
        (void)sched_getaffinity(getpid(), sizeof set, &set);
    return set;
}

/* A new thread inherits the set of the one that starts it, and joins the list under the same lock. */
static void set_gathered(struct gathering *gathering, struct app *app, bool is_gathered)
{
    if (is_gathered == app->governor.gathering.is_gathered)
        return;
    app->governor.gathering.is_gathered = is_gathered;
    bool moves_doors = is_gathered ? gathering->members++ == 0 : --gathering->members == 0;
    if (moves_doors && is_gathered)
        gathering->processor = sched_getcpu();
    cpu_set_t set = processors_for(gathering, is_gathered);
    for (size_t i = 0; moves_doors && i < gathering->doors.count; i++)
        pthread_setaffinity_np(gathering->doors.items[i], sizeof set, &set);
    isolate_lock_from_outside(app->isolate);
    for (const struct thread *thread = app->isolate->threads; thread; thread = thread->next)
        pthread_setaffinity_np(thread->pthread, sizeof set, &set);
    pthread_mutex_unlock(&app->isolate->lock);
}

void gathering_release(struct gathering *gathering, struct app *app)
{
    set_gathered(gathering, app, false);
}

/* Foreign threads and child processes would inherit the one processor, and keep it. */
static bool may_gather(const struct app *app, int64_t now)
{
    return !(app->sandbox.permissions.grants & (GRANT_NATIVE | GRANT_EXEC)) && !app->governor.is_dormant &&
           now >= app->governor.gathering.barred_until && app->isolate->thread_count <= MOST_THREADS;
}

static int64_t door_cpu_since_last(struct gathering *gathering)
{
    int64_t before = gathering->door_cpu;
    gathering->door_cpu = 0;
    for (size_t i = 0; i < gathering->doors.count; i++)
        gathering->door_cpu += cpu_nanos_of(gathering->doors.items[i]);
    return gathering->door_cpu - before;
}

/* The time that answers took shows a wait for the processor, whoever has it. An app that fills the processor itself
 * holds up the door until the next review, so it is not soon let in again. */
bool gathering_review(struct governor *governor, int64_t now)
{
    struct gathering *gathering = &governor->gathering;
    int64_t elapsed = now - gathering->reviewed_at, ample = (int64_t)(AMPLE * (double)elapsed);
    if (elapsed < SHORTEST_REVIEW)
        return gathering->members;
    gathering->reviewed_at = now;
    int64_t used = door_cpu_since_last(gathering), answering = 0;
    struct app *app;
    LIST_FOREACH (app, &governor->awake, governor.link) {
        struct app_gathering *own = &app->governor.gathering;
        int64_t answers = atomic_exchange(&own->answers, 0), nanos = atomic_exchange(&own->answer_nanos, 0);
        int64_t own_used = GREATER(own->cpu_seen - own->cpu_reviewed, 0);
        own->cpu_reviewed = own->cpu_seen;
        if (own->is_gathered && own_used > ample)
            own->barred_until = now + BAR;
        own->is_quick = answers > elapsed / LONGEST_GAP && nanos < answers * LONGEST_ANSWER && may_gather(app, now);
        answering += own->is_quick ? nanos : 0;
        used += own_used;
    }
    bool is_ample = used < ample && answering < ample && accounts_processors() > 1;
    LIST_FOREACH (app, &governor->awake, governor.link)
        set_gathered(gathering, app, is_ample && app->governor.gathering.is_quick);
    return gathering->members;
}
