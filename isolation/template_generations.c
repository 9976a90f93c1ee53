#include "isolation/template_generations.h"

#include "isolation/template.h"
#include "vm/link/rehearsal.h"

#include <stdio.h>
#include <time.h>

enum {
    MOST_GENERATIONS = 8,
    LESSONS_WORTH_A_BUILD = 400,
    SETTLING_MILLIS = 150, /* with no new lesson, after which an app is taken to have started */
    MOST_SETTLING_ROUNDS = 30,
    /* Builds cost no tenant anything, so they are rationed: a few at once, and then one in each such period. */
    BURST_BUILDS = 12,
    SECONDS_PER_BUILD = 60,
};

#define NANOS_PER_BUILD (SECONDS_PER_BUILD * 1000000000LL)

static struct {
    pthread_mutex_t lock; /* guards `newest`, and the taking of a hold on it */
    struct isolate *first, *newest;
    struct isolate *replaced[MOST_GENERATIONS - 2];
    size_t replaced_count;
} generations = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void free_unused(void)
{
    for (size_t i = generations.replaced_count; i-- > 0;) {
        if (!generations.replaced[i]->copies) {
            isolate_free(generations.replaced[i]);
            generations.replaced[i] = generations.replaced[--generations.replaced_count];
        }
    }
}

static void wait_until_settled(void)
{
    uint32_t before = 0;
    for (unsigned round = 0; round < MOST_SETTLING_ROUNDS && before != rehearsal_lessons(); round++) {
        before = rehearsal_lessons();
        nanosleep(&(struct timespec){ .tv_nsec = SETTLING_MILLIS * 1000000L }, NULL);
    }
}

static void add_generation(void)
{
    struct isolate *built, *previous = generations.newest;
    const char *failure = template_build(&built);
    if (failure) {
        fprintf(stderr, "sunda: apps go on starting from the earlier boot template: %s\n", failure);
        return;
    }
    pthread_mutex_lock(&generations.lock);
    generations.newest = built;
    pthread_mutex_unlock(&generations.lock);
    if (previous != generations.first)
        generations.replaced[generations.replaced_count++] = previous;
}

static void *learn(void *argument UNUSED)
{
    uint32_t learnt = 0;
    int64_t paid_until = 0;
    for (;;) {
        free_unused();
        int64_t now = monotonic_nanos();
        paid_until = GREATER(paid_until, now);
        bool may_build = generations.replaced_count < COUNT_OF(generations.replaced) &&
                         paid_until - now < BURST_BUILDS * NANOS_PER_BUILD;
        if (may_build && rehearsal_lessons() >= learnt + LESSONS_WORTH_A_BUILD) {
            wait_until_settled();
            learnt = rehearsal_lessons();
            paid_until += NANOS_PER_BUILD;
            add_generation();
        } else {
            rehearsal_await_lessons(may_build ? learnt + LESSONS_WORTH_A_BUILD : UINT32_MAX, now + NANOS_PER_BUILD);
        }
    }
    return NULL;
}

const char *templates_start(void)
{
    const char *failure = template_build(&generations.first);
    if (failure)
        return failure;
    generations.newest = generations.first;
    pthread_t learner;
    if (pthread_create(&learner, NULL, learn, NULL) != 0)
        return "cannot start the thread that renews the boot template";
    pthread_setname_np(learner, "sunda-template");
    return NULL;
}

struct isolate *template_for(const struct vm_options *options, const char *directory)
{
    if (!template_suits(generations.first, options, directory))
        return NULL;
    pthread_mutex_lock(&generations.lock);
    struct isolate *template = generations.newest;
    template->copies++;
    pthread_mutex_unlock(&generations.lock);
    return template;
}
