/* When the server starts, its apps take turns to come back, so that none runs out of its start_timeout in a crowd.
 * One that has a request waiting goes at once. */
#pragma once

#include "server/apps/deployment.h"

/* Call it once every app is restored. */
MUST_CHECK bool boot_begin(struct server *server, struct problem *problem);
/* Follows the deployment as it is now. */
void boot_review(struct deployment *deployment);
/* Every app that was to come back has got ready, or has failed to. */
bool boot_is_over(const struct server *server);
