/* The control plane. docs/api.md describes its calls. */
#pragma once

#include "server/http/listener.h"

/* A listener's `on_request`. The context is the server. */
void api_on_request(void *context, struct http_exchange *exchange);
