/* Where an app may connect or send to. */
#pragma once

#include "isolation/isolation.h"

/* `host` is IPv6, or mapped IPv4. `is_this_machine` says whether it is one of the machine's own addresses. */
bool outbound_allows(const struct app_permissions *permissions, const struct in6_addr *host, uint16_t port,
                     bool is_this_machine);
