/* The commands that deploy, run and list apps. */
#include "server/apps/spec.h"
#include "server/client/commands.h"
#include "server/client/display.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { DEPLOY_ATTEMPTS = 20, INTERRUPTED_EXIT_CODE = 130 };

static json_t *limit_cell(const json_t *app, const char *name)
{
    return cell_of(json_object_get(json_object_get(app, "spec"), "limits"), name);
}

static json_t *app_row(const json_t *app)
{
    const json_t *usage = json_object_get(app, "usage");
    json_auto_t *memory = size_cell(usage, "memory_bytes"), *memory_limit = limit_cell(app, "memory");
    const char *url = json_string_value(json_array_get(json_object_get(app, "urls"), 0));
    json_t *state = json_is_integer(json_object_get(app, "exit_code"))
                        ? json_sprintf("%s (%lld)", text_of(app, "state"), integer_of(app, "exit_code"))
                        : cell_of(app, "state");
    return json_pack("[ssooooooos]", text_of(app, "tenant"), text_of(app, "name"), state, cell_of(app, "version"),
                     json_sprintf("%s/%s", json_string_value(memory), json_string_value(memory_limit)),
                     json_sprintf("%.1fs", json_number_value(json_object_get(usage, "cpu_seconds"))),
                     limit_cell(app, "cpu"), cell_of(usage, "threads"), cell_of(app, "restarts"), url ? url : "-");
}

void show_apps(const json_t *answer)
{
    print_list(answer, "apps", "TENANT NAME STATE VERSION MEMORY CPU-TIME CPU-LIMIT THREADS RESTARTS URL", app_row);
}

void show_state(const json_t *app)
{
    json_auto_t *reason = cell_of(app, "reason");
    printf("%s/%s: version %lld, %s", text_of(app, "tenant"), text_of(app, "name"), integer_of(app, "version"),
           text_of(app, "state"));
    printf(*text_of(app, "reason") ? ": %s\n" : "\n", json_string_value(reason));
    size_t index;
    const json_t *item;
    if (strcmp(text_of(app, "state"), "running") == 0)
        json_array_foreach (json_object_get(app, "urls"), index, item)
            printf("  %s\n", json_string_value(item));
}

void show_status(const json_t *app)
{
    show_state(app);
    json_t *rows = json_array();
    static const char *const parts[] = { "usage", "spec" };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        json_t *part = json_object_get(app, parts[i]), *value;
        const char *name;
        json_object_foreach (part, name, value)
            json_array_append_new(rows, json_pack("[so]", name, cell_of(part, name)));
    }
    print_table(rows);
}

void show_limits(const json_t *app)
{
    print_table(json_pack("[[sssss] [ooooo]]", "MEMORY", "CPU", "THREADS", "OPEN-FILES", "DISK",
                          limit_cell(app, "memory"), limit_cell(app, "cpu"), limit_cell(app, "threads"),
                          limit_cell(app, "open_files"), limit_cell(app, "disk")));
}

static json_t *version_row(const json_t *version)
{
    json_t *number = json_sprintf("%lld%s", integer_of(version, "version"),
                                  json_is_true(json_object_get(version, "current")) ? " (current)" : "");
    return json_pack("[oss]", number, text_of(version, "created"),
                     text_of(json_object_get(version, "spec"), "artifact"));
}

void show_history(const json_t *answer)
{
    print_list(answer, "versions", "VERSION CREATED ARTIFACT", version_row);
}

void show_removal(const json_t *answer)
{
    const char *tenant = text_of(answer, "tenant");
    printf("%s%s%s: removed\n", tenant, *tenant ? "/" : "", text_of(answer, "name"));
}

static bool upload_all(struct invocation *invocation, const char *jar)
{
    if (jar && json_object_set_new(invocation->patch, "artifact", invocation_upload_path(invocation, jar)) != 0)
        return false;
    size_t index;
    const json_t *path;
    json_array_foreach (invocation->libraries, index, path)
        if (json_array_set_new(invocation->libraries, index,
                               invocation_upload_path(invocation, json_string_value(path))) != 0)
            return false;
    if (invocation->libraries)
        json_object_set(invocation->patch, "classpath", invocation->libraries);
    return true;
}

/* It is refused with 412 if another deploy has come between the reading and the change. */
static bool try_deploy(struct invocation *invocation)
{
    if (!invocation_ask(invocation, "GET", APP_PATH, 404))
        return false;
    const struct remote_response *response = &invocation->response;
    json_auto_t *spec = merge_patch(json_object_get(response->document, "spec"), invocation->patch);
    bool is_new = response->status == 404;
    if (is_new && !invocation->operand) {
        problem_set(&invocation->problem, 400, "%s is a new app, so name its JAR: sunda deploy %s APP.jar",
                    invocation->name, invocation->name);
        return invocation_fail(invocation, EXIT_USAGE);
    }
    char condition[sizeof response->etag + 32];
    snprintf(condition, sizeof condition, "%s%s\r\n", response->etag[0] ? "If-Match: " : "If-None-Match: *",
             response->etag);
    if (is_new && invocation->tenant && !invocation_make_tenant_if_missing(invocation))
        return false;
    return invocation_finish(invocation, (struct remote_request){ .document = spec, .condition = condition });
}

bool command_deploy(struct invocation *invocation)
{
    if (!upload_all(invocation, invocation->operand))
        return false;
    for (int attempt = 1; !try_deploy(invocation); attempt++) {
        if (invocation->response.status != 412 || attempt == DEPLOY_ATTEMPTS)
            return false;
        invocation->exit_code = 0;
    }
    return true;
}

