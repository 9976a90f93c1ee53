/* An app's life: start, limits, stop, kill and unload. */
#include "isolation/app.h"
#include "isolation/descriptors.h"
#include "isolation/environment.h"
#include "isolation/sandbox/guards.h"
#include "isolation/supervisor.h"
#include "isolation/template.h"
#include "vm/base/machine_limits.h"
#include "vm/heap/heap.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/launch.h"
#include "vm/runtime/vm.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { KILLED_EXIT_CODE = 128 + SIGKILL, STOPPED_EXIT_CODE = 128 + SIGTERM, SHUTDOWN_THREADS = 16 };

static bool fail(struct isolation_error *error, const char *format, ...) PRINTF_LIKE(2, 3);
static bool fail(struct isolation_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool isolation_start(struct isolation_error *error)
{
    if (!sandbox_start())
        return fail(error, "out of memory");
    AUTO_FREE char *problem = vm_start();
    if (problem)
        return fail(error, "%s", problem);
    if (!imports_rebind(vm_jdk_home()))
        return fail(error, "cannot bind the native libraries of the JDK in %s", vm_jdk_home());
    const char *failure = template_build();
    if (failure)
        return fail(error, "%s", failure);
    return supervisor_start() || fail(error, "cannot start the supervisor's thread");
}

static void entered_main(struct isolate *isolate)
{
    supervisor_post(isolate->owner, APP_ENTERED_MAIN);
}

static void describe_limit_met(const struct app *app, char *text, size_t size)
{
    const struct isolate *isolate = app->isolate;
    size_t memory = isolate->memory_limit, heap = isolate->options.max_heap_bytes;
    if (isolate->out_of_memory_count && isolate->thread_limit && isolate->peak_thread_count >= isolate->thread_limit)
        snprintf(text, size, " after reaching its limit of %" PRIu32 " threads", isolate->thread_limit);
    else if (isolate->out_of_memory_count && memory && (!heap || heap >= memory))
        snprintf(text, size, " after an OutOfMemoryError at its memory limit of %.4gM", (double)memory / MIB);
    else if (isolate->out_of_memory_count)
        snprintf(text, size, " after an OutOfMemoryError");
    else if (app->ran_out_of_files)
        snprintf(text, size, " after reaching its limit of %" PRIu32 " open files", app->open_file_limit);
}

static void dying(struct isolate *isolate UNUSED)
{
    supervisor_wake();
}

static void ended(struct isolate *isolate)
{
    struct app *app = isolate->owner;
    own_libraries_release(&app->libraries);
    belongings_release(&app->belongings, isolate);
    /* The kernel would close descriptors too, but only after the thread seems to be gone. */
    close_range(0, ~0U, 0);
    int code = app->outcome.exit_code = isolate->exit_code;
    char *reason = app->outcome.reason, limit[96] = "";
    if (code != 0)
        describe_limit_met(app, limit, sizeof limit);
    if (app->was_killed && code == KILLED_EXIT_CODE)
        snprintf(reason, sizeof app->outcome.reason, "was killed%s", limit);
    else if (app->was_asked_to_stop)
        snprintf(reason, sizeof app->outcome.reason, "was asked to stop, and exited with code %d", code);
    else
        snprintf(reason, sizeof app->outcome.reason, "exited with code %d%s", code, limit);
    supervisor_post(app, APP_ENDED);
}

static void attend(struct thread *self)
{
    struct app *app = self->isolate->owner;
    unsigned errands = atomic_exchange(&app->errands, 0);
    if (errands & ERRAND_SQUEEZE)
        heap_squeeze(self);
    else if (errands & ERRAND_TRIM)
        heap_trim(self);
    if (errands & ERRAND_STOP) {
        HANDLE_SCOPE(self);
        /* An app at its limit still gets threads for the signal's handler and its shutdown hooks. */
        if (self->isolate->thread_limit)
            self->isolate->thread_limit += SHUTDOWN_THREADS;
        call_static_named(self, "jdk/internal/misc/Signal", "dispatch", "(I)V", SIGTERM);
        if (thread_failed(self))
            isolate_end(self->isolate, STOPPED_EXIT_CODE);
    }
}

static const struct isolate_hooks app_hooks = { .dying = dying,
                                                .ended = ended,
                                                .entered_main = entered_main,
                                                .attend = attend,
                                                .admit_to_jdk = guards_admit_to_jdk,
                                                .admit_native = guards_admit_native,
                                                .opened_library = own_libraries_add };

void app_send_errand(struct app *app, enum errand errand)
{
    app->errands |= errand;
    heap_call_attendant(app->isolate);
}

static void run_main_thread(struct thread *self, void *argument UNUSED)
{
    launch_print_notices(&self->isolate->options);
    launch_program(self, self->isolate->origin ? template_resume : boot_library);
}

static bool read_options(const struct app_spec *spec, char **environment, const char *directory,
                         struct vm_options *options, struct isolation_error *error)
{
    struct hosted_command command = {
        .java_options = spec->java_options,
        .class_path = spec->class_path,
        .arguments = spec->arguments,
        .tool_options = environment_get(environment, "JAVA_TOOL_OPTIONS"),
        .launcher_options = environment_get(environment, "JDK_JAVA_OPTIONS"),
        .main_class = spec->main_class,
    };
    if (!template_set_defaults(options) || !options_set_property(options, "user.dir", directory) ||
        !options_set_property(options, "user.home", directory) ||
        !options_set_property(options, "java.io.tmpdir", spec->temporary_directory))
        return fail(error, "out of memory");
    const char *problem = options_parse_hosted(options, &command);
    if (problem)
        return fail(error, "%s", problem);
    const char *option = spec->permissions.grants & GRANT_INTERNALS ? NULL : guards_find_internal_option(options);
    return !option || fail(error, "%s is refused by the sandbox: the tenant needs the \"internals\" grant", option);
}

static bool create_isolate(struct app *app, const struct app_spec *spec, struct isolation_error *error)
{
    AUTO_FREE char *directory = realpath(spec->work_directory, NULL);
    if (!directory)
        return fail(error, "cannot use the working directory %s: %s", spec->work_directory, strerrordesc_np(errno));
    char **environment = environment_copy(&app->arena, spec->environment);
    if (!environment || !sandbox_open(&app->sandbox, spec))
        return fail(error, "out of memory");
    struct vm_options options = { 0 };
    if (!read_options(spec, environment, directory, &options, error)) {
        options_free(&options);
        return false;
    }
    struct isolate *isolate = app->isolate = isolate_new(&options, template_for(&options, directory));
    if (!isolate)
        return fail(error, "cannot reserve address space for another isolate");
    isolate->is_hosted = true;
    isolate->hooks = &app_hooks;
    isolate->owner = app;
    isolate->environment = environment;
    app_set_limits(app, &spec->limits);
    const char *failure = descriptors_spawn_first(isolate, spec->output, directory, run_main_thread);
    if (failure && spec->limits.memory_bytes && spec->limits.memory_bytes < MIB)
        return fail(error, "the memory limit of %" PRIu64 " bytes is too small to start an app",
                    spec->limits.memory_bytes);
    return !failure || fail(error, "the app cannot %s: %s", failure, strerrordesc_np(errno));
}

struct app *app_start(const struct app_spec *spec, struct isolation_error *error)
{
    struct app *app = calloc(1, sizeof *app);
    if (!app) {
        fail(error, "out of memory");
        return NULL;
    }
    pthread_mutex_init(&app->belongings.lock, NULL);
    pthread_mutex_init(&app->libraries.lock, NULL);
    app->port = spec->port;
    app->notify = spec->notify;
    app->context = spec->context;
    if (!(ports_open(&app->ports) || fail(error, "no random numbers")) || !create_isolate(app, spec, error)) {
        app_unload(app);
        return NULL;
    }
    supervisor_add(app);
    return app;
}

void app_set_limits(struct app *app, const struct app_limits *limits)
{
    struct isolate *isolate = app->isolate;
    uint32_t cores = (uint32_t)LESSER(ceil(limits->cpu_cores), processors_allowed());
    isolate->processors = isolate->options.processors ? isolate->options.processors : cores;
    isolate->memory_limit = limits->memory_bytes;
    isolate->thread_limit = limits->threads;
    app->open_file_limit = limits->open_files;
    supervisor_set_cpu_limit(app, limits->cpu_cores);
    if (limits->memory_bytes && isolate->memory_used > limits->memory_bytes)
        app_send_errand(app, ERRAND_SQUEEZE);
}

void app_get_usage(struct app *app, struct app_usage *usage)
{
    struct isolate *isolate = app->isolate;
    *usage = (struct app_usage){
        .memory_bytes = isolate->memory_used,
        .cpu_seconds = (double)isolate_cpu_nanos(isolate) / 1e9,
        .threads = __atomic_load_n(&isolate->thread_count, __ATOMIC_RELAXED),
        .open_files = descriptors_count(isolate),
    };
}

void app_request_stop(struct app *app)
{
    if (!atomic_exchange(&app->was_asked_to_stop, true))
        app_send_errand(app, ERRAND_STOP);
}

void app_kill(struct app *app)
{
    app->was_killed = true;
    isolate_end(app->isolate, KILLED_EXIT_CODE);
}

const struct app_outcome *app_outcome(const struct app *app)
{
    return &app->outcome;
}

void app_unload(struct app *app)
{
    if (app->isolate)
        isolate_free(app->isolate);
    ports_close(&app->ports);
    sandbox_close(&app->sandbox);
    arena_free(&app->arena);
    free(app);
}
