/* The first step of a change: what the app is to become, whether it may, and whether that takes a new isolate. */
#include "server/apps/change.h"

#include "server/access/hosts.h"
#include "server/access/inventory.h"
#include "server/apps/tenancies.h"

#include <string.h>
#include <time.h>

static const struct version *find_rollback(const struct deployment *deployment, int wanted, struct problem *problem)
{
    const struct version *versions = deployment->history.items;
    int current = deployment_version(deployment);
    for (size_t i = 0; i < deployment->history.count; i++)
        if (versions[i].number == (wanted ? wanted : current - 1))
            return &versions[i];
    if (wanted)
        problem_set(problem, 404, "%s has no version %d; the kept versions are %d to %d", deployment->full_name, wanted,
                    versions[0].number, current);
    else
        problem_set(problem, 409, "%s has no earlier version to roll back to", deployment->full_name);
    return NULL;
}

static struct spec *wanted_spec(struct deployment *deployment, const struct change_request *request,
                                struct problem *problem)
{
    if (request->kind == CHANGE_DEPLOY)
        return spec_parse(request->document, deployment->tenant, deployment->name, problem);
    if (!deployment->spec) {
        problem_no_app(problem, deployment->tenant, deployment->name);
        return NULL;
    }
    if (request->kind == CHANGE_PATCH) {
        json_auto_t *merged = merge_patch(deployment->spec->document, request->document);
        return spec_parse(merged, deployment->tenant, deployment->name, problem);
    }
    if (request->kind == CHANGE_ROLLBACK) {
        const struct version *version = find_rollback(deployment, request->version, problem);
        return version ? deployment_parse_saved(deployment, version->spec, problem) : NULL;
    }
    return spec_retain(deployment->spec);
}

/* The tags are compared in the app's queue, so of two callers who read the same spec only one gets to change it. */
static bool check_conditions(const struct deployment *deployment, const struct change_request *request,
                             struct problem *problem)
{
    if (request->only_if_new && deployment->spec)
        return problem_set(problem, 412, "%s exists already; leave out If-None-Match to replace it",
                           deployment->full_name);
    const char *tags = request->if_match;
    return !tags || (deployment->spec && (strcmp(tags, "*") == 0 || strstr(tags, deployment->etag))) ||
           problem_set(problem, 412, "%s has changed since it had that ETag; read it again", deployment->full_name);
}

/* One answer for an artifact that is absent and for one that is another tenant's. */
static bool check_needs(const struct deployment *deployment, const struct change *change, struct problem *problem)
{
    const char *scope = change->request.is_by_tenant ? deployment->tenant : NULL;
    for (const char **name = change->spec->artifacts; *name; name++)
        if (!inventory_has(deployment->server, scope, *name))
            return problem_set(problem, 422, "there is no artifact %s; upload it with POST /v1/artifacts", *name);
    if (!change->spec->secrets)
        return true;
    struct provisions *provisions = provisions_gather(deployment->server, deployment->tenant, change->spec, problem);
    bool is_whole = provisions != NULL;
    provisions_free(provisions);
    return is_whole;
}

static bool check_hosts(const struct deployment *deployment, const struct change *change, struct problem *problem)
{
    for (const char **host = change->spec->hosts; change->request.is_by_tenant && *host; host++)
        if (!spec_names_host(deployment->spec, *host) &&
            !hosts_check_claim(deployment->server, deployment->tenant, *host, problem))
            return false;
    return true;
}

static bool needs_isolate(const struct deployment *deployment, enum change_kind kind, bool is_new_version)
{
    switch (kind) {
    case CHANGE_DEPLOY:
    case CHANGE_ROLLBACK:
        return is_new_version || !deployment->current || deployment_has_old_secrets(deployment);
    case CHANGE_START:
        return !deployment->current;
    case CHANGE_PATCH:
        return is_new_version && !deployment->stopped;
    case CHANGE_RESTART:
    case CHANGE_REVIVE:
        return true;
    default:
        return false;
    }
}

enum change_step change_plan(struct deployment *deployment, struct change *change)
{
    enum change_kind kind = change->request.kind;
    struct problem *problem = &change->problem;
    if (!check_conditions(deployment, &change->request, problem))
        return STEP_DONE;
    if (kind == CHANGE_REMOVE && deployment->spec)
        return STEP_SAVE;
    if (kind == CHANGE_REMOVE && change->request.purge) {
        change->is_first = true; /* only the data of an app that was removed before can be left */
        return STEP_SETTLE;
    }
    if (!(change->spec = wanted_spec(deployment, &change->request, problem)))
        return STEP_DONE;
    change->is_first = !deployment->spec;
    bool is_new_version = change->is_first || !spec_same_isolate(deployment->spec, change->spec);
    if ((is_new_version && !check_needs(deployment, change, problem)) ||
        !tenancies_check_fit(change->spec, deployment->spec, problem) || !check_hosts(deployment, change, problem) ||
        !deployment_claim_hosts(deployment, change->spec, problem) || !deployment_reserve_version(deployment, problem))
        return STEP_DONE;
    if (is_new_version)
        change->version = (struct version){ .number = change->is_first ? 1 : deployment_version(deployment) + 1,
                                            .created = time(NULL) };
    else
        change->version = deployment->history.items[deployment->history.count - 1];
    if (!(change->version.spec = json_dumps(change->spec->document, JSON_COMPACT | JSON_SORT_KEYS))) {
        problem_no_memory(problem);
        return STEP_DONE;
    }
    if (kind == CHANGE_PATCH && strlen(change->version.spec) > DOCUMENT_LIMIT) {
        problem_set(problem, 413, "the patch makes the app larger than 256 KiB; put large files in a JAR");
        return STEP_DONE;
    }
    change->starts_isolate = needs_isolate(deployment, kind, is_new_version);
    change->stopped = kind == CHANGE_STOP || (deployment->stopped && !change->starts_isolate);
    return change->starts_isolate ? STEP_CLEAR : STEP_SAVE;
}
