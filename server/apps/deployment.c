#include "server/apps/change.h"

#include "server/apps/tenancies.h"
#include "server/front_door/routes.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <openssl/sha.h>
#include <string.h>

enum { MOST_QUEUED_CHANGES = 64 };

#define AS_NAME(name, text) text,
const char *const app_state_names[APP_STATE_COUNT] = { APP_STATES(AS_NAME) };

static struct deployment *look_up(const struct server *server, const char *tenant, const char *name)
{
    char full_name[2 * LABEL_BYTES];
    snprintf(full_name, sizeof full_name, "%s/%s", tenant, name);
    return catalog_get(&server->deployments, full_name);
}

/* A new one frees itself unless it is given a spec or a change before the loop turns. */
static struct deployment *look_up_or_make(struct server *server, const char *tenant, const char *name)
{
    struct deployment *deployment = look_up(server, tenant, name);
    if (deployment || !(deployment = malloc(sizeof *deployment)))
        return deployment;
    *deployment = (struct deployment){
        .server = server,
        .tenant = strdup(tenant),
        .name = strdup(name),
        .full_name = format_text("%s/%s", tenant, name),
        .directory = format_text("%s/apps/%s/%s", server->state, tenant, name),
        .changes = TAILQ_HEAD_INITIALIZER(deployment->changes),
        .event = evtimer_new(server->base, reconcile, deployment),
    };
    if (!deployment->tenant || !deployment->name || !deployment->full_name || !deployment->directory ||
        !deployment->event || !log_open(&deployment->log, server, deployment->directory) ||
        !(deployment->site = site_open(deployment)) ||
        !catalog_put(&server->deployments, deployment->full_name, deployment)) {
        deployment_free(deployment);
        return NULL;
    }
    wake(deployment->event);
    return deployment;
}

void deployment_free(struct deployment *deployment)
{
    if (deployment->full_name)
        catalog_remove(&deployment->server->deployments, deployment->full_name);
    site_close(deployment->site);
    log_close(&deployment->log);
    event_dispose(deployment->event);
    free(deployment->history.items);
    free(deployment->tenant);
    free(deployment->name);
    free(deployment->full_name);
    free(deployment->directory);
    free(deployment);
}

struct change *deployment_queue(struct deployment *deployment, const struct change_request *request)
{
    struct change *change = calloc(1, sizeof *change);
    if (!change)
        return NULL;
    change->request = *request;
    change->deployment = deployment;
    json_incref(request->document);
    TAILQ_INSERT_TAIL(&deployment->changes, change, link);
    deployment->change_count++;
    return change;
}

void deployment_dequeue(struct deployment *deployment, struct change *change)
{
    TAILQ_REMOVE(&deployment->changes, change, link);
    deployment->change_count--;
    if (change->spec)
        deployment_release_hosts(deployment, change->spec);
    if (change->request.done)
        change->request.done(change->request.context, deployment, change->problem.status ? &change->problem : NULL,
                             change->is_first);
    json_decref(change->request.document);
    spec_release(change->spec);
    free(change->version.spec);
    free(change);
}

bool deployment_request(struct server *server, const char *tenant, const char *name,
                        const struct change_request *request, struct problem *problem)
{
    struct deployment *deployment = look_up_or_make(server, tenant, name);
    if (deployment && deployment->change_count >= MOST_QUEUED_CHANGES)
        return problem_set(problem, 429, "%s already has %d changes waiting; try again when they are done",
                           deployment->full_name, MOST_QUEUED_CHANGES);
    if (!deployment || !deployment_queue(deployment, request))
        return problem_no_memory(problem);
    wake(deployment->event);
    return true;
}

bool deployment_claim_hosts(struct deployment *deployment, const struct spec *spec, struct problem *problem)
{
    for (const char **host = spec->hosts; *host; host++)
        if (!routes_claim(deployment->site->door->routes, deployment->site, *host, problem))
            return false;
    return true;
}

bool spec_names_host(const struct spec *spec, const char *name)
{
    for (const char **host = spec ? spec->hosts : NULL; host && *host; host++)
        if (strcmp(*host, name) == 0)
            return true;
    return false;
}

void deployment_release_hosts(struct deployment *deployment, const struct spec *spec)
{
    for (const char **host = spec->hosts; *host; host++)
        if (!spec_names_host(deployment->spec, *host))
            routes_give_up(deployment->site->door->routes, deployment->site, *host);
}

