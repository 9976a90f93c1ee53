/* How a refused system call gets to name its rule. It fails with an error number that the kernel has no use for here,
 * and the JDK's libraries, which put strerror's text in their exceptions, are given the rule as that number's text. */
#pragma once

#include "isolation/imports.h"

#include <errno.h>

enum refusal {
    REFUSED_FILE = EKEYREJECTED,
    REFUSED_SET_ID = EKEYREVOKED,
    REFUSED_ADDRESS = EKEYEXPIRED,
    REFUSED_UDP_PORT = ENOKEY,
};

extern const struct import refusal_imports[];

static inline int refuse_call(enum refusal refusal)
{
    errno = refusal;
    return -1;
}
