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

#define VM_TEST(test)                                                                    \
    {                                                                                    \
        .name = #test, .test_func = run_with_vm_signals, .initial_state = (void *)(test) \
    }
