#include "isolation/outcome.h"
#include "isolation/app.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SAY(...) snprintf(words->text, sizeof words->text, __VA_ARGS__)

struct words {
    char text[112];
};

static double megabytes(int64_t bytes)
{
    return (double)bytes / MIB;
}

static bool name_thread_limit(const struct app *app, struct words *words)
{
    const struct isolate *isolate = app->isolate;
    enum refuser refuser = app->holdings.refusers[RESOURCE_THREADS];
    if (isolate->thread_limit && isolate->peak_thread_count >= isolate->thread_limit)
        SAY(" after reaching its limit of %" PRIu32 " threads", isolate->thread_limit);
    else if (refuser == REFUSER_TENANT)
        SAY(" after reaching its tenant's limit of %" PRId64 " threads",
            app->tenancy->account.limits[RESOURCE_THREADS]);
    else if (refuser == REFUSER_SERVER)
        SAY(" after the server ran out of threads");
    return words->text[0];
}

static void name_memory_limit(const struct app *app, struct words *words)
{
    size_t memory = app->isolate->memory_limit, heap = app->isolate->options.max_heap_bytes;
    enum refuser refuser = app->holdings.refusers[RESOURCE_MEMORY];
    if (refuser == REFUSER_TENANT)
        SAY(" after an OutOfMemoryError at its tenant's memory limit of %.4gM",
            megabytes(app->tenancy->account.limits[RESOURCE_MEMORY]));
    else if (refuser == REFUSER_SERVER)
        SAY(" after an OutOfMemoryError, as the server's memory was used up");
    else if (memory && (!heap || heap >= memory))
        SAY(" after an OutOfMemoryError at its memory limit of %.4gM", megabytes((int64_t)memory));
    else
        SAY(" after an OutOfMemoryError");
}

static void name_limit_met(const struct app *app, struct words *words)
{
    if (app->isolate->out_of_memory_count) {
        if (!name_thread_limit(app, words))
            name_memory_limit(app, words);
    } else if (app->descriptors.has_met_limit) {
        SAY(" after reaching its limit of %" PRIu32 " open files", app->descriptors.limit);
    } else if (app->holdings.refusers[RESOURCE_DESCRIPTORS] == REFUSER_TENANT) {
        SAY(" after reaching its tenant's limit of %" PRId64 " open files",
            app->tenancy->account.limits[RESOURCE_DESCRIPTORS]);
    } else if (app->met_disk_limit) {
        SAY(" after reaching its disk limit of %.4gM", megabytes(app->disk_limit));
    } else if (app->met_tenant_disk_limit) {
        SAY(" after reaching its tenant's disk limit of %.4gM", megabytes(app->tenancy->disk.limit));
    }
}

bool outcome_record(struct app *app, bool is_stuck)
{
    if (atomic_exchange(&app->has_outcome, true))
        return false;
    app->is_stuck = is_stuck;
    int code = app->outcome.exit_code = app->isolate->exit_code;
    struct words limit = { "" };
    if (code != 0)
        name_limit_met(app, &limit);
    char *reason = app->outcome.reason;
    size_t size = sizeof app->outcome.reason;
    if (app->isolate->fatal_signal)
        snprintf(reason, size, "crashed with SIG%s, in native code or through Unsafe; its log has the stack",
                 sigabbrev_np(app->isolate->fatal_signal));
    else if (app->was_killed && code == KILLED_EXIT_CODE)
        snprintf(reason, size, "was killed%s", limit.text);
    else if (app->was_asked_to_stop)
        snprintf(reason, size, "was asked to stop, and exited with code %d", code);
    else
        snprintf(reason, size, "exited with code %d%s", code, limit.text);
    if (is_stuck)
        snprintf(strchr(reason, '\0'), size - strlen(reason),
                 "; a thread is stuck in native code, and its tenant is charged until that ends");
    return true;
}
