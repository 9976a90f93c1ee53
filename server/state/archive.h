/* Checks that bytes are a whole ZIP archive, and that it expands within bounds. It needs no server. */
#pragma once

#include "server/support/problem.h"

enum {
    ARCHIVE_MOST_DEPTH = 3,              /* archives within archives, the outermost included */
    ARCHIVE_MOST_RATIO = 100,            /* of the expanded size to the archive's own, */
    ARCHIVE_ANY_RATIO_BYTES = 64 << 20,  /* once it is over this */
    ARCHIVE_MOST_HELD_BYTES = 128 << 20, /* of nested archives that have to be inflated to be read */
    ARCHIVE_TRUSTED_BYTES = 32 << 10,    /* a larger compressed entry is inflated, to see that its size is true */
};

/* Both count nested archives and what they hold. */
struct archive_limits {
    uint64_t expanded_bytes, entries;
};

/* A 400 for what is not a JAR, and a 413 for one that is past a limit. `is_war` is set if it has a WEB-INF folder. */
bool archive_check(const uint8_t *bytes, size_t length, const struct archive_limits *limits, bool *is_war,
                   struct problem *problem);
