/* How an app calls another by name. Every name in the neighbours' domain resolves to one address, and a connection to
 * that goes to the front door, which routes each request by its Host and knows the caller by the socket's name. */
#pragma once

#include "isolation/ports.h"

extern const struct import neighbour_imports[];

bool neighbours_are_at(const struct in6_addr *host);
/* A connection for the calling app, or -1 with errno set. `flags` are those of socket(2). */
int neighbours_connect(int flags);
