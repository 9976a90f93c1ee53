/* The web console: static files that are part of the program. All that it shows, it gets from the API. */
#pragma once

#include "server/http/listener.h"

/* Answers a request for "/" or one of the console's files, and returns false for any other. It needs no token. */
bool console_answer(struct http_exchange *exchange);
/* The text of the file with that name, or NULL. */
const char *console_file(const char *name);