static void replace_spec(struct deployment *deployment, struct spec *spec)
{
    struct spec *old = deployment->spec;
    deployment->spec = spec;
    if (old)
        deployment_release_hosts(deployment, old);
    spec_release(old);
}

static void keep_versions(struct deployment *deployment, size_t count)
{
    struct version *versions = deployment->history.items;
    while (deployment->history.count > count) {
        free(versions->spec);
        json_decref(versions->artifacts);
        memmove(versions, versions + 1, --deployment->history.count * sizeof *versions);
    }
}

bool deployment_reserve_version(struct deployment *deployment, struct problem *problem)
{
    return vector_grow(&deployment->history.items, deployment->history.count, &deployment->history.capacity,
                       sizeof(struct version)) ||
           problem_no_memory(problem);
}

void deployment_adopt(struct deployment *deployment, struct spec *spec, struct version *version)
{
    if (deployment->spec && deployment_version(deployment) == version->number) {
        struct version *old = &deployment->history.items[--deployment->history.count];
        free(old->spec);
        json_decref(old->artifacts);
    }
    version->artifacts = json_copy(json_object_get(spec->document, "classpath"));
    json_array_append(version->artifacts, json_object_get(spec->document, "artifact"));
    unsigned char hash[SHA256_DIGEST_LENGTH] = { 0 };
    char hex[17];
    SHA256((const unsigned char *)version->spec, strlen(version->spec), hash);
    format_hex(hash, sizeof hex / 2, hex);
    snprintf(deployment->etag, sizeof deployment->etag, "\"%d-%s\"", version->number, hex);
    deployment->history.items[deployment->history.count++] = *version;
    version->spec = NULL;
    keep_versions(deployment, deployment->server->settings.versions);
    replace_spec(deployment, spec_retain(spec));
}

void deployment_forget(struct deployment *deployment)
{
    replace_spec(deployment, NULL);
    keep_versions(deployment, 0);
    deployment->stopped = deployment->has_ended = deployment->ending_is_unsaved = deployment->is_asleep = false;
    deployment->remove_at = 0;
    deployment->restarts = 0;
}

struct spec *deployment_parse_saved(const struct deployment *deployment, const char *text, struct problem *problem)
{
    json_auto_t *document = json_loads(text, 0, NULL);
    struct problem cause;
    struct spec *spec = spec_parse(document, deployment->tenant, deployment->name, &cause);
    if (!spec)
        problem_set(problem, 500, "a saved version of %s is damaged: %s", deployment->full_name, cause.detail);
    return spec;
}

bool deployment_restore(struct server *server, const struct app_record *record, struct problem *problem)
{
    struct deployment *deployment = look_up_or_make(server, record->tenant, record->name);
    struct version version = { record->version, record->created, strdup(record->spec), NULL };
    if (!deployment || !version.spec) {
        free(version.spec);
        return problem_no_memory(problem);
    }
    struct spec *spec = deployment_parse_saved(deployment, record->spec, problem);
    bool restored = spec && deployment_reserve_version(deployment, problem);
    if (restored)
        deployment_adopt(deployment, spec, &version);
    spec_release(spec);
    free(version.spec);
    deployment->stopped = record->stopped;
    deployment->has_ended = record->reason != NULL;
    deployment->ending = (struct ending){ .exit_code = record->exit_code,
                                          .failed = record->failed,
                                          .is_held_back = record->is_held_back };
    COPY_TEXT(deployment->ending.reason, record->reason ? record->reason : "");
    if (restored && deployment->spec->is_one_off && !deployment->has_ended) {
        deployment->has_ended = true;
        deployment->ending =
            (struct ending){ .exit_code = 137, .failed = true, .reason = "was cut off, as the server stopped" };
    }
    return restored;
}

/* An old version's hosts may be another app's by now, so hosts are claimed only when every app is restored. */
bool deployments_claim_restored_hosts(struct server *server, struct problem *problem)
{
    for (size_t i = 0; i < server->deployments.entries.count; i++) {
        struct deployment *deployment = server->deployments.entries.items[i].value;
        if (!deployment_claim_hosts(deployment, deployment->spec, problem))
            return false;
    }
    return true;
}

void deployments_shut_down(struct server *server)
{
    for (size_t i = 0; i < server->deployments.entries.count; i++) {
        struct deployment *deployment = server->deployments.entries.items[i].value;
        wake(deployment->event);
    }
}

bool deployments_are_quiet(const struct server *server)
{
    for (size_t i = 0; i < server->deployments.entries.count; i++)
        if (!deployment_has_settled(server->deployments.entries.items[i].value))
            return false;
    return true;
}

