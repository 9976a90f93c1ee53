#include "server/apps/instance.h"

#include "server/apps/outbound_rule.h"
#include "server/front_door/front_door.h"
#include "server/state/artifact.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { LAST_OUTPUT_BYTES = 4096, OUTPUT_PIECE_BYTES = 16 * 1024, FINAL_OUTPUT_PIECES = 1024 };
static const double replacement_seconds = 1; /* that an app with no port must last, to replace another */
static const double first_probe_interval = 0.001, longest_probe_interval = 0.1;

#define SET_REASON(instance, ...) snprintf((instance)->outcome.reason, sizeof(instance)->outcome.reason, __VA_ARGS__)

/* The wake-up is under the lock so that the instance cannot be freed between the two. */
static void on_app_event(void *context, enum app_event event)
{
    struct instance *instance = context;
    pthread_mutex_lock(&instance->lock);
    instance->events |= 1U << event;
    if (event == APP_ENTERED_MAIN)
        instance->start.main_seconds = monotonic_seconds() - instance->created_at;
    wake(instance->event);
    pthread_mutex_unlock(&instance->lock);
}

static bool has_happened(struct instance *instance, enum app_event event)
{
    pthread_mutex_lock(&instance->lock);
    bool happened = instance->events & 1U << event;
    pthread_mutex_unlock(&instance->lock);
    return happened;
}

static bool has_ended(struct instance *instance)
{
    return has_happened(instance, APP_ENDED) || has_happened(instance, APP_STUCK);
}

static void enter(struct instance *instance, enum instance_phase phase)
{
    instance->phase = phase;
    wake(instance->options.owner);
}

/* False if there was nothing to read. */
static bool read_output(struct instance *instance)
{
    char bytes[OUTPUT_PIECE_BYTES];
    ssize_t length = recv(instance->output[0], bytes, sizeof bytes, MSG_DONTWAIT);
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        event_del(instance->output_event);
    if (length <= 0)
        return false;
    if (!instance->was_ready) {
        evbuffer_add(instance->last_output, bytes, (size_t)length);
        size_t kept = evbuffer_get_length(instance->last_output);
        evbuffer_drain(instance->last_output, kept - LESSER(kept, LAST_OUTPUT_BYTES));
    }
    evbuffer_add(instance->output_piece, bytes, (size_t)length);
    log_append(instance->options.log, instance->output_piece);
    return true;
}

/* An app that writes faster than the disk takes it is left to block, as it would on a pipe. */
static void on_output(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct instance *instance = context;
    if (log_is_backed_up(instance->options.log)) {
        event_del(instance->output_event);
        waiter_add(&instance->options.log->waiters, &instance->output_waiter, instance->output_event);
    } else {
        event_add(instance->output_event, NULL);
        read_output(instance);
    }
}

static struct app *start_app(struct instance *instance, const char **class_path, struct problem *problem)
{
    const struct instance_options *options = &instance->options;
    const struct spec *spec = options->spec;
    char path[PATH_MAX];
    for (size_t i = 0; spec->artifacts[i]; i++) {
        if (!(class_path[i] = strdup(artifact_path(path, options->server->state, spec->artifacts[i])))) {
            problem_no_memory(problem);
            return NULL;
        }
    }
    if (!make_directories(format_path(path, "%s/data", options->directory), problem) ||
        !make_directories(instance->temporary_directory, problem) ||
        !provisions_place(instance->provisions, options->directory, problem))
        return NULL;
    struct app_spec launch = {
        .name = options->name,
        .class_path = class_path,
        .main_class = spec->main_class,
        .arguments = spec->arguments,
        .java_options = spec->java_options,
        .environment = (const char *const *)instance->provisions->environment,
        .work_directory = path,
        .temporary_directory = instance->temporary_directory,
        .port = spec->port,
        .limits = spec->limits,
        .tenancy = options->tenancy,
        .is_restart = options->is_restart,
        .permissions = instance->permissions,
        .output = instance->output[1],
        .notify = on_app_event,
        .context = instance,
    };
    struct isolation_error error;
    struct app *app = app_start(&launch, &error);
    if (!app)
        problem_set(problem, 422, "%s", error.message);
    return app;
}

