/* What a user asks for: the documents that describe an app and a tenant, checked strictly. */
#pragma once

#include "isolation/isolation.h"
#include "server/apps/outbound_rule.h"
#include "server/support/problem.h"

#define DEFAULT_MEMORY_LIMIT ((uint64_t)256 << 20)

enum { DOCUMENT_LIMIT = 256 * 1024, DEEPEST_DOCUMENT = 16 };

enum strategy { STRATEGY_OVERLAP, STRATEGY_RECREATE };
enum restart_policy { RESTART_ON_FAILURE, RESTART_ALWAYS, RESTART_NEVER };

/* Immutable, so workers may read it. Only the loop counts references. Lists end with NULL. */
struct spec {
    json_t *document;       /* as given, with the defaults filled in; the strings below live in it */
    const char **artifacts; /* the artifact, then the class path */
    const char *main_class;
    const char **arguments, **java_options, **hosts, **callers;
    char **environment; /* "NAME=value", with PORT, but not those that are secrets */
    json_t *secrets;    /* the keys name those that it needs; NULL for none */
    uint16_t port;
    const char *health_path;
    double health_interval, health_timeout;
    uint32_t health_failures;
    double sleep_after; /* 0 for never */
    bool is_one_off;
    enum strategy strategy;
    enum restart_policy restart;
    double start_timeout, stop_timeout;
    struct app_limits limits;
    int references;
};

/* The names give the default host. `given` is not changed. */
struct spec *spec_parse(const json_t *given, const char *tenant, const char *name, struct problem *problem);
/* The first part of spec_parse. A patch needs it too, as a name that it removes with null goes no further. */
bool spec_check_names(const json_t *given, struct problem *problem);
struct spec *spec_retain(struct spec *spec);
void spec_release(struct spec *spec);
/* Whether an isolate that was started for one can go on for the other. */
bool spec_same_isolate(const struct spec *one, const struct spec *other);

/* A new document with the defaults filled in, or NULL. */
json_t *tenant_parse(const json_t *given, struct problem *problem);
/* A new document: the part of the API's description of a tenant, which may be NULL, that can be sent back. */
json_t *tenant_settings(const json_t *description);
/* Adds a tenant's grants and rules to `permissions`, which then points into `rules`. That needs room for
 * the tenant's list, or for MOST_OUTBOUND_RULES. */
bool tenant_read_permissions(const json_t *tenant, struct app_permissions *permissions, struct outbound_rule *rules,
                             struct problem *problem);
bool tenant_read_limits(const json_t *tenant, struct app_limits *limits, uint32_t *weight, struct problem *problem);

/* A new value: `target` with `patch` applied, as in RFC 7386. */
json_t *merge_patch(const json_t *target, const json_t *patch);
