/* A call that is not listed fails with ENOSYS, on which the C library falls back to an older one. So those are out that
 * reach other threads' memory and descriptors (ptrace, process_vm_*, pidfd_getfd, userfaultfd), go around Landlock or
 * this filter (open_by_handle_at, truncate, io_uring), or change the machine; and so is any that Linux gains later. */
#include "isolation/sandbox/calls.h"
#include "isolation/isolation.h"
#include "vm/base/base.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These are newer than the headers of the systems that Sunda is built on. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

// clang-format off
#define FOR_JAVA(X) \
    /* Memory */ \
    X(mmap) X(munmap) X(mremap) X(mprotect) X(madvise) X(msync) X(mincore) X(brk) X(membarrier) \
    /* Threads, signals and time */ \
    X(clone) X(exit) X(exit_group) X(futex) X(set_robust_list) X(rseq) X(prctl) X(gettid) X(tgkill) \
    X(rt_sigaction) X(rt_sigprocmask) X(rt_sigreturn) X(rt_sigtimedwait) X(rt_sigsuspend) X(rt_sigpending) \
    X(rt_tgsigqueueinfo) X(sigaltstack) X(restart_syscall) X(pause) X(sched_yield) X(sched_getaffinity) \
    X(sched_getparam) X(sched_getscheduler) X(sched_setscheduler) X(sched_getattr) X(sched_setattr) \
    X(sched_get_priority_min) X(sched_get_priority_max) X(getpriority) X(setpriority) X(getcpu) \
    X(nanosleep) X(clock_nanosleep) X(clock_gettime) X(clock_getres) X(gettimeofday) X(time) X(times) \
    /* Facts */ \
    X(getpid) X(getppid) X(getuid) X(geteuid) X(getgid) X(getegid) X(getgroups) X(getrlimit) X(prlimit64) \
    X(getrusage) X(sysinfo) X(uname) X(getrandom) X(umask) X(getcwd) \
    /* Descriptors */ \
    X(read) X(write) X(readv) X(writev) X(pread64) X(pwrite64) X(lseek) X(sendfile) X(copy_file_range) X(close) \
    X(preadv) X(pwritev) X(close_range) X(dup) X(dup2) X(dup3) X(fcntl) X(ioctl) X(pipe) X(pipe2) X(eventfd2) X(poll) X(ppoll) \
    X(epoll_create1) X(epoll_ctl) X(epoll_wait) X(epoll_pwait) X(epoll_pwait2) \
    /* Files */ \
    X(open) X(openat) X(openat2) X(stat) X(lstat) X(fstat) X(newfstatat) X(statx) X(statfs) X(fstatfs) X(access) \
    X(faccessat) X(faccessat2) X(readlink) X(readlinkat) X(getdents64) X(fsync) X(fdatasync) X(ftruncate) \
    X(fallocate) X(fadvise64) X(mkdir) X(mkdirat) X(mknod) X(mknodat) X(link) X(linkat) X(symlink) X(symlinkat) \
    X(rename) X(renameat) X(renameat2) X(unlink) X(unlinkat) X(rmdir) X(chmod) X(fchmod) X(fchmodat) X(fchmodat2) \
    X(fchown) X(fchownat) X(utimes) X(utimensat) X(fgetxattr) X(fsetxattr) X(flistxattr) X(fremovexattr) \
    X(inotify_init) X(inotify_init1) X(inotify_add_watch) X(inotify_rm_watch) \
    /* Sockets */ \
    X(socket) X(socketpair) X(bind) X(listen) X(accept) X(accept4) X(connect) X(shutdown) X(getsockname) \
    X(getpeername) X(getsockopt) X(setsockopt) X(sendto) X(recvfrom) X(sendmsg) X(recvmsg) X(sendmmsg) X(recvmmsg)

/* What ordinary libraries and programs use besides. */
#define FOR_NATIVE_CODE(X) \
    X(mlock) X(mlock2) X(munlock) X(memfd_create) X(mbind) X(get_mempolicy) X(set_mempolicy) X(arch_prctl) \
    X(set_tid_address) X(futex_waitv) X(sched_setaffinity) X(sched_setparam) X(alarm) X(getitimer) X(setitimer) \
    X(timer_create) X(timer_settime) X(timer_gettime) X(timer_getoverrun) X(timer_delete) X(timerfd_create) \
    X(timerfd_settime) X(timerfd_gettime) X(signalfd4) X(eventfd) X(epoll_create) X(select) X(pselect6) \
    X(getresuid) X(getresgid) X(getpgid) X(getpgrp) X(getsid) X(capget) X(setrlimit) X(ioprio_get) X(ioprio_set) \
    X(preadv2) X(pwritev2) X(splice) X(tee) X(readahead) X(sync_file_range) X(flock) \
    X(io_setup) X(io_destroy) X(io_submit) X(io_cancel) X(io_getevents) X(creat) X(chdir) X(fchdir) X(getdents) \
    X(chown) X(lchown) X(utime) X(futimesat) X(getxattr) X(lgetxattr) X(listxattr) X(llistxattr) X(setxattr) \
    X(lsetxattr) X(removexattr) X(lremovexattr)

