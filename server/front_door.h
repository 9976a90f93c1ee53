/* The front door: passes each request to the app that has its host, and the response back. */
#pragma once

#include "server/http/listener.h"

/* A listener's `on_request`. The context is the server. */
void front_door_on_request(void *context, struct http_exchange *exchange);
