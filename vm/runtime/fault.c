#include "vm/runtime/fault.h"

#include "vm/jit/code_memory.h"
#include "vm/jit/jit.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/stack.h"
#include "vm/x86/machine.h"
#include "vm/x86/stubs.h"

#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SIGNALLED_EXIT_CODE = 128 };

struct fault_guard {
    void *place[5];
    const uint64_t *anchor; /* the thread's; while it is the same, no Java frame lies above the guard */
    bool is_foreign;
};

static void (*reporter)(const struct fatal_fault *fault);

void faults_set_reporter(void (*report)(const struct fatal_fault *fault))
{
    reporter = report;
}

void fault_print(const struct fatal_fault *fault, int descriptor)
{
    char line[128];
    int length = snprintf(line, sizeof line, "sunda: fatal signal %d (SIG%s) at address %p\n", fault->signal,
                          sigabbrev_np(fault->signal), fault->address);
    (void)!write(descriptor, line, (size_t)length);
    backtrace_symbols_fd(fault->frames, fault->frame_count, descriptor);
    if (fault->thread) {
        dprintf(descriptor, "The Java stack at the last call into the VM:\n");
        stack_print(fault->thread, descriptor);
    }
}

static void end_isolate(struct thread *self)
{
    self->isolate->fatal_signal = self->fault_signal;
    isolate_end(self->isolate, SIGNALLED_EXIT_CODE + self->fault_signal);
    dprintf(STDERR_FILENO, "sunda: the app has caused SIG%s, and is ended\n", sigabbrev_np(self->fault_signal));
    stack_print(self, STDERR_FILENO);
    if (!self->is_safe)
        (void)!thread_poll(self);
}

static void run_guarded(struct thread *self, void (*work)(void *context), void *context, bool is_foreign)
{
    struct fault_guard guard = { .anchor = self->anchor, .is_foreign = is_foreign }, *outer = self->fault_guard;
    if (!__builtin_setjmp(guard.place)) {
        self->fault_guard = &guard;
        work(context);
    } else if (!is_foreign && self->fault_signal == SIGBUS) {
        throw_new(self, "java/lang/InternalError", "a fault occurred in an unsafe memory access operation");
    } else {
        end_isolate(self);
    }
    self->fault_guard = outer;
}

void fault_guard(struct thread *self, void (*access)(void *context), void *context)
{
    run_guarded(self, access, context, false);
}

void fault_guard_foreign(struct thread *self, void (*call)(void *context), void *context)
{
    if (self->isolate->is_hosted)
        thread_use_signal_stack(self);
    run_guarded(self, call, context, true);
}

/* The thread comes to these two by returning from the signal handler, so that the kernel restores its mask. */
static void leave_guarded(void)
{
    __builtin_longjmp(thread_current()->fault_guard->place, 1);
}

/* The frames stand at no safepoint, so they are dropped before anything can walk them. */
static void leave_java(struct thread *self)
{
    while ((const void *)self->anchor[1] != stubs.call_java_return)
        self->anchor = (uint64_t *)self->anchor[0];
    end_isolate(self);
}

/* Generated code, a guarded access and an isolate's own libraries hold no lock that another isolate needs. */
static bool contain(struct thread *self, int number, void *context)
{
    const struct isolate *isolate = self->isolate;
    const struct fault_guard *guard = self->fault_guard;
    const uint8_t *pc = machine_fault_address(context);
    self->fault_signal = (uint8_t)number;
    if (code_contains(pc)) {
        if (isolate->is_hosted)
            machine_call_runtime_on_return(context, leave_java);
        return isolate->is_hosted;
    }
    if (!guard || guard->anchor != self->anchor)
        return false;
    bool may_leave = guard->is_foreign ? isolate->hooks && isolate->hooks->owns_code && isolate->hooks->owns_code(pc)
                                       : number == SIGBUS || (number == SIGSEGV && isolate->is_hosted);
    if (may_leave)
        machine_call_on_return(context, leave_guarded, guard->place[2]);
    return may_leave;
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
    struct thread *self = thread_current();
    if (self && (number == SIGSEGV || number == SIGBUS) && jit_handle_fault(self, context))
        return;
    if (self && info->si_code > 0 && contain(self, number, context))
        return;
    signal(SIGSEGV, SIG_DFL);
    signal(number, SIG_DFL);
    struct fatal_fault fault = { .signal = number,
                                 .address = info->si_code > 0 ? info->si_addr : NULL,
                                 .thread = self };
    fault.frame_count = backtrace(fault.frames, COUNT_OF(fault.frames));
    if (reporter)
        reporter(&fault);
    else
        fault_print(&fault, STDERR_FILENO);
    raise(number);
}

void faults_install(void)
{
    struct sigaction action = { .sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK };
    const int numbers[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT };
    for (unsigned i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}
