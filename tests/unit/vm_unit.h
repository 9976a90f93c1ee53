/* For tests that run Java. cmocka takes the fault signals around each test, but compiled code needs them to reach the
 * VM. So call keep_vm_signals once the VM has started, and list each test with VM_TEST. */
#pragma once

#include "tests/unit/unit.h"

#include <signal.h>

static struct sigaction vm_actions[SIGSYS + 1];

static void keep_vm_signals(void)
{
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &vm_actions[number]);
}

static void run_with_vm_signals(void **state)
{
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, &vm_actions[number], NULL);
    ((CMUnitTestFunction)*state)(state);
}

/* Templates last as long as the process, and the JDK's libraries drop a few bytes in each isolate. So leaks are found
 * by the accounts, which must return to zero. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return 1;
}

#define VM_TEST(test)                                                                    \
    {                                                                                    \
        .name = #test, .test_func = run_with_vm_signals, .initial_state = (void *)(test) \
    }
