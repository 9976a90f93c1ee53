/* An app's figures, and reports on what goes on inside it. */
#pragma once

#include "isolation/isolation.h"

#include <stdio.h>

struct memory_pool_figures {
    uint64_t used, committed;
};

struct collector_figures {
    uint64_t count;
    double seconds; /* for which the app was stopped */
};

/* Counts are of the current isolate's life. */
struct app_figures {
    struct memory_pool_figures eden, survivor, old, outside_heap;
    uint64_t heap_maximum, live_bytes, allocated_bytes;
    struct collector_figures young, full;
    uint64_t cycles;
    double longest_pause_seconds, collector_cpu_seconds;
    uint64_t loaded_classes, unloaded_classes, started_threads;
    uint32_t daemon_threads, peak_threads, processors;
    double uptime_seconds;
};

void app_get_figures(struct app *app, struct app_figures *figures);
struct app_troubles {
    uint32_t out_of_memory_count; /* of the errors that the VM has thrown */
    double throttled_seconds;
};
/* Takes no lock. */
struct app_troubles app_get_troubles(const struct app *app);

enum report_kind { REPORT_THREADS, REPORT_HISTOGRAM, REPORT_HEAP_DUMP, REPORT_CPU_PROFILE, REPORT_WALL_PROFILE };

struct inspection;

/* Keeps the isolate's memory from being freed until inspection_finish. NULL when the system has no memory. */
struct inspection *inspection_begin(struct app *app);
/* Writes the report, charges the app for the CPU time, and frees the inspection. `seconds` and `is_cancelled` are for
 * profiles. False if memory ran short, or the app ended too early. Blocks. */
bool inspection_finish(struct inspection *inspection, enum report_kind kind, double seconds,
                       const _Atomic bool *is_cancelled, FILE *output, struct isolation_error *error);
/* In place of inspection_finish. */
void inspection_abandon(struct inspection *inspection);