static void run_launch(void *context)
{
    struct instance *instance = context;
    if (!instance->provisions)
        return;
    size_t count = 0;
    while (instance->options.spec->artifacts[count])
        count++;
    AUTO_FREE const char **class_path = calloc(count + 1, sizeof *class_path);
    struct problem problem;
    problem_no_memory(&problem);
    instance->app = class_path ? start_app(instance, class_path, &problem) : NULL;
    instance->start.launched_seconds = monotonic_seconds() - instance->created_at;
    if (!instance->app)
        SET_REASON(instance, "could not start: %.600s", problem.detail);
    for (size_t i = 0; class_path && i < count; i++)
        free((char *)class_path[i]);
}

static void finish_launch(void *context)
{
    struct instance *instance = context;
    provisions_free(instance->provisions);
    instance->provisions = NULL;
    close(instance->output[1]);
    instance->output[1] = -1;
    upstream_pool_open(instance->pool, instance->app);
    instance->deadline = monotonic_seconds() + instance->options.spec->start_timeout;
    enter(instance, INSTANCE_STARTING);
    wake(instance->event);
}

static void run_unload(void *context)
{
    struct instance *instance = context;
    if (instance->app)
        app_unload(instance->app);
    struct problem problem;
    if (!remove_tree(instance->temporary_directory, &problem))
        server_log("%s: %s", instance->options.name, problem.detail);
}

static void finish_unload(void *context)
{
    enter(context, INSTANCE_GONE);
}

static void submit(struct instance *instance, void (*run)(void *), void (*done)(void *))
{
    instance->job = (struct job){ .run = run, .done = done, .context = instance };
    workers_submit(instance->options.server->isolate_workers, &instance->job);
}

static void end_probe(struct instance *instance, bool finished)
{
    if (instance->probe)
        upstream_release(instance->probe, finished);
    instance->probe = NULL;
    instance->next_probe_at = monotonic_seconds() + instance->probe_interval;
    instance->probe_interval = LESSER(instance->probe_interval * 1.25, longest_probe_interval);
}

static void on_probe(void *context)
{
    struct instance *instance = context;
    enum http_item item;
    while ((item = upstream_read(instance->probe, NULL)) == HTTP_GOT_HEAD)
        instance->probe_status = instance->probe->reader.head.status;
    if (item != HTTP_NEED_MORE)
        end_probe(instance, item == HTTP_GOT_END);
    wake(instance->event);
}

static void send_probe(struct instance *instance)
{
    const struct spec *spec = instance->options.spec;
    instance->probe = upstream_probe(instance->pool, instance->options.server->base, spec->hosts[0], spec->health_path,
                                     on_probe, instance);
    instance->probe_deadline = monotonic_seconds() + spec->health_timeout;
    if (!instance->probe)
        end_probe(instance, false);
}

static void expire_probe(struct instance *instance, double now)
{
    if (instance->probe && now >= instance->probe_deadline)
        end_probe(instance, false);
}

/* Returns when to look again, if no event comes first. That is `now` or earlier when the app is ready. */
static double time_of_readiness(struct instance *instance, double now)
{
    const struct spec *spec = instance->options.spec;
    if (!has_happened(instance, spec->port ? APP_LISTENING : APP_ENTERED_MAIN))
        return INFINITY;
    if (!spec->port) {
        if (instance->entered_main_at == 0) {
            instance->entered_main_at = now;
            instance->deadline = INFINITY;
        }
        return instance->entered_main_at + (instance->options.replaces ? replacement_seconds : 0);
    }
    if (!spec->health_path || instance->probe_status / 100 == 2)
        return now;
    expire_probe(instance, now);
    if (!instance->probe && now >= instance->next_probe_at)
        send_probe(instance);
    return instance->probe ? instance->probe_deadline : instance->next_probe_at;
}

static void kill_app(struct instance *instance)
{
    end_probe(instance, false);
    app_kill(instance->app);
    enter(instance, INSTANCE_KILLED);
}

