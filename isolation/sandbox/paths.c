/* A real path is absolute and has no link, "." or "..". It is judged by its text, and then opened in a way that fails
 * on any link, so that swapping one in gains nothing. */
#include "isolation/sandbox/paths.h"
#include "isolation/sandbox/refusals.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static bool fail(int error)
{
    errno = error;
    return false;
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static bool permits(const struct sandbox *sandbox, const char *real, enum file_access needed, bool is_opening)
{
    for (size_t i = 0; i < sandbox->places.count; i++) {
        const struct place *place = &sandbox->places.items[i];
        if ((place->access >= needed || (is_opening && place->is_shared)) && is_within(real, place->path))
            return true;
        if (needed == FILE_VISIBLE && is_within(place->path, real))
            return true;
    }
    return fail(REFUSED_FILE);
}

static int open_real(const char *real, int flags, mode_t mode)
{
    struct open_how how = { .flags = (unsigned)flags, .mode = mode, .resolve = RESOLVE_NO_SYMLINKS };
    return (int)syscall(SYS_openat2, AT_FDCWD, real, &how, sizeof how);
}

static bool read_link(int folder, const char *name, char target[PATH_MAX])
{
    ssize_t length = readlinkat(folder, name, target, PATH_MAX - 1);
    if (length >= 0)
        target[length] = '\0';
    return length >= 0;
}

static bool locate_descriptor(int descriptor, char real[PATH_MAX])
{
    char link[40];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", descriptor);
    return descriptor == AT_FDCWD ? getcwd(real, PATH_MAX) != NULL : read_link(AT_FDCWD, link, real);
}

static bool append(char path[PATH_MAX], const char *name)
{
    size_t length = strcmp(path, "/") == 0 ? 0 : strlen(path), room = PATH_MAX - length;
    return (size_t)snprintf(path + length, room, "/%s", name) < room || fail(ENAMETOOLONG);
}

static void go_up(char *real)
{
    char *slash = strrchr(real, '/');
    slash[slash == real] = '\0';
}

/* The kind of file, and a link's target. Zero on failure. */
static mode_t examine(const char *real, char target[PATH_MAX])
{
    int file = open_real(real, O_PATH | O_NOFOLLOW | O_CLOEXEC, 0);
    if (file < 0)
        return 0;
    struct stat status;
    bool is_known = fstat(file, &status) == 0 && (!S_ISLNK(status.st_mode) || read_link(file, "", target));
    close(file);
    return is_known ? status.st_mode : 0;
}

static bool keep_place(struct sandbox *sandbox, struct place place)
{
    place.path = arena_text(&sandbox->arena, place.path, strlen(place.path));
    return (place.path && VECTOR_PUSH(&sandbox->places, place)) || fail(ENOMEM);
}

struct walk {
    const struct sandbox *judge; /* stops the walk before what it hides */
    struct sandbox *recorder;    /* or else this is given each link */
    bool follows_last;
};

/* Moves `real` along the path. Its last part need not exist. */
static bool follow(struct walk walk, char real[PATH_MAX], const char *path)
{
    char rest[PATH_MAX], target[PATH_MAX], *next = rest;
    if ((size_t)snprintf(rest, sizeof rest, "%s", path) >= sizeof rest)
        return fail(ENAMETOOLONG);
    for (unsigned links = 0; next;) {
        const char *name = strsep(&next, "/");
        if (strcmp(name, "..") == 0)
            go_up(real);
        if (strspn(name, ".") == strlen(name) && strlen(name) <= 2)
            continue;
        if (!append(real, name) || (walk.judge && !permits(walk.judge, real, FILE_VISIBLE, false)))
            return false;
        if (!next && !walk.follows_last)
            break;
        mode_t kind = examine(real, target);
        if (!kind)
            return !next && errno == ENOENT;
        if (S_ISDIR(kind))
            continue;
        if (!S_ISLNK(kind))
            return !next || fail(ENOTDIR);
        if (++links > MOST_LINKS)
            return fail(ELOOP);
        if ((next && !append(target, next)) ||
            (walk.recorder && !keep_place(walk.recorder, (struct place){ real, FILE_VISIBLE, false })))
            return false;
        go_up(real);
        if (*target == '/')
            real[1] = '\0';
        next = memcpy(rest, target, strlen(target) + 1);
    }
    return true;
}

static bool may_be_real(const char *path)
{
    for (const char *name = path + (*path == '/');; name++) {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") == length)
            return false;
        name += length;
        if (!*name)
            return true;
    }
}

int paths_open(int folder, const char *path, int flags, mode_t mode, enum file_access needed)
{
    const struct sandbox *sandbox = sandbox_current();
    if (!sandbox || !*path)
        return openat(folder, path, flags, mode);
    char real[PATH_MAX];
    strcpy(real, "/");
    if (*path != '/' && !(locate_descriptor(folder, real) && (*real == '/' || fail(ENOTDIR))))
        return -1;
    size_t start = strlen(real);
    bool is_opening = !(flags & O_PATH);
    if (may_be_real(path) && append(real, path + (*path == '/')) && permits(sandbox, real, needed, is_opening)) {
        int file = open_real(real, flags, mode);
        if (file >= 0 || errno != ELOOP)
            return file;
    }
    real[start] = '\0';
    bool follows_last = !(flags & O_NOFOLLOW) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    return follow((struct walk){ .judge = sandbox, .follows_last = follows_last }, real, path) &&
                   permits(sandbox, real, needed, is_opening)
               ? open_real(real, flags, mode)
               : -1;
}

bool paths_may_change(int descriptor)
{
    const struct sandbox *sandbox = sandbox_current();
    char real[PATH_MAX];
    return !sandbox || (locate_descriptor(descriptor, real) && permits(sandbox, real, FILE_WRITABLE, false));
}

static bool exists(const char *real)
{
    int file = open_real(real, O_PATH | O_CLOEXEC, 0);
    return file >= 0 && close(file) == 0;
}

bool paths_add_place(struct sandbox *sandbox, struct place place)
{
    char real[PATH_MAX];
    bool is_real = may_be_real(place.path);
    if (is_real && exists(place.path))
        return keep_place(sandbox, place);
    if (is_real && errno != ELOOP)
        return errno != ENOMEM;
    strcpy(real, "/");
    if (!follow((struct walk){ .recorder = sandbox, .follows_last = true }, real, place.path) || !exists(real))
        return errno != ENOMEM;
    place.path = real;
    return keep_place(sandbox, place);
}