/* A child may confine itself further. */
#define FOR_PROCESSES(X) \
    X(clone3) X(fork) X(vfork) X(execve) X(execveat) X(wait4) X(waitid) X(kill) X(tkill) X(rt_sigqueueinfo) \
    X(pidfd_open) X(pidfd_send_signal) X(setpgid) X(setsid) X(setuid) X(setgid) X(setreuid) X(setregid) \
    X(setresuid) X(setresgid) X(seccomp) X(landlock_create_ruleset) X(landlock_add_rule) X(landlock_restrict_self)

#define AS_FOR_JAVA(call) [SYS_##call] = ANY_APP,
#define AS_FOR_NATIVE_CODE(call) [SYS_##call] = GRANT_NATIVE | GRANT_EXEC,
#define AS_FOR_PROCESSES(call) [SYS_##call] = GRANT_EXEC,

/* By number: the grants of which any one allows the call. */
enum { ANY_APP = 0x80 };
static const uint8_t allowed_by[] = {
    FOR_JAVA(AS_FOR_JAVA) FOR_NATIVE_CODE(AS_FOR_NATIVE_CODE) FOR_PROCESSES(AS_FOR_PROCESSES)
};

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define TEST(kind, value, skip_if_so, skip_if_not) BPF_JUMP(BPF_JMP | (kind) | BPF_K, value, skip_if_so, skip_if_not)
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Name look-up asks netlink for the machine's addresses. */
static const struct sock_filter usual_sockets_only[] = {
    LOAD(arch), TEST(BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0), FAIL(ENOSYS), LOAD(nr),
    TEST(BPF_JEQ, SYS_socket, 0, 7), LOAD(args[0]),
    TEST(BPF_JEQ, AF_UNIX, 4, 0), TEST(BPF_JEQ, AF_INET, 3, 0), TEST(BPF_JEQ, AF_INET6, 2, 0),
    TEST(BPF_JEQ, AF_NETLINK, 1, 0), FAIL(EAFNOSUPPORT), ALLOW,
};
// clang-format on

enum { PROCESS_RULES_LENGTH = 11, LONGEST_JUMP = 255 };

/* No new process, and no signal to another. A filter cannot read clone3's flags, so that call is not listed. */
static struct sock_filter *keep_to_this_process(struct sock_filter *at)
{
    // clang-format off
    const struct sock_filter rules[PROCESS_RULES_LENGTH] = {
        TEST(BPF_JEQ, SYS_clone, 0, 4), LOAD(args[0]), TEST(BPF_JSET, CLONE_THREAD, 0, 1), ALLOW, FAIL(EPERM),
        TEST(BPF_JEQ, SYS_tgkill, 1, 0), TEST(BPF_JEQ, SYS_rt_tgsigqueueinfo, 0, 4), LOAD(args[0]),
        TEST(BPF_JEQ, (uint32_t)getpid(), 0, 1), ALLOW, FAIL(EPERM),
    };
    // clang-format on
    return mempcpy(at, rules, sizeof rules);
}

static bool is_allowed(size_t call, unsigned grants)
{
    return call < COUNT_OF(allowed_by) && allowed_by[call] & (grants | ANY_APP);
}

/* Installing a filter costs by its length, so there is one test for each run of numbers that share a verdict. The
 * kernel works out the verdicts that depend on the number alone, and does not run the filter for those that allow. */
static struct sock_filter *judge_by_number(struct sock_filter *at, unsigned grants)
{
    struct sock_filter *first = at;
    for (size_t end = 1; end <= COUNT_OF(allowed_by); end++)
        if (is_allowed(end, grants) != is_allowed(end - 1, grants))
            *at++ = (struct sock_filter)TEST(BPF_JGE, end, 0, is_allowed(end - 1, grants));
    ASSERT(at - first < LONGEST_JUMP);
    for (; first < at; first++)
        first->jf += at - first - 1;
    *at++ = (struct sock_filter)FAIL(ENOSYS);
    *at++ = (struct sock_filter)ALLOW;
    return at;
}

bool calls_restrict(unsigned grants)
{
    struct sock_filter program[COUNT_OF(usual_sockets_only) + PROCESS_RULES_LENGTH + COUNT_OF(allowed_by) + 2];
    struct sock_filter *at = mempcpy(program, usual_sockets_only, sizeof usual_sockets_only);
    if (!(grants & GRANT_EXEC))
        at = keep_to_this_process(at);
    struct sock_fprog filter = { (unsigned short)(judge_by_number(at, grants) - program), program };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0;
}
