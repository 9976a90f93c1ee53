#include "server/apps/change.h"

#include "server/apps/tenancies.h"
#include "server/front_door/site.h"
#include "server/support/files.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static const double first_back_off = 0.5, longest_back_off = 60;
static const double steady_seconds = 10; /* an isolate that lasts this long resets the back-off */

static void retire(struct deployment *deployment, struct instance **place)
{
    struct instance *instance = *place;
    if (!instance)
        return;
    *place = NULL;
    instance_stop(instance, (deployment->spec ? deployment->spec : instance->options.spec)->stop_timeout);
    LIST_INSERT_HEAD(&deployment->retiring, instance, link);
}

/* The app has ended by itself, or has failed to come back. */
static void note_ending(struct deployment *deployment, const struct instance *instance)
{
    double now = monotonic_seconds();
    if (instance->was_ready && now - instance->ready_at >= steady_seconds)
        deployment->back_off = 0;
    deployment->back_off = LESSER(GREATER(deployment->back_off * 2, first_back_off), longest_back_off);
    deployment->restart_at = now + deployment->back_off;
    deployment->has_ended = true;
    deployment->ending = instance->outcome;
    deployment->ending_is_unsaved = !deployment_should_run(deployment);
    server_log("%s: %s", deployment->full_name, instance->outcome.reason);
}

static void collect_instances(struct deployment *deployment)
{
    if (deployment->current && deployment->current->phase >= INSTANCE_UNLOADING) {
        note_ending(deployment, deployment->current);
        retire(deployment, &deployment->current);
    }
    if (deployment->server->stopping)
        retire(deployment, &deployment->current);
    for (struct instance *instance = LIST_FIRST(&deployment->retiring), *next; instance; instance = next) {
        next = LIST_NEXT(instance, link);
        if (instance->phase != INSTANCE_GONE)
            continue;
        if (deployment->stopped && !deployment->has_ended) {
            deployment->has_ended = true;
            deployment->ending = (struct ending){ .exit_code = instance->outcome.exit_code };
            snprintf(deployment->ending.reason, sizeof deployment->ending.reason, "%.600s (an operator stopped it)",
                     instance->outcome.reason);
        }
        LIST_REMOVE(instance, link);
        instance_free(instance);
    }
}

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

static bool check_artifacts(const struct server *server, const struct spec *spec, struct problem *problem)
{
    for (const char **name = spec->artifacts; *name; name++)
        if (!catalog_get(&server->artifacts, *name))
            return problem_set(problem, 422, "there is no artifact %s; upload it with POST /v1/artifacts", *name);
    return true;
}

static bool needs_isolate(const struct deployment *deployment, enum change_kind kind, bool is_new_version)
{
    switch (kind) {
    case CHANGE_DEPLOY:
    case CHANGE_ROLLBACK:
    case CHANGE_START:
        return is_new_version || !deployment->current;
    case CHANGE_PATCH:
        return is_new_version && !deployment->stopped;
    case CHANGE_RESTART:
    case CHANGE_REVIVE:
        return true;
    default:
        return false;
    }
}

/* Why a change should not go on to start an isolate, or NULL. An operator never waits behind a start that hangs,
 * unless another operator asked for that start and this one wants the app to run as well. */
static const char *find_interruption(const struct change *change)
{
    if (change->deployment->server->stopping)
        return "the server is stopping";
    for (const struct change *later = change; (later = TAILQ_NEXT(later, link));) {
        enum change_kind kind = later->request.kind;
        if (kind == CHANGE_STOP || kind == CHANGE_REMOVE)
            return "a later call stopped or removed the app";
        if (change->request.kind == CHANGE_REVIVE && kind != CHANGE_PATCH && kind != CHANGE_START)
            return "a later call replaced it";
    }
    return NULL;
}

/* Each step returns the next one, or itself to wait. */
static enum change_step plan(struct deployment *deployment, struct change *change)
{
    enum change_kind kind = change->request.kind;
    struct problem *problem = &change->problem;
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
    if ((is_new_version && !check_artifacts(deployment->server, change->spec, problem)) ||
        !tenancies_check_fit(change->spec, deployment->spec, problem) ||
        !deployment_claim_hosts(deployment, change->spec, problem) || !deployment_reserve_version(deployment, problem))
        return STEP_DONE;
    if (is_new_version)
        change->version = (struct version){ .number = change->is_first ? 1 : deployment_version(deployment) + 1,
                                            .created = time(NULL) };
    else
        change->version = deployment->history.items[deployment->history.count - 1];
    if (!(change->version.spec = json_dumps(change->spec->document, JSON_COMPACT))) {
        problem_no_memory(problem);
        return STEP_DONE;
    }
    change->starts_isolate = needs_isolate(deployment, kind, is_new_version);
    change->stopped = kind == CHANGE_STOP || (deployment->stopped && !change->starts_isolate);
    return change->starts_isolate ? STEP_CLEAR : STEP_SAVE;
}

