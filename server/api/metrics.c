/* Prometheus's text format. What Micrometer has a name for has that name, so its dashboards work. Label values are DNS
 * labels and fixed words, so none needs escaping. */
#include "config.h"

#include "server/api/call.h"
#include "server/diagnostics/sample.h"
#include "server/front_door/certificates.h"

#include <inttypes.h>

struct page {
    struct evbuffer *output;
    const char *family;
    const struct sample *sample; /* whose series are being written, or NULL */
};

static void begin_family(struct page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    http_write_texts(page->output, "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n", NULL);
}

/* The value is written in millionths by hand, as printf's decimal point follows the locale. */
static void put_part(const struct page *page, const char *suffix, const char *labels, double value)
{
    char whole_digits[DIGITS_BYTES], fraction_digits[DIGITS_BYTES];
    uint64_t whole = (uint64_t)value, millionths = (uint64_t)LESSER((value - (double)whole) * 1e6 + 0.5, 999999);
    const struct deployment *app = page->sample ? page->sample->app : NULL;
    if (app)
        http_write_texts(page->output, page->family, suffix, "{tenant=\"", app->tenant, "\",app=\"", app->name,
                         *labels ? "\"," : "\"", labels, "} ", NULL);
    else
        http_write_texts(page->output, page->family, *labels ? "{" : "", labels, *labels ? "} " : " ", NULL);
    http_write_texts(page->output, http_format_number(whole, whole_digits), millionths ? "." : "",
                     millionths ? http_format_number(1000000 + millionths, fraction_digits) + 1 : "", "\n", NULL);
}

static void put(const struct page *page, const char *labels, double value)
{
    put_part(page, "", labels, value);
}

static void put_states(const struct page *page)
{
    for (enum app_state state = 0; state < APP_STATE_COUNT; state++) {
        char label[32];
        snprintf(label, sizeof label, "state=\"%s\"", app_state_names[state]);
        put(page, label, state == deployment_state(page->sample->app));
    }
}

static void put_responses(const struct page *page)
{
    char label[] = "code=\"1xx\"";
    for (size_t i = 0; i < COUNT_OF(page->sample->traffic.responses); i++, label[sizeof "code="]++)
        put(page, label, (double)page->sample->traffic.responses[i]);
}

static void put_latencies(const struct page *page)
{
#define AS_LABEL(seconds) "le=\"" #seconds "\"",
    static const char *const labels[] = { LATENCY_BUCKETS(AS_LABEL) "le=\"+Inf\"" };
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        put_part(page, "_bucket", labels[i], (double)(count += page->sample->traffic.latencies[i]));
    put_part(page, "_sum", "", page->sample->traffic.latency_sum);
    put_part(page, "_count", "", (double)count);
}

#define OLD_SPACE "area=\"heap\",id=\"Tenured Gen\""

static void put_pools(const struct page *page, bool is_used)
{
    static const char *const labels[] = { "area=\"heap\",id=\"Eden Space\"", "area=\"heap\",id=\"Survivor Space\"",
                                          OLD_SPACE, "area=\"nonheap\",id=\"Metaspace\"" };
    const struct app_figures *vm = &page->sample->vm;
    const struct memory_pool_figures pools[] = { vm->eden, vm->survivor, vm->old, vm->outside_heap };
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        put(page, labels[i], (double)(is_used ? pools[i].used : pools[i].committed));
}

static void put_pauses(const struct page *page)
{
    static const char *const labels[] = { "action=\"end of minor GC\"", "action=\"end of major GC\"" };
    const struct collector_figures collectors[] = { page->sample->vm.young, page->sample->vm.full };
    for (size_t i = 0; i < COUNT_OF(collectors); i++) {
        put_part(page, "_sum", labels[i], collectors[i].seconds);
        put_part(page, "_count", labels[i], (double)collectors[i].count);
    }
}

#define IS(value) put(page, "", (double)(value))
#define ALWAYS true
#define ALIVE s->is_alive
#define SERVES deployment_spec(s->app)->port

