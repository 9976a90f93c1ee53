#include "server/apps/change.h"

#include "server/apps/boot.h"
#include "server/apps/tenancies.h"
#include "server/diagnostics/events.h"
#include "server/front_door/site.h"
#include "server/support/files.h"

#include <string.h>
#include <unistd.h>

static const double first_back_off = 0.5, longest_back_off = 60;
static const double steady_seconds = 10; /* an isolate that lasts this long resets the back-off */

static const double one_off_seconds = 60; /* for which a one-off job's end can be asked about */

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
    events_add(deployment, instance->outcome.failed ? EVENT_FAILED : EVENT_EXITED, "%s", instance->outcome.reason);
}

static void collect_instances(struct deployment *deployment)
{
    if (deployment->current && deployment->current->phase >= INSTANCE_UNLOADING) {
        events_watch(deployment);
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

static bool is_interrupted(struct change *change)
{
    const char *interruption = find_interruption(change);
    if (interruption && change->request.kind != CHANGE_REVIVE)
        problem_set(&change->problem, change->deployment->server->stopping ? 503 : 409,
                    "the start of %s was given up, and nothing has changed: %s", change->deployment->full_name,
                    interruption);
    return interruption != NULL;
}

/* Each step returns the next one, or itself to wait. */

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
        .tenant_name = deployment->tenant,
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
        events_add(deployment, EVENT_DEPLOY_FAILED, "version %d %s", change->version.number, candidate->outcome.reason);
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
        .is_held_back = change->ending.is_held_back,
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

/* Before the change is adopted. */
static void announce(const struct deployment *deployment, const struct change *change)
{
    enum change_kind kind = change->request.kind;
    int number = change->version.number;
    bool is_new_version = change->is_first || number != deployment_version(deployment);
    bool is_restart = kind == CHANGE_REVIVE ? deployment->has_ended : kind != CHANGE_START;
    if (kind == CHANGE_STOP)
        events_add(deployment, EVENT_STOPPED, "stopped by an operator");
    else if (change->starts_isolate)
        events_add(deployment,
                   is_new_version ? EVENT_DEPLOYED
                   : is_restart   ? EVENT_RESTARTED
                                  : EVENT_STARTED,
                   "version %d is ready", number);
    else if (!json_equal(deployment->spec->document, change->spec->document))
        events_add(deployment, EVENT_CHANGED, "version %d has new settings", number);
}

static enum change_step switch_over(struct deployment *deployment, struct change *change)
{
    enum change_kind kind = change->request.kind;
    if (change->starts_isolate || change->stopped || kind == CHANGE_REMOVE)
        retire(deployment, &deployment->current);
    if (kind == CHANGE_REMOVE) {
        events_add(deployment, EVENT_REMOVED, "removed");
        deployment_forget(deployment);
        return STEP_SETTLE;
    }
    announce(deployment, change);
    deployment_adopt(deployment, change->spec, &change->version);
    deployment->stopped = change->stopped;
    deployment->is_asleep &= !change->starts_isolate && !change->stopped && change->spec->sleep_after > 0;
    if (change->starts_isolate) {
        deployment->current = deployment->candidate;
        deployment->candidate = NULL;
        instance_set_outbound(deployment->current, catalog_get(&deployment->server->tenants, deployment->tenant));
        deployment->has_ended = deployment->ending_is_unsaved = false;
        deployment->remove_at = 0;
        deployment->ending.is_held_back = false;
    } else if (deployment->current) {
        instance_follow(deployment->current, change->spec);
        instance_set_limits(deployment->current, &change->spec->limits);
    }
    /* An operator's change may be the cure, so it ends the back-off. */
    if (kind != CHANGE_REVIVE && kind != CHANGE_SAVE_ENDING)
        deployment->back_off = deployment->restart_at = 0;
    return kind == CHANGE_STOP ? STEP_SETTLE : STEP_DONE;
}

static void run_put_back(void *context)
{
    struct change *change = context;
    struct problem problem;
    if (!provisions_place(change->provisions, change->deployment->directory, &problem))
        server_log("%s: %s", change->deployment->full_name, problem.detail);
    provisions_free(change->provisions);
}

static void finish_work(void *context)
{
    resume(context, STEP_DONE);
}

/* Versions share the data directory, so the one that goes on gets its own files back once the other has gone. */
static enum change_step put_back_files(struct deployment *deployment, struct change *change)
{
    if (!change->starts_isolate ||
        !(json_object_get(change->spec->document, "files") || json_object_get(deployment->spec->document, "files")))
        return STEP_DONE;
    if (!LIST_EMPTY(&deployment->retiring))
        return STEP_PUT_BACK;
    struct problem problem;
    if (!(change->provisions = provisions_gather(deployment->server, deployment->tenant, deployment->spec, &problem)))
        return STEP_DONE;
    change->job = (struct job){ .run = run_put_back, .done = finish_work, .context = change };
    change->working = true;
    workers_submit(deployment->server->disk_workers, &change->job);
    return STEP_PUT_BACK;
}

static enum change_step undo(struct deployment *deployment, struct change *change)
{
    retire(deployment, &deployment->candidate);
    if (!deployment->spec)
        return STEP_SETTLE;
    if (!change->displaced_current || !deployment_should_run(deployment))
        return STEP_PUT_BACK;
    /* The old version comes back, and only then does the caller hear of the failure. */
    deployment_release_hosts(deployment, change->spec);
    spec_release(change->spec);
    free(change->version.spec);
    change->version.spec = NULL;
    change->displaced_current = false;
    change->request.kind = CHANGE_REVIVE;
    change->request.if_match = NULL;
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
    provisions_place(NULL, deployment->directory, &later_problem);
    /* These two stay if the app has left data. */
    char path[PATH_MAX];
    rmdir(format_path(path, "%s/data", deployment->directory));
    rmdir(deployment->directory);
    if (change->tenancy)
        tenancy_measure_directory(change->tenancy, path);
    tenancy_release(change->tenancy);
}

/* The erasure is the last job on the log's lane, so the deployment can be freed after it. */
static enum change_step settle(struct deployment *deployment, struct change *change)
{
    if (!LIST_EMPTY(&deployment->retiring))
        return STEP_SETTLE;
    if (deployment->spec)
        return STEP_DONE;
    change->tenancy = tenancy_retain(tenancies_find(deployment->server, deployment->tenant));
    change->job = (struct job){ .run = run_erase, .done = finish_work, .context = change };
    change->working = true;
    log_submit(&deployment->log, &change->job);
    return STEP_SETTLE;
}

static enum change_step (*const steps[])(struct deployment *, struct change *) = {
    [STEP_PLAN] = change_plan,
    [STEP_CLEAR] = clear,
    [STEP_START] = start,
    [STEP_SAVE] = save,
    [STEP_SWITCH] = switch_over,
    [STEP_UNDO] = undo,
    [STEP_PUT_BACK] = put_back_files,
    [STEP_SETTLE] = settle,
};

/* A request that comes just as the app falls asleep is either drained with it, or held and then wakes it. */
static void follow_requests(struct deployment *deployment)
{
    double idle = site_idle_seconds(deployment->site), wanted = deployment->spec->sleep_after;
    if (deployment->is_asleep && idle < 0)
        deployment->is_asleep = false;
    if (!deployment->current)
        return;
    idle = LESSER(idle, monotonic_seconds() - deployment->current->ready_at);
    if (idle < wanted) {
        timer_set(deployment->event, wanted - GREATER(idle, 0));
        return;
    }
    events_add(deployment, EVENT_ASLEEP, "asleep, after %g s with no request", wanted);
    deployment->is_asleep = true;
    deployment->restart_at = 0;
    retire(deployment, &deployment->current);
}

/* Whether the time has come. If not, the deployment is woken then. */
static bool is_due(struct deployment *deployment, double time)
{
    double wait = time - monotonic_seconds();
    if (wait > 0)
        timer_set(deployment->event, wait);
    return wait <= 0;
}

static struct change *expire_one_off(struct deployment *deployment)
{
    if (deployment->remove_at == 0)
        deployment->remove_at = monotonic_seconds() + one_off_seconds;
    if (deployment->server->stopping || !is_due(deployment, deployment->remove_at))
        return NULL;
    deployment->remove_at = 0; /* in case this fails */
    return deployment_queue(deployment, &(struct change_request){ .kind = CHANGE_REMOVE, .purge = true });
}

/* The first change in the queue; else one that closes the gap between what runs and what should; else NULL. */
static struct change *next_change(struct deployment *deployment)
{
    if (!TAILQ_EMPTY(&deployment->changes))
        return TAILQ_FIRST(&deployment->changes);
    if (deployment->ending_is_unsaved) {
        deployment->ending_is_unsaved = false;
        return deployment_queue(deployment, &(struct change_request){ .kind = CHANGE_SAVE_ENDING });
    }
    if (!deployment_should_run(deployment))
        return deployment->spec && deployment->spec->is_one_off ? expire_one_off(deployment) : NULL;
    if (deployment->spec->sleep_after > 0)
        follow_requests(deployment);
    if (deployment->current || deployment->is_asleep || deployment->boot == BOOT_WAITING ||
        !is_due(deployment, deployment->restart_at))
        return NULL;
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
    boot_review(deployment);
    site_publish(deployment->site);
    waiters_wake(&deployment->waiters);
    if (!deployment->spec && TAILQ_EMPTY(&deployment->changes))
        deployment_free(deployment);
}
