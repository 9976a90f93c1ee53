/* An app's life: start, limits, stop, kill and unload. */
#include "isolation/app.h"
#include "isolation/environment.h"
#include "isolation/first_thread.h"
#include "isolation/nested_jars.h"
#include "isolation/outcome.h"
#include "isolation/sandbox/guards.h"
#include "isolation/template.h"
#include "isolation/template_generations.h"
#include "vm/heap/heap.h"
#include "vm/link/image.h"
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

enum { SHUTDOWN_THREADS = 16, THREAD_MAPPINGS = 2 };

static bool fail(struct isolation_error *error, const char *format, ...) PRINTF_LIKE(2, 3);
static bool fail(struct isolation_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

static struct bytes edit_class(const char *name, struct bytes file)
{
    return nested_jars_edit_class(name, guards_edit_class(name, file));
}

bool isolation_start(struct isolation_error *error)
{
    if (!first_thread_prepare())
        return fail(error, "cannot open /dev/null: %m");
    image_set_editor(edit_class);
    if (!sandbox_start())
        return fail(error, "out of memory");
    AUTO_FREE char *problem = vm_start();
    if (problem)
        return fail(error, "%s", problem);
    if (!imports_rebind(vm_jdk_home()))
        return fail(error, "cannot bind the native libraries of the JDK in %s", vm_jdk_home());
    const char *failure = templates_start();
    if (failure)
        return fail(error, "%s", failure);
    return supervisor_start() || fail(error, "cannot start the supervisor's thread");
}

static bool charge(struct isolate *isolate, enum isolate_resource resource, int64_t change, bool may_refuse)
{
    struct app *app = isolate->owner;
    enum resource counted = resource == ISOLATE_MEMORY ? RESOURCE_MEMORY : RESOURCE_THREADS;
    if (!may_refuse)
        accounts_add(app, counted, change);
    else if (!accounts_take(app, counted, change))
        return false;
    if (resource == ISOLATE_MEMORY)
        return true;
    if (!may_refuse) {
        accounts_add(app, RESOURCE_MAPPINGS, change * THREAD_MAPPINGS);
    } else if (!accounts_take(app, RESOURCE_MAPPINGS, change * THREAD_MAPPINGS)) {
        accounts_add(app, counted, -change);
        app->holdings.refusers[counted] = REFUSER_SERVER;
        return false;
    }
    return true;
}

static size_t memory_ceiling(const struct isolate *isolate)
{
    return (size_t)accounts_ceiling(isolate->owner, RESOURCE_MEMORY);
}

static void stirred(struct isolate *isolate)
{
    supervisor_note_stirring(isolate->owner);
}

static void entered_main(struct isolate *isolate)
{
    struct app *app = isolate->owner;
    if (!app->port)
        app_set_ready(app);
    supervisor_post(app, APP_ENTERED_MAIN);
}

static void dying(struct isolate *isolate)
{
    supervisor_note_dying(isolate->owner);
}

static void ended(struct isolate *isolate)
{
    struct app *app = isolate->owner;
    own_libraries_release(&app->libraries);
    belongings_release(app);
    descriptors_release(app);
    /* The kernel would close descriptors too, but only after the thread seems to be gone. */
    close_range(0, ~0U, 0);
    outcome_record(app, false);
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

static const struct isolate_hooks app_hooks = { .charge = charge,
                                                .memory_ceiling = memory_ceiling,
                                                .stirred = stirred,
                                                .dying = dying,
                                                .ended = ended,
                                                .entered_main = entered_main,
                                                .attend = attend,
                                                .admit_to_jdk = guards_admit_to_jdk,
                                                .admit_native = guards_admit_native,
                                                .opened_library = own_libraries_add,
                                                .owns_code = own_libraries_hold };

void app_send_errand(struct app *app, enum errand errand)
{
    app->errands |= errand;
    heap_call_attendant(app->isolate);
}

bool app_charge_from_native(struct app *app, size_t bytes)
{
    struct thread *self = thread_current();
    if (isolate_charge(app->isolate, bytes))
        return true;
    if (!self->is_safe || bytes > isolate_memory_limit(app->isolate))
        return false;
    thread_become_managed(self);
    bool is_charged = isolate_charge_or_collect(self, bytes);
    thread_become_safe(self);
    return is_charged;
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
    if (spec->permissions.grants & GRANT_EXEC && !children_open(&app->children))
        return fail(error, "cannot start /bin/sh, which ends an app's child processes: %s", strerrordesc_np(errno));
    struct vm_options options = { 0 };
    if (!read_options(spec, environment, directory, &options, error)) {
        options_free(&options);
        return false;
    }
    struct isolate *isolate = app->isolate = isolate_new(&options, template_for(&options, directory));
    if (!isolate)
        return fail(error, "cannot reserve address space for another isolate");
    isolate->is_hosted = true;
    accounts_add(app, RESOURCE_MEMORY, (int64_t)isolate->memory_used);
    isolate->hooks = &app_hooks;
    isolate->owner = app;
    isolate->environment = environment;
    app_set_limits(app, &spec->limits);
    if (!descriptors_open(app))
        return fail(error, "out of memory");
    const char *failure = first_thread_spawn(isolate, spec->output, directory, run_main_thread);
    if (failure && spec->limits.memory_bytes && spec->limits.memory_bytes < MIB)
        return fail(error, "the memory limit of %" PRIu64 " bytes is too small to start an app",
                    spec->limits.memory_bytes);
    return !failure || fail(error, "the app cannot %s: %s", failure, strerrordesc_np(errno));
}

static bool join_tenant(struct app *app, const struct app_spec *spec, struct isolation_error *error)
{
    const char *name = spec->name ? spec->name : "";
    app->name = arena_text(&app->arena, name, strlen(name));
    app->temporary_directory = arena_text(&app->arena, spec->temporary_directory, strlen(spec->temporary_directory));
    if (!app->name || !app->temporary_directory || !tenancy_enter(app, spec->tenancy, spec->work_directory))
        return fail(error, "out of memory");
    supervisor_begin_start(app, spec->is_restart);
    return accounts_join(app, error) &&
           (disk_enter(&app->home->disk, app->temporary_directory) || fail(error, "out of memory"));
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
    pthread_mutex_init(&app->descriptors.lock, NULL);
    app->port = spec->port;
    app->notify = spec->notify;
    app->context = spec->context;
    if (!(ports_open(&app->ports) || fail(error, "no random numbers")) || !join_tenant(app, spec, error) ||
        !create_isolate(app, spec, error)) {
        descriptors_release(app);
        app_unload(app);
        return NULL;
    }
    return app;
}

void app_set_ready(struct app *app)
{
    app->governor.is_ready = true;
}

void app_set_limits(struct app *app, const struct app_limits *limits)
{
    struct isolate *isolate = app->isolate;
    double cores = supervisor_set_app_limit(app, limits->cpu_cores);
    isolate->processors = isolate->options.processors ? isolate->options.processors : (uint32_t)ceil(cores);
    isolate->memory_limit = limits->memory_bytes;
    isolate->thread_limit = limits->threads;
    app->descriptors.limit = limits->open_files;
    app->disk_limit = (int64_t)LESSER(limits->disk_bytes, INT64_MAX / 4);
    if (limits->memory_bytes && isolate->memory_used > limits->memory_bytes)
        app_send_errand(app, ERRAND_SQUEEZE);
}

void app_get_usage(struct app *app, struct app_usage *usage)
{
    struct isolate *isolate = app->isolate;
    *usage = (struct app_usage){
        .memory_bytes = isolate->memory_used,
        .disk_bytes = (uint64_t)app->home->disk.used,
        .cpu_seconds = (double)isolate_cpu_nanos(isolate) / 1e9,
        .throttled_seconds = (double)app->governor.throttled_nanos / 1e9,
        .waited_seconds = (double)app->governor.waited_nanos / 1e9,
        .threads = __atomic_load_n(&isolate->thread_count, __ATOMIC_RELAXED),
        .open_files = (uint32_t)app->holdings.used[RESOURCE_DESCRIPTORS],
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
    children_close(&app->children);
    if (app->home) {
        disk_leave(&app->home->disk, app->temporary_directory);
        tenancy_vacate_home(app);
    }
    if (!app->is_stuck || !supervisor_adopt(app))
        app_free(app);
}

void app_free(struct app *app)
{
    if (app->isolate) {
        size_t held = app->isolate->memory_used + app->isolate->memory_slack;
        isolate_free(app->isolate);
        supervisor_note_freed(held);
    }
    if (app->tenancy) {
        accounts_leave(app);
        tenancy_leave(app);
    }
    ports_close(&app->ports);
    sandbox_close(&app->sandbox);
    arena_free(&app->arena);
    free(app);
}
