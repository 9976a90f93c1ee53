#include "isolation/sandbox/files.h"
#include "isolation/sandbox/refusals.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool is_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static struct held_file name_descriptor(int descriptor)
{
    struct held_file file = { descriptor, "" };
    snprintf(file.name, sizeof file.name, "/proc/thread-self/fd/%d", descriptor);
    return file;
}

/* By where the kernel says that the file is, so links and ".." have no bearing. */
static bool permits(int descriptor, enum file_access needed, bool is_opening)
{
    const struct sandbox *sandbox = sandbox_current();
    if (!sandbox)
        return true;
    char path[PATH_MAX];
    ssize_t length = readlink(name_descriptor(descriptor).name, path, sizeof path - 1);
    if (length <= 0)
        return false;
    path[length] = '\0';
    for (size_t i = 0; i < sandbox->places.count; i++) {
        const struct place *place = &sandbox->places.items[i];
        if ((place->access >= needed || (is_opening && place->is_shared)) && is_within(path, place->path))
            return true;
        if (needed == FILE_VISIBLE && is_within(place->path, path))
            return true;
    }
    return false;
}

static int admit(int descriptor, enum file_access needed, bool is_opening)
{
    if (descriptor < 0 || permits(descriptor, needed, is_opening))
        return descriptor;
    close(descriptor);
    return refuse_call(REFUSED_FILE);
}