static bool is_interrupted(struct change *change)
{
    const char *interruption = find_interruption(change);
    if (interruption && change->request.kind != CHANGE_REVIVE)
        problem_set(&change->problem, change->deployment->server->stopping ? 503 : 409,
                    "the start of %s was given up, and nothing has changed: %s", change->deployment->full_name,
                    interruption);
    return interruption != NULL;
}

/* An app has two isolates at the most, so the last reload's old one has to go first. */
static enum change_step clear(struct deployment *deployment, struct change *change)
{
    if (is_interrupted(change))
        return STEP_UNDO;
    if (change->spec->strategy == STRATEGY_RECREATE && deployment->current) {
        retire(deployment, &deployment->current);
        change->displaced_current = true;
    }
    if (!LIST_EMPTY(&deployment->retiring))
        return STEP_CLEAR;
    deployment->candidate = instance_start(&(struct instance_options){
        .server = deployment->server,
        .name = deployment->full_name,
        .directory = deployment->directory,
        .tenant = catalog_get(&deployment->server->tenants, deployment->tenant),
        .tenancy = tenancies_find(deployment->server, deployment->tenant),
        .is_restart = change->request.kind == CHANGE_REVIVE,
        .log = &deployment->log,
        .caller = deployment->site->number,
        .spec = change->spec,
        .replaces = deployment->current || change->displaced_current,
        .owner = deployment->event,
    });
    if (deployment->candidate)
        return STEP_START;
    problem_set(&change->problem, 503, "the server has no memory or descriptors for another isolate; remove an app");
    return STEP_UNDO;
}

static enum change_step start(struct deployment *deployment, struct change *change)
{
    struct instance *candidate = deployment->candidate;
    bool reviving = change->request.kind == CHANGE_REVIVE;
    if (candidate->was_ready)
        return reviving ? STEP_SWITCH : STEP_SAVE;
    if (candidate->phase != INSTANCE_GONE)
        return is_interrupted(change) ? STEP_UNDO : STEP_START;
    if (reviving) {
        note_ending(deployment, candidate);
    } else {
        instance_explain_failure(candidate, &change->problem);
        server_log("%s: version %d %s", deployment->full_name, change->version.number, candidate->outcome.reason);
    }
    return STEP_UNDO;
}

static void run_save(void *context)
{
    struct change *change = context;
    const struct deployment *deployment = change->deployment;
    struct server *server = deployment->server;
    struct app_record record = {
        .tenant = deployment->tenant,
        .name = deployment->name,
        .version = change->version.number,
        .created = change->version.created,
        .spec = change->version.spec,
        .stopped = change->stopped,
        .reason = change->saves_ending ? change->ending.reason : NULL,
        .exit_code = change->ending.exit_code,
        .failed = change->ending.failed,
    };
    if (change->request.kind == CHANGE_REMOVE)
        store_delete_app(server->store, record.tenant, record.name, &change->problem);
    else
        store_put_app(server->store, &record, (int)server->settings.versions, &change->problem);
}

static void resume(struct change *change, enum change_step step)
{
    change->working = false;
    change->step = step;
    wake(change->deployment->event);
}

static void finish_save(void *context)
{
    struct change *change = context;
    if (change->problem.status)
        server_log("%s: %s", change->deployment->full_name, change->problem.detail);
    resume(change, change->problem.status ? STEP_UNDO : STEP_SWITCH);
}

static enum change_step save(struct deployment *deployment, struct change *change)
{
    struct server *server = deployment->server;
    change->saves_ending = deployment->has_ended && !change->starts_isolate;
    change->ending = deployment->ending;
    change->job = (struct job){ .run = run_save, .done = finish_save, .context = change, .lane = &server->store_lane };
    change->working = true;
    workers_submit(server->disk_workers, &change->job);
    return STEP_SAVE;
}