bool problem_no_app(struct problem *problem, const char *tenant, const char *name)
{
    return problem_set(problem, 404, "there is no app \"%s\" in the tenant \"%s\"; deploy it first", name, tenant);
}

struct deployment *deployment_find(const struct server *server, const char *tenant, const char *name,
                                   struct problem *problem)
{
    struct deployment *deployment = look_up(server, tenant, name);
    if (deployment && deployment_spec(deployment))
        return deployment;
    if (problem)
        problem_no_app(problem, tenant, name);
    return NULL;
}

/* The change that is bringing up an isolate, if there is one. */
static const struct change *starting_change(const struct deployment *deployment)
{
    const struct change *change = TAILQ_FIRST(&deployment->changes);
    return change && change->starts_isolate && change->step <= STEP_SWITCH ? change : NULL;
}

const struct spec *deployment_spec(const struct deployment *deployment)
{
    const struct change *change = starting_change(deployment);
    return deployment->spec || !change ? deployment->spec : change->spec;
}

int deployment_version(const struct deployment *deployment)
{
    return deployment->spec ? deployment->history.items[deployment->history.count - 1].number : 1;
}

bool deployment_should_run(const struct deployment *deployment)
{
    if (!deployment->spec || deployment->stopped || deployment->server->stopping)
        return false;
    if (deployment->spec->is_one_off || deployment->ending.is_held_back)
        return !deployment->has_ended;
    return !deployment->has_ended || deployment->spec->restart == RESTART_ALWAYS ||
           (deployment->spec->restart == RESTART_ON_FAILURE && deployment->ending.failed);
}

enum app_state deployment_state(const struct deployment *deployment)
{
    if (deployment->current)
        return STATE_RUNNING;
    if (deployment->is_asleep && !starting_change(deployment) && deployment_should_run(deployment))
        return STATE_SLEEPING;
    if (starting_change(deployment) || (deployment_should_run(deployment) && !deployment->has_ended))
        return STATE_STARTING;
    if (deployment->stopped || !deployment->has_ended)
        return LIST_EMPTY(&deployment->retiring) ? STATE_STOPPED : STATE_STOPPING;
    return deployment->ending.failed ? STATE_FAILED : STATE_EXITED;
}

bool deployment_has_settled(const struct deployment *deployment)
{
    return !deployment->current && LIST_EMPTY(&deployment->retiring) && TAILQ_EMPTY(&deployment->changes) &&
           deployment_state(deployment) >= STATE_STOPPED;
}

bool deployment_will_restart(const struct deployment *deployment)
{
    return deployment->has_ended && deployment_should_run(deployment);
}

bool deployment_has_old_secrets(const struct deployment *deployment)
{
    return deployment->current && deployment->current->secrets_serial !=
                                      provisions_serial(deployment->server, deployment->tenant, deployment->spec);
}

static void visit_spec(const struct deployment *deployment, const struct spec *spec, artifact_visitor *visit,
                       void *context)
{
    for (const char **name = spec->artifacts; *name; name++)
        visit(context, deployment, *name);
}

void deployment_visit_artifacts(const struct deployment *deployment, artifact_visitor *visit, void *context)
{
    for (size_t i = 0; i < deployment->history.count; i++) {
        const json_t *names = deployment->history.items[i].artifacts;
        for (size_t j = 0; j < json_array_size(names); j++)
            visit(context, deployment, json_string_value(json_array_get(names, j)));
    }
    const struct instance *instance;
    LIST_FOREACH (instance, &deployment->retiring, link)
        visit_spec(deployment, instance->options.spec, visit, context);
    const struct change *change = TAILQ_FIRST(&deployment->changes);
    if (change && change->spec && change->step > STEP_PLAN && change->step < STEP_DONE)
        visit_spec(deployment, change->spec, visit, context);
}

const struct instance *deployment_instance(const struct deployment *deployment)
{
    const struct instance *instance = deployment->current ? deployment->current : deployment->candidate;
    return instance ? instance : LIST_FIRST(&deployment->retiring);
}

void deployment_get_usage(const struct deployment *deployment, struct app_usage *usage)
{
    *usage = (struct app_usage){ 0 };
    const struct instance *instance = deployment_instance(deployment);
    if (instance)
        instance_get_usage(instance, usage);
    struct tenancy *tenancy = tenancies_find(deployment->server, deployment->tenant);
    char path[PATH_MAX];
    if (tenancy && !instance)
        usage->disk_bytes = tenancy_directory_bytes(tenancy, format_path(path, "%s/data", deployment->directory));
}