/* Name, type, help, whether the app has the series, and how they are written. */
// clang-format off
#define APP_METRICS(X) \
    X(sunda_app_state, gauge, "1 for the state that the app is in.", ALWAYS, put_states(page)) \
    X(sunda_app_version, gauge, "The current version.", ALWAYS, IS(deployment_version(s->app))) \
    X(sunda_app_restarts_total, counter, "Starts by the restart policy.", ALWAYS, IS(s->app->restarts)) \
    X(sunda_app_memory_bytes, gauge, "Memory that the isolate holds.", ALWAYS, IS(s->usage.memory_bytes)) \
    X(sunda_app_memory_limit_bytes, gauge, "The memory limit.", ALWAYS, IS(s->limits->memory_bytes)) \
    X(sunda_app_out_of_memory_errors_total, counter, "OutOfMemoryErrors in the current isolate.", ALWAYS, \
      IS(s->out_of_memory_count)) \
    X(sunda_app_cpu_seconds_total, counter, "CPU time of the current isolate.", ALWAYS, IS(s->usage.cpu_seconds)) \
    X(sunda_app_cpu_limit_cores, gauge, "The CPU limit.", s->limits->cpu_cores > 0, IS(s->limits->cpu_cores)) \
    X(sunda_app_throttled_seconds_total, counter, "Time for which a CPU limit has paused the isolate.", ALWAYS, \
      IS(s->usage.throttled_seconds)) \
    X(sunda_app_waited_seconds_total, counter, "Time for which others' fair shares have paused the isolate.", ALWAYS, \
      IS(s->usage.waited_seconds)) \
    X(sunda_app_threads_limit, gauge, "The limit on threads.", s->limits->threads, IS(s->limits->threads)) \
    X(sunda_app_disk_bytes, gauge, "Disk space that the app's files take.", ALWAYS, IS(s->usage.disk_bytes)) \
    X(sunda_app_disk_limit_bytes, gauge, "The disk limit.", s->limits->disk_bytes, IS(s->limits->disk_bytes)) \
    X(sunda_app_responses_total, counter, "Responses at the front door, by class.", SERVES, put_responses(page)) \
    X(sunda_app_response_seconds, histogram, "Time from a request's head to its response's.", SERVES, \
      put_latencies(page)) \
    X(sunda_app_response_bytes_total, counter, "Bytes of response bodies.", SERVES, IS(s->traffic.sent_bytes)) \
    X(sunda_app_active_requests, gauge, "Requests and WebSockets under way.", SERVES, IS(s->traffic.active)) \
    X(sunda_app_refused_requests_total, counter, "Requests past the app's or its tenant's share.", SERVES, \
      IS(s->traffic.refused)) \
    X(sunda_app_unlogged_requests_total, counter, "Requests that the access log could not keep up with.", SERVES, \
      IS(s->traffic.unlogged)) \
    X(jvm_memory_used_bytes, gauge, "Memory in use.", ALIVE, put_pools(page, true)) \
    X(jvm_memory_committed_bytes, gauge, "Memory that is set aside for use.", ALIVE, put_pools(page, false)) \
    X(jvm_memory_max_bytes, gauge, "What the heap may grow to.", ALIVE, \
      put(page, OLD_SPACE, (double)s->vm.heap_maximum)) \
    X(jvm_gc_pause_seconds, summary, "Time for which the collector has stopped the app.", ALIVE, put_pauses(page)) \
    X(sunda_app_gc_longest_pause_seconds, gauge, "The longest of those stops.", ALIVE, IS(s->vm.longest_pause_seconds)) \
    X(sunda_app_gc_cpu_seconds_total, counter, "CPU time spent collecting, in pauses and between them.", ALIVE, \
      IS(s->vm.collector_cpu_seconds)) \
    X(sunda_app_gc_cycles_total, counter, "Collections of the old space beside the app.", ALIVE, IS(s->vm.cycles)) \
    X(jvm_gc_memory_allocated_bytes_total, counter, "Bytes allocated in the heap.", ALIVE, IS(s->vm.allocated_bytes)) \
    X(jvm_gc_live_data_size_bytes, gauge, "The old space after its last collection.", ALIVE, IS(s->vm.live_bytes)) \
    X(jvm_gc_max_data_size_bytes, gauge, "What the old space may grow to.", ALIVE, IS(s->vm.heap_maximum)) \
    X(jvm_threads_live_threads, gauge, "Live platform threads.", ALIVE, IS(s->usage.threads)) \
    X(jvm_threads_daemon_threads, gauge, "Live daemon threads.", ALIVE, IS(s->vm.daemon_threads)) \
    X(jvm_threads_peak_threads, gauge, "The most threads that were live at once.", ALIVE, IS(s->vm.peak_threads)) \
    X(jvm_threads_started_threads_total, counter, "Threads started.", ALIVE, IS(s->vm.started_threads)) \
    X(jvm_classes_loaded_classes, gauge, "Classes that are loaded.", ALIVE, IS(s->vm.loaded_classes)) \
    X(jvm_classes_unloaded_classes_total, counter, "Classes unloaded.", ALIVE, IS(s->vm.unloaded_classes)) \
    X(process_uptime_seconds, gauge, "The age of the isolate.", ALIVE, IS(s->vm.uptime_seconds)) \
    X(process_files_open_files, gauge, "Open descriptors.", ALIVE, IS(s->usage.open_files)) \
    X(process_files_max_files, gauge, "The limit on descriptors.", ALIVE && s->limits->open_files, \
      IS(s->limits->open_files))
