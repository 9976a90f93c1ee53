#include "isolation/first_thread.h"
#include "isolation/app.h"
#include "isolation/sandbox/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TRAMPOLINE_STACK_BYTES = 64 << 10,
    /* A table that several threads share stalls them for milliseconds each time it doubles, so it starts this large. */
    FIRST_TABLE_SIZE = 512,
};

/* A new table starts as a copy of the server's, up to the app's output. So that is first given a low number. */
static struct {
    pthread_mutex_t lock;
    int number, placeholder;
} low_output = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct first_thread {
    struct isolate *isolate;
    int output;
    const char *directory;
    void (*body)(struct thread *, void *);
    const char *failure;
    int error;
};

bool first_thread_prepare(void)
{
    low_output.placeholder = open("/dev/null", O_RDONLY | O_CLOEXEC);
    low_output.number = fcntl(low_output.placeholder, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return low_output.number >= 0;
}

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
    const struct app *app = first->isolate->owner;
    if (!take_own_table(first->output))
        first->failure = "set up its standard streams";
    else if (chdir(first->directory) != 0)
        first->failure = "enter its working directory";
    else if (!kernel_confine_thread(&app->sandbox) || !children_confine(&app->children))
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
const char *first_thread_spawn(struct isolate *isolate, int output, const char *directory,
                               void (*body)(struct thread *, void *))
{
    struct first_thread first = { isolate, output, directory, body, NULL, 0 };
    _Alignas(16) char stack[TRAMPOLINE_STACK_BYTES];
    bool borrows = output > low_output.number && pthread_mutex_trylock(&low_output.lock) == 0;
    if (borrows && dup3(output, low_output.number, O_CLOEXEC) >= 0)
        first.output = low_output.number;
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
    if (borrows) {
        (void)dup3(low_output.placeholder, low_output.number, O_CLOEXEC);
        pthread_mutex_unlock(&low_output.lock);
    }
    errno = first.error;
    return first.failure;
}
