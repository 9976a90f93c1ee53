#include "isolation/sandbox/kernel.h"
#include "isolation/sandbox/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before this version a confined thread could not move a file from one of its folders to another. */
enum { OLDEST_LANDLOCK = 2 };

/* These are newer than the headers of the systems that Sunda is built on. */
enum { FS_TRUNCATE = 1 << 14, FS_IOCTL_DEVICE = 1 << 15, FS_RESOLVE_UNIX = 1 << 16 };
enum { SCOPE_ABSTRACT_SOCKETS = 1, SCOPE_SIGNALS = 2 };
struct ruleset_attributes {
    uint64_t files, network, scopes;
};

static long landlock_version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static struct ruleset_attributes all_known_to(long version)
{
    return (struct ruleset_attributes){
        .files = (LANDLOCK_ACCESS_FS_REFER * 2 - 1) | (version >= 3 ? FS_TRUNCATE : 0) |
                 (version >= 5 ? FS_IOCTL_DEVICE : 0) | (version >= 9 ? FS_RESOLVE_UNIX : 0),
        .scopes = version >= 6 ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
    };
}

static uint64_t rights_in(const struct place *place, bool is_folder)
{
    uint64_t rights = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
    if (is_folder && place->access == FILE_WRITABLE)
        return ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | FS_IOCTL_DEVICE);
    if (is_folder)
        return rights | LANDLOCK_ACCESS_FS_READ_DIR;
    return rights | (place->is_shared ? LANDLOCK_ACCESS_FS_WRITE_FILE | FS_TRUNCATE : 0);
}

/* With no `place`, the path gets all that is `handled`. */
static bool add_rule(int ruleset, const char *path, const struct place *place, uint64_t handled)
{
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT;
    struct stat status;
    bool is_folder = fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
    struct landlock_path_beneath_attr rule = { place ? rights_in(place, is_folder) & handled : handled, file };
    bool is_added = syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    close(file);
    return is_added;
}

static bool restrict_files(const struct sandbox *sandbox)
{
    struct ruleset_attributes handled = all_known_to(landlock_version());
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return false;
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < sandbox->places.count; i++)
        if (sandbox->places.items[i].access >= FILE_READABLE)
            is_sound = add_rule(ruleset, sandbox->places.items[i].path, &sandbox->places.items[i], handled.files);
    if (is_sound && sandbox->permissions.neighbours_socket && (handled.files & FS_RESOLVE_UNIX))
        is_sound = add_rule(ruleset, sandbox->permissions.neighbours_socket, NULL, FS_RESOLVE_UNIX);
    is_sound = is_sound && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
    close(ruleset);
    return is_sound;
}

/* Root keeps only its way past file modes, since the state directory may lie in another user's folder. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct now[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (syscall(SYS_capget, &header, now) != 0)
        return false;
    uint32_t kept = now[0].effective & CAP_TO_MASK(CAP_DAC_OVERRIDE);
    struct __user_cap_data_struct wanted[_LINUX_CAPABILITY_U32S_3] = { { .effective = kept, .permitted = kept } };
    return syscall(SYS_capset, &header, wanted) == 0;
}

bool kernel_confine_thread(const struct sandbox *sandbox)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && drop_capabilities() &&
           (sandbox->permissions.lacks_kernel_wall ||
            (restrict_files(sandbox) && calls_restrict(sandbox->permissions.grants)));
}

bool isolation_check_kernel(struct isolation_error *error)
{
    uint32_t action = SECCOMP_RET_ERRNO;
    const char *missing = landlock_version() < OLDEST_LANDLOCK ? "Landlock (Linux 5.19 or later, with it enabled)"
                          : syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) != 0 ? "seccomp filters"
                                                                                            : NULL;
    if (missing)
        snprintf(error->message, sizeof error->message, "the sandbox needs %s, which this system does not offer",
                 missing);
    return !missing;
}
