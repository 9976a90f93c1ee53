#include "server/access/inventory.h"

#include "server/apps/deployment.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static const double flush_delay = 1, longest_sweep_interval = 600;

/* Work on the disk for a list of names. They are "tenant/artifact" for an upload, and else an artifact's. */
struct chore {
    struct job job;
    struct server *server;
    json_t *names; /* the keys of an object */
    struct problem problem;
};

static void finish_chore(void *context)
{
    struct chore *chore = context;
    if (chore->problem.status)
        server_log("%s", chore->problem.detail);
    json_decref(chore->names);
    free(chore);
}

/* Takes over `names`. What is left undone is done after the next restart. */
static void submit_chore(struct server *server, json_t *names, struct job job)
{
    struct chore *chore = json_object_size(names) ? malloc(sizeof *chore) : NULL;
    if (!chore) {
        json_decref(names);
        return;
    }
    *chore = (struct chore){ .job = job, .server = server, .names = names };
    chore->job.context = chore;
    workers_submit(server->disk_workers, &chore->job);
}

/* Flushing the files of small artifacts */

static void run_drop_copies(void *context)
{
    struct chore *chore = context;
    struct store *store = chore->server->store;
    bool went_well = store_begin_unflushed(store, &chore->problem);
    const char *name;
    json_t *value;
    json_object_foreach (chore->names, name, value)
        went_well = went_well && store_delete_copy(store, name, &chore->problem);
    store_end(store, went_well, &chore->problem);
}

static void run_flush(void *context)
{
    struct chore *chore = context;
    const char *name;
    json_t *value;
    json_object_foreach (chore->names, name, value)
        if (!artifact_flush(chore->server->state, name, &chore->problem))
            return;
}

/* One that has been uploaded again meanwhile may be in a new file, and keeps its copy until the next flush. */
static void finish_flush(void *context)
{
    struct chore *chore = context;
    struct server *server = chore->server;
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(chore->names, next, name, value)
    {
        const struct artifact *artifact = catalog_get(&server->artifacts, name);
        if (chore->problem.status || json_object_get(server->unflushed_artifacts, name) || (artifact && artifact->pins))
            json_object_del(chore->names, name);
    }
    submit_chore(server, json_incref(chore->names),
                 (struct job){ .run = run_drop_copies, .done = finish_chore, .lane = &server->store_lane });
    finish_chore(chore);
}

static void on_flush_due(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct server *server = context;
    json_t *names = json_copy(server->unflushed_artifacts);
    json_object_clear(server->unflushed_artifacts);
    submit_chore(server, names, (struct job){ .run = run_flush, .done = finish_flush });
}

static void flush_soon(struct server *server, const char *name)
{
    json_object_set_new(server->unflushed_artifacts, name, json_null());
    if (!evtimer_pending(server->artifact_flush, NULL))
        timer_set(server->artifact_flush, flush_delay);
}

/* Keeping */

bool inventory_pin(struct server *server, const char *name)
{
    struct artifact *artifact = catalog_get(&server->artifacts, name);
    if (!artifact) {
        if (!(artifact = calloc(1, sizeof *artifact)) || !catalog_put(&server->artifacts, name, artifact)) {
            free(artifact);
            return false;
        }
        artifact->by_admin.time = -INFINITY;
    }
    artifact->pins++;
    return true;
}

static void remove_entry(struct catalog *catalog, const char *name)
{
    free(catalog_get(catalog, name));
    catalog_remove(catalog, name);
}

void inventory_unpin(struct server *server, const char *name)
{
    struct artifact *artifact = catalog_get(&server->artifacts, name);
    if (--artifact->pins == 0 && !artifact->is_on_disk)
        remove_entry(&server->artifacts, name);
}

static bool enter_upload(struct server *server, const char *tenant, const char *name, uint64_t size)
{
    struct artifact *artifact = catalog_get(&server->artifacts, name);
    artifact->is_on_disk = true;
    artifact->by_admin.size = size;
    char key[CATALOG_KEY_BYTES];
    struct upload *upload =
        tenant ? catalog_get(&server->uploads, catalog_key(key, tenant, name)) : &artifact->by_admin;
    if (!upload && (!(upload = malloc(sizeof *upload)) || !catalog_put(&server->uploads, key, upload))) {
        free(upload);
        return false;
    }
    *upload = (struct upload){ .time = monotonic_seconds(), .size = size };
    return true;
}

