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

bool publish_file(int file, const char *from, const char *to, struct problem *problem)
{
    if (fsync(file) != 0 || rename(from, to) != 0)
        return problem_from_errno(problem, "write", to);
    char parent[PATH_MAX];
    int directory = open(dirname(format_path(parent, "%s", to)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return problem_from_errno(problem, "open", parent);
    bool synced = fsync(directory) == 0 || problem_from_errno(problem, "write", parent);
    close(directory);
    return synced;
}

bool replace_file(const char *path, const void *bytes, size_t length, mode_t mode, struct problem *problem)
{
    char draft[PATH_MAX];
    int file = open(format_path(draft, "%s.new", path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    if (file < 0)
        return problem_from_errno(problem, "create", draft);
    errno = ENOSPC; /* the cause of a short write */
    bool written = write(file, bytes, length) == (ssize_t)length ? publish_file(file, draft, path, problem)
                                                                 : problem_from_errno(problem, "write", draft);
    close(file);
    return written;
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
