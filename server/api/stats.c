/* Counters for `sunda top` and the console, which turn two answers into rates. */
#include "server/api/call.h"
#include "server/diagnostics/sample.h"

#include <string.h>

static json_t *describe(const struct sample *sample)
{
    const struct deployment *app = sample->app;
    const struct app_usage *usage = &sample->usage;
    const struct app_figures *vm = &sample->vm;
    const struct {
        const char *name;
        double value;
    } figures[] = {
        { "version", deployment_version(app) },
        { "restarts", (double)app->restarts },
        { "uptime_seconds", vm->uptime_seconds },
        { "memory_bytes", (double)usage->memory_bytes },
        { "memory_limit_bytes", (double)sample->limits->memory_bytes },
        { "heap_bytes", (double)(vm->eden.used + vm->survivor.used + vm->old.used) },
        { "cpu_seconds", usage->cpu_seconds },
        { "cpu_limit_cores", sample->limits->cpu_cores },
        { "throttled_seconds", usage->throttled_seconds },
        { "threads", usage->threads },
        { "open_files", usage->open_files },
        { "collections", (double)(vm->young.count + vm->full.count) },
        { "pause_seconds", vm->young.seconds + vm->full.seconds },
        { "requests", (double)sample_count_requests(sample) },
        { "server_errors", (double)sample->traffic.responses[4] },
        { "active_requests", sample->traffic.active },
        { "latency_seconds", sample->traffic.latency_sum },
    };
    json_t *object = json_pack("{ss ss ss}", "tenant", app->tenant, "name", app->name, "state",
                               app_state_names[deployment_state(app)]);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        json_int_t whole = (json_int_t)figures[i].value;
        json_object_set_new(object, figures[i].name,
                            (double)whole == figures[i].value ? json_integer(whole) : json_real(figures[i].value));
    }
    return object;
}

void api_get_stats(struct call *call)
{
    if (call->name[0] && !deployment_find(call->server, call->tenant, call->name, &call->problem)) {
        call_fail(call);
        return;
    }
    json_t *list = json_array();
    struct catalog_range apps = catalog_of_tenant(&call->server->deployments, call_tenant(call));
    for (size_t i = 0; i < apps.count; i++) {
        const struct deployment *app = apps.items[i].value;
        struct sample sample;
        if ((!call->name[0] || strcmp(call->name, app->name) == 0) && sample_take(app, &sample))
            json_array_append_new(list, describe(&sample));
    }
    call_reply(call, 200, json_pack("{sf so}", "clock_seconds", monotonic_seconds(), "apps", list));
}
