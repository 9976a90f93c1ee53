#include "vm/runtime/fault.h"

#include "vm/jit/jit.h"
#include "vm/runtime/exceptions.h"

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

void fault_guard(struct thread *self, void (*access)(void *context), void *context)
{
    void *place[5], **outer = self->fault_exit;
    if (__builtin_setjmp(place)) {
        self->fault_exit = outer;
        throw_new(self, "java/lang/InternalError", "a fault occurred in an unsafe memory access operation");
        return;
    }
    self->fault_exit = place;
    access(context);
    self->fault_exit = outer;
}

/* The thread comes here by returning from the signal handler, so that the kernel restores its mask. */
static void leave_access(void)
{
    __builtin_longjmp(thread_current()->fault_exit, 1);
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
    struct thread *self = thread_current();
    if (self && (number == SIGSEGV || number == SIGBUS) && jit_handle_fault(self, context))
        return;
    if (self && number == SIGBUS && self->fault_exit) {
        greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
        registers[REG_RSP] = (registers[REG_RSP] & -16) - 8;
        registers[REG_RIP] = (greg_t)leave_access;
        return;
    }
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
