/* Which hosts a tenant's token may claim. Without this, the first to ask could take a name that is meant for another.
 */
#pragma once

#include "server/server.h"

/* `route` is a host, with or without a path prefix. Refuses with 403. */
bool hosts_check_claim(const struct server *server, const char *tenant, const char *route, struct problem *problem);
