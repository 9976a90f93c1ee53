/* Each tenant's limits, as isolation enforces them, and the server's memory budget. */
#pragma once

#include "server/apps/spec.h"
#include "server/server.h"

/* Once the workers run, for the tenants that were restored. */
MUST_CHECK bool tenancies_start(struct server *server, struct problem *problem);
/* After a tenant has been made, changed or removed in the catalog. */
MUST_CHECK bool tenancies_update(struct server *server, const char *tenant, struct problem *problem);
/* NULL if there is no such tenant. */
struct tenancy *tenancies_find(const struct server *server, const char *tenant);

/* Refuses a memory limit that the server could never give. `before` is the app's saved spec, or NULL. */
bool tenancies_check_fit(const struct spec *spec, const struct spec *before, struct problem *problem);
json_t *describe_usage(const struct app_usage *usage);
