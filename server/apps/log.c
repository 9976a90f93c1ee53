#include "server/apps/log.h"

#include "server/support/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BACKLOG_BYTES = 256 * 1024, KEPT_PLACES = 32 };
static const double pause_seconds = 0.02;

int64_t log_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void log_format_stamp(char stamp[LOG_STAMP_BYTES], int64_t time)
{
    static _Thread_local struct {
        int64_t second;
        char text[TIME_TEXT_BYTES];
    } last;
    if (last.second != time / 1000 || !last.text[0])
        format_time(last.second = time / 1000, last.text);
    char rest[] = {
        '.', (char)('0' + time / 100 % 10), (char)('0' + time / 10 % 10), (char)('0' + time % 10), 'Z', ' '
    };
    memcpy(mempcpy(stamp, last.text, LOG_STAMP_BYTES - sizeof rest), rest, sizeof rest);
}

bool log_is_stamp(const char stamp[LOG_STAMP_BYTES])
{
    static const char form[] = "0000-00-00T00:00:00.000Z ";
    for (size_t i = 0; i < LOG_STAMP_BYTES; i++)
        if (form[i] == '0' ? !isdigit((unsigned char)stamp[i]) : stamp[i] != form[i])
            return false;
    return true;
}

static void write_if_due(struct app_log *log)
{
    if (log->writes == 0 &&
        (!evtimer_pending(log->pause, NULL) || evbuffer_get_length(log->pending) >= LOG_PIECE_BYTES))
        log_flush(log);
}

static void on_pause_over(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    write_if_due(context);
}

static bool open_pair(struct app_log *log, struct server *server, char *directory, const char *name, struct lane *lane)
{
    *log = (struct app_log){ .server = server,
                             .directory = directory,
                             .name = name,
                             .lane = lane,
                             .pending = evbuffer_new(),
                             .pause = evtimer_new(server->base, on_pause_over, log) };
    return log->directory && log->pending && log->pause;
}

static void close_pair(struct app_log *log)
{
    waiters_wake(&log->waiters);
    event_dispose(log->pause);
    if (log->pending)
        evbuffer_free(log->pending);
}

bool log_open(struct app_log *log, struct server *server, const char *app_directory)
{
    return open_pair(log, server, format_text("%s/logs", app_directory), "output", &log->own_lane);
}

void log_close(struct app_log *log)
{
    if (log->requests)
        close_pair(log->requests);
    free(log->requests);
    close_pair(log);
    free(log->directory);
}

struct app_log *log_of_requests(struct app_log *output)
{
    struct app_log *log = output->requests ? NULL : malloc(sizeof *log);
    if (log && open_pair(log, output->server, output->directory, "access", output->lane)) {
        output->requests = log;
    } else if (log) {
        close_pair(log);
        free(log);
    }
    return output->requests;
}

static char *file_path(char path[PATH_MAX], const struct app_log *log, bool newer)
{
    return format_path(path, "%s/%s.log%s", log->directory, log->name, newer ? "" : ".1");
}

