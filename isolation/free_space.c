#include "isolation/free_space.h"

#include "vm/base/base.h"

#include <stdatomic.h>
#include <sys/statvfs.h>

enum { RESERVED_PART = 16, MOST_RESERVED = 1 << 30, LOOKS_IN_RESERVE = 64, FRESH_NANOS = 100000000 };

/* `total` is 0 until the first look, and for a file system that does not tell. */
static struct {
    _Atomic int64_t total, free, grown, looked_at;
} space;

static int64_t reserve_of(int64_t total)
{
    return LESSER(total / RESERVED_PART, MOST_RESERVED);
}

int64_t free_space_room(int64_t total, int64_t free, int64_t held)
{
    int64_t reserve = reserve_of(total), little = reserve / RESERVED_PART;
    return GREATER(free - reserve, LESSER(free - little, little - held));
}

static void look(const char *directory)
{
    struct statvfs status;
    space.looked_at = monotonic_nanos();
    space.grown = 0;
    if (statvfs(directory, &status) != 0)
        return;
    space.free = (int64_t)(status.f_bavail * status.f_frsize);
    space.total = (int64_t)(status.f_blocks * status.f_frsize);
}

void free_space_note(const char *directory, int64_t change)
{
    if (change > 0 && atomic_fetch_add(&space.grown, change) + change > reserve_of(space.total) / LOOKS_IN_RESERVE)
        look(directory);
}

bool free_space_is_scarce(void)
{
    return space.total && space.free < 2 * reserve_of(space.total);
}

int64_t free_space_for(const char *directory, int64_t held)
{
    if (monotonic_nanos() - space.looked_at > FRESH_NANOS)
        look(directory);
    return space.total ? free_space_room(space.total, space.free - space.grown, held) : INT64_MAX;
}