bool inventory_add(struct server *server, const char *tenant, const struct artifact_draft *draft)
{
    if (draft->is_small)
        flush_soon(server, draft->name);
    return enter_upload(server, tenant, draft->name, draft->size);
}

void inventory_remove_of_tenant(struct server *server, const char *tenant)
{
    for (struct catalog_range range; (range = catalog_of_tenant(&server->uploads, tenant)).count > 0;)
        remove_entry(&server->uploads, range.items[range.count - 1].name);
}

static const struct artifact *find_on_disk(const struct server *server, const char *name)
{
    const struct artifact *artifact = catalog_get(&server->artifacts, name);
    return artifact && artifact->is_on_disk ? artifact : NULL;
}

static void visit_needed(const struct server *server, const char *tenant, artifact_visitor *visit, void *context)
{
    struct catalog_range apps = catalog_of_tenant(&server->deployments, tenant);
    for (size_t i = 0; i < apps.count; i++)
        deployment_visit_artifacts(apps.items[i].value, visit, context);
}

static void strike_out(void *context, UNUSED const struct deployment *deployment, const char *name)
{
    const char **sought = context;
    if (*sought && strcmp(*sought, name) == 0)
        *sought = NULL;
}

bool inventory_has(const struct server *server, const char *tenant, const char *name)
{
    char key[CATALOG_KEY_BYTES];
    const char *sought = tenant && !catalog_get(&server->uploads, catalog_key(key, tenant, name)) ? name : NULL;
    if (sought)
        visit_needed(server, tenant, strike_out, &sought);
    return !sought && find_on_disk(server, name);
}

static void add_to_list(const struct server *server, json_t *names, const char *name)
{
    const struct artifact *artifact = find_on_disk(server, name);
    if (artifact)
        json_object_set_new(names, name, json_integer((json_int_t)artifact->by_admin.size));
}

static void list_needed(void *names, const struct deployment *deployment, const char *name)
{
    add_to_list(deployment->server, names, name);
}

void inventory_list(const struct server *server, const char *tenant, json_t *names)
{
    struct catalog_range own = catalog_of_tenant(tenant ? &server->uploads : &server->artifacts, tenant);
    for (size_t i = 0; i < own.count; i++)
        add_to_list(server, names, own.items[i].name + (tenant ? strlen(tenant) + 1 : 0));
    if (tenant)
        visit_needed(server, tenant, list_needed, names);
}

uint64_t inventory_size_of_uploads(const struct server *server, const char *tenant)
{
    struct catalog_range own = catalog_of_tenant(&server->uploads, tenant);
    uint64_t size = 0;
    for (size_t i = 0; i < own.count; i++)
        size += ((const struct upload *)own.items[i].value)->size;
    return size;
}

/* Sweeping */

static void mark(struct catalog *catalog, const char *name)
{
    _Static_assert(offsetof(struct artifact, by_admin) == 0, "an artifact is also the admin's upload");
    struct upload *upload = catalog_get(catalog, name);
    if (upload)
        upload->is_needed = true;
}

static void mark_needed(UNUSED void *context, const struct deployment *deployment, const char *name)
{
    char key[CATALOG_KEY_BYTES];
    mark(&deployment->server->artifacts, name);
    mark(&deployment->server->uploads, catalog_key(key, deployment->tenant, name));
}

static void run_removal(void *context)
{
    struct chore *chore = context;
    struct server *server = chore->server;
    bool went_well = store_begin(server->store, &chore->problem);
    const char *name;
    json_t *value;
    json_object_foreach (chore->names, name, value) {
        char text[PATH_MAX];
        const char *slash = strchr(name, '/');
        if (slash)
            went_well =
                went_well && store_delete_upload(server->store, format_path(text, "%.*s", (int)(slash - name), name),
                                                 slash + 1, &chore->problem);
        else if (unlink(artifact_path(text, server->state, name)) != 0 && errno != ENOENT)
            problem_from_errno(&chore->problem, "remove", text);
        else
            went_well = went_well && store_delete_copy(server->store, name, &chore->problem);
    }
    store_end(server->store, went_well, &chore->problem);
}