static uint64_t file_size(const struct app_log *log, bool newer)
{
    char path[PATH_MAX];
    struct stat status;
    return stat(file_path(path, log, newer), &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Reads from the one file that holds `position`. Returns 0 if that cannot be read. */
static size_t read_at(const struct app_log *log, uint64_t position, char *bytes, size_t length)
{
    const struct log_files *files = &log->files;
    bool newer = position >= files->newer;
    char path[PATH_MAX];
    int file = open(file_path(path, log, newer), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t count = pread(file, bytes, length, (off_t)(position - (newer ? files->newer : files->older)));
    close(file);
    return (size_t)GREATER(count, 0);
}

static struct log_files *files_of(struct app_log *log)
{
    if (!log->files.known) {
        uint64_t newer = file_size(log, false);
        log->files = (struct log_files){ .known = true, .newer = newer, .end = newer + file_size(log, true) };
        char last;
        log->files.ends_in_line = log->files.end > 0 && read_at(log, log->files.end - 1, &last, 1) == 1 && last != '\n';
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
    /* The last run of the server left a line open, and a stamp must begin one. */
    if (files_of(write->log)->ends_in_line)
        evbuffer_prepend(write->data, "\n", 1);
    write->log->files.ends_in_line = false;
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
    write->job = (struct job){ .run = run_write, .done = finish_write, .context = write, .lane = log->lane };
    write->log = log;
    evbuffer_add_buffer(write->data, log->pending);
    log->writes++;
    workers_submit(log->server->disk_workers, &write->job);
}

void log_append(struct app_log *log, struct evbuffer *data)
{
    char stamp[LOG_STAMP_BYTES];
    log_format_stamp(stamp, log_now());
    size_t length = evbuffer_get_length(data);
    const char *line = (const char *)evbuffer_pullup(data, -1);
    for (const char *end = line + length, *next; line && line < end; line = next) {
        if (!log->is_in_line)
            evbuffer_add(log->pending, stamp, sizeof stamp);
        const char *line_end = memchr(line, '\n', (size_t)(end - line));
        log->is_in_line = !line_end;
        next = line_end ? line_end + 1 : end;
        evbuffer_add(log->pending, line, (size_t)(next - line));
    }
    evbuffer_drain(data, length);
    write_if_due(log);
}

void log_append_stamped(struct app_log *log, struct evbuffer *lines)
{
    evbuffer_add_buffer(log->pending, lines);
    write_if_due(log);
}

bool log_is_backed_up(const struct app_log *log)
{
    return log->writes > 0 && evbuffer_get_length(log->pending) >= BACKLOG_BYTES;
}

void log_submit(struct app_log *log, struct job *job)
{
    log_flush(log);
    if (log->requests)
        log_flush(log->requests);
    job->lane = log->lane;
    workers_submit(log->server->disk_workers, job);
}

uint64_t log_end(struct app_log *log)
{
    return files_of(log)->end;
}

/* The first line that starts at or after `position`, or the end. */
static uint64_t find_line(const struct app_log *log, uint64_t position)
{
    char piece[4096];
    for (size_t length; position > log->files.older && (length = read_at(log, position - 1, piece, sizeof piece));
         position += length) {
        const char *line_end = memchr(piece, '\n', length);
        if (line_end)
            return position + (uint64_t)(line_end - piece);
    }
    return LESSER(position, log->files.end);
}

uint64_t log_find_time(struct app_log *log, int64_t time)
{
    char wanted[LOG_STAMP_BYTES];
    log_format_stamp(wanted, time);
    uint64_t low = files_of(log)->older, high = log->files.end;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2, line = find_line(log, middle);
        char stamp[LOG_STAMP_BYTES] = "";
        size_t length = read_at(log, line, stamp, sizeof stamp);
        read_at(log, line + length, stamp + length, sizeof stamp - length); /* it may go on in the newer file */
        if (line < log->files.end && (!log_is_stamp(stamp) || memcmp(stamp, wanted, sizeof stamp) < 0))
            low = line + 1;
        else
            high = middle;
    }
    return find_line(log, low);
}

uint64_t log_find_tail(struct app_log *log, uint64_t lines)
{
    const struct log_files *files = files_of(log);
    char piece[LOG_PIECE_BYTES];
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

size_t log_read(struct app_log *log, uint64_t *position, char piece[LOG_PIECE_BYTES])
{
    const struct log_files *files = files_of(log);
    *position = GREATER(*position, files->older);
    size_t length = read_at(log, *position, piece, LOG_PIECE_BYTES);
    if (length == 0) {
        *position = *position < files->newer ? files->newer : files->end;
        return 0;
    }
    if (*position + length == files->newer)
        length += read_at(log, files->newer, piece + length, LOG_PIECE_BYTES - length);
    /* Rotation cuts anywhere, even through a stamp, so what is left of that line is passed over. */
    bool is_cut = *position == files->older && (length < LOG_STAMP_BYTES || !log_is_stamp(piece));
    const char *line_end = is_cut ? memchr(piece, '\n', length) : NULL;
    size_t skipped = line_end ? (size_t)(line_end + 1 - piece) : 0;
    memmove(piece, piece + skipped, length - skipped);
    *position += skipped;
    return length - skipped;
}

/* Apps share these places by the hash of their names, so failed deploys cannot fill the disk. */
static char *kept_path(char path[PATH_MAX], const struct server *server, const char *tenant, const char *name,
                       bool only_place)
{
    uint32_t place = (hash_text(tenant) * 31 + hash_text(name)) % KEPT_PLACES;
    return format_path(path, only_place ? "%s/tmp/failed/%u" : "%s/tmp/failed/%u/%s.%s", server->state, place, tenant,
                       name);
}

void log_keep(struct app_log *log, const char *tenant, const char *name, bool has_failed)
{
    char directory[PATH_MAX], path[PATH_MAX];
    struct problem problem;
    has_failed = has_failed && access(log->directory, F_OK) == 0;
    if (remove_tree(kept_path(path, log->server, tenant, name, has_failed), &problem) && has_failed &&
        make_directories(kept_path(directory, log->server, tenant, name, false), &problem))
        rename(log->directory, format_path(path, "%s/logs", directory));
}

bool log_open_kept(struct app_log *log, struct server *server, const char *tenant, const char *name)
{
    char directory[PATH_MAX];
    if (access(kept_path(directory, server, tenant, name, false), F_OK) != 0)
        return false;
    if (log_open(log, server, directory))
        return true;
    log_close(log);
    return false;
}

bool log_erase(struct app_log *log, struct problem *problem)
{
    log->files.known = false;
    if (log->requests)
        log->requests->files.known = false;
    return remove_tree(log->directory, problem);
}
