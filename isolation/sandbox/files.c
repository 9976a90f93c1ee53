#include "isolation/sandbox/files.h"
#include "isolation/descriptors.h"
#include "isolation/disk.h"
#include "isolation/sandbox/paths.h"
#include "isolation/sandbox/refusals.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>

struct held_file files_hold(int folder, const char *path, int flags, enum file_access needed)
{
    struct held_file file = { .descriptor = paths_open(
                                  folder, path, O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0), 0,
                                  needed) };
    snprintf(file.name, sizeof file.name, "/proc/thread-self/fd/%d", file.descriptor);
    return file;
}

void files_release(const struct held_file *file)
{
    int error = errno;
    if (file->descriptor >= 0)
        close(file->descriptor);
    errno = error;
}

struct held_file files_hold_entry(int folder, const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = (size_t)(name - path);
    if (length >= PATH_MAX || strlen(name) > NAME_MAX) {
        errno = ENAMETOOLONG;
        return (struct held_file){ .descriptor = -1 };
    }
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s", (int)(length - (length > 1)), path);
    struct held_file entry = files_hold(folder, length || !*name ? parent : ".", 0, FILE_WRITABLE);
    snprintf(strchr(entry.name, '\0'), NAME_MAX + 2, "/%s", name);
    return entry;
}

static mode_t without_set_id(mode_t mode)
{
    return mode & ~(mode_t)(S_ISUID | S_ISGID);
}

int files_open(int folder, const char *path, int flags, mode_t mode)
{
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    bool writes = creates || flags & (O_ACCMODE | O_TRUNC);
    return paths_open(folder, path, flags, creates ? without_set_id(mode & ALLPERMS) : 0,
                      writes ? FILE_WRITABLE : FILE_READABLE);
}

/* The JDK only reads with it. */
static FILE *app_fopen(const char *path, const char *mode)
{
    int descriptor = files_open(AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

/* Returns `call`, in which `file` is the held file, or else -1. */
#define RETURN_ON_HELD(folder, path, flags, needed, call) \
    HELD file = files_hold(folder, path, flags, needed);  \
    return file.descriptor < 0 ? -1 : (call)
#define RETURN_ON_ENTRY(folder, path, call)      \
    HELD entry = files_hold_entry(folder, path); \
    return entry.descriptor < 0 ? -1 : (call)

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
    RETURN_ON_HELD(AT_FDCWD, path, 0, FILE_VISIBLE, disk_fstatvfs(file.descriptor, status));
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

static char *app_realpath(const char *path, char *real)
{
    HELD file = files_hold(AT_FDCWD, path, 0, FILE_VISIBLE);
    return file.descriptor < 0 ? NULL : realpath(file.name, real);
}

static char *app_realpath_quietly(const char *path, char *real)
{
    char *found = app_realpath(path, real);
    if (!found && errno == REFUSED_FILE)
        errno = EACCES;
    return found;
}

static int app_inotify_add_watch(int watcher, const char *path, uint32_t events)
{
    RETURN_ON_HELD(AT_FDCWD, path, 0, FILE_READABLE, descriptors_add_watch(watcher, file.name, events));
}

/* Changing attributes */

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
    return paths_may_change(descriptor) && may_have_mode(mode) ? fchmod(descriptor, mode) : -1;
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
    return paths_may_change(descriptor) ? fchown(descriptor, user, group) : -1;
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
    return paths_may_change(descriptor) ? futimens(descriptor, times) : -1;
}

static int app_fsetxattr(int descriptor, const char *name, const void *value, size_t size, int flags)
{
    return paths_may_change(descriptor) ? disk_fsetxattr(descriptor, name, value, size, flags) : -1;
}

static int app_fremovexattr(int descriptor, const char *name)
{
    return paths_may_change(descriptor) ? fremovexattr(descriptor, name) : -1;
}

/* Making and removing */

/* Files.createDirectories starts by making a folder that may well be there, such as the app's own. */
static int app_mkdir(const char *path, mode_t mode)
{
    HELD entry = files_hold_entry(AT_FDCWD, path);
    struct stat status;
    if (entry.descriptor < 0 && errno == REFUSED_FILE)
        errno = app_lstat(path, &status) == 0 ? EEXIST : REFUSED_FILE;
    return entry.descriptor < 0 ? -1 : DISK_MAKING(entry.name, mkdir(entry.name, mode));
}

/* Files.copy makes a special file anew. */
static int app_mknod(const char *path, mode_t mode, dev_t device)
{
    RETURN_ON_ENTRY(AT_FDCWD, path, DISK_MAKING(entry.name, mknod(entry.name, without_set_id(mode), device)));
}

static int app_xmknod(int version UNUSED, const char *path, mode_t mode, const dev_t *device)
{
    return app_mknod(path, mode, *device);
}

static int app_symlink(const char *target, const char *path)
{
    RETURN_ON_ENTRY(AT_FDCWD, path, DISK_MAKING(entry.name, symlink(target, entry.name)));
}

static int app_link(const char *from, const char *to)
{
    HELD source = files_hold_entry(AT_FDCWD, from);
    if (source.descriptor < 0)
        return -1;
    RETURN_ON_ENTRY(AT_FDCWD, to, DISK_MAKING(entry.name, link(source.name, entry.name)));
}

static int app_renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    HELD source = files_hold_entry(from_folder, from);
    if (source.descriptor < 0)
        return -1;
    RETURN_ON_ENTRY(to_folder, to, disk_rename(source.name, entry.name));
}

