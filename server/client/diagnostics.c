/* The commands that look into running apps. */
#include "server/client/commands.h"
#include "server/client/display.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* A file that is there stays as it is unless the whole report comes. */
static bool save_report(struct invocation *invocation, const char *path)
{
    char draft[PATH_MAX];
    int descriptor = mkostemp(format_path(draft, "%s.XXXXXX", path), O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        return problem_from_errno(&invocation->problem, "write", path) || invocation_fail(invocation, EXIT_USAGE);
    bool is_saved = invocation_call(invocation, (struct remote_request){ .stream = file });
    char size[SIZE_TEXT_BYTES];
    format_size((uint64_t)ftello(file), size);
    if (is_saved && (ferror(file) || fflush(file) != 0 || rename(draft, path) != 0))
        is_saved = problem_from_errno(&invocation->problem, "write", path) || invocation_fail(invocation, EXIT_USAGE);
    fclose(file);
    unlink(draft);
    if (is_saved)
        fprintf(stderr, "sunda: wrote %s to %s\n", size, path);
    return is_saved;
}

bool command_report(struct invocation *invocation)
{
    const char *path = invocation->output ? invocation->output : invocation->operand;
    const char *suffix = path ? strrchr(path, '.') : NULL;
    if (invocation->command->groups & PROFILE && suffix && strcasecmp(suffix, ".svg") == 0 &&
        !json_object_get(invocation->query, "format"))
        json_object_set_new(invocation->query, "format", json_string("svg"));
    if (!path || strcmp(path, "-") == 0)
        return invocation_call(invocation, (struct remote_request){ .stream = stdout });
    return save_report(invocation, path);
}

bool command_heapdump(struct invocation *invocation)
{
    char path[PATH_MAX];
    if (invocation->operand || invocation->output)
        return command_report(invocation);
    if (access(format_path(path, "%s.hprof", invocation->name), F_OK) != 0)
        return save_report(invocation, path);
    problem_set(&invocation->problem, 400, "%s exists; name a file to write or replace", path);
    return invocation_fail(invocation, EXIT_USAGE);
}

bool command_events(struct invocation *invocation)
{
    do {
        if (!invocation_call(invocation, (struct remote_request){ 0 }))
            return false;
        const json_t *events = json_object_get(invocation->response.document, "events"), *event;
        size_t index;
        if (invocation->json && (json_array_size(events) || !invocation->follow))
            fputs(invocation->response.text, stdout);
        json_array_foreach (events, index, event) {
            if (!invocation->json)
                printf("%s  %-13s  %s/%s: %s\n", text_of(event, "time"), text_of(event, "kind"),
                       text_of(event, "tenant"), text_of(event, "app"), text_of(event, "message"));
            json_object_set_new(invocation->query, "after", json_sprintf("%lld", integer_of(event, "id")));
        }
        json_object_set_new(invocation->query, "wait", json_string("true"));
        json_object_del(invocation->query, "limit");
    } while (invocation->follow && fflush(stdout) == 0);
    return true;
}

static double number_of(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

/* A counter that has fallen is a new isolate's. */
static double growth(const json_t *now, const json_t *before, const char *name)
{
    double change = number_of(now, name) - number_of(before, name);
    return change < 0 ? number_of(now, name) : change;
}

struct top_row {
    double cpu;
    json_t *cells;
};

static struct top_row make_top_row(const json_t *app, const json_t *before, double seconds)
{
    double cpu = growth(app, before, "cpu_seconds") / seconds, requests = growth(app, before, "requests");
    json_auto_t *used = size_cell(app, "memory_bytes"), *limit = size_cell(app, "memory_limit_bytes");
    return (struct top_row){
        cpu, json_pack("[sssooooooooo]", text_of(app, "tenant"), text_of(app, "name"), text_of(app, "state"),
                       json_sprintf("%.1f%%", cpu * 100),
                       json_sprintf("%.0f%%", growth(app, before, "throttled_seconds") / seconds * 100),
                       json_sprintf("%s/%s", json_string_value(used), json_string_value(limit)),
                       size_cell(app, "heap_bytes"),
                       json_sprintf("%.1f%%", growth(app, before, "pause_seconds") / seconds * 100),
                       cell_of(app, "threads"), cell_of(app, "open_files"), json_sprintf("%.0f", requests / seconds),
                       requests > 0 ? json_sprintf("%.1fms", growth(app, before, "latency_seconds") / requests * 1000)
                                    : json_string("-"))
    };
}

static int busiest_first(const void *one, const void *other)
{
    const struct top_row *first = one, *second = other;
    return (first->cpu < second->cpu) - (first->cpu > second->cpu);
}

static void print_top(const json_t *now, const json_t *before)
{
    const json_t *apps = json_object_get(now, "apps");
    json_auto_t *earlier = json_object();
    char key[PATH_MAX];
    size_t index;
    json_t *app;
    json_array_foreach (json_object_get(before, "apps"), index, app)
        json_object_set(earlier, format_path(key, "%s/%s", text_of(app, "tenant"), text_of(app, "name")), app);
    AUTO_FREE struct top_row *rows = calloc(json_array_size(apps) + 1, sizeof *rows);
    if (!rows)
        return;
    json_array_foreach (apps, index, app)
        rows[index] = make_top_row(
            app, json_object_get(earlier, format_path(key, "%s/%s", text_of(app, "tenant"), text_of(app, "name"))),
            growth(now, before, "clock_seconds"));
    qsort(rows, json_array_size(apps), sizeof *rows, busiest_first);
    json_t *table = json_pack("[[ssssssssssss]]", "TENANT", "NAME", "STATE", "CPU", "THROTTLED", "MEMORY", "HEAP", "GC",
                              "THREADS", "FILES", "REQ/S", "LATENCY");
    for (size_t i = 0; i < json_array_size(apps); i++)
        json_array_append_new(table, rows[i].cells);
    print_table(table);
}

bool command_top(struct invocation *invocation)
{
    if (invocation->json)
        return command_call(invocation);
    bool is_live = !invocation->once && isatty(STDOUT_FILENO);
    if (!invocation_call(invocation, (struct remote_request){ 0 }))
        return false;
    do {
        json_auto_t *before = json_incref(invocation->response.document);
        sleep(1);
        if (!invocation_call(invocation, (struct remote_request){ 0 }))
            return false;
        fputs(is_live ? "\033[H\033[2J" : "", stdout);
        print_top(invocation->response.document, before);
    } while (is_live);
    return true;
}
