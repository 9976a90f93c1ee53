/* Where an app may connect and send. */
#pragma once

#include "isolation/isolation.h"

/* "Here" is any address of this machine's, with those for broadcast and multicast. */
enum destination { ELSEWHERE, STREAM_HERE, DATAGRAM_HERE };

bool outbound_allows(const struct app_permissions *permissions, const struct in6_addr *host, uint16_t port,
                     enum destination destination);
