#include "vm/runtime/fault.h"

#include "vm/jit/jit.h"

#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void report(struct thread *self, int number, const siginfo_t *info)
{
    fprintf(stderr, "sunda: fatal signal %d (%s) at address %p\n", number, strsignal(number), info->si_addr);
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, COUNT_OF(frames)), STDERR_FILENO);
    if (self) {
        fprintf(stderr, "The Java stack at the last call into the VM:\n");
        stack_print(self);
    }
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
    struct thread *self = thread_current();
    if (self && number == SIGSEGV && jit_handle_fault(self, context))
        return;
    /* The report reads state that may be damaged. A fault in it just ends the process. */
    signal(SIGSEGV, SIG_DFL);
    signal(number, SIG_DFL);
    report(self, number, info);
    raise(number);
}

void faults_install(void)
{
    struct sigaction action = { .sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO };
    const int numbers[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT };
    for (unsigned i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}
