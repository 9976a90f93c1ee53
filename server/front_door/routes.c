#include "server/front_door/routes.h"

#include "vm/base/table.h"

#include <string.h>
#include <strings.h>

enum { DEEPEST_PREFIX = 8 };
static const char prefix_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";

/* The kinds of key in the table. */
enum { BY_HOST, BY_ROUTE, BY_NAME, BY_NUMBER, BY_TENANT };

struct host {
    struct site_group *tenancy; /* kept alive by the sites that have the routes */
    struct site *whole;         /* has the route with no prefix */
    size_t prefix_count;
};

struct routes {
    pthread_rwlock_t lock;
    struct table table;
    uint32_t last_number;
};

static void *get(const struct routes *routes, unsigned kind, const char *name)
{
    return (void *)table_get(&routes->table, (struct table_key){ kind, 0, name });
}

static bool put(struct routes *routes, unsigned kind, const char *name, void *value)
{
    return table_put(&routes->table, (struct table_key){ kind, 0, name }, (uintptr_t)value);
}

static void erase(struct routes *routes, unsigned kind, const char *name)
{
    table_remove(&routes->table, (struct table_key){ kind, 0, name });
}

static struct table_key number_key(uint32_t number)
{
    return (struct table_key){ BY_NUMBER, number, NULL };
}

/* The length of the host without the neighbours' domain, or 0 if it is not in that. */
static size_t neighbour_name_length(const char *host)
{
    size_t length = strlen(host), domain = strlen(NEIGHBOURS_DOMAIN);
    return length > domain && strcmp(host + length - domain, NEIGHBOURS_DOMAIN) == 0 ? length - domain : 0;
}

bool route_parse(const char *given, char route[ROUTE_BYTES])
{
    size_t length = strcspn(given, "/:");
    char authority[HOST_BYTES + 1];
    if (snprintf(authority, sizeof authority, "%.*s", (int)length, given) >= (int)sizeof authority ||
        !host_of_authority(authority, route) || neighbour_name_length(route))
        return false;
    const char *prefix = given + length, *end = prefix;
    for (int depth = 0; end[0] == '/' && end[1]; depth++) {
        size_t segment = strspn(end + 1, prefix_characters);
        if (depth == DEEPEST_PREFIX || segment == strspn(end + 1, "."))
            return false;
        end += 1 + segment;
    }
    if ((*end && strcmp(end, "/") != 0) || end - prefix > ROUTE_BYTES - HOST_BYTES)
        return false;
    *(char *)mempcpy(strchr(route, '\0'), prefix, (size_t)(end - prefix)) = '\0';
    return true;
}

bool caller_rule_is_valid(const char *rule)
{
    const char *slash = strchr(rule, '/'), *app = slash ? slash + 1 : rule;
    char tenant[LABEL_BYTES + 1];
    snprintf(tenant, sizeof tenant, "%.*s", (int)strcspn(rule, "/"), rule);
    return (!slash || is_dns_label(tenant)) && (strcmp(app, "*") == 0 || is_dns_label(app));
}

bool caller_rule_fits(const char *rule, const char *own_tenant, const char *caller)
{
    const char *slash = strchr(rule, '/');
    const char *tenant = slash ? rule : own_tenant, *app = slash ? slash + 1 : rule;
    size_t length = strcspn(tenant, "/");
    return strncmp(caller, tenant, length) == 0 && caller[length] == '/' &&
           (strcmp(app, "*") == 0 || strcmp(app, caller + length + 1) == 0);
}

struct routes *routes_new(void)
{
    struct routes *routes = calloc(1, sizeof *routes);
    if (routes)
        routes->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return routes;
}

void site_group_release(struct site_group *tenancy)
{
    if (--tenancy->references == 0)
        free(tenancy);
}

/* It leaves the table with the tenant's last site, and is freed with that site's last request. */
static struct site_group *join_tenancy(struct routes *routes, const char *name)
{
    struct site_group *tenancy = get(routes, BY_TENANT, name);
    if (!tenancy) {
        if (!(tenancy = calloc(1, sizeof *tenancy)) || !put(routes, BY_TENANT, name, tenancy)) {
            free(tenancy);
            return NULL;
        }
        COPY_TEXT(tenancy->name, name);
    }
    tenancy->references++;
    tenancy->site_count++;
    return tenancy;
}