static void give_up_starting(struct instance *instance)
{
    const struct spec *spec = instance->options.spec;
    char what[300];
    if (!spec->port)
        snprintf(what, sizeof what, "main was not entered");
    else if (!has_happened(instance, APP_LISTENING))
        snprintf(what, sizeof what, "nothing listened on port %u", spec->port);
    else if (instance->probe_status)
        snprintf(what, sizeof what, "its health path %.200s answered %d", spec->health_path, instance->probe_status);
    else
        snprintf(what, sizeof what, "its health path %.200s did not answer", spec->health_path);
    SET_REASON(instance, "was not ready within its start_timeout of %g s: %s", spec->start_timeout, what);
    kill_app(instance);
}

static void report_start(struct instance *instance)
{
    struct app_usage usage;
    struct app_figures figures;
    app_get_usage(instance->app, &usage);
    app_get_figures(instance->app, &figures);
    instance->start.ready_seconds = instance->ready_at - instance->created_at;
    instance->start.cpu_seconds = usage.cpu_seconds;
    instance->start.pause_seconds = figures.young.seconds + figures.full.seconds;
    instance->start.classes = figures.loaded_classes;
}

/* Each of these returns when to look again. */
static double advance_start(struct instance *instance, double now)
{
    double ready_at = time_of_readiness(instance, now);
    if (ready_at <= now) {
        instance->was_ready = true;
        app_set_ready(instance->app);
        instance->ready_at = now;
        report_start(instance);
        evbuffer_drain(instance->last_output, LAST_OUTPUT_BYTES);
        instance->probe_deadline = now + instance->options.spec->health_timeout;
        enter(instance, INSTANCE_SERVING);
        wake(instance->event);
        return INFINITY;
    }
    if (now < instance->deadline || has_ended(instance))
        return LESSER(ready_at, instance->deadline);
    give_up_starting(instance);
    return INFINITY;
}

static void give_up_as_unhealthy(struct instance *instance)
{
    const struct spec *spec = instance->options.spec;
    char last[64];
    if (instance->probe_status)
        snprintf(last, sizeof last, "answered %d", instance->probe_status);
    else
        snprintf(last, sizeof last, "did not answer within %g s", spec->health_timeout);
    SET_REASON(instance, "was stopped, as its health path %.200s failed %u times in a row; the last time it %s",
               spec->health_path, instance->failed_probes, last);
    instance->is_unhealthy = true;
    instance_stop(instance, spec->stop_timeout);
}

static double watch_health(struct instance *instance, double now)
{
    const struct spec *spec = instance->options.spec;
    expire_probe(instance, now);
    if (instance->probe)
        return instance->probe_deadline;
    if (!spec->health_path || spec->health_interval == 0) {
        instance->awaits_verdict = false;
        return INFINITY;
    }
    if (instance->awaits_verdict)
        instance->failed_probes = instance->probe_status / 100 == 2 ? 0 : instance->failed_probes + 1;
    instance->awaits_verdict = false;
    if (instance->failed_probes >= spec->health_failures) {
        give_up_as_unhealthy(instance);
        return INFINITY;
    }
    double due = GREATER(instance->next_probe_at, instance->ready_at) + spec->health_interval;
    if (now < due)
        return due;
    instance->probe_status = 0;
    instance->awaits_verdict = true;
    send_probe(instance);
    return instance->probe ? instance->probe_deadline : now;
}

static double advance_stop(struct instance *instance, double now)
{
    if (instance->phase <= INSTANCE_SERVING) {
        if (!instance->was_ready && !has_happened(instance, APP_ENTERED_MAIN)) {
            SET_REASON(instance, "was stopped before it had started");
            kill_app(instance);
            return INFINITY;
        }
        end_probe(instance, false);
        instance->deadline = now + instance->stop_timeout;
        upstream_pool_drain(instance->pool, instance->event);
        enter(instance, INSTANCE_DRAINING);
    }
    if (now >= instance->deadline) {
        if (!instance->is_unhealthy)
            SET_REASON(instance, "was killed, as it had not ended within its stop_timeout of %g s",
                       instance->stop_timeout);
        kill_app(instance);
        return INFINITY;
    }
    /* The requests of an app that hangs would never finish. */
    if (instance->phase == INSTANCE_DRAINING && (instance->is_unhealthy || upstream_pool_is_quiet(instance->pool))) {
        app_request_stop(instance->app);
        enter(instance, INSTANCE_EXITING);
    }
    return instance->deadline;
}

