/* Crash reports, as STATE/crashes/MILLISECONDS.TENANT.APP.txt, and holding back an app that keeps bringing the server
 * down. */
#pragma once

#include "server/server.h"

/* Call it once every app is restored, and before any starts. Blocks. */
MUST_CHECK bool crashes_review(struct server *server, struct problem *problem);
