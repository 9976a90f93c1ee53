#include "config.h"

#include "server/apps/crashes.h"

#include "server/apps/deployment.h"
#include "server/diagnostics/events.h"
#include "server/support/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { KEPT_REPORTS = 50, CRASHES_TO_HOLD_BACK = 2, REMEMBERED_SECONDS = 3600 };

/* The process is dying, so this takes no lock and no memory. The link tells the next start that there is news. */
static int open_report(void *context, const char *app)
{
    const struct server *server = context;
    char name[NAME_MAX], path[PATH_MAX], link[PATH_MAX], line[PATH_MAX + 2 * NAME_MAX];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(name, sizeof name, "%ld%03ld.%s.txt", now.tv_sec, now.tv_nsec / 1000000, app ? app : "server");
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '.';
    int file = open(format_path(path, "%s/crashes/%s", server->state, name), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    (void)!symlink(name, format_path(link, "%s/crashes/unread", server->state));
    int length =
        snprintf(line, sizeof line, "Sunda " PACKAGE_VERSION " has crashed, on a thread of %s%s. The report is %s\n",
                 app ? "the app " : "its own", app ? app : "", path);
    (void)!write(STDERR_FILENO, line, (size_t)length);
    (void)!write(file, line, (size_t)length);
    return file;
}

static int is_report(const struct dirent *entry)
{
    return entry->d_name[0] >= '0' && entry->d_name[0] <= '9' && strchr(entry->d_name, '.');
}

/* Removes the oldest, and counts those since `since` whose name ends with `ending`. */
static int count_reports(const char *directory, const char *ending, int64_t since)
{
    struct dirent **entries;
    int total = scandir(directory, &entries, is_report, alphasort), count = 0;
    for (int i = 0; i < total; i++) {
        char path[PATH_MAX], *rest;
        count += strtoll(entries[i]->d_name, &rest, 10) / 1000 >= since && strcmp(rest, ending) == 0;
        if (i < total - KEPT_REPORTS)
            unlink(format_path(path, "%s/%s", directory, entries[i]->d_name));
        free(entries[i]);
    }
    if (total >= 0)
        free((void *)entries);
    return count;
}

static void review_report(struct server *server, const char *directory, const char *name)
{
    char tenant[LABEL_BYTES], app[LABEL_BYTES];
    server_log("the last run crashed; the report is %s/%s", directory, name);
    struct deployment *deployment = sscanf(name, "%*[0-9].%63[^.].%63[^.].txt", tenant, app) == 2
                                        ? deployment_find(server, tenant, app, NULL)
                                        : NULL;
    int64_t since = deployment ? deployment->history.items[deployment->history.count - 1].created : 0;
    int count = count_reports(directory, strchrnul(name, '.'), GREATER(since, time(NULL) - REMEMBERED_SECONDS));
    if (!deployment || count < CRASHES_TO_HOLD_BACK)
        return;
    deployment->has_ended = deployment->ending_is_unsaved = true;
    deployment->ending = (struct ending){ .exit_code = 1, .failed = true, .is_held_back = true };
    snprintf(deployment->ending.reason, sizeof deployment->ending.reason,
             "is held back, as it has crashed the server %d times within an hour; the last report is crashes/%.200s. "
             "Deploy a mended version, or start it again",
             count, name);
    events_add(deployment, EVENT_FAILED, "%s", deployment->ending.reason);
}

bool crashes_review(struct server *server, struct problem *problem)
{
    char directory[PATH_MAX], link[PATH_MAX], name[NAME_MAX + 1] = "";
    if (!make_directories(format_path(directory, "%s/crashes", server->state), problem))
        return false;
    if (readlink(format_path(link, "%s/unread", directory), name, NAME_MAX) > 0)
        review_report(server, directory, name);
    unlink(link);
    return isolation_report_crashes(open_report, server) || problem_set(problem, 500, "cannot start threads");
}
