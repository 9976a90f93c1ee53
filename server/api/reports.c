/* Thread dumps, histograms, heap dumps and profiles. Each is made by a thread of its own into a file with no name, so
 * the app never waits for the client, and nothing else waits for the app. */
#include "isolation/inspection.h"
#include "server/api/download.h"
#include "server/diagnostics/flame_graph.h"
#include "server/support/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MOST_FOR_TENANT = 3, MOST_FOR_SERVER = 24, USUAL_SECONDS = 10, MOST_SECONDS = 300 };
enum { DUMP_EXPANSION = 4 }; /* HPROF's references are twice as wide, and each object has a longer head */
#define TEXT "text/plain; charset=utf-8"

struct report {
    struct download download;
    LIST_ENTRY(report) link;
    const char *tenant;
    enum report_kind kind;
    double seconds;
    bool is_drawn;
    uint64_t disk_bytes; /* that it may need */
    struct inspection *inspection;
    pthread_t thread;
    _Atomic bool is_cancelled, is_made;
};

static FILE *open_scratch(struct call *call, uint64_t room)
{
    char path[PATH_MAX];
    struct statvfs disk;
    if (statvfs(format_path(path, "%s/tmp", call->server->state), &disk) == 0 && disk.f_bavail * disk.f_frsize < room) {
        char size[SIZE_TEXT_BYTES];
        format_size(room, size);
        problem_set(&call->problem, 507, "the dump may need %s, which the server's disk does not have free", size);
        return NULL;
    }
    int descriptor = mkostemp(format_path(path, "%s/tmp/report-XXXXXX", call->server->state), O_CLOEXEC);
    FILE *file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+") : NULL;
    if (!file)
        problem_from_errno(&call->problem, "make", path);
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

static bool is_written(struct call *call, FILE *file)
{
    return (fflush(file) == 0 && !ferror(file)) || problem_from_errno(&call->problem, "write", "the report");
}

/* Takes over `stacks`. */
static FILE *draw(struct call *call, FILE *stacks)
{
    const struct report *report = call->state;
    char title[3 * LABEL_BYTES];
    snprintf(title, sizeof title, "%s/%s: %s", call->tenant, call->name,
             report->kind == REPORT_WALL_PROFILE ? "elapsed time of all threads" : "CPU time");
    FILE *picture = open_scratch(call, 0);
    rewind(stacks);
    if (picture && (flame_graph_draw(stacks, title, picture) || problem_no_memory(&call->problem)))
        is_written(call, picture);
    fclose(stacks);
    return picture;
}

static void *make_report(void *context)
{
    struct call *call = context;
    struct report *report = call->state;
    struct isolation_error error;
    FILE *file = open_scratch(call, report->disk_bytes);
    if (!file)
        inspection_abandon(report->inspection);
    else if (!inspection_finish(report->inspection, report->kind, report->seconds, &report->is_cancelled, file, &error))
        problem_set(&call->problem, 409, "there is no report on %s/%s: %s", call->tenant, call->name, error.message);
    else if (is_written(call, file) && report->is_drawn)
        file = draw(call, file);
    if (file) {
        report->download.size = ftello(file);
        report->download.file = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
        if (report->download.file < 0 && !call->problem.status)
            problem_from_errno(&call->problem, "open", "the report");
        fclose(file);
    }
    report->is_made = true;
    wake(call->event);
    return NULL;
}

static void await_report(struct call *call)
{
    struct report *report = call->state;
    report->is_cancelled = !call->exchange;
    if (!report->is_made)
        return;
    pthread_join(report->thread, NULL);
    download_begin(call, report->is_drawn                   ? "image/svg+xml"
                         : report->kind == REPORT_HEAP_DUMP ? "application/octet-stream"
                                                            : TEXT);
}

static void end_report(struct call *call)
{
    struct report *report = call->state;
    LIST_REMOVE(report, link);
}

static bool has_room(struct call *call)
{
    size_t all = 0, own = 0;
    const struct report *other;
    LIST_FOREACH (other, &call->server->reports, link) {
        all++;
        own += strcmp(other->tenant, call->tenant) == 0;
    }
    return (own < MOST_FOR_TENANT && all < MOST_FOR_SERVER) ||
           problem_set(&call->problem, 429, "the %s has %zu dumps or profiles under way; try again when one is done",
                       own < MOST_FOR_TENANT ? "server" : "tenant", own < MOST_FOR_TENANT ? all : own);
}

/* A first version that hangs as it starts is worth looking into too. */
static struct app *find_app(struct call *call)
{
    const struct deployment *deployment = deployment_find(call->server, call->tenant, call->name, &call->problem);
    const struct instance *instance = deployment ? deployment_instance(deployment) : NULL;
    if (instance && instance_is_alive(instance))
        return instance->app;
    if (deployment)
        problem_set(&call->problem, 409, "%s is not running (%s); start it first", deployment->full_name,
                    app_state_names[deployment_state(deployment)]);
    return NULL;
}

static bool start_report(struct call *call, struct report *report)
{
    struct app *app = find_app(call);
    if (!app || !has_room(call))
        return false;
    struct app_figures figures;
    app_get_figures(app, &figures);
    if (report->kind == REPORT_HEAP_DUMP)
        report->disk_bytes = DUMP_EXPANSION * (figures.eden.used + figures.survivor.used + figures.old.used);
    report->download = (struct download){ .file = -1, .end = end_report };
    report->tenant = call->tenant;
    if (!(report->inspection = inspection_begin(app)))
        return problem_no_memory(&call->problem);
    if (pthread_create(&report->thread, NULL, make_report, call) != 0) {
        inspection_abandon(report->inspection);
        return problem_set(&call->problem, 503, "the server cannot start a thread for the report; try again");
    }
    pthread_setname_np(report->thread, "sunda-report");
    LIST_INSERT_HEAD(&call->server->reports, report, link);
    call->resume = await_report;
    return true;
}

/* False unless the parameter is absent or one of the two words. */
static bool read_choice(struct call *call, const char *name, const char *usual, const char *other, bool *is_other)
{
    const char *value = call_parameter(call, name);
    *is_other = value && strcasecmp(value, other) == 0;
    return !value || *is_other || strcasecmp(value, usual) == 0 ||
           problem_set(&call->problem, 400, "%s is \"%.200s\"; it must be %s or %s", name, value, usual, other);
}

static bool read_profile_options(struct call *call, struct report *report)
{
    const char *seconds = call_parameter(call, "seconds");
    bool is_wall = false;
    report->seconds = USUAL_SECONDS;
    if (seconds &&
        (!parse_seconds(seconds, &report->seconds) || report->seconds <= 0 || report->seconds > MOST_SECONDS))
        return problem_set(&call->problem, 400, "seconds is \"%.200s\"; it must be above 0 and at most %d", seconds,
                           MOST_SECONDS);
    bool is_valid = read_choice(call, "mode", "cpu", "wall", &is_wall) &&
                    read_choice(call, "format", "collapsed", "svg", &report->is_drawn);
    report->kind = is_wall ? REPORT_WALL_PROFILE : REPORT_CPU_PROFILE;
    return is_valid;
}

static void get_report(struct call *call, enum report_kind kind)
{
    if (!call_make_state(call, sizeof(struct report)))
        return;
    struct report *report = call->state;
    report->kind = kind;
    if ((kind == REPORT_CPU_PROFILE && !read_profile_options(call, report)) || !start_report(call, report))
        call_fail(call);
}

void api_dump_threads(struct call *call)
{
    get_report(call, REPORT_THREADS);
}

void api_count_objects(struct call *call)
{
    get_report(call, REPORT_HISTOGRAM);
}

void api_dump_heap(struct call *call)
{
    get_report(call, REPORT_HEAP_DUMP);
}

void api_profile(struct call *call)
{
    get_report(call, REPORT_CPU_PROFILE);
}
