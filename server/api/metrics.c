/* Prometheus's text format. Label values are DNS labels and fixed words, so none needs escaping. */
#include "server/api/call.h"
#include "server/front_door/site.h"

#include <inttypes.h>

/* Name, type, help, whether the app has the series, and its value. */
#define APP_METRICS(X)                                                                                        \
    X(version, gauge, "The current version.", true, deployment_version(app))                                  \
    X(restarts_total, counter, "Starts by the restart policy.", true, app->restarts)                          \
    X(memory_bytes, gauge, "Memory that the isolate holds.", true, usage->memory_bytes)                       \
    X(memory_limit_bytes, gauge, "The memory limit.", true, limits->memory_bytes)                             \
    X(cpu_seconds_total, counter, "CPU time of the current isolate.", true, usage->cpu_seconds)               \
    X(cpu_limit_cores, gauge, "The CPU limit, where there is one.", limits->cpu_cores > 0, limits->cpu_cores) \
    X(threads, gauge, "Threads of the isolate.", true, usage->threads)                                        \
    X(open_files, gauge, "Open descriptors of the isolate.", true, usage->open_files)

struct sample {
    const struct deployment *app;
    struct app_usage usage;
};

static void write_family(struct evbuffer *output, const char *name, const char *type, const char *help)
{
    evbuffer_add_printf(output, "# HELP sunda_%s %s\n# TYPE sunda_%s %s\n", name, help, name, type);
}

/* The value is written in millionths by hand, as printf's decimal point follows the locale. */
static void write_series(struct evbuffer *output, const char *name, const struct deployment *app, const char *label,
                         double value)
{
    uint64_t whole = (uint64_t)value;
    unsigned millionths = (unsigned)LESSER((value - (double)whole) * 1e6 + 0.5, 999999);
    evbuffer_add_printf(output, "sunda_%s{tenant=\"%s\",app=\"%s\"%s} %" PRIu64, name, app->tenant, app->name, label,
                        whole);
    if (millionths)
        evbuffer_add_printf(output, ".%06u", millionths);
    evbuffer_add(output, "\n", 1);
}

#define AS_WRITER(name, type, help, present, value)                                \
    static void write_##name(struct evbuffer *output, const struct sample *sample) \
    {                                                                              \
        const struct deployment *app = sample->app;                                \
        UNUSED const struct app_usage *usage = &sample->usage;                     \
        UNUSED const struct app_limits *limits = &deployment_spec(app)->limits;    \
        if (present)                                                               \
            write_series(output, "app_" #name, app, "", (double)(value));          \
    }
APP_METRICS(AS_WRITER)

static void write_states(struct evbuffer *output, const struct sample *sample)
{
    for (enum app_state state = 0; state < APP_STATE_COUNT; state++) {
        char label[32];
        snprintf(label, sizeof label, ",state=\"%s\"", app_state_names[state]);
        write_series(output, "app_state", sample->app, label, state == deployment_state(sample->app));
    }
}

static void write_responses(struct evbuffer *output, const struct sample *sample)
{
    struct site_traffic traffic;
    site_get_traffic(sample->app->site, &traffic);
    for (size_t i = 1; i < COUNT_OF(traffic.responses); i++) {
        char label[32];
        snprintf(label, sizeof label, ",code=\"%zuxx\"", i + 1);
        write_series(output, "app_responses_total", sample->app, label, (double)traffic.responses[i]);
    }
}

#define AS_FAMILY(name, type, help, present, value) { "app_" #name, #type, help, write_##name },
static const struct family {
    const char *name, *type, *help;
    void (*write)(struct evbuffer *output, const struct sample *sample);
} families[] = { { "app_state", "gauge", "1 for the state that the app is in.", write_states },
                 { "app_responses_total", "counter", "Responses at the front door, by class.", write_responses },
                 APP_METRICS(AS_FAMILY) };

static void write_server(struct evbuffer *output, const struct server *server, size_t app_count)
{
    write_family(output, "apps", "gauge", "Deployed apps.");
    evbuffer_add_printf(output, "sunda_apps %zu\n", app_count);
    write_family(output, "isolates_started_total", "counter", "Isolates started.");
    evbuffer_add_printf(output, "sunda_isolates_started_total %" PRIu64 "\n", server->isolates_started);
    struct http_service_counts front, admin;
    http_service_get_counts(server->front_door->service, &front);
    http_service_get_counts(server->front_door->admin_service, &admin);
    write_family(output, "connections_evicted_total", "counter", "Waiting connections closed to make room.");
    evbuffer_add_printf(output,
                        "sunda_connections_evicted_total{door=\"front\"} %" PRIu64
                        "\nsunda_connections_evicted_total{door=\"admin\"} %" PRIu64 "\n",
                        front.evicted, admin.evicted);
    write_family(output, "connections_refused_total", "counter", "Connections refused, as all were busy.");
    evbuffer_add_printf(output,
                        "sunda_connections_refused_total{door=\"front\"} %" PRIu64
                        "\nsunda_connections_refused_total{door=\"admin\"} %" PRIu64 "\n",
                        front.refused, admin.refused);
    write_family(output, "connections", "gauge", "Open client connections.");
    for (int role = 0; role < LISTENER_ROLES; role++)
        if (server->listeners[role])
            evbuffer_add_printf(output, "sunda_connections{listener=\"%s\"} %zu\n", listener_names[role],
                                http_listener_connections(server->listeners[role]));
}

void api_get_metrics(struct call *call)
{
    const struct catalog *deployments = &call->server->deployments;
    if (!call_make_state(call, (deployments->entries.count + 1) * sizeof(struct sample)))
        return;
    struct sample *samples = call->state;
    size_t count = 0;
    for (size_t i = 0; i < deployments->entries.count; i++) {
        const struct deployment *app = deployments->entries.items[i].value;
        if (deployment_spec(app)) {
            samples[count].app = app;
            deployment_get_usage(app, &samples[count++].usage);
        }
    }
    struct evbuffer *output = call->buffer;
    write_server(output, call->server, count);
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        write_family(output, family->name, family->type, family->help);
        for (size_t i = 0; i < count; i++)
            family->write(output, &samples[i]);
    }
    http_write_header(http_begin_head(call->exchange, 200, "OK"), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    http_end_head(call->exchange, (int64_t)evbuffer_get_length(output));
    http_send(call->exchange, output);
    http_finish(call->exchange);
    call_free(call);
}