static void record_outcome(struct instance *instance)
{
    struct ending *ending = &instance->outcome;
    const struct app_outcome *outcome = instance->app ? app_outcome(instance->app) : NULL;
    ending->exit_code = outcome ? outcome->exit_code : 1;
    ending->failed = ending->exit_code != 0 || !instance->was_ready || instance->is_unhealthy;
    if (!outcome || ending->reason[0])
        return;
    uint16_t port = instance->options.spec->port;
    if (instance->was_ready)
        SET_REASON(instance, "%s", outcome->reason);
    else if (port && !has_happened(instance, APP_LISTENING))
        SET_REASON(instance, "ended before it listened on port %u: %s", port, outcome->reason);
    else if (!port && instance->entered_main_at != 0)
        SET_REASON(instance, "ended within the second that a replacement must last: %s", outcome->reason);
    else
        SET_REASON(instance, "ended before it was ready: %s", outcome->reason);
}

static void unload(struct instance *instance)
{
    /* Its threads are gone, so all that it wrote is in the socket. The bound is for a child that it left behind. */
    for (int i = 0; i < FINAL_OUTPUT_PIECES && read_output(instance); i++)
        continue;
    log_flush(instance->options.log);
    waiter_cancel(&instance->output_waiter);
    event_del(instance->output_event);
    end_probe(instance, false);
    upstream_pool_close(instance->pool);
    record_outcome(instance);
    instance_count_troubles(instance);
    enter(instance, INSTANCE_UNLOADING);
    submit(instance, run_unload, finish_unload);
}

static void advance(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct instance *instance = context;
    if (instance->phase == INSTANCE_LAUNCHING || instance->phase >= INSTANCE_UNLOADING)
        return;
    /* Read first, and acted on last: a short job is ready and has ended in the same look. */
    bool ended = !instance->app || has_ended(instance);
    double now = monotonic_seconds();
    double next_look = INFINITY;
    if (instance->stop_wanted && !ended && instance->phase < INSTANCE_KILLED)
        next_look = advance_stop(instance, now);
    else if (instance->phase == INSTANCE_STARTING)
        next_look = advance_start(instance, now);
    else if (instance->phase == INSTANCE_SERVING && !ended)
        next_look = watch_health(instance, now);
    if (ended)
        unload(instance);
    else if (isfinite(next_look))
        timer_set(instance->event, next_look - now);
}

static bool read_permissions(struct instance *instance)
{
    const struct server *server = instance->options.server;
    const json_t *tenant = instance->options.tenant;
    struct app_permissions *permissions = &instance->permissions;
    _Static_assert(COUNT_OF(permissions->server_ports) == LISTENER_ROLES, "an app is told of each listener");
    for (int role = 0; role < LISTENER_ROLES; role++)
        permissions->server_ports[role] = server->listeners[role] ? http_listener_port(server->listeners[role]) : 0;
    permissions->neighbours_socket = server->front_door->neighbours_socket;
    permissions->caller = instance->options.caller;
    permissions->lacks_kernel_wall = !server->settings.kernel_wall;
    instance->rules = calloc(json_array_size(json_object_get(tenant, "outbound")) + 1, sizeof *instance->rules);
    struct problem problem;
    return instance->rules && tenant_read_permissions(tenant, permissions, instance->rules, &problem);
}

