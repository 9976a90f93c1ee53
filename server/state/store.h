/* The desired state, in SQLite. A write is on disk when it returns.
 *
 * Locking: every function blocks, and one thread at a time may call them. */
#pragma once

#include "server/support/problem.h"

struct store;

/* One kept version of an app, and the state of the app as a whole. */
struct app_record {
    const char *tenant, *name;
    int version;
    int64_t created; /* seconds since 1970 */
    const char *spec;
    bool stopped;       /* by an operator */
    const char *reason; /* NULL unless the app has ended; then the next two are valid */
    int exit_code;
    bool failed;
};

struct store *store_open(const char *path, struct problem *problem);
void store_close(struct store *store);

struct store_visitor {
    bool (*tenant)(void *context, const char *name, const char *spec, struct problem *problem);
    /* Comes after the tenants, once for each version, the oldest first. */
    bool (*app)(void *context, const struct app_record *record, struct problem *problem);
    void *context;
};
bool store_load(struct store *store, const struct store_visitor *visitor, struct problem *problem);

bool store_put_tenant(struct store *store, const char *name, const char *spec, struct problem *problem);
bool store_delete_tenant(struct store *store, const char *name, struct problem *problem);
/* Makes the record the app's newest version, and keeps `kept_versions` in all. */
bool store_put_app(struct store *store, const struct app_record *record, int kept_versions, struct problem *problem);
bool store_delete_app(struct store *store, const char *tenant, const char *name, struct problem *problem);
