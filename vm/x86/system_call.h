/* Cancelling a system call from a signal handler. */
#pragma once

#include "vm/base/base.h"

#include <ucontext.h>

/* With SA_RESTART, a thread that was blocked stands at the call's instruction again. Returns the number of the call
 * that the thread is about to make, or -1. */
static inline long system_call_ahead(const ucontext_t *context)
{
    const uint8_t *next = (const uint8_t *)context->uc_mcontext.gregs[REG_RIP];
    return next[0] == 0x0f && next[1] == 0x05 ? context->uc_mcontext.gregs[REG_RAX] : -1;
}

/* Makes that call fail without entering the kernel. */
static inline void system_call_fail(ucontext_t *context, int error)
{
    context->uc_mcontext.gregs[REG_RIP] += 2;
    context->uc_mcontext.gregs[REG_RAX] = -error;
}
