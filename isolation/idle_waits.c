#include "isolation/idle_waits.h"

#include "vm/link/shape.h"
#include "vm/runtime/stack.h"

#include <string.h>
#include <sys/epoll.h>

enum {
    LONG_WAIT_MILLIS = 1000,
    WAITS_BEFORE_IDLE = 2,
    NANOS_PER_MILLI = 1000000,
    DISPATCHER_WAIT_MILLIS = 15000,
    DISPATCHER_GRID_MILLIS = 32 * WAKING_GRID_MILLIS,
};

/* The JDK's HTTP server wakes its dispatcher for all that it must do. All that its timeout adds is to release the
 * descriptors of connections that a timer has shut. Other selectors' timeouts may be deadlines. */
static bool is_jdk_dispatcher(struct thread *self)
{
    if (!self || !self->is_safe)
        return false;
    const char *caller = "";
    thread_become_managed(self);
    for (struct stack_walk walk = stack_walk(self); stack_walk_next(&walk);) {
        caller = walk.method->holder->name;
        if (strncmp(caller, "sun/nio/ch/", strlen("sun/nio/ch/")) != 0)
            break;
    }
    bool is_it = strcmp(caller, "sun/net/httpserver/ServerImpl$Dispatcher") == 0 && !self->isolate->dying;
    thread_become_safe(self);
    return is_it;
}

/* A selector whose last long waits brought nothing ends the next on the grid. */
static int app_epoll_wait(int poller, struct epoll_event *events, int most, int millis)
{
    static _Thread_local unsigned empty_waits;
    static _Thread_local bool needs_no_timeout;
    bool is_long = millis >= LONG_WAIT_MILLIS && millis < INT32_MAX - WAKING_GRID_MILLIS;
    if (is_long && empty_waits >= WAITS_BEFORE_IDLE) {
        if (empty_waits == WAITS_BEFORE_IDLE)
            needs_no_timeout = is_jdk_dispatcher(thread_current());
        millis = needs_no_timeout ? DISPATCHER_WAIT_MILLIS : millis;
        int64_t end = monotonic_nanos() / NANOS_PER_MILLI + millis;
        millis += (int)(-(uint64_t)end % (needs_no_timeout ? DISPATCHER_GRID_MILLIS : WAKING_GRID_MILLIS));
    }
    int count = epoll_wait(poller, events, most, millis);
    empty_waits = count ? 0 : empty_waits + is_long;
    return count;
}

const struct import idle_wait_imports[] = { { "epoll_wait", app_epoll_wait }, { NULL, NULL } };
