/* The front door: threads of its own that take clients' requests and relay them to apps.
 *
 * It shares three things with the server's loop, each under its own lock: routes.h, site.h and certificates.h. */
#pragma once

#include "server/apps/upstream.h"
#include "server/server.h"

#include <stdatomic.h>

enum { MOST_DOOR_THREADS = 32 };

struct front_door {
    const struct settings *settings;
    struct routes *routes;
    struct certificates *certificates;
    struct http_service *service, *admin_service;
    char *neighbours_socket; /* where apps connect to call each other */

    /* The limits of the settings, lowered to fit the process's descriptors. */
    size_t most_connections, most_for_app, most_for_tenant;
    _Atomic size_t requests; /* under way; at most `most_connections`, as each may have a connection to its app */

    unsigned thread_count;
    struct event_base *bases[MOST_DOOR_THREADS];
    struct upstream_keeper *keepers[MOST_DOOR_THREADS];
};

/* Sets `server->front_door`, ready for routes. Call it before any app is restored. */
bool front_door_prepare(struct server *server, struct problem *problem);
/* Opens `server->listeners`. The control plane's is run by the server's loop, and calls `on_admin_request`. */
bool front_door_listen(struct server *server, void (*on_admin_request)(void *server, struct http_exchange *exchange),
                       struct problem *problem);
/* Starts the threads. Until then clients wait in the kernel's queue. */
bool front_door_start(struct front_door *door, struct problem *problem);

/* The context is the door. */
void relay_request(void *context, struct http_exchange *exchange);
