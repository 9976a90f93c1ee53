/* What the machine, and the container that the process is in, let it have. */
#pragma once

#include "vm/base/base.h"

struct machine_limits {
    uint64_t memory_bytes, threads;
    double cores;
};

/* The least of the machine's own and those of every control group above the process, of version 1 or 2. `root` is put
 * before the paths that are read, and is "" for the real ones. */
struct machine_limits machine_limits_read(const char *root);

/* The number that a file begins with, or UINT64_MAX. */
uint64_t machine_read_number(const char *path);
unsigned processors_allowed(void);
