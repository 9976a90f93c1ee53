#include "server/access/hosts.h"

#include "server/support/quantity.h"

#include <string.h>

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* The length of the longest of the tenant's patterns that fits, or 0. An exact one is longer than any with a star. */
static size_t closest_fit(const json_t *tenant, const char *host)
{
    size_t closest = 0, index;
    const json_t *entry;
    json_array_foreach (json_object_get(tenant, "hosts"), index, entry) {
        const char *pattern = json_string_value(entry);
        if (pattern[0] == '*' ? ends_with(host, pattern + 1) : strcmp(host, pattern) == 0)
            closest = GREATER(closest, strlen(pattern) - (pattern[0] == '*'));
    }
    return closest;
}

static bool is_own_default(const char *tenant, const char *host)
{
    char domain[2 * LABEL_BYTES];
    snprintf(domain, sizeof domain, ".%s.localhost", tenant);
    return ends_with(host, domain) ||
           (strcmp(tenant, "default") == 0 && strcmp(strchrnul(host, '.'), ".localhost") == 0);
}

bool hosts_check_claim(const struct server *server, const char *tenant, const char *route, struct problem *problem)
{
    char host[HOST_BYTES];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(route, "/"), route);
    if (is_own_default(tenant, host))
        return true;
    const json_t *own = catalog_get(&server->tenants, tenant);
    size_t fit = closest_fit(own, host);
    bool is_allowed = fit > 0 || !(json_object_get(own, "hosts") || ends_with(host, ".localhost"));
    for (size_t i = 0; is_allowed && i < server->tenants.entries.count; i++)
        is_allowed = closest_fit(server->tenants.entries.items[i].value, host) <= fit;
    return is_allowed || problem_set(problem, 403,
                                     "the host %s is not one of the tenant's; choose another, or ask the admin to add "
                                     "it to the tenant's hosts",
                                     host);
}
