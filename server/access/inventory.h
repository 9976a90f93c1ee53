/* Which artifacts there are, who may know of each, and when one goes.
 *
 * A tenant's token knows the artifacts that the tenant has uploaded and those that its apps' kept versions name. An
 * upload is kept while such a version needs it and for a time after it was made, whatever other tenants do, so nothing
 * that a tenant sees depends on another. A file goes when nobody is left who keeps it. */
#pragma once

#include "server/server.h"
#include "server/state/artifact.h"

/* One uploader's hold on an artifact. */
struct upload {
    double time; /* monotonic; a restart counts as a new upload */
    uint64_t size;
    bool is_needed; /* within a sweep */
};

struct artifact {
    struct upload by_admin; /* its `time` is -INFINITY if only tenants have uploaded it */
    bool is_on_disk;
    unsigned pins;
};

/* Blocks. Call it before the store is loaded. */
bool inventory_load(struct server *server, struct problem *problem);
/* For a store_visitor whose context is the server. */
bool inventory_restore_upload(void *context, const struct artifact_record *record, struct problem *problem);

/* In the next three, `tenant` is NULL for the admin. */
bool inventory_has(const struct server *server, const char *tenant, const char *name);
/* Sets the members of `names` to the sizes of those that the tenant knows. */
void inventory_list(const struct server *server, const char *tenant, json_t *names);
/* Call it while the artifact is pinned, once it has been published. */
bool inventory_add(struct server *server, const char *tenant, const struct artifact_draft *draft);

uint64_t inventory_size_of_uploads(const struct server *server, const char *tenant);

/* A pinned artifact's file is not removed. It need not exist yet. */
MUST_CHECK bool inventory_pin(struct server *server, const char *name);
void inventory_unpin(struct server *server, const char *name);
void inventory_remove_of_tenant(struct server *server, const char *tenant);

/* Drops the uploads, of `tenant` or if that is NULL of all, that are older than `seconds` and that no kept version
 * needs. Returns an object of their names and sizes. Their removal from disk is then queued on the store's lane. */
json_t *inventory_sweep(struct server *server, const char *tenant, double seconds);
