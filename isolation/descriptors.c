#include "isolation/descriptors.h"
#include "isolation/app.h"
#include "isolation/sandbox/files.h"
#include "isolation/sandbox/kernel.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TRAMPOLINE_STACK_BYTES = 64 << 10,
    /* A table that several threads share stalls them for milliseconds each time it doubles, so it starts this large. */
    FIRST_TABLE_SIZE = 512,
};

struct first_thread {
    struct isolate *isolate;
    int output;
    const char *directory;
    void (*body)(struct thread *, void *);
    const char *failure;
    int error;
};

static bool take_own_table(int output)
{
    if (close_range((unsigned)output + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0)
        return false;
    (void)dup2(output, FIRST_TABLE_SIZE - 1);
    return close_range(STDERR_FILENO + 1, ~0U, 0) == 0 && close_range(STDIN_FILENO, STDIN_FILENO, 0) == 0 &&
           open("/dev/null", O_RDONLY) == STDIN_FILENO;
}

/* Runs while its parent only waits, and so may borrow the parent's thread-local storage. What a thread inherits and
 * cannot shed belongs here: the sandbox's rules too. */
static int trampoline(void *argument)
{
    struct first_thread *first = argument;
    if (!take_own_table(first->output))
        first->failure = "set up its standard streams";
    else if (chdir(first->directory) != 0)
        first->failure = "enter its working directory";
    else if (!kernel_confine_thread(&((struct app *)first->isolate->owner)->sandbox))
        first->failure = "enter its sandbox";
    else if (!thread_spawn(first->isolate, first->isolate->options.stack_bytes, first->body, NULL))
        first->failure = "start its main thread";
    first->error = errno;
    return 0;
}

/* A handler for one of the server's signals would write to a descriptor of the wrong table. */
static void app_signal_mask(sigset_t *blocked)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS, SIGPROF };
    sigfillset(blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(blocked, faults[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigdelset(blocked, number);
}

/* Containers forbid unshare, but not a clone that leaves out CLONE_FS. */
const char *descriptors_spawn_first(struct isolate *isolate, int output, const char *directory,
                                    void (*body)(struct thread *, void *))
{
    struct first_thread first = { isolate, output, directory, body, NULL, 0 };
    _Alignas(16) char stack[TRAMPOLINE_STACK_BYTES];
    sigset_t blocked, before;
    app_signal_mask(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    /* CLONE_VFORK would do the waiting, but debuggers take it for a new process. */
    int flags = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_SYSVSEM | CLONE_FILES | CLONE_CHILD_CLEARTID;
    _Atomic pid_t is_running = true;
    if (clone(trampoline, stack + sizeof stack, flags, &first, NULL, NULL, &is_running) < 0)
        first = (struct first_thread){ .failure = "start its first thread", .error = errno };
    else
        while (is_running)
            syscall(SYS_futex, &is_running, FUTEX_WAIT, true, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = first.error;
    return first.failure;
}

/* The kernel hands out the lowest free number, so the number tells when the table is full, as with RLIMIT_NOFILE. */
static bool accept_number(int descriptor)
{
    struct app *app = app_current();
    if (!app)
        return true;
    ports_forget(&app->ports, descriptor);
    uint32_t limit = app->open_file_limit;
    bool fits = limit == 0 || (uint32_t)descriptor < limit;
    if (!fits)
        app->ran_out_of_files = true;
    return fits;
}

int descriptors_admit(int descriptor)
{
    if (descriptor < 0 || accept_number(descriptor))
        return descriptor;
    close(descriptor);
    errno = EMFILE;
    return -1;
}

static int admit_pair(int result, const int pair[2])
{
    if (result != 0 || (accept_number(pair[0]) && accept_number(pair[1])))
        return result;
    close(pair[0]);
    close(pair[1]);
    errno = EMFILE;
    return -1;
}

/* These two take their mode as a fixed argument, which the calling convention allows. */
static int app_openat(int folder, const char *path, int flags, mode_t mode)
{
    /* Opening that creates or empties a file is not undone by closing it, so the number is tried first. */
    const struct app *app = app_current();
    if (app && app->open_file_limit && flags & (O_CREAT | O_TRUNC)) {
        int trial = descriptors_admit(eventfd(0, 0));
        if (trial < 0)
            return -1;
        close(trial);
    }
    return descriptors_admit(files_open(folder, path, flags, mode));
}

static int app_open(const char *path, int flags, mode_t mode)
{
    return app_openat(AT_FDCWD, path, flags, mode);
}

static int app_dup(int descriptor)
{
    return descriptors_admit(dup(descriptor));
}

static int app_pipe(int pair[2])
{
    return admit_pair(pipe(pair), pair);
}

static int app_socketpair(int family, int type, int protocol, int pair[2])
{
    return admit_pair(socketpair(family, type, protocol, pair), pair);
}

static int app_epoll_create1(int flags)
{
    return descriptors_admit(epoll_create1(flags));
}

static int app_eventfd(unsigned count, int flags)
{
    return descriptors_admit(eventfd(count, flags));
}

static int app_inotify_init(void)
{
    return descriptors_admit(inotify_init());
}

const struct import descriptor_imports[] = {
    { "open", app_open },
    { "open64", app_open },
    { "__open_2", app_open },
    { "__open64_2", app_open },
    { "__openat_2", app_openat },
    { "__openat64_2", app_openat },
    { "openat", app_openat },
    { "openat64", app_openat },
    { "dup", app_dup },
    { "pipe", app_pipe },
    { "socketpair", app_socketpair },
    { "epoll_create1", app_epoll_create1 },
    { "eventfd", app_eventfd },
    { "inotify_init", app_inotify_init },
    { NULL, NULL },
};

uint32_t descriptors_count(struct isolate *isolate)
{
    pthread_mutex_lock(&isolate->lock);
    pid_t task = 0;
    for (const struct thread *thread = isolate->threads; thread; thread = thread->next)
        task = thread->task ? thread->task : task;
    pthread_mutex_unlock(&isolate->lock);
    char path[48];
    snprintf(path, sizeof path, "/proc/self/task/%d/fd", task);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    uint32_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}