static void drop(struct catalog *catalog, const struct catalog_entry *entry, json_t *removals, json_t *dropped)
{
    const struct upload *upload = entry->value;
    const char *slash = strchr(entry->name, '/');
    json_object_set_new(dropped, slash ? slash + 1 : entry->name, json_integer((json_int_t)upload->size));
    json_object_set_new(removals, entry->name, json_null());
    remove_entry(catalog, entry->name);
}

json_t *inventory_sweep(struct server *server, const char *tenant, double seconds)
{
    json_t *removals = json_object();
    json_t *dropped = json_object();
    double now = monotonic_seconds();
    visit_needed(server, NULL, mark_needed, NULL);
    size_t tenant_length = tenant ? strlen(tenant) : 0;
    for (size_t i = server->uploads.entries.count; i-- > 0;) {
        const struct catalog_entry *entry = &server->uploads.entries.items[i];
        struct upload *upload = entry->value;
        const char *name = strchr(entry->name, '/') + 1;
        bool is_meant =
            !tenant || (name - 1 == entry->name + tenant_length && strncmp(entry->name, tenant, tenant_length) == 0);
        if (is_meant && !upload->is_needed && now - upload->time >= seconds) {
            drop(&server->uploads, entry, removals, tenant ? dropped : NULL);
        } else {
            upload->is_needed = false;
            mark(&server->artifacts, name);
        }
    }
    double admin_seconds = tenant ? server->settings.artifact_grace : seconds;
    for (size_t i = server->artifacts.entries.count; i-- > 0;) {
        const struct catalog_entry *entry = &server->artifacts.entries.items[i];
        struct artifact *artifact = entry->value;
        if (artifact->by_admin.is_needed || artifact->pins || now - artifact->by_admin.time < admin_seconds)
            artifact->by_admin.is_needed = false;
        else
            drop(&server->artifacts, entry, removals, tenant ? NULL : dropped);
    }
    submit_chore(server, removals,
                 (struct job){ .run = run_removal, .done = finish_chore, .lane = &server->store_lane });
    return dropped;
}

static void schedule_sweep(struct server *server)
{
    timer_set(server->artifact_sweep, LESSER(server->settings.artifact_grace, longest_sweep_interval));
}

static void on_sweep_due(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct server *server = context;
    json_auto_t *dropped = inventory_sweep(server, NULL, server->settings.artifact_grace);
    if (json_object_size(dropped))
        server_log("removed artifacts that no kept version needs: %zu", json_object_size(dropped));
    schedule_sweep(server);
}

/* Loading */

static bool enter_file(void *context, const char *name, uint64_t size)
{
    if (!inventory_pin(context, name))
        return false;
    enter_upload(context, NULL, name, size);
    inventory_unpin(context, name);
    return true;
}

static bool note_copy(void *context, const struct artifact_record *record, UNUSED struct problem *problem)
{
    flush_soon(context, record->name);
    return true;
}

bool inventory_load(struct server *server, struct problem *problem)
{
    server->unflushed_artifacts = json_object();
    server->artifact_flush = evtimer_new(server->base, on_flush_due, server);
    server->artifact_sweep = evtimer_new(server->base, on_sweep_due, server);
    if (!server->unflushed_artifacts || !server->artifact_flush || !server->artifact_sweep)
        return problem_no_memory(problem);
    schedule_sweep(server);
    return artifacts_mend(server->state, server->store, problem) &&
           artifacts_list(server->state, enter_file, server, problem) &&
           store_visit_copies(server->store, note_copy, server, problem);
}

bool inventory_restore_upload(void *context, const struct artifact_record *record, struct problem *problem)
{
    const struct artifact *artifact = find_on_disk(context, record->name);
    return !artifact || enter_upload(context, record->tenant, record->name, artifact->by_admin.size) ||
           problem_no_memory(problem);
}
