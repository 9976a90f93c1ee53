#include "isolation/idle_waits.h"

#include "vm/base/base.h"

#include <sys/epoll.h>

enum { LONG_WAIT_MILLIS = 1000, GRID_MILLIS = 32, WAITS_BEFORE_IDLE = 2, NANOS_PER_MILLI = 1000000 };

/* A selector whose last long waits brought nothing ends the next on the grid. */
static int app_epoll_wait(int poller, struct epoll_event *events, int most, int millis)
{
    static _Thread_local unsigned empty_waits;
    bool is_long = millis >= LONG_WAIT_MILLIS && millis < INT32_MAX - GRID_MILLIS;
    if (is_long && empty_waits >= WAITS_BEFORE_IDLE) {
        int64_t end = monotonic_nanos() / NANOS_PER_MILLI + millis;
        millis += (int)(-(uint64_t)end % GRID_MILLIS);
    }
    int count = epoll_wait(poller, events, most, millis);
    empty_waits = count ? 0 : empty_waits + is_long;
    return count;
}

const struct import idle_wait_imports[] = { { "epoll_wait", app_epoll_wait }, { NULL, NULL } };
