/* Tenants' secrets. Specs name them, and their values go nowhere but to an isolate that is starting. */
#pragma once

#include "server/server.h"
#include "server/state/store.h"

enum { MOST_SECRET_BYTES = 64 * 1024 };

struct secret {
    int64_t updated;
    uint64_t serial; /* grows with every change to any secret */
    size_t length;
    char value[]; /* ends with a NUL, which `length` does not count */
};

/* NULL with a 422 if there is none. `problem` may be NULL. */
const struct secret *secret_find(const struct server *server, const char *tenant, const char *name,
                                 struct problem *problem);
/* Makes or replaces one. It suits a store_visitor whose context is the server. */
bool secret_enter(void *context, const struct secret_record *record, struct problem *problem);
void secret_remove(struct server *server, const char *tenant, const char *name);
void secrets_remove_of_tenant(struct server *server, const char *tenant);