static void remove_site(struct routes *routes, struct site *site)
{
    erase(routes, BY_NAME, site->name);
    table_remove(&routes->table, number_key(site->number));
    if (--site->tenancy->site_count == 0)
        erase(routes, BY_TENANT, site->tenancy->name);
}

bool routes_add_site(struct routes *routes, struct site *site, const char *tenant)
{
    pthread_rwlock_wrlock(&routes->lock);
    do
        site->number = ++routes->last_number;
    while (site->number == 0 || table_get(&routes->table, number_key(site->number)));
    site->tenancy = join_tenancy(routes, tenant);
    bool added = site->tenancy && put(routes, BY_NAME, site->name, site) &&
                 table_put(&routes->table, number_key(site->number), (uintptr_t)site);
    if (!added && site->tenancy) {
        remove_site(routes, site);
        site_group_release(site->tenancy);
    }
    pthread_rwlock_unlock(&routes->lock);
    return added;
}

void routes_remove_site(struct routes *routes, struct site *site)
{
    pthread_rwlock_wrlock(&routes->lock);
    remove_site(routes, site);
    pthread_rwlock_unlock(&routes->lock);
}

/* Copies out the host, and returns the prefix. */
static const char *split(const char *route, char host[HOST_BYTES])
{
    const char *prefix = strchrnul(route, '/');
    snprintf(host, HOST_BYTES, "%.*s", (int)(prefix - route), route);
    return prefix;
}

static void drop_if_unused(struct routes *routes, const char *name, struct host *host)
{
    if (host->whole || host->prefix_count > 0)
        return;
    erase(routes, BY_HOST, name);
    free(host);
}

static bool claim(struct routes *routes, struct site *site, const char *route, struct problem *problem)
{
    char name[HOST_BYTES];
    bool has_prefix = *split(route, name);
    struct host *host = get(routes, BY_HOST, name);
    if (host && host->tenancy != site->tenancy)
        return problem_set(problem, 409, "the host %s belongs to another tenant; choose another", name);
    const struct site *owner = has_prefix ? get(routes, BY_ROUTE, route) : host ? host->whole : NULL;
    if (owner)
        return owner == site ||
               problem_set(problem, 409, "the host %s belongs to %s; choose another, or take it from that app", route,
                           owner->name);
    if (!host && (!(host = calloc(1, sizeof *host)) || !put(routes, BY_HOST, name, host))) {
        free(host);
        return problem_no_memory(problem);
    }
    host->tenancy = site->tenancy;
    if (has_prefix && !put(routes, BY_ROUTE, route, site)) {
        drop_if_unused(routes, name, host);
        return problem_no_memory(problem);
    }
    host->prefix_count += has_prefix;
    host->whole = has_prefix ? host->whole : site;
    return true;
}

bool routes_claim(struct routes *routes, struct site *site, const char *route, struct problem *problem)
{
    pthread_rwlock_wrlock(&routes->lock);
    bool claimed = claim(routes, site, route, problem);
    pthread_rwlock_unlock(&routes->lock);
    return claimed;
}

void routes_give_up(struct routes *routes, const struct site *site, const char *route)
{
    char name[HOST_BYTES];
    bool has_prefix = *split(route, name);
    pthread_rwlock_wrlock(&routes->lock);
    struct host *host = get(routes, BY_HOST, name);
    if (host && has_prefix && get(routes, BY_ROUTE, route) == site) {
        erase(routes, BY_ROUTE, route);
        host->prefix_count--;
    } else if (host && !has_prefix && host->whole == site) {
        host->whole = NULL;
    }
    if (host)
        drop_if_unused(routes, name, host);
    pthread_rwlock_unlock(&routes->lock);
}

