/* The JDK's natives go round again on EINTR, so the blocked call is made to fail with ECANCELED instead. The native
 * then cleans up and returns as after any error, and its thread dies on entering the VM. Waits with a time limit (poll,
 * epoll_wait) are never restarted by the kernel, and the JDK returns to Java from those. */
#include "isolation/interrupt.h"
#include "isolation/app.h"
#include "vm/x86/system_call.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libnio has the one above it. */
#define INTERRUPT_SIGNAL (SIGRTMAX - 3)

static const long blocking_calls[] = {
    SYS_read,   SYS_readv,   SYS_pread64, SYS_write,  SYS_writev,  SYS_pwrite64,        SYS_sendfile,
    SYS_accept, SYS_accept4, SYS_connect, SYS_sendto, SYS_sendmsg, SYS_recvfrom,        SYS_recvmsg,
    SYS_openat, SYS_fcntl,   SYS_flock,   SYS_wait4,  SYS_waitid,  SYS_copy_file_range, SYS_openat2,
};

static void cancel_call(int signal UNUSED, siginfo_t *information UNUSED, void *context)
{
    const struct thread *self = thread_current();
    if (!self || !self->isolate->dying)
        return;
    /* A zombie must not keep its file locks and connections. */
    int error = errno;
    if (((const struct app *)self->isolate->owner)->is_stuck)
        close_range(0, ~0U, 0);
    errno = error;
    long number = system_call_ahead(context);
    for (size_t i = 0; i < COUNT_OF(blocking_calls); i++)
        if (number == blocking_calls[i])
            system_call_fail(context, ECANCELED);
}

bool interrupt_start(void)
{
    struct sigaction action = { .sa_sigaction = cancel_call, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
    return sigaction(INTERRUPT_SIGNAL, &action, NULL) == 0;
}

void interrupt_threads(struct isolate *isolate)
{
    pid_t process = getpid();
    isolate_lock_from_outside(isolate);
    for (const struct thread *thread = isolate->threads; thread; thread = thread->next)
        if (thread->task)
            tgkill(process, thread->task, INTERRUPT_SIGNAL);
    pthread_mutex_unlock(&isolate->lock);
}
