/* The desired state, in SQLite. A write is on disk when it returns.
 *
 * Locking: every function blocks, and one thread at a time may call them. */
#pragma once

#include "server/support/problem.h"

struct store;

/* Times are seconds since 1970. */

/* One kept version of an app, and the state of the app as a whole. */
struct app_record {
    const char *tenant, *name;
    int version;
    int64_t created;
    const char *spec;
    bool stopped;       /* by an operator */
    const char *reason; /* NULL unless the app has ended; then the next three are valid */
    int exit_code;
    bool failed, is_held_back;
};

struct token_record {
    const char *id, *hash, *name, *role;
    const char *tenant;       /* NULL for none */
    int64_t created, expires; /* 0 for never */
};

struct secret_record {
    const char *tenant, *name;
    const void *value;
    size_t length;
    int64_t updated;
};

struct artifact_record {
    const char *name;
    const char *tenant; /* whose token uploaded it, or NULL */
    const void *copy;   /* its bytes, which the store keeps until the file is surely on disk; or NULL */
    size_t length;
    bool is_war;
};

struct audit_record {
    int64_t time;
    const char *token, *token_name; /* the first is its id */
    const char *tenant;             /* whose tokens may read the entry, or NULL */
    const char *client, *method, *path, *note;
    int status;
};

/* Refuses a database of another format. */
struct store *store_open(const char *path, struct problem *problem);
void store_close(struct store *store);

/* The functions are called in this order. */
struct store_visitor {
    bool (*tenant)(void *context, const char *name, const char *spec, struct problem *problem);
    bool (*token)(void *context, const struct token_record *record, struct problem *problem);
    bool (*secret)(void *context, const struct secret_record *record, struct problem *problem);
    /* Once for each tenant that has uploaded an artifact. */
    bool (*upload)(void *context, const struct artifact_record *record, struct problem *problem);
    /* Once for each version, the oldest first. */
    bool (*app)(void *context, const struct app_record *record, struct problem *problem);
    void *context;
};
bool store_load(struct store *store, const struct store_visitor *visitor, struct problem *problem);

/* What is written between these two is saved as one. The second takes whether all of it went well. */
bool store_begin(struct store *store, struct problem *problem);
/* The same for writes that outlast the process at once, but a loss of power only after the next ordinary write. */
bool store_begin_unflushed(struct store *store, struct problem *problem);
bool store_end(struct store *store, bool went_well, struct problem *problem);

bool store_put_tenant(struct store *store, const char *name, const char *spec, struct problem *problem);
/* Its tokens, secrets and uploads go with it. */
bool store_delete_tenant(struct store *store, const char *name, struct problem *problem);
/* Makes the record the app's newest version, and keeps `kept_versions` in all. */
bool store_put_app(struct store *store, const struct app_record *record, int kept_versions, struct problem *problem);
bool store_delete_app(struct store *store, const char *tenant, const char *name, struct problem *problem);

bool store_put_token(struct store *store, const struct token_record *record, struct problem *problem);
bool store_delete_token(struct store *store, const char *id, struct problem *problem);
bool store_put_secret(struct store *store, const struct secret_record *record, struct problem *problem);
bool store_delete_secret(struct store *store, const char *tenant, const char *name, struct problem *problem);

bool store_put_artifact(struct store *store, const struct artifact_record *record, struct problem *problem);
bool store_delete_upload(struct store *store, const char *tenant, const char *artifact, struct problem *problem);
bool store_visit_copies(struct store *store,
                        bool (*visit)(void *context, const struct artifact_record *record, struct problem *problem),
                        void *context, struct problem *problem);
bool store_delete_copy(struct store *store, const char *artifact, struct problem *problem);

/* Keeps the last `kept` entries of each token. */
bool store_add_audit(struct store *store, const struct audit_record *record, int64_t kept, struct problem *problem);
/* The last `count` entries whose id is below `before`, the oldest first. `tenant` is NULL for all. */
json_t *store_list_audit(struct store *store, const char *tenant, int64_t before, int64_t count,
                         struct problem *problem);

/* The bytes of a database file that holds all that is saved now. Free them with store_free_snapshot. */
void *store_take_snapshot(struct store *store, size_t *length, struct problem *problem);
void store_free_snapshot(void *snapshot);
