#include "isolation/sandbox/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Landlock */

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

static bool add_rule(int ruleset, const struct place *place, uint64_t handled)
{
    int file = open(place->path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT;
    struct stat status;
    bool is_folder = fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
    struct landlock_path_beneath_attr rule = { rights_in(place, is_folder) & handled, file };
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
            is_sound = add_rule(ruleset, &sandbox->places.items[i], handled.files);
    is_sound = is_sound && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
    close(ruleset);
    return is_sound;
}

/* seccomp */

/* Ways into other threads' memory and descriptors, around Landlock, or to the machine's own settings. */
static const uint16_t never_allowed[] = {
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_process_madvise,
    SYS_pidfd_getfd,
    SYS_userfaultfd,
    SYS_perf_event_open,
    SYS_bpf,
    SYS_io_uring_setup,
    SYS_open_by_handle_at,
    SYS_truncate,
    SYS_fanotify_init,
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    SYS_unshare,
    SYS_setns,
    SYS_mount,
    SYS_umount2,
    SYS_chroot,
    SYS_pivot_root,
    SYS_fsopen,
    SYS_open_tree,
};

static const uint16_t process_calls[] = {
    SYS_execve,
    SYS_execveat,
    SYS_fork,
    SYS_vfork,
    SYS_wait4,
    SYS_waitid,
    SYS_kill,
    SYS_tkill,
    SYS_rt_sigqueueinfo,
    SYS_pidfd_open,
    SYS_pidfd_send_signal,
};

enum { X32_CALLS = 0x40000000 };

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define TEST(kind, value, skip_if_so, skip_if_not) BPF_JUMP(BPF_JMP | (kind) | BPF_K, value, skip_if_so, skip_if_not)
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

// clang-format off
static const struct sock_filter native_calls_only[] = {
    LOAD(arch), TEST(BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0), FAIL(ENOSYS),
    LOAD(nr), TEST(BPF_JGE, X32_CALLS, 0, 1), FAIL(ENOSYS),
};

/* A filter cannot read clone3's flags. The C library goes back to clone when it is missing. */
static const struct sock_filter threads_only[] = {
    TEST(BPF_JEQ, SYS_clone3, 0, 1), FAIL(ENOSYS),
    TEST(BPF_JEQ, SYS_clone, 0, 4), LOAD(args[0]), TEST(BPF_JSET, CLONE_THREAD, 0, 1), ALLOW, FAIL(EPERM),
};

/* Name look-up asks netlink for the machine's addresses. */
static const struct sock_filter usual_sockets_and_the_rest[] = {
    TEST(BPF_JEQ, SYS_socket, 0, 6), LOAD(args[0]),
    TEST(BPF_JEQ, AF_UNIX, 4, 0), TEST(BPF_JEQ, AF_INET, 3, 0), TEST(BPF_JEQ, AF_INET6, 2, 0),
    TEST(BPF_JEQ, AF_NETLINK, 1, 0), FAIL(EAFNOSUPPORT),
    ALLOW,
};
// clang-format on

static struct sock_filter *deny_each(struct sock_filter *at, const uint16_t *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *at++ = (struct sock_filter)TEST(BPF_JEQ, calls[i], count - i - 1, i + 1 == count);
    *at++ = (struct sock_filter)FAIL(EPERM);
    return at;
}

static bool restrict_calls(unsigned grants)
{
    struct sock_filter program[COUNT_OF(native_calls_only) + COUNT_OF(never_allowed) + 1 + COUNT_OF(process_calls) + 1 +
                               COUNT_OF(threads_only) + COUNT_OF(usual_sockets_and_the_rest)];
    struct sock_filter *at = mempcpy(program, native_calls_only, sizeof native_calls_only);
    at = deny_each(at, never_allowed, COUNT_OF(never_allowed));
    if (!(grants & GRANT_EXEC))
        at = mempcpy(deny_each(at, process_calls, COUNT_OF(process_calls)), threads_only, sizeof threads_only);
    at = mempcpy(at, usual_sockets_and_the_rest, sizeof usual_sockets_and_the_rest);
    struct sock_fprog filter = { (unsigned short)(at - program), program };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0;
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
            (restrict_files(sandbox) && restrict_calls(sandbox->permissions.grants)));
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
