#include "server/client/invocation.h"

#include "server/apps/spec.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <string.h>
#include <sys/stat.h>

static const char *tenant_of(const struct invocation *invocation)
{
    return invocation->tenant ? invocation->tenant : "default";
}

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static json_int_t integer_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static bool fail(struct invocation *invocation, enum exit_code code)
{
    invocation->exit_code = code;
    return false;
}

/* True for a 2xx response, and for one with the status `tolerated`. */
static bool send_request(struct invocation *invocation, const struct remote_request *request, int tolerated)
{
    const struct remote_response *response = &invocation->response;
    if (!remote_call(&invocation->remote, request, &invocation->response, &invocation->problem))
        return fail(invocation, EXIT_UNREACHABLE);
    if (response->status / 100 == 2 || response->status == tolerated)
        return true;
    if (invocation->json && response->text)
        fputs(response->text, stdout);
    if (*text_of(response->document, "detail"))
        problem_set(&invocation->problem, response->status, "%s", text_of(response->document, "detail"));
    else
        problem_set(&invocation->problem, response->status, "%s answered %d; is it Sunda's control plane?",
                    invocation->remote.url, response->status);
    return fail(invocation, EXIT_REFUSED);
}

static char *app_path(char path[PATH_MAX], const struct invocation *invocation, const char *suffix)
{
    return format_path(path, "/v1/tenants/%s/apps/%s%s", tenant_of(invocation), invocation->name, suffix);
}

/* Makes a command's last call, and shows the answer with `show` or as it came. */
static bool finish_with(struct invocation *invocation, const struct remote_request *request,
                        void (*show)(const json_t *answer))
{
    if (!send_request(invocation, request, 0))
        return false;
    if (invocation->json && invocation->response.text)
        fputs(invocation->response.text, stdout);
    else
        show(invocation->response.document);
    return true;
}

static bool call_app(struct invocation *invocation, const char *method, const char *suffix, const json_t *document,
                     void (*show)(const json_t *answer))
{
    char path[PATH_MAX];
    struct remote_request request = { method, app_path(path, invocation, suffix), .document = document };
    return finish_with(invocation, &request, show);
}

/* `rows` is an array of arrays of strings, and is taken over. */
static void print_table(json_t *rows)
{
    enum { MOST_COLUMNS = 12 };
    size_t widths[MOST_COLUMNS] = { 0 };
    size_t row_index;
    size_t column;
    const json_t *row;
    const json_t *cell;
    json_array_foreach (rows, row_index, row)
        json_array_foreach (row, column, cell)
            widths[column] = GREATER(widths[column], json_string_length(cell));
    json_array_foreach (rows, row_index, row)
        json_array_foreach (row, column, cell) {
            bool is_last = column + 1 == json_array_size(row);
            printf("%-*s%s", is_last ? 0 : (int)widths[column], json_string_value(cell), is_last ? "\n" : "  ");
        }
    json_decref(rows);
}

static json_t *limit_text(const json_t *app, const char *name)
{
    const json_t *limit = json_object_get(json_object_get(json_object_get(app, "spec"), "limits"), name);
    if (json_is_number(limit))
        return json_sprintf("%.15g", json_number_value(limit));
    return json_string(json_is_string(limit) ? json_string_value(limit) : "-");
}

static json_t *describe_row(const json_t *app)
{
    const json_t *usage = json_object_get(app, "usage");
    char memory[SIZE_TEXT_BYTES];
    format_size((uint64_t)integer_of(usage, "memory_bytes"), memory);
    json_auto_t *memory_limit = limit_text(app, "memory");
    const char *url = json_string_value(json_array_get(json_object_get(app, "urls"), 0));
    json_t *state = json_is_integer(json_object_get(app, "exit_code"))
                        ? json_sprintf("%s (%lld)", text_of(app, "state"), integer_of(app, "exit_code"))
                        : json_string(text_of(app, "state"));
    return json_pack("[ssooooooos]", text_of(app, "tenant"), text_of(app, "name"), state,
                     json_sprintf("%lld", integer_of(app, "version")),
                     json_sprintf("%s/%s", memory, json_string_value(memory_limit)),
                     json_sprintf("%.1fs", json_number_value(json_object_get(usage, "cpu_seconds"))),
                     limit_text(app, "cpu"), json_sprintf("%lld", integer_of(usage, "threads")),
                     json_sprintf("%lld", integer_of(app, "restarts")), url ? url : "-");
}