// clang-format on

#define AS_WRITER(name, type, help, present, writing) \
    static void put_##name(const struct page *page)   \
    {                                                 \
        UNUSED const struct sample *s = page->sample; \
        if (present)                                  \
            (writing);                                \
    }
APP_METRICS(AS_WRITER)

#define AS_FAMILY(name, type, help, present, writing) { #name, #type, help, put_##name },
static const struct family {
    const char *name, *type, *help;
    void (*put)(const struct page *page);
} families[] = { APP_METRICS(AS_FAMILY) };

static void put_single(struct page *page, const char *name, const char *type, const char *help, double value)
{
    begin_family(page, name, type, help);
    put(page, "", value);
}

static void put_doors(struct page *page, const struct server *server)
{
    struct http_service_counts front, admin;
    http_service_get_counts(server->front_door->service, &front);
    http_service_get_counts(server->front_door->admin_service, &admin);
    begin_family(page, "sunda_connections_evicted_total", "counter", "Waiting connections closed to make room.");
    put(page, "door=\"front\"", (double)front.evicted);
    put(page, "door=\"admin\"", (double)admin.evicted);
    begin_family(page, "sunda_connections_refused_total", "counter", "Connections refused, as all were busy.");
    put(page, "door=\"front\"", (double)front.refused);
    put(page, "door=\"admin\"", (double)admin.refused);
    begin_family(page, "sunda_connections", "gauge", "Open client connections.");
    for (int role = 0; role < LISTENER_ROLES; role++) {
        char label[32];
        snprintf(label, sizeof label, "listener=\"%s\"", listener_names[role]);
        if (server->listeners[role])
            put(page, label, (double)http_listener_connections(server->listeners[role]));
    }
}

static void put_certificates(struct page *page, const struct certificates *certificates)
{
    put_single(page, "sunda_authority_expiry_timestamp_seconds", "gauge", "When the local authority expires.",
               (double)certificates_authority_expiry(certificates));
    begin_family(page, "sunda_certificate_expiry_timestamp_seconds", "gauge", "When an uploaded certificate expires.");
    const struct catalog *all = certificates_list(certificates);
    for (size_t i = 0; i < all->entries.count; i++) {
        const struct certificate *certificate = all->entries.items[i].value;
        char labels[3 * LABEL_BYTES];
        snprintf(labels, sizeof labels, "tenant=\"%s\",name=\"%s\"", certificate->tenant, certificate->name);
        put(page, labels, (double)certificate->not_after);
    }
}

static void put_server(struct page *page, const struct server *server, size_t app_count)
{
    begin_family(page, "sunda_build_info", "gauge", "The server's version, as a label.");
    put(page, "version=\"" PACKAGE_VERSION "\"", 1);
    put_single(page, "sunda_apps", "gauge", "Deployed apps.", (double)app_count);
    put_single(page, "sunda_isolates_started_total", "counter", "Isolates started.", (double)server->isolates_started);
    put_doors(page, server);
    put_certificates(page, server->front_door->certificates);
}

void api_get_metrics(struct call *call)
{
    const struct catalog *deployments = &call->server->deployments;
    if (!call_make_state(call, (deployments->entries.count + 1) * sizeof(struct sample)))
        return;
    struct sample *samples = call->state, *end = samples;
    for (size_t i = 0; i < deployments->entries.count; i++)
        end += sample_take(deployments->entries.items[i].value, end);
    struct page page = { .output = call->buffer };
    put_server(&page, call->server, (size_t)(end - samples));
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        begin_family(&page, family->name, family->type, family->help);
        for (page.sample = samples; page.sample < end; page.sample++)
            family->put(&page);
    }
    http_write_header(http_begin_head(call->exchange, 200, "OK"), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    http_end_head(call->exchange, (int64_t)evbuffer_get_length(page.output));
    http_send(call->exchange, page.output);
    http_finish(call->exchange);
    call_free(call);
}