static int app_rename(const char *from, const char *to)
{
    return app_renameat(AT_FDCWD, from, AT_FDCWD, to);
}

static int app_unlinkat(int folder, const char *path, int flags)
{
    RETURN_ON_ENTRY(folder, path, disk_unlink(entry.name, flags));
}

static int app_unlink(const char *path)
{
    return app_unlinkat(AT_FDCWD, path, 0);
}

static int app_rmdir(const char *path)
{
    return app_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

static int app_remove(const char *path)
{
    int result = app_unlink(path);
    return result != 0 && errno == EISDIR ? app_rmdir(path) : result;
}

/* The rest */

static int refuse_with_number(void)
{
    return refuse_call(REFUSED_FILE);
}

static void *refuse_with_pointer(void)
{
    refuse_call(REFUSED_FILE);
    return NULL;
}

const struct import canonical_path_imports[] = {
    { "realpath", app_realpath_quietly },
    { "__realpath_chk", app_realpath_quietly },
    { NULL, NULL },
};

/* The C library's other functions that take a path. No build of the JDK is known to call them, and one that does is to
 * fail rather than go unchecked. */
// clang-format off
#define UNEXPECTED(X) \
    X(creat) X(creat64) X(truncate) X(truncate64) X(utime) X(lutimes) X(futimes) X(futimesat) X(lchmod) X(fchownat) \
    X(faccessat) X(eaccess) X(euidaccess) X(readlinkat) X(__readlinkat_chk) X(statfs) X(statfs64) X(__fxstatat) \
    X(__fxstatat64) X(mkdirat) X(mknodat) X(__xmknodat) X(mkfifo) X(mkfifoat) X(linkat) X(symlinkat) X(renameat2) \
    X(getxattr) X(lgetxattr) X(setxattr) X(lsetxattr) X(listxattr) X(llistxattr) X(removexattr) X(lremovexattr) \
    X(scandir) X(scandir64) X(mkstemp) X(mkstemp64) X(mkostemp) X(mkostemp64) X(openat2) X(name_to_handle_at)
// clang-format on
#define AS_REFUSED(name) { #name, refuse_with_number },

const struct import file_imports[] = {
    UNEXPECTED(AS_REFUSED){ "freopen", refuse_with_pointer },
    { "freopen64", refuse_with_pointer },
    { "mkdtemp", refuse_with_pointer },
    { "canonicalize_file_name", refuse_with_pointer },
    { "fopen", app_fopen },
    { "fopen64", app_fopen },
    { "statx", app_statx },
    { "fstatat", app_fstatat },
    { "fstatat64", app_fstatat },
    { "stat", app_stat },
    { "stat64", app_stat },
    { "__xstat", app_xstat },
    { "__xstat64", app_xstat },
    { "lstat", app_lstat },
    { "lstat64", app_lstat },
    { "__lxstat", app_lxstat },
    { "__lxstat64", app_lxstat },
    { "access", app_access },
    { "statvfs", app_statvfs },
    { "statvfs64", app_statvfs },
    { "pathconf", app_pathconf },
    { "readlink", app_readlink },
    { "__readlink_chk", app_readlink },
    { "realpath", app_realpath },
    { "__realpath_chk", app_realpath },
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
    { "mknod", app_mknod },
    { "__xmknod", app_xmknod },
    { "symlink", app_symlink },
    { "link", app_link },
    { "renameat", app_renameat },
    { "rename", app_rename },
    { "unlinkat", app_unlinkat },
    { "unlink", app_unlink },
    { "rmdir", app_rmdir },
    { "remove", app_remove },
    { NULL, NULL },
};