static void show_apps(const json_t *answer)
{
    json_t *rows = json_pack("[[ssssssssss]]", "TENANT", "NAME", "STATE", "VERSION", "MEMORY", "CPU-TIME", "CPU-LIMIT",
                             "THREADS", "RESTARTS", "URL");
    size_t index;
    const json_t *app;
    json_array_foreach (json_object_get(answer, "apps"), index, app)
        json_array_append_new(rows, describe_row(app));
    print_table(rows);
}

static void show_state(const json_t *app)
{
    char reason[1024];
    snprintf(reason, sizeof reason, "%s", text_of(app, "reason"));
    make_printable(reason);
    printf("%s/%s: version %lld, %s", text_of(app, "tenant"), text_of(app, "name"), integer_of(app, "version"),
           text_of(app, "state"));
    printf(*reason ? ": %s\n" : "%s\n", reason);
    size_t index;
    const json_t *item;
    if (strcmp(text_of(app, "state"), "running") == 0)
        json_array_foreach (json_object_get(app, "urls"), index, item)
            printf("  %s\n", json_string_value(item));
}

static void show_status(const json_t *app)
{
    show_state(app);
    json_t *rows = json_array();
    static const char *const parts[] = { "usage", "spec" };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *name;
        json_t *value;
        json_object_foreach (json_object_get(app, parts[i]), name, value) {
            AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
            json_array_append_new(rows, json_pack("[ss]", name, text));
        }
    }
    print_table(rows);
}

static void show_limits(const json_t *app)
{
    print_table(json_pack("[[ssss] [oooo]]", "MEMORY", "CPU", "THREADS", "OPEN-FILES", limit_text(app, "memory"),
                          limit_text(app, "cpu"), limit_text(app, "threads"), limit_text(app, "open_files")));
}

static void show_history(const json_t *answer)
{
    json_t *rows = json_pack("[[sss]]", "VERSION", "CREATED", "ARTIFACT");
    size_t index;
    const json_t *version;
    json_array_foreach (json_object_get(answer, "versions"), index, version) {
        json_t *number = json_sprintf("%lld%s", integer_of(version, "version"),
                                      json_is_true(json_object_get(version, "current")) ? " (current)" : "");
        json_array_append_new(rows, json_pack("[oss]", number, text_of(version, "created"),
                                              text_of(json_object_get(version, "spec"), "artifact")));
    }
    print_table(rows);
}

static void show_removal(const json_t *answer)
{
    printf("%s/%s: removed\n", text_of(answer, "tenant"), text_of(answer, "name"));
}

/* A new reference to the artifact's name, or NULL. */
static json_t *upload(struct invocation *invocation, const char *path)
{
    FILE *file = fopen(path, "re");
    struct stat status;
    bool uploaded = false;
    invocation->exit_code = EXIT_USAGE;
    if (!file || fstat(fileno(file), &status) != 0) {
        problem_from_errno(&invocation->problem, "read", path);
    } else if (!S_ISREG(status.st_mode)) {
        problem_set(&invocation->problem, 400, "%s is not a file; name a JAR", path);
    } else {
        invocation->exit_code = 0;
        struct remote_request request = { "POST", "/v1/artifacts", .upload = file,
                                          .upload_size = (uint64_t)status.st_size };
        uploaded = send_request(invocation, &request, 0);
        if (!uploaded && invocation->response.status == 400) {
            const char *detail = text_of(invocation->response.document, "detail");
            problem_set(&invocation->problem, 400, "%s: %.*s", path, (int)strcspn(detail, ";"), detail);
        }
    }
    if (file)
        fclose(file);
    return uploaded ? json_string(text_of(invocation->response.document, "artifact")) : NULL;
}

static bool upload_all(struct invocation *invocation)
{
    if (invocation->operand &&
        json_object_set_new(invocation->patch, "artifact", upload(invocation, invocation->operand)) != 0)
        return false;
    size_t index;
    const json_t *path;
    json_array_foreach (invocation->libraries, index, path)
        if (json_array_set_new(invocation->libraries, index, upload(invocation, json_string_value(path))) != 0)
            return false;
    if (invocation->libraries)
        json_object_set(invocation->patch, "classpath", invocation->libraries);
    return true;
}

