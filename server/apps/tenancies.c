#include "server/apps/tenancies.h"

#include "server/apps/deployment.h"
#include "server/support/files.h"

#include <dirent.h>

/* Stopped and removed apps keep their data, which counts toward the tenant's disk limit. */
struct survey {
    struct job job;
    struct tenancy *tenancy;
    char directory[PATH_MAX];
};

static void run_survey(void *context)
{
    struct survey *survey = context;
    DIR *apps = opendir(survey->directory);
    if (!apps)
        return;
    char path[PATH_MAX];
    for (const struct dirent *app; (app = readdir(apps));)
        if (app->d_name[0] != '.')
            tenancy_measure_directory(survey->tenancy, format_path(path, "%s/%s/data", survey->directory, app->d_name));
    closedir(apps);
}

static void finish_survey(void *context)
{
    struct survey *survey = context;
    tenancy_release(survey->tenancy);
    free(survey);
}

static struct tenancy *open_tenancy(struct server *server, const char *tenant)
{
    struct tenancy *tenancy = tenancy_open();
    struct survey *survey = malloc(sizeof *survey);
    if (!tenancy || !survey || !catalog_put(&server->tenancies, tenant, tenancy)) {
        tenancy_release(tenancy);
        free(survey);
        return NULL;
    }
    survey->job = (struct job){ run_survey, finish_survey, survey, .lane = &server->survey_lane };
    survey->tenancy = tenancy_retain(tenancy);
    format_path(survey->directory, "%s/apps/%s", server->state, tenant);
    workers_submit(server->disk_workers, &survey->job);
    return tenancy;
}

struct tenancy *tenancies_find(const struct server *server, const char *tenant)
{
    return catalog_get(&server->tenancies, tenant);
}

bool tenancies_update(struct server *server, const char *tenant, struct problem *problem)
{
    const json_t *document = catalog_get(&server->tenants, tenant);
    struct tenancy *tenancy = tenancies_find(server, tenant);
    if (!document) {
        catalog_remove(&server->tenancies, tenant);
        tenancy_release(tenancy);
        return true;
    }
    struct app_limits limits = { 0 };
    uint32_t weight;
    if (!tenant_read_limits(document, &limits, &weight, problem))
        return false;
    if (!tenancy && !(tenancy = open_tenancy(server, tenant)))
        return problem_no_memory(problem);
    tenancy_set_limits(tenancy, &limits, weight);
    struct catalog_range apps = catalog_of_tenant(&server->deployments, tenant);
    for (size_t i = 0; i < apps.count; i++) {
        const struct deployment *deployment = apps.items[i].value;
        if (deployment->current)
            instance_set_outbound(deployment->current, document);
    }
    return true;
}

bool tenancies_start(struct server *server, struct problem *problem)
{
    isolation_set_memory(server->settings.memory);
    for (size_t i = 0; i < server->tenants.entries.count; i++)
        if (!tenancies_update(server, server->tenants.entries.items[i].name, problem))
            return false;
    return true;
}

/* The default limit is nobody's wish, and one that was accepted before stays so on a smaller machine. */
bool tenancies_check_fit(const struct spec *spec, const struct spec *before, struct problem *problem)
{
    struct memory_budget budget;
    isolation_get_budget(&budget);
    uint64_t bytes = spec->limits.memory_bytes;
    return bytes <= budget.for_apps_bytes || bytes == DEFAULT_MEMORY_LIMIT ||
           (before && bytes <= before->limits.memory_bytes) ||
           problem_set(problem, 422,
                       "limits.memory of %.0fM does not fit: the server has %.0fM of memory, and %.0fM of that for "
                       "apps; lower the limit, or give the server more",
                       (double)bytes / MIB, (double)budget.total_bytes / MIB, (double)budget.for_apps_bytes / MIB);
}

json_t *describe_usage(const struct app_usage *usage)
{
    return json_pack("{sI sf sI sI sI sf}", "memory_bytes", (json_int_t)usage->memory_bytes, "cpu_seconds",
                     usage->cpu_seconds, "threads", (json_int_t)usage->threads, "open_files",
                     (json_int_t)usage->open_files, "disk_bytes", (json_int_t)usage->disk_bytes, "throttled_seconds",
                     usage->throttled_seconds);
}