static enum change_step switch_over(struct deployment *deployment, struct change *change)
{
    enum change_kind kind = change->request.kind;
    if (change->starts_isolate || change->stopped || kind == CHANGE_REMOVE)
        retire(deployment, &deployment->current);
    if (kind == CHANGE_REMOVE) {
        server_log("%s: removed", deployment->full_name);
        deployment_forget(deployment);
        return STEP_SETTLE;
    }
    deployment_adopt(deployment, change->spec, &change->version);
    deployment->stopped = change->stopped;
    if (change->starts_isolate) {
        deployment->current = deployment->candidate;
        deployment->candidate = NULL;
        deployment->has_ended = deployment->ending_is_unsaved = false;
        server_log("%s: version %d is ready", deployment->full_name, change->version.number);
    } else if (deployment->current) {
        instance_set_limits(deployment->current, &change->spec->limits);
    }
    /* An operator's change may be the cure, so it ends the back-off. */
    if (kind != CHANGE_REVIVE && kind != CHANGE_SAVE_ENDING)
        deployment->back_off = deployment->restart_at = 0;
    if (kind != CHANGE_STOP)
        return STEP_DONE;
    server_log("%s: stopped by an operator", deployment->full_name);
    return STEP_SETTLE;
}

static enum change_step undo(struct deployment *deployment, struct change *change)
{
    retire(deployment, &deployment->candidate);
    if (!deployment->spec)
        return STEP_SETTLE;
    if (!change->displaced_current || !deployment_should_run(deployment))
        return STEP_DONE;
    /* The old version comes back, and only then does the caller hear of the failure. */
    deployment_release_hosts(deployment, change->spec);
    spec_release(change->spec);
    free(change->version.spec);
    change->version.spec = NULL;
    change->displaced_current = false;
    change->request.kind = CHANGE_REVIVE;
    return STEP_PLAN;
}

static void run_erase(void *context)
{
    struct change *change = context;
    struct deployment *deployment = change->deployment;
    struct problem later_problem;
    struct problem *problem = change->problem.status ? &later_problem : &change->problem;
    log_keep(&deployment->log, deployment->tenant, deployment->name, change->problem.status != 0);
    if (change->is_first && access(deployment->directory, F_OK) != 0)
        problem_no_app(problem, deployment->tenant, deployment->name);
    else if (log_erase(&deployment->log, problem) && change->request.purge)
        remove_tree(deployment->directory, problem);
    /* These two stay if the app has left data. */
    char path[PATH_MAX];
    rmdir(format_path(path, "%s/data", deployment->directory));
    rmdir(deployment->directory);
    if (change->tenancy)
        tenancy_measure_directory(change->tenancy, path);
    tenancy_release(change->tenancy);
}

static void finish_erase(void *context)
{
    resume(context, STEP_DONE);
}

/* The erasure is the last job on the log's lane, so the deployment can be freed after it. */
static enum change_step settle(struct deployment *deployment, struct change *change)
{
    if (!LIST_EMPTY(&deployment->retiring))
        return STEP_SETTLE;
    if (deployment->spec)
        return STEP_DONE;
    change->tenancy = tenancy_retain(tenancies_find(deployment->server, deployment->tenant));
    change->job = (struct job){ .run = run_erase, .done = finish_erase, .context = change };
    change->working = true;
    log_submit(&deployment->log, &change->job);
    return STEP_SETTLE;
}

static enum change_step (*const steps[])(struct deployment *, struct change *) = {
    [STEP_PLAN] = plan,          [STEP_CLEAR] = clear, [STEP_START] = start,   [STEP_SAVE] = save,
    [STEP_SWITCH] = switch_over, [STEP_UNDO] = undo,   [STEP_SETTLE] = settle,
};

/* The first change in the queue; else one that closes the gap between what runs and what should; else NULL. */
static struct change *next_change(struct deployment *deployment)
{
    if (!TAILQ_EMPTY(&deployment->changes))
        return TAILQ_FIRST(&deployment->changes);
    if (deployment->ending_is_unsaved) {
        deployment->ending_is_unsaved = false;
        return deployment_queue(deployment, &(struct change_request){ .kind = CHANGE_SAVE_ENDING });
    }
    if (deployment->current || !deployment_should_run(deployment))
        return NULL;
    double wait = deployment->restart_at - monotonic_seconds();
    if (wait > 0) {
        timer_set(deployment->event, wait);
        return NULL;
    }
    deployment->restarts += deployment->has_ended;
    deployment->restart_at = monotonic_seconds() + first_back_off; /* in case this fails with no isolate to end */
    return deployment_queue(deployment, &(struct change_request){ .kind = CHANGE_REVIVE });
}

void reconcile(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct deployment *deployment = context;
    for (;;) {
        collect_instances(deployment);
        struct change *change = next_change(deployment);
        if (!change || change->working)
            break;
        enum change_step step = change->step;
        if (step == STEP_DONE)
            deployment_dequeue(deployment, change);
        else if ((change->step = steps[step](deployment, change)) == step)
            break;
    }
    site_publish(deployment->site);
    waiters_wake(&deployment->waiters);
    if (!deployment->spec && TAILQ_EMPTY(&deployment->changes))
        deployment_free(deployment);
}