/* What a job takes from the app that it is named after. */
static json_t *borrow_spec(struct invocation *invocation)
{
    static const char *const fields[] = { "artifact", "classpath", "main_class", "java_options",
                                          "env",      "files",     "limits" };
    if (!invocation_ask(invocation, "GET", APP_PATH, 0))
        return NULL;
    json_t *spec = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_object_set(spec, fields[i],
                        json_object_get(json_object_get(invocation->response.document, "spec"), fields[i]));
    return spec;
}

struct job_watch {
    struct remote *remote;
    char removal_path[PATH_MAX];
    sigset_t signals;
    _Atomic bool is_interrupted;
};

/* The removal of the job ends whatever call is waiting for it. */
static void *await_interrupt(void *context)
{
    struct job_watch *watch = context;
    struct remote_response response = { 0 };
    sigwait(&watch->signals, &(int){ 0 });
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_sigmask(SIG_UNBLOCK, &watch->signals, NULL);
    watch->is_interrupted = true;
    remote_call(watch->remote, &(struct remote_request){ "DELETE", .path = watch->removal_path }, &response,
                &(struct problem){ 0 });
    remote_response_free(&response);
    return NULL;
}

static bool run_job(struct invocation *invocation, const json_t *spec, const struct job_watch *watch)
{
    char path[PATH_MAX], log_path[PATH_MAX];
    struct remote_request start = { "PUT", invocation_path(path, invocation, APP_PATH), .document = spec };
    struct remote_request follow = { "GET", invocation_path(log_path, invocation, APP_PATH "/logs?follow=true"),
                                     .stream = stdout };
    if (!invocation_send(invocation, &start, 0) || watch->is_interrupted || !invocation_send(invocation, &follow, 0) ||
        ferror(stdout) || watch->is_interrupted || !invocation_ask(invocation, "GET", APP_PATH "?wait=exit", 0))
        return false;
    invocation->exit_code = (int)integer_of(invocation->response.document, "exit_code");
    if (invocation->exit_code != 0)
        print_failure("sunda: the job", text_of(invocation->response.document, "reason"));
    return true;
}

bool command_exec(struct invocation *invocation)
{
    bool is_app = is_dns_label(invocation->name) && access(invocation->name, F_OK) != 0;
    json_auto_t *base = is_app ? borrow_spec(invocation) : json_object();
    if (!base || !upload_all(invocation, is_app ? NULL : invocation->name) ||
        (invocation->tenant && !invocation_make_tenant_if_missing(invocation)))
        return false;
    json_object_update_new(base, json_pack("{sb ss s[]}", "one_off", true, "restart", "never", "hosts"));
    json_auto_t *spec = merge_patch(base, invocation->patch);
    unsigned char random[6];
    char name[LABEL_BYTES] = "exec-";
    format_hex(random, (size_t)GREATER(getrandom(random, sizeof random, 0), 0), name + strlen(name));
    invocation->name = name;
    struct job_watch watch = { .remote = &invocation->remote };
    invocation_path(watch.removal_path, invocation, APP_PATH "?purge=true");
    sigemptyset(&watch.signals);
    sigaddset(&watch.signals, SIGINT);
    sigaddset(&watch.signals, SIGTERM);
    sigaddset(&watch.signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &watch.signals, NULL);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, await_interrupt, &watch) != 0)
        return problem_set(&invocation->problem, 500, "cannot start a thread") ||
               invocation_fail(invocation, EXIT_USAGE);
    bool has_run = run_job(invocation, spec, &watch);
    pthread_cancel(watcher);
    pthread_join(watcher, NULL);
    struct invocation outcome = *invocation;
    if (watch.is_interrupted || ferror(stdout)) {
        problem_set(&outcome.problem, 400, "interrupted; the job is stopped");
        outcome.exit_code = INTERRUPTED_EXIT_CODE;
    }
    invocation_send(invocation, &(struct remote_request){ "DELETE", .path = watch.removal_path }, 404);
    invocation->problem = outcome.problem;
    invocation->exit_code = outcome.exit_code;
    invocation->name = NULL;
    return has_run;
}

bool command_logs(struct invocation *invocation)
{
    if (invocation->follow)
        json_object_set_new(invocation->query, "follow", json_string("true"));
    return invocation_call(invocation, (struct remote_request){ .stream = stdout });
}

bool command_limit(struct invocation *invocation)
{
    struct remote_request change = { "PATCH", .document = invocation->patch };
    return json_object_size(invocation->patch) > 0 ? invocation_finish(invocation, change) : command_call(invocation);
}

bool command_rollback(struct invocation *invocation)
{
    uint64_t version = 0;
    if (invocation->operand && !parse_count(invocation->operand, &version)) {
        problem_set(&invocation->problem, 400, "the version is \"%s\"; it must be a whole number", invocation->operand);
        return invocation_fail(invocation, EXIT_USAGE);
    }
    json_auto_t *document = invocation->operand ? json_pack("{sI}", "version", (json_int_t)version) : NULL;
    return invocation_finish(invocation, (struct remote_request){ .document = document });
}

bool command_wait(struct invocation *invocation)
{
    if (!command_call(invocation))
        return false;
    invocation->exit_code = (int)integer_of(invocation->response.document, "exit_code");
    return true;
}
