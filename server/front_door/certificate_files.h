/* A certificate of the server's own that the settings name, and that another program renews. */
#pragma once

#include "server/server.h"

/* Reads the files, and then again every few seconds. Blocks. */
MUST_CHECK bool certificate_files_follow(struct server *server, struct problem *problem);
