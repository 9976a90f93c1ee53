#include "isolation/tenancy.h"
#include "isolation/app.h"
#include "isolation/supervisor.h"

struct tenancy *tenancy_open(void)
{
    struct tenancy *tenancy = malloc(sizeof *tenancy);
    if (tenancy)
        *tenancy = (struct tenancy){ .references = 1,
                                     .governor.share.weight = 1,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .reloading = TAILQ_HEAD_INITIALIZER(tenancy->reloading) };
    return tenancy;
}

struct tenancy *tenancy_retain(struct tenancy *tenancy)
{
    if (tenancy)
        tenancy->references++;
    return tenancy;
}

/* With the tenant's lock. */
static void release_home(struct home *home)
{
    if (--home->references > 0)
        return;
    disk_close(&home->disk);
    free(home);
}

static bool drop_home(struct table_entry *entry, void *context UNUSED)
{
    release_home((struct home *)entry->value);
    return false;
}

void tenancy_release(struct tenancy *tenancy)
{
    if (!tenancy || --tenancy->references > 0)
        return;
    table_filter(&tenancy->homes, drop_home, NULL);
    table_free(&tenancy->homes);
    free(tenancy);
}

void tenancy_set_limits(struct tenancy *tenancy, const struct app_limits *limits, double weight)
{
    struct account *account = &tenancy->account;
    account->limits[RESOURCE_MEMORY] = (int64_t)LESSER(limits->memory_bytes, INT64_MAX / 4);
    account->limits[RESOURCE_THREADS] = limits->threads;
    account->limits[RESOURCE_DESCRIPTORS] = limits->open_files;
    tenancy->disk.limit = (int64_t)LESSER(limits->disk_bytes, INT64_MAX / 4);
    supervisor_set_tenant_limit(tenancy, limits->cpu_cores, weight);
    if (limits->memory_bytes && account->used[RESOURCE_MEMORY] > account->limits[RESOURCE_MEMORY])
        supervisor_squeeze_tenant(tenancy);
}

void tenancy_get_usage(const struct tenancy *tenancy, struct app_usage *usage)
{
    const struct account *account = &tenancy->account;
    *usage = (struct app_usage){
        .memory_bytes = (uint64_t)account->used[RESOURCE_MEMORY],
        .disk_bytes = (uint64_t)tenancy->disk.used,
        .cpu_seconds = (double)tenancy->governor.cpu_nanos / 1e9,
        .throttled_seconds = (double)tenancy->governor.throttled_nanos / 1e9,
        .threads = (uint32_t)account->used[RESOURCE_THREADS],
        .open_files = (uint32_t)account->used[RESOURCE_DESCRIPTORS],
        .zombies = tenancy->zombies,
    };
}

/* With the tenant's lock. */
static struct home *find_or_make_home(struct tenancy *tenancy, const char *directory)
{
    struct table_key key = { .name = directory };
    struct home *home = (struct home *)table_get(&tenancy->homes, key);
    if (home || !(home = calloc(1, sizeof *home)))
        return home;
    home->references = 1;
    if (disk_open(&home->disk, directory, &tenancy->disk) && table_put(&tenancy->homes, key, (uintptr_t)home))
        return home;
    release_home(home);
    return NULL;
}

static struct home *hold_home(struct tenancy *tenancy, const char *directory)
{
    pthread_mutex_lock(&tenancy->lock);
    struct home *home = find_or_make_home(tenancy, directory);
    if (home)
        home->references++;
    pthread_mutex_unlock(&tenancy->lock);
    return home;
}

static void let_go_of_home(struct tenancy *tenancy, struct home *home, bool is_gone)
{
    struct table_key key = { .name = home->disk.directory };
    pthread_mutex_lock(&tenancy->lock);
    if (is_gone && table_get(&tenancy->homes, key) == (uintptr_t)home) {
        table_remove(&tenancy->homes, key);
        home->references--;
    }
    release_home(home);
    pthread_mutex_unlock(&tenancy->lock);
}

void tenancy_measure_directory(struct tenancy *tenancy, const char *directory)
{
    struct home *home = hold_home(tenancy, directory);
    if (home)
        let_go_of_home(tenancy, home, !disk_measure_unused(&home->disk));
}

uint64_t tenancy_directory_bytes(struct tenancy *tenancy, const char *directory)
{
    pthread_mutex_lock(&tenancy->lock);
    const struct home *home = (struct home *)table_get(&tenancy->homes, (struct table_key){ .name = directory });
    int64_t bytes = home ? home->disk.used : 0;
    pthread_mutex_unlock(&tenancy->lock);
    return (uint64_t)bytes;
}

bool tenancy_enter(struct app *app, struct tenancy *tenancy, const char *directory)
{
    tenancy = tenancy ? tenancy_retain(tenancy) : tenancy_open();
    if (!tenancy)
        return false;
    struct home *home = hold_home(tenancy, directory);
    if (!home) {
        tenancy_release(tenancy);
        return false;
    }
    app->tenancy = tenancy;
    app->home = home;
    pthread_mutex_lock(&tenancy->lock);
    if (!home->apps[1]) {
        home->apps[home->apps[0] != NULL] = app;
        if (home->apps[1])
            TAILQ_INSERT_TAIL(&tenancy->reloading, home, link);
    }
    pthread_mutex_unlock(&tenancy->lock);
    return true;
}

void tenancy_vacate_home(struct app *app)
{
    struct home *home = app->home;
    pthread_mutex_lock(&app->tenancy->lock);
    if (home->apps[0] == app || home->apps[1] == app) {
        if (home->apps[1])
            TAILQ_REMOVE(&app->tenancy->reloading, home, link);
        home->apps[0] = home->apps[home->apps[0] == app];
        home->apps[1] = NULL;
    }
    pthread_mutex_unlock(&app->tenancy->lock);
}

void tenancy_leave(struct app *app)
{
    struct tenancy *tenancy = app->tenancy;
    tenancy_vacate_home(app);
    pthread_mutex_lock(&tenancy->lock);
    release_home(app->home);
    pthread_mutex_unlock(&tenancy->lock);
    tenancy_release(tenancy);
}
