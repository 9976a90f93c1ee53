/* A sampling profiler. Stacks can be walked only at safepoints, so each sample takes one, unless nothing runs.
 *
 * A thread's CPU time gathers until a sample finds it running, and then goes to the stack that it has. So the counts
 * add up to CPU time however busy the machine is, and a thread that waits gets none. */
#include "vm/base/arena.h"
#include "vm/inspect/inspect.h"
#include "vm/inspect/text.h"
#include "vm/runtime/stack.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MILLISECOND = 1000000,
    PERIOD_NANOS = 10 * MILLISECOND + 300000, /* out of step with apps' own timers */
    REST = 9,                                 /* times as long as a sample has stopped the app, at least */
    MOST_FRAMES = 512,
    MOST_STACK_BYTES = 32 << 20,
};

struct tally {
    int64_t counted_nanos,
        seen_nanos; /* the thread's CPU clock, as far as it is in the profile, and at the last look */
    enum { WAITING, IN_FOREIGN_CODE, RUNNING } activity;
    pid_t task;
    struct tally *next; /* of those in foreign code */
};

struct profile {
    struct thread *self;
    const struct profile_options *options;
    struct arena arena;
    struct table tallies; /* by task */
    struct table stacks;  /* to nanoseconds */
    size_t stack_bytes;
    FILE *line;
    char *line_text;
    size_t line_length;
    bool has_begun, has_failed;
};

static void add_time(struct profile *profile, const char *stack, int64_t nanos)
{
    struct table_key key = { .name = stack };
    uintptr_t before = table_get(&profile->stacks, key);
    if (!before && (profile->stack_bytes += strlen(stack)) > MOST_STACK_BYTES)
        before = table_get(&profile->stacks, key = (struct table_key){ .name = "[too many stacks]" });
    if (nanos > 0)
        profile->has_failed |= !table_put(&profile->stacks, key, before + (uintptr_t)nanos);
}

static void add_stack(struct profile *profile, const struct thread *thread, int64_t nanos)
{
    const struct method *frames[MOST_FRAMES];
    unsigned count = 0;
    struct stack_walk walk = stack_walk(thread);
    while (count < MOST_FRAMES && stack_walk_next(&walk))
        if (!method_is_hidden(walk.method))
            frames[count++] = walk.method;
    rewind(profile->line);
    fputs(count == 0 ? "[VM]" : stack_walk_next(&walk) ? "[deeper frames];" : "", profile->line);
    while (count--) {
        report_method(profile->line, frames[count]);
        fputs(count ? ";" : "", profile->line);
    }
    fputc('\0', profile->line);
    if (fflush(profile->line) == 0)
        add_time(profile, profile->line_text, nanos);
    else
        profile->has_failed = true;
}

static struct tally *find_tally(const struct profile *profile, const struct thread *thread)
{
    return (struct tally *)table_get(&profile->tallies, (struct table_key){ .owner = (uint32_t)thread->task });
}

static struct tally *make_tally(struct profile *profile, const struct thread *thread, int64_t cpu)
{
    struct tally *tally = arena_alloc(&profile->arena, sizeof *tally);
    if (!tally ||
        !table_put(&profile->tallies, (struct table_key){ .owner = (uint32_t)thread->task }, (uintptr_t)tally))
        return NULL;
    cpu = profile->has_begun ? 0 : cpu;
    *tally = (struct tally){ cpu, cpu, .task = thread->task };
    return tally;
}

static int64_t take_time(struct tally *tally)
{
    int64_t nanos = tally->seen_nanos - tally->counted_nanos;
    tally->counted_nanos = tally->seen_nanos;
    return nanos;
}

static bool is_runnable(pid_t task)
{
    char path[48], text[128] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", task);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = file >= 0 && read(file, text, sizeof text - 1) > 0;
    if (file >= 0)
        close(file);
    const char *name_end = strrchr(text, ')');
    return is_read && name_end && strncmp(name_end, ") R", 3) == 0;
}

/* Whether any thread is running that has a stack to show. */
static bool find_running(struct profile *profile)
{
    struct isolate *isolate = profile->self->isolate;
    struct tally *foreign = NULL;
    bool found = false;
    isolate_lock_from_outside(isolate);
    for (const struct thread *thread = isolate->threads; thread; thread = thread->next) {
        int64_t cpu = thread_cpu_nanos(thread);
        struct tally *tally = find_tally(profile, thread);
        if (!tally && (!thread->task || !(tally = make_tally(profile, thread, cpu))))
            continue;
        tally->activity = isolate->stopped_by       ? WAITING
                          : !thread->is_safe        ? RUNNING
                          : cpu > tally->seen_nanos ? IN_FOREIGN_CODE
                                                    : WAITING;
        tally->seen_nanos = cpu;
        found |= tally->activity == RUNNING;
        if (isolate->stopped_by == thread)
            add_time(profile, "[garbage collection]", take_time(tally));
        if (tally->activity == IN_FOREIGN_CODE) {
            tally->next = foreign;
            foreign = tally;
        }
    }
    pthread_mutex_unlock(&isolate->lock);
    for (struct tally *tally = foreign; tally; tally = tally->next) {
        tally->activity = is_runnable(tally->task) ? RUNNING : WAITING;
        found |= tally->activity == RUNNING;
    }
    profile->has_begun = true;
    return found;
}

/* Returns how long the app stood still for it. */
static int64_t sample(struct profile *profile, int64_t elapsed)
{
    bool counts_waiting = profile->options->counts_waiting;
    if (!counts_waiting && !find_running(profile))
        return 0;
    safepoint_begin(profile->self);
    int64_t began = monotonic_nanos();
    for (const struct thread *thread = profile->self->isolate->threads; thread; thread = thread->next) {
        struct tally *tally = find_tally(profile, thread);
        if (counts_waiting || (tally && tally->activity == RUNNING))
            add_stack(profile, thread, counts_waiting ? elapsed : take_time(tally));
    }
    int64_t stopped = monotonic_nanos() - began;
    safepoint_end(profile->self);
    return stopped;
}

static bool put_stack(struct table_entry *entry, void *output)
{
    uint64_t milliseconds = (entry->value + MILLISECOND / 2) / MILLISECOND;
    if (milliseconds)
        fprintf(output, "%s %" PRIu64 "\n", entry->key.name, milliseconds);
    return true;
}

bool inspect_profile(struct thread *self, const struct profile_options *options, FILE *output)
{
    struct profile profile = { .self = self, .options = options };
    profile.has_failed = !(profile.line = open_memstream(&profile.line_text, &profile.line_length));
    int64_t last = monotonic_nanos(), end = last + (int64_t)(options->seconds * 1e9);
    for (int64_t now = last; now < end && !profile.has_failed && !*options->is_cancelled && !self->isolate->dying;
         last = now, now = monotonic_nanos()) {
        int64_t stopped = sample(&profile, now - last), rest = GREATER(stopped * REST, PERIOD_NANOS);
        nanosleep(&(struct timespec){ .tv_nsec = LESSER(rest, 999L * MILLISECOND) }, NULL);
    }
    table_filter(&profile.stacks, put_stack, output);
    if (profile.line)
        fclose(profile.line);
    free(profile.line_text);
    table_free(&profile.stacks);
    table_free(&profile.tallies);
    arena_free(&profile.arena);
    return !profile.has_failed;
}