struct held_file files_hold(int folder, const char *path, int flags, enum file_access needed)
{
    int found = openat(folder, path, O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
    return name_descriptor(admit(found, needed, false));
}

void files_release(const struct held_file *file)
{
    int error = errno;
    if (file->descriptor >= 0)
        close(file->descriptor);
    errno = error;
}

static bool is_refused(int folder, const char *path, int flags, enum file_access needed)
{
    HELD file = files_hold(folder, path, flags, needed);
    if (file.descriptor >= 0 || errno != ENOENT)
        return file.descriptor < 0 && errno == REFUSED_FILE;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    HELD parent = files_hold(folder, dirname(copy), 0, needed);
    return parent.descriptor < 0 && errno == REFUSED_FILE;
}

/* Passes on a call's result. If the kernel's wall was the cause of a failure, the error becomes the rule's. */
static int explain(int result, int folder, const char *path, int flags, enum file_access needed)
{
    int error = errno;
    if (result < 0 && (error == EACCES || error == EXDEV))
        errno = is_refused(folder, path, flags, needed) ? REFUSED_FILE : error;
    return result;
}

static int explain_change(int result, int folder, const char *path)
{
    return explain(result, folder, path, AT_SYMLINK_NOFOLLOW, FILE_WRITABLE);
}

int files_open(int folder, const char *path, int flags, mode_t mode)
{
    if (!sandbox_current())
        return openat(folder, path, flags, mode);
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    struct open_how how = { .flags = (unsigned)flags,
                            .mode = creates ? mode & ALLPERMS & ~(mode_t)(S_ISUID | S_ISGID) : 0,
                            .resolve = RESOLVE_NO_MAGICLINKS };
    enum file_access needed = (flags & O_ACCMODE) == O_RDONLY ? FILE_READABLE : FILE_WRITABLE;
    int descriptor = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    if (descriptor < 0 && errno == ELOOP && !(flags & O_NOFOLLOW)) /* a real loop, or else one of /proc's links */
        return faccessat(folder, path, F_OK, 0) == 0 ? refuse_call(REFUSED_FILE) : -1;
    return admit(explain(descriptor, folder, path, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0, needed), needed, true);
}

/* Returns `call`, in which `file` is the held file, or else -1. */
#define RETURN_ON_HELD(folder, path, flags, needed, call) \
    HELD file = files_hold(folder, path, flags, needed);  \
    return file.descriptor < 0 ? -1 : (call)

/* Looking */

static int app_statx(int folder, const char *path, int flags, unsigned mask, struct statx *status)
{
    if (!*path)
        return statx(folder, path, flags, mask, status);
    RETURN_ON_HELD(folder, path, flags, FILE_VISIBLE, statx(file.descriptor, "", flags | AT_EMPTY_PATH, mask, status));
}

static int app_fstatat(int folder, const char *path, struct stat *status, int flags)
{
    RETURN_ON_HELD(folder, path, flags, FILE_VISIBLE, fstat(file.descriptor, status));
}

static int app_stat(const char *path, struct stat *status)
{
    return app_fstatat(AT_FDCWD, path, status, 0);
}

static int app_lstat(const char *path, struct stat *status)
{
    return app_fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

/* A JDK that was built against an older C library has these two. */
static int app_xstat(int version UNUSED, const char *path, struct stat *status)
{
    return app_stat(path, status);
}

static int app_lxstat(int version UNUSED, const char *path, struct stat *status)
{
    return app_lstat(path, status);
}

static int app_access(const char *path, int mode)
{
    enum file_access needed = mode & W_OK ? FILE_WRITABLE : mode & R_OK ? FILE_READABLE : FILE_VISIBLE;
    RETURN_ON_HELD(AT_FDCWD, path, 0, needed, access(file.name, mode));
}

static int app_statvfs(const char *path, struct statvfs *status)
{
    RETURN_ON_HELD(AT_FDCWD, path, 0, FILE_VISIBLE, fstatvfs(file.descriptor, status));
}

static long app_pathconf(const char *path, int name)
{
    RETURN_ON_HELD(AT_FDCWD, path, 0, FILE_VISIBLE, fpathconf(file.descriptor, name));
}

static ssize_t app_readlink(const char *path, char *target, size_t size)
{
    HELD file = files_hold(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, FILE_VISIBLE);
    if (file.descriptor < 0)
        return -1;
    ssize_t length = readlinkat(file.descriptor, "", target, size);
    if (length < 0 && errno == ENOENT)
        errno = EINVAL; /* it is there, and so is not a link */
    return length;
}

/* File.getCanonicalPath must work on any path, and goes on after EACCES alone. */
static char *app_realpath(const char *path, char *real)
{
    HELD file = files_hold(AT_FDCWD, path, 0, FILE_VISIBLE);
    if (file.descriptor < 0 && errno == REFUSED_FILE)
        errno = EACCES;
    return file.descriptor < 0 ? NULL : realpath(file.name, real);
}

static int app_inotify_add_watch(int watcher, const char *path, uint32_t events)
{
    RETURN_ON_HELD(AT_FDCWD, path, 0, FILE_READABLE, inotify_add_watch(watcher, file.name, events));
}

/* Changing attributes */

static bool may_change(int descriptor)
{
    return permits(descriptor, FILE_WRITABLE, false) || refuse_call(REFUSED_FILE) == 0;
}

static bool may_have_mode(mode_t mode)
{
    return !(mode & (S_ISUID | S_ISGID)) || !sandbox_current() || refuse_call(REFUSED_SET_ID) == 0;
}

static int app_fchmodat(int folder, const char *path, mode_t mode, int flags)
{
    RETURN_ON_HELD(folder, path, flags, FILE_WRITABLE, may_have_mode(mode) ? chmod(file.name, mode) : -1);
}

static int app_chmod(const char *path, mode_t mode)
{
    return app_fchmodat(AT_FDCWD, path, mode, 0);
}

static int app_fchmod(int descriptor, mode_t mode)
{
    return may_change(descriptor) && may_have_mode(mode) ? fchmod(descriptor, mode) : -1;
}

static int change_owner(const char *path, uid_t user, gid_t group, int flags)
{
    RETURN_ON_HELD(AT_FDCWD, path, flags, FILE_WRITABLE, fchownat(file.descriptor, "", user, group, AT_EMPTY_PATH));
}

static int app_chown(const char *path, uid_t user, gid_t group)
{
    return change_owner(path, user, group, 0);
}

static int app_lchown(const char *path, uid_t user, gid_t group)
{
    return change_owner(path, user, group, AT_SYMLINK_NOFOLLOW);
}

static int app_fchown(int descriptor, uid_t user, gid_t group)
{
    return may_change(descriptor) ? fchown(descriptor, user, group) : -1;
}

static int app_utimensat(int folder, const char *path, const struct timespec times[2], int flags)
{
    RETURN_ON_HELD(folder, path, flags, FILE_WRITABLE, utimensat(AT_FDCWD, file.name, times, 0));
}

static int app_utimes(const char *path, const struct timeval times[2])
{
    RETURN_ON_HELD(AT_FDCWD, path, 0, FILE_WRITABLE, utimes(file.name, times));
}

static int app_futimens(int descriptor, const struct timespec times[2])
{
    return may_change(descriptor) ? futimens(descriptor, times) : -1;
}

static int app_fsetxattr(int descriptor, const char *name, const void *value, size_t size, int flags)
{
    return may_change(descriptor) ? fsetxattr(descriptor, name, value, size, flags) : -1;
}

static int app_fremovexattr(int descriptor, const char *name)
{
    return may_change(descriptor) ? fremovexattr(descriptor, name) : -1;
}

/* Making and removing, which Landlock judges */

static int app_mkdir(const char *path, mode_t mode)
{
    return explain_change(mkdir(path, mode), AT_FDCWD, path);
}

static int app_symlink(const char *target, const char *path)
{
    return explain_change(symlink(target, path), AT_FDCWD, path);
}

static int app_link(const char *from, const char *to)
{
    return explain_change(explain_change(link(from, to), AT_FDCWD, from), AT_FDCWD, to);
}

static int app_renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return explain_change(explain_change(renameat(from_folder, from, to_folder, to), from_folder, from), to_folder, to);
}

static int app_rename(const char *from, const char *to)
{
    return app_renameat(AT_FDCWD, from, AT_FDCWD, to);
}

static int app_unlinkat(int folder, const char *path, int flags)
{
    return explain_change(unlinkat(folder, path, flags), folder, path);
}

static int app_unlink(const char *path)
{
    return app_unlinkat(AT_FDCWD, path, 0);
}

static int app_rmdir(const char *path)
{
    return app_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

const struct import file_imports[] = {
    { "statx", app_statx },
    { "fstatat", app_fstatat },
    { "fstatat64", app_fstatat },
    { "stat", app_stat },
    { "stat64", app_stat },
    { "__xstat64", app_xstat },
    { "lstat", app_lstat },
    { "lstat64", app_lstat },
    { "__lxstat64", app_lxstat },
    { "access", app_access },
    { "statvfs", app_statvfs },
    { "statvfs64", app_statvfs },
    { "pathconf", app_pathconf },
    { "readlink", app_readlink },
    { "realpath", app_realpath },
    { "inotify_add_watch", app_inotify_add_watch },
    { "fchmodat", app_fchmodat },
    { "chmod", app_chmod },
    { "fchmod", app_fchmod },
    { "chown", app_chown },
    { "lchown", app_lchown },
    { "fchown", app_fchown },
    { "utimensat", app_utimensat },
    { "utimes", app_utimes },
    { "futimens", app_futimens },
    { "fsetxattr", app_fsetxattr },
    { "fremovexattr", app_fremovexattr },
    { "mkdir", app_mkdir },
    { "symlink", app_symlink },
    { "link", app_link },
    { "renameat", app_renameat },
    { "rename", app_rename },
    { "unlinkat", app_unlinkat },
    { "unlink", app_unlink },
    { "rmdir", app_rmdir },
    { NULL, NULL },
};
