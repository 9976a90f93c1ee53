#include "server/access/secrets.h"

#include <string.h>

const struct secret *secret_find(const struct server *server, const char *tenant, const char *name,
                                 struct problem *problem)
{
    char key[CATALOG_KEY_BYTES];
    const struct secret *secret = catalog_get(&server->secrets, catalog_key(key, tenant, name));
    if (!secret && problem)
        problem_set(problem, 422, "the tenant \"%s\" has no secret \"%s\"; set it first, as with sunda secret set %s",
                    tenant, name, name);
    return secret;
}

static void dispose(struct secret *secret)
{
    if (secret)
        explicit_bzero(secret->value, secret->length);
    free(secret);
}

bool secret_enter(void *context, const struct secret_record *record, struct problem *problem)
{
    struct server *server = context;
    char key[CATALOG_KEY_BYTES];
    struct secret *old = catalog_get(&server->secrets, catalog_key(key, record->tenant, record->name));
    struct secret *secret = calloc(1, sizeof *secret + record->length + 1);
    if (!secret || !catalog_put(&server->secrets, key, secret)) {
        free(secret);
        return problem_no_memory(problem);
    }
    secret->serial = ++server->secret_changes;
    secret->updated = record->updated;
    secret->length = record->length;
    memcpy(secret->value, record->value, record->length);
    dispose(old);
    return true;
}

static void remove_by_key(struct server *server, const char *key)
{
    dispose(catalog_get(&server->secrets, key));
    catalog_remove(&server->secrets, key);
}

void secret_remove(struct server *server, const char *tenant, const char *name)
{
    char key[CATALOG_KEY_BYTES];
    remove_by_key(server, catalog_key(key, tenant, name));
}

void secrets_remove_of_tenant(struct server *server, const char *tenant)
{
    for (struct catalog_range range; (range = catalog_of_tenant(&server->secrets, tenant)).count > 0;)
        remove_by_key(server, range.items[range.count - 1].name);
}
