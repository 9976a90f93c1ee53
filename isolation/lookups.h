/* Name look-ups. Nothing interrupts the C library's resolver, so each runs on a thread of its own, which a dying app
 * leaves behind. */
#pragma once

#include "isolation/imports.h"

#include <netdb.h>

extern const struct import lookup_imports[];

int lookups_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                        struct addrinfo **addresses);