/* The longest prefix that ends where a segment of the path does. */
static struct site *find_by_prefix(const struct routes *routes, const char *host, const char *path)
{
    char route[ROUTE_BYTES];
    char *start = stpcpy(route, host);
    struct site *found = NULL;
    size_t length = 0;
    for (int depth = 0; depth < DEEPEST_PREFIX && path[length] == '/'; depth++) {
        length += 1 + strcspn(path + length + 1, "/?;");
        if (length > ROUTE_BYTES - HOST_BYTES)
            break;
        *(char *)mempcpy(start, path, length) = '\0';
        struct site *site = get(routes, BY_ROUTE, route);
        found = site ? site : found;
    }
    return found;
}

static size_t separator_length(const char *text)
{
    if (*text == '/' || *text == '\\')
        return 1;
    return strncasecmp(text, "%2f", 3) == 0 || strncasecmp(text, "%5c", 3) == 0 ? 3 : 0;
}

static size_t dot_length(const char *text)
{
    return *text == '.' ? 1 : strncasecmp(text, "%2e", 3) == 0 ? 3 : 0;
}

/* In any spelling that a Java server may take for "..". */
static bool climbs(const char *path)
{
    for (; *path && *path != '?'; path++) {
        const char *first = path + separator_length(path), *second = first + dot_length(first);
        const char *end = second + dot_length(second);
        if (first > path && second > first && end > second && (strchr("?;#", *end) || separator_length(end)))
            return true;
    }
    return false;
}

bool problem_no_route(struct problem *problem, const char *host)
{
    return problem_set(problem, 404, "no app has the host %s; deploy one, or add the name to an app's hosts", host);
}

struct site *routes_find(struct routes *routes, const char *name, const char *path, struct problem *problem)
{
    pthread_rwlock_rdlock(&routes->lock);
    const struct host *host = get(routes, BY_HOST, name);
    struct site *site = host && host->prefix_count ? find_by_prefix(routes, name, path) : NULL;
    if (site && climbs(path)) {
        site = NULL;
        problem_set(problem, 400, "the path holds \"..\", which could leave its app's prefix; resolve that first");
    } else if (site || (host && (site = host->whole))) {
        site->references++;
    } else if (host) {
        problem_set(problem, 404, "no app at %s has a prefix of this path; add one to an app's hosts", name);
    } else {
        problem_no_route(problem, name);
    }
    pthread_rwlock_unlock(&routes->lock);
    return site;
}

struct site *routes_find_neighbour(struct routes *routes, uint32_t number, const char *host,
                                   char caller_name[2 * LABEL_BYTES], struct problem *problem)
{
    int length = (int)neighbour_name_length(host), app_length = (int)strcspn(host, ".");
    char name[LABEL_BYTES + HOST_BYTES] = "";
    pthread_rwlock_rdlock(&routes->lock);
    const struct site *caller = (struct site *)table_get(&routes->table, number_key(number));
    snprintf(caller_name, 2 * (size_t)LABEL_BYTES, "%s", caller ? caller->name : "");
    if (caller && app_length == length)
        snprintf(name, sizeof name, "%s/%.*s", caller->tenancy->name, length, host);
    else if (caller && length > 0)
        snprintf(name, sizeof name, "%.*s/%.*s", length - app_length - 1, host + app_length + 1, app_length, host);
    struct site *site = get(routes, BY_NAME, name);
    if (site && site_allows_caller(site, caller_name))
        site->references++;
    else
        site = NULL;
    pthread_rwlock_unlock(&routes->lock);
    /* One answer for both causes, so that nobody learns which apps another tenant has. */
    if (!site)
        problem_set(problem, 403, "no app at %s takes calls from %s; add \"%s\" to that app's callers", host,
                    caller_name, caller_name);
    return site;
}

bool routes_find_tenant(struct routes *routes, const char *name, char tenant[LABEL_BYTES])
{
    pthread_rwlock_rdlock(&routes->lock);
    const struct host *host = get(routes, BY_HOST, name);
    if (host)
        memcpy(tenant, host->tenancy->name, LABEL_BYTES);
    pthread_rwlock_unlock(&routes->lock);
    return host != NULL;
}
