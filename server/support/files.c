#include "server/support/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *format_path(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return path;
}

bool make_directories(const char *path, struct problem *problem)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    char prefix[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (mkdir(format_path(prefix, "%.*s", (int)(end - path), path), 0700) != 0 && errno != EEXIST)
            return problem_from_errno(problem, "make the directory", prefix);
    }
    return true;
}

bool remove_tree(const char *path, struct problem *problem)
{
    char *roots[] = { (char *)path, NULL };
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return problem_from_errno(problem, "remove", path);
    bool removed = true;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, 0700); /* an app may have made its directory read-only */
        else if (remove(entry->fts_path) != 0 && errno != ENOENT && removed)
            removed = problem_from_errno(problem, "remove", entry->fts_path);
    }
    fts_close(tree);
    return removed;
}

bool write_buffer(int file, struct evbuffer *data)
{
    while (evbuffer_get_length(data) > 0)
        if (evbuffer_write(data, file) < 0 && errno != EINTR)
            return false;
    return true;
}

bool flush_parent(const char *path, struct problem *problem)
{
    char parent[PATH_MAX];
    int directory = open(dirname(format_path(parent, "%s", path)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return problem_from_errno(problem, "open", parent);
    bool synced = fsync(directory) == 0 || problem_from_errno(problem, "write", parent);
    close(directory);
    return synced;
}

static bool file_holds(int directory, const char *name, const void *bytes, size_t length)
{
    int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    AUTO_FREE char *held = malloc(length + 1);
    bool is_same = held && pread(file, held, length + 1, 0) == (ssize_t)length && memcmp(held, bytes, length) == 0;
    close(file);
    return is_same;
}

bool put_file_at(int directory, const char *name, const void *bytes, size_t length, mode_t mode, bool flushes)
{
    if (file_holds(directory, name, bytes, length))
        return true;
    char draft[PATH_MAX];
    unlinkat(directory, format_path(draft, "%s" DRAFT_SUFFIX, name), 0);
    int file = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return false;
    errno = ENOSPC; /* the cause of a short write */
    bool is_put = write(file, bytes, length) == (ssize_t)length && (!flushes || fsync(file) == 0) &&
                  renameat(directory, draft, directory, name) == 0;
    int error = errno;
    close(file);
    if (!is_put)
        unlinkat(directory, draft, 0);
    errno = error;
    return is_put;
}

bool replace_file(const char *path, const void *bytes, size_t length, mode_t mode, struct problem *problem)
{
    return put_file_at(AT_FDCWD, path, bytes, length, mode, true) ? flush_parent(path, problem)
                                                                  : problem_from_errno(problem, "write", path);
}

char *read_whole_file(const char *path, size_t most, size_t *length, struct problem *problem)
{
    FILE *file = path ? fopen(path, "re") : stdin;
    const char *name = path ? path : "standard input";
    char *bytes = file ? malloc(most + 1) : NULL;
    *length = bytes ? fread(bytes, 1, most + 1, file) : 0;
    bool is_read = bytes && !ferror(file);
    if (!is_read)
        problem_from_errno(problem, "read", name);
    else if (*length > most)
        is_read = problem_set(problem, 413, "%s is larger than the limit of %zu KiB", name, most / KIB);
    if (file && path)
        fclose(file);
    if (is_read)
        bytes[*length] = '\0';
    else
        free(bytes);
    return is_read ? bytes : NULL;
}

char *read_first_line(const char *path, struct problem *problem)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        problem_from_errno(problem, "read", path);
        return NULL;
    }
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&line, &capacity, file);
    fclose(file);
    while (length > 0 && isspace((unsigned char)line[length - 1]))
        line[--length] = '\0';
    if (length > 0)
        return line;
    free(line);
    problem_set(problem, 500, "%s is empty", path);
    return NULL;
}
