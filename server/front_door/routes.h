/* Which app a request is for. A route is a host, alone or with a path prefix: "example.com/api".
 *
 * Locking: the server's loop makes the changes, and any thread looks things up. No cost grows with the number of apps.
 */
#pragma once

#include "server/front_door/site.h"

enum { ROUTE_BYTES = HOST_BYTES + 256 };

/* The route that `given` names, in its one spelling. False if it is none. */
bool route_parse(const char *given, char route[ROUTE_BYTES]);

/* A rule is "APP", "TENANT/APP" or "TENANT/" and a star. A star alone is every app of the same tenant. */
bool caller_rule_is_valid(const char *rule);
bool caller_rule_fits(const char *rule, const char *own_tenant, const char *caller);

struct routes *routes_new(void);
/* Gives the site its number and its tenancy. */
MUST_CHECK bool routes_add_site(struct routes *routes, struct site *site, const char *tenant);
void routes_remove_site(struct routes *routes, struct site *site);
void site_group_release(struct site_group *tenancy);

/* Refuses with 409 if another app has the route, or another tenant has its host. */
bool routes_claim(struct routes *routes, struct site *site, const char *route, struct problem *problem);
/* Does nothing unless the site has it. */
void routes_give_up(struct routes *routes, const struct site *site, const char *route);

/* These two return a retained site, or NULL with `problem` set. */
struct site *routes_find(struct routes *routes, const char *name, const char *path, struct problem *problem);
/* For the app with this number, whose name is copied out. */
struct site *routes_find_neighbour(struct routes *routes, uint32_t number, const char *host,
                                   char caller_name[2 * LABEL_BYTES], struct problem *problem);
/* False if no app has the host. */
bool routes_find_tenant(struct routes *routes, const char *host, char tenant[LABEL_BYTES]);

bool problem_no_route(struct problem *problem, const char *host);