struct instance *instance_start(const struct instance_options *options)
{
    struct server *server = options->server;
    struct instance *instance = malloc(sizeof *instance);
    if (!instance)
        return NULL;
    *instance = (struct instance){
        .options = *options,
        .created_at = monotonic_seconds(),
        .pool = upstream_pool_new(options->spec->port, server->front_door->thread_count),
        .temporary_directory = format_text("%s/tmp/%" PRIu64, server->state, ++server->isolates_started),
        .event = evtimer_new(server->base, advance, instance),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .output = { -1, -1 },
        .output_piece = evbuffer_new(),
        .last_output = evbuffer_new(),
        .probe_interval = first_probe_interval,
    };
    spec_retain(options->spec);
    tenancy_retain(options->tenancy);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, instance->output) == 0)
        instance->output_event =
            event_new(server->base, instance->output[0], EV_READ | EV_PERSIST, on_output, instance);
    if (!instance->temporary_directory || !instance->event || !instance->output_piece || !instance->last_output ||
        !instance->pool || !instance->output_event || !read_permissions(instance)) {
        instance_free(instance);
        return NULL;
    }
    struct problem problem;
    instance->secrets_serial = provisions_serial(server, options->tenant_name, options->spec);
    if (!(instance->provisions = provisions_gather(server, options->tenant_name, options->spec, &problem)))
        SET_REASON(instance, "could not start: %.600s", problem.detail);
    event_add(instance->output_event, NULL);
    submit(instance, run_launch, finish_launch);
    return instance;
}

void instance_stop(struct instance *instance, double timeout)
{
    instance->stop_wanted = true;
    instance->stop_timeout = timeout;
    wake(instance->event);
}

void instance_free(struct instance *instance)
{
    free(instance->rules);
    upstream_pool_release(instance->pool);
    event_dispose(instance->event);
    event_dispose(instance->output_event);
    for (size_t i = 0; i < COUNT_OF(instance->output); i++)
        if (instance->output[i] >= 0)
            close(instance->output[i]);
    if (instance->output_piece)
        evbuffer_free(instance->output_piece);
    if (instance->last_output)
        evbuffer_free(instance->last_output);
    spec_release(instance->options.spec);
    tenancy_release(instance->options.tenancy);
    free(instance->temporary_directory);
    free(instance);
}

void instance_follow(struct instance *instance, struct spec *spec)
{
    struct spec *old = instance->options.spec;
    instance->options.spec = spec_retain(spec);
    spec_release(old);
    wake(instance->event);
}

bool instance_is_alive(const struct instance *instance)
{
    return instance->phase > INSTANCE_LAUNCHING && instance->phase < INSTANCE_UNLOADING && instance->app;
}

void instance_set_limits(struct instance *instance, const struct app_limits *limits)
{
    if (instance_is_alive(instance))
        app_set_limits(instance->app, limits);
}

void instance_set_outbound(struct instance *instance, const json_t *tenant)
{
    struct outbound_rule rules[MOST_OUTBOUND_RULES];
    struct app_permissions permissions = { 0 };
    struct problem problem;
    if (instance_is_alive(instance) && !(tenant_read_permissions(tenant, &permissions, rules, &problem) &&
                                         app_set_outbound(instance->app, rules, permissions.rule_count)))
        server_log("%s keeps its old outbound rules until it restarts, as memory is short", instance->options.name);
}

void instance_count_troubles(struct instance *instance)
{
    if (instance_is_alive(instance))
        instance->troubles = app_get_troubles(instance->app);
}

void instance_get_usage(const struct instance *instance, struct app_usage *usage)
{
    if (instance_is_alive(instance))
        app_get_usage(instance->app, usage);
}

void instance_explain_failure(struct instance *instance, struct problem *problem)
{
    char output[LAST_OUTPUT_BYTES + 1];
    size_t length = (size_t)evbuffer_remove(instance->last_output, output, LAST_OUTPUT_BYTES);
    const char *first_break = length == LAST_OUTPUT_BYTES ? memchr(output, '\n', length - 1) : NULL;
    for (char *nul; (nul = memchr(output, '\0', length));)
        *nul = ' ';
    output[length] = '\0';
    /* The JDK's launcher names the cause, but no remedy. */
    const char *remedy = strstr(output, "no main manifest attribute")
                             ? " Set main_class; for a plain WAR, see deploy/war-runner in docs/client.md."
                             : "";
    problem_set(problem, 422, "%s %s.%s%s%s", instance->options.name, instance->outcome.reason, remedy,
                length ? " Its last log lines:\n" : "", first_break ? first_break + 1 : output);
}