static bool make_tenant_if_missing(struct invocation *invocation)
{
    char path[PATH_MAX];
    format_path(path, "/v1/tenants/%s", tenant_of(invocation));
    if (!send_request(invocation, &(struct remote_request){ "GET", .path = path }, 404))
        return false;
    if (invocation->response.status != 404)
        return true;
    if (!send_request(invocation, &(struct remote_request){ "PUT", .path = path }, 0))
        return false;
    fprintf(stderr, "sunda: created the tenant %s\n", tenant_of(invocation));
    return true;
}

bool command_deploy(struct invocation *invocation)
{
    char path[PATH_MAX];
    if (!upload_all(invocation) ||
        !send_request(invocation, &(struct remote_request){ "GET", .path = app_path(path, invocation, "") }, 404))
        return false;
    json_auto_t *spec = merge_patch(json_object_get(invocation->response.document, "spec"), invocation->patch);
    bool is_new = invocation->response.status == 404;
    if (is_new && !invocation->operand) {
        problem_set(&invocation->problem, 400, "%s is a new app, so name its JAR: sunda deploy %s APP.jar",
                    invocation->name, invocation->name);
        return fail(invocation, EXIT_USAGE);
    }
    return (!is_new || !invocation->tenant || make_tenant_if_missing(invocation)) &&
           call_app(invocation, "PUT", "", spec, show_state);
}

bool command_ps(struct invocation *invocation)
{
    char path[PATH_MAX] = "/v1/apps";
    if (invocation->tenant)
        format_path(path, "/v1/tenants/%s/apps", invocation->tenant);
    return finish_with(invocation, &(struct remote_request){ "GET", .path = path }, show_apps);
}

bool command_status(struct invocation *invocation)
{
    return call_app(invocation, "GET", "", NULL, show_status);
}

static bool read_number(struct invocation *invocation, const char *what, const char *text, uint64_t *number)
{
    if (parse_count(text, number))
        return true;
    problem_set(&invocation->problem, 400, "%s is \"%s\"; it must be a whole number", what, text);
    return fail(invocation, EXIT_USAGE);
}

bool command_logs(struct invocation *invocation)
{
    uint64_t lines;
    if (invocation->tail && !read_number(invocation, "--tail", invocation->tail, &lines))
        return false;
    char suffix[64];
    char path[PATH_MAX];
    snprintf(suffix, sizeof suffix, "/logs?follow=%s%s%s", invocation->follow ? "true" : "false",
             invocation->tail ? "&tail=" : "", invocation->tail ? invocation->tail : "");
    struct remote_request request = { "GET", app_path(path, invocation, suffix), .stream = stdout };
    return send_request(invocation, &request, 0);
}

bool command_limit(struct invocation *invocation)
{
    bool changes = json_object_size(invocation->patch) > 0;
    return call_app(invocation, changes ? "PATCH" : "GET", "", changes ? invocation->patch : NULL, show_limits);
}

bool command_stop_start_restart(struct invocation *invocation)
{
    char suffix[16];
    snprintf(suffix, sizeof suffix, "/%s", invocation->command);
    return call_app(invocation, "POST", suffix, NULL, show_state);
}

bool command_rollback(struct invocation *invocation)
{
    uint64_t version;
    if (invocation->operand && !read_number(invocation, "the version", invocation->operand, &version))
        return false;
    json_auto_t *document = invocation->operand ? json_pack("{sI}", "version", (json_int_t)version) : NULL;
    return call_app(invocation, "POST", "/rollback", document, show_state);
}

bool command_history(struct invocation *invocation)
{
    return call_app(invocation, "GET", "/versions", NULL, show_history);
}

bool command_wait(struct invocation *invocation)
{
    if (!call_app(invocation, "GET", "?wait=exit", NULL, show_state))
        return false;
    invocation->exit_code = (int)integer_of(invocation->response.document, "exit_code");
    return true;
}

bool command_rm(struct invocation *invocation)
{
    return call_app(invocation, "DELETE", invocation->purge ? "?purge=true" : "", NULL, show_removal);
}
