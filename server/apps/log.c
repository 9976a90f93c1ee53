#include "server/apps/log.h"

#include "server/support/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BACKLOG_BYTES = 256 * 1024, PIECE_BYTES = 64 * 1024 };
static const double pause_seconds = 0.02;

static void write_if_due(struct app_log *log)
{
    if (log->writes == 0 && (!evtimer_pending(log->pause, NULL) || evbuffer_get_length(log->pending) >= PIECE_BYTES))
        log_flush(log);
}

static void on_pause_over(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    write_if_due(context);
}

bool log_open(struct app_log *log, struct server *server, const char *app_directory)
{
    *log = (struct app_log){ .server = server,
                             .directory = format_text("%s/logs", app_directory),
                             .pending = evbuffer_new(),
                             .pause = evtimer_new(server->base, on_pause_over, log) };
    return log->directory && log->pending && log->pause;
}

void log_close(struct app_log *log)
{
    waiters_wake(&log->waiters);
    event_dispose(log->pause);
    free(log->directory);
    if (log->pending)
        evbuffer_free(log->pending);
}

static char *file_path(char path[PATH_MAX], const struct app_log *log, bool newer)
{
    return format_path(path, "%s/%s", log->directory, newer ? "output.log" : "output.log.1");
}

static uint64_t file_size(const struct app_log *log, bool newer)
{
    char path[PATH_MAX];
    struct stat status;
    return stat(file_path(path, log, newer), &status) == 0 ? (uint64_t)status.st_size : 0;
}

static struct log_files *files_of(struct app_log *log)
{
    if (!log->files.known) {
        uint64_t newer = file_size(log, false);
        log->files = (struct log_files){ true, 0, newer, newer + file_size(log, true) };
    }
    return &log->files;
}

/* Writes as much of `data` as the newer file has room for. */
static bool write_some(struct app_log *log, struct evbuffer *data, struct problem *problem)
{
    struct log_files *files = files_of(log);
    uint64_t half = log->server->settings.log_size / 2;
    char path[PATH_MAX];
    char older_path[PATH_MAX];
    file_path(path, log, true);
    if (files->end - files->newer >= half) {
        if (rename(path, file_path(older_path, log, false)) != 0) {
            files->known = false;
            return problem_from_errno(problem, "rotate", path);
        }
        files->older = files->newer;
        files->newer = files->end;
    }
    if (files->end == files->newer && !make_directories(log->directory, problem))
        return false;
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return problem_from_errno(problem, "open", path);
    int written = evbuffer_write_atmost(data, file, (ev_ssize_t)(half - (files->end - files->newer)));
    if (written > 0)
        files->end += (uint64_t)written;
    else
        problem_from_errno(problem, "write", path);
    close(file);
    return written > 0;
}

struct log_write {
    struct job job;
    struct app_log *log;
    struct evbuffer *data;
    struct problem problem;
};

static void run_write(void *context)
{
    struct log_write *write = context;
    while (evbuffer_get_length(write->data) > 0 && write_some(write->log, write->data, &write->problem))
        continue;
}

static void finish_write(void *context)
{
    struct log_write *write = context;
    struct app_log *log = write->log;
    if (write->problem.status && !log->failing)
        server_log("output is being lost: %s", write->problem.detail);
    log->failing = write->problem.status != 0;
    evbuffer_free(write->data);
    free(write);
    log->writes--;
    timer_set(log->pause, pause_seconds);
    write_if_due(log);
    waiters_wake(&log->waiters);
}

void log_flush(struct app_log *log)
{
    if (evbuffer_get_length(log->pending) == 0)
        return;
    struct log_write *write = calloc(1, sizeof *write);
    if (!write || !(write->data = evbuffer_new())) {
        free(write);
        return;
    }
    write->job = (struct job){ .run = run_write, .done = finish_write, .context = write, .lane = &log->lane };
    write->log = log;
    evbuffer_add_buffer(write->data, log->pending);
    log->writes++;
    workers_submit(log->server->disk_workers, &write->job);
}

void log_append(struct app_log *log, struct evbuffer *data)
{
    evbuffer_add_buffer(log->pending, data);
    write_if_due(log);
}

bool log_is_backed_up(const struct app_log *log)
{
    return log->writes > 0 && evbuffer_get_length(log->pending) >= BACKLOG_BYTES;
}

void log_submit(struct app_log *log, struct job *job)
{
    log_flush(log);
    job->lane = &log->lane;
    workers_submit(log->server->disk_workers, job);
}

uint64_t log_end(struct app_log *log)
{
    return files_of(log)->end;
}

/* Reads from the one file that holds `position`. Returns 0 if that cannot be read. */
static size_t read_at(struct app_log *log, uint64_t position, char *bytes, size_t length)
{
    const struct log_files *files = files_of(log);
    bool newer = position >= files->newer;
    char path[PATH_MAX];
    int file = open(file_path(path, log, newer), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t count = pread(file, bytes, length, (off_t)(position - (newer ? files->newer : files->older)));
    close(file);
    return (size_t)GREATER(count, 0);
}

uint64_t log_find_tail(struct app_log *log, uint64_t lines)
{
    const struct log_files *files = files_of(log);
    char piece[PIECE_BYTES];
    uint64_t position = files->end;
    while (lines > 0 && position > files->older) {
        uint64_t in_file = position - (position > files->newer ? files->newer : files->older);
        size_t length = LESSER(in_file, sizeof piece);
        if (read_at(log, position - length, piece, length) != length)
            break;
        for (; length > 0; length--, position--)
            if (piece[length - 1] == '\n' && position != files->end && --lines == 0)
                break;
    }
    return position;
}

void log_read(struct app_log *log, uint64_t *position, struct evbuffer *into)
{
    const struct log_files *files = files_of(log);
    char piece[PIECE_BYTES];
    *position = GREATER(*position, files->older);
    size_t length = read_at(log, *position, piece, sizeof piece);
    evbuffer_add(into, piece, length);
    if (length > 0)
        *position += length;
    else
        *position = *position < files->newer ? files->newer : files->end;
}

bool log_erase(struct app_log *log, struct problem *problem)
{
    log->files.known = false;
    return remove_tree(log->directory, problem);
}
