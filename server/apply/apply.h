/* Makes a server match an apply file, through its API. The client does that once, and a server to itself, again and
 * again. */
#pragma once

#include "server/client/invocation.h"

struct server;

/* `action` is empty if there was nothing to do, and `failure` NULL if all went well. */
typedef void teller(const char *subject, const char *action, const char *failure);

/* Of `invocation` it takes the file as the name, and the tenant, `dry_run` and `prune`. What fails for one entry is
 * told, and the rest go on. `scratch` is a directory for downloads. */
bool apply_file(struct invocation *invocation, const char *scratch, teller *tell);

/* Starts a thread that follows the file of the server's settings, if they name one. */
MUST_CHECK bool apply_follow(struct server *server, struct problem *problem);
