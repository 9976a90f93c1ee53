/* An inspection is an observer: see vm/inspect/inspect.h. */
#include "isolation/inspection.h"

#include "isolation/app.h"
#include "vm/gc/dump.h"
#include "vm/heap/heap.h"
#include "vm/inspect/inspect.h"
#include "vm/jdk/jdk.h"
#include "vm/link/class.h"

#include <time.h>

void app_get_figures(struct app *app, struct app_figures *figures)
{
    struct isolate *isolate = app->isolate;
    struct heap_usage heap;
    heap_get_usage(isolate, &heap);
    struct class_counts classes = classes_count(isolate);
    size_t young = heap.eden_committed + heap.survivor_used, charged = isolate->memory_used;
    size_t old = heap.used - LESSER(heap.eden_used + heap.survivor_used, heap.used);
    size_t outside = charged - LESSER(heap.charged, charged);
    *figures = (struct app_figures){
        .eden = { heap.eden_used, GREATER(heap.eden_committed, heap.eden_used) },
        .survivor = { heap.survivor_used, heap.survivor_used },
        .old = { old, GREATER(heap.committed - LESSER(young, heap.committed), old) },
        .outside_heap = { outside, outside },
        .heap_maximum = heap.maximum,
        .live_bytes = heap.live,
        .allocated_bytes = heap.allocated,
        .young = { heap.counts.young_collections, (double)heap.counts.young_nanos / 1e9 },
        .full = { heap.counts.full_collections, (double)heap.counts.full_nanos / 1e9 },
        .cycles = heap.counts.cycles,
        .longest_pause_seconds = (double)heap.counts.longest_pause_nanos / 1e9,
        .collector_cpu_seconds = (double)heap.cpu_nanos / 1e9,
        .loaded_classes = classes.loaded - classes.unloaded,
        .unloaded_classes = classes.unloaded,
        .processors = (uint32_t)jdk_processor_count(isolate),
        .uptime_seconds = (double)(monotonic_nanos() - isolate->started_nanos) / 1e9,
    };
    isolate_lock_from_outside(isolate);
    figures->started_threads = isolate->started_thread_count;
    figures->daemon_threads = isolate->thread_count - isolate->user_thread_count;
    figures->peak_threads = isolate->peak_thread_count;
    pthread_mutex_unlock(&isolate->lock);
}

struct app_troubles app_get_troubles(const struct app *app)
{
    return (struct app_troubles){ app->isolate->out_of_memory_count, (double)app->governor.throttled_nanos / 1e9 };
}

struct inspection *inspection_begin(struct app *app)
{
    return (struct inspection *)observer_open(app->isolate);
}

bool inspection_finish(struct inspection *inspection, enum report_kind kind, double seconds,
                       const _Atomic bool *is_cancelled, FILE *output, struct isolation_error *error)
{
    struct thread *observer = (struct thread *)inspection;
    int64_t began = thread_clock_nanos();
    bool has_memory = true, is_whole = !observer->isolate->dying, is_profile = kind >= REPORT_CPU_PROFILE;
    if (is_whole && is_profile)
        has_memory = inspect_profile(
            observer, &(struct profile_options){ seconds, kind == REPORT_WALL_PROFILE, is_cancelled }, output);
    else if (is_whole && kind == REPORT_HEAP_DUMP)
        heap_dump_to(observer, output);
    else if (is_whole && kind == REPORT_HISTOGRAM)
        has_memory = inspect_histogram(observer, output);
    else if (is_whole)
        inspect_threads(observer, output);
    is_whole &= is_profile || !observer->isolate->dying;
    observer_close(observer, thread_clock_nanos() - began);
    snprintf(error->message, sizeof error->message, has_memory ? "the app has ended" : "the server is out of memory");
    return has_memory && is_whole;
}

void inspection_abandon(struct inspection *inspection)
{
    observer_close((struct thread *)inspection, 0);
}
