#include "isolation/accounts.h"
#include "isolation/app.h"
#include "vm/base/machine_limits.h"

#include <math.h>
#include <stdio.h>

#define NO_LIMIT (INT64_MAX / 2)
/* What the server keeps for itself, and for what apps share: this and an eighth of its memory, but at most half. */
#define LEAST_RESERVE (64 * MIB)
/* What an isolate costs beyond its account: page tables, its copies of the template's pages, the server's records. */
#define ISOLATE_BYTES (768 * KIB)
#define START_BYTES (2 * MIB)

enum {
    START_THREADS = 4,
    START_DESCRIPTORS = 4,
    ISOLATE_MAPPINGS = 8,
    RESERVED_SHARE = 8,
    RESERVED_COUNT = 16,
    SHUTDOWN_ALLOWANCE = 16
};

static struct {
    struct account account;
    _Atomic uint64_t given_bytes, total_bytes;
    _Atomic unsigned processors;
} server;

static void set_count_limit(enum resource resource, uint64_t count)
{
    count = LESSER(count, (uint64_t)NO_LIMIT);
    server.account.limits[resource] = (int64_t)GREATER(count - count / RESERVED_COUNT, 1);
}

void accounts_follow_machine(void)
{
    struct machine_limits machine = machine_limits_read("");
    uint64_t given = server.given_bytes, total = given ? LESSER(given, machine.memory_bytes) : machine.memory_bytes;
    server.total_bytes = total;
    server.account.limits[RESOURCE_MEMORY] = (int64_t)(total - LESSER(LEAST_RESERVE + total / 8, total / 2));
    server.processors = (unsigned)GREATER(ceil(machine.cores), 1);
    set_count_limit(RESOURCE_THREADS, machine.threads);
    set_count_limit(RESOURCE_MAPPINGS, machine_read_number("/proc/sys/vm/max_map_count"));
    set_count_limit(RESOURCE_WATCHERS, machine_read_number("/proc/sys/fs/inotify/max_user_instances"));
    set_count_limit(RESOURCE_WATCHES, machine_read_number("/proc/sys/fs/inotify/max_user_watches"));
}

unsigned accounts_processors(void)
{
    return server.processors;
}

void isolation_set_memory(uint64_t bytes)
{
    server.given_bytes = bytes;
    accounts_follow_machine();
}

void isolation_get_budget(struct memory_budget *budget)
{
    int64_t used = server.account.used[RESOURCE_MEMORY];
    *budget = (struct memory_budget){ server.total_bytes, (uint64_t)server.account.limits[RESOURCE_MEMORY],
                                      (uint64_t)GREATER(used, 0) };
}

/* How much more one member, which holds `own`, may take. `spared` of the account's use, by `spared_members` of its
 * members, is not counted. */
static int64_t room_in(const struct account *account, enum resource resource, int64_t own, int64_t spared,
                       uint32_t spared_members)
{
    int64_t limit = account->limits[resource], left = limit - account->used[resource] + spared;
    if (limit == 0)
        return NO_LIMIT;
    uint32_t members = account->members - spared_members;
    int64_t within_share = LESSER(left, limit / GREATER(members, 1) - own);
    return GREATER(left - limit / RESERVED_SHARE, within_share);
}

/* With the tenant's lock. */
static int64_t room_in_reloading_tenant(const struct app *app, const struct home *home, enum resource resource)
{
    int64_t first = home->apps[0]->holdings.used[resource], second = home->apps[1]->holdings.used[resource];
    int64_t own = app->holdings.used[resource], larger = GREATER(first, second);
    bool is_of_pair = app == home->apps[0] || app == home->apps[1];
    int64_t room = room_in(&app->tenancy->account, resource, is_of_pair ? larger : own, LESSER(first, second), 1);
    return is_of_pair && own < larger ? GREATER(room, 0) + larger - own : room;
}

static int64_t room_in_tenant(const struct app *app, enum resource resource)
{
    struct tenancy *tenancy = app->tenancy;
    if (tenancy->account.limits[resource] == 0)
        return NO_LIMIT;
    pthread_mutex_lock(&tenancy->lock);
    const struct home *home = TAILQ_FIRST(&tenancy->reloading);
    int64_t room = home ? room_in_reloading_tenant(app, home, resource)
                        : room_in(&tenancy->account, resource, app->holdings.used[resource], 0, 0);
    pthread_mutex_unlock(&tenancy->lock);
    /* An app at a limit still gets threads for its shutdown hooks. */
    return room + (resource == RESOURCE_THREADS && app->was_asked_to_stop ? SHUTDOWN_ALLOWANCE : 0);
}

static int64_t find_room(struct app *app, enum resource resource, enum refuser *tightest)
{
    int64_t in_tenant = room_in_tenant(app, resource);
    int64_t in_server = room_in(&server.account, resource, app->holdings.used[resource], 0, 0);
    *tightest = in_tenant <= in_server ? REFUSER_TENANT : REFUSER_SERVER;
    return LESSER(in_tenant, in_server);
}

void accounts_add(struct app *app, enum resource resource, int64_t change)
{
    app->holdings.used[resource] += change;
    app->tenancy->account.used[resource] += change;
    server.account.used[resource] += change;
}

/* The look before keeps a request that is far too large from making others fail; the look after settles a race. */
bool accounts_take(struct app *app, enum resource resource, int64_t amount)
{
    enum refuser tightest;
    if (find_room(app, resource, &tightest) >= amount) {
        accounts_add(app, resource, amount);
        if (find_room(app, resource, &tightest) >= 0)
            return true;
        accounts_add(app, resource, -amount);
    }
    app->holdings.refusers[resource] = (uint8_t)tightest;
    return false;
}

int64_t accounts_ceiling(struct app *app, enum resource resource)
{
    enum refuser tightest;
    int64_t ceiling = app->holdings.used[resource] + find_room(app, resource, &tightest);
    if (resource == RESOURCE_MEMORY)
        app->holdings.refusers[resource] = (size_t)ceiling < app->isolate->memory_limit ? tightest : REFUSER_NONE;
    return GREATER(ceiling, 1);
}

static bool has_room_to_start(struct app *app, enum resource resource, int64_t amount, struct isolation_error *error)
{
    static const char *const names[] = { [RESOURCE_MEMORY] = "memory",
                                         [RESOURCE_THREADS] = "threads",
                                         [RESOURCE_DESCRIPTORS] = "open_files",
                                         [RESOURCE_MAPPINGS] = "memory mappings" };
    enum refuser tightest;
    if (find_room(app, resource, &tightest) >= amount)
        return true;
    const struct account *account = tightest == REFUSER_TENANT ? &app->tenancy->account : &server.account;
    double unit = resource == RESOURCE_MEMORY ? MIB : 1;
    const char *letter = resource == RESOURCE_MEMORY ? "M" : "";
    snprintf(
        error->message, sizeof error->message,
        "it does not fit within the %s limit on %s, as %.0f%s of %.0f%s are in use; stop an app, or raise that limit",
        tightest == REFUSER_TENANT ? "tenant's" : "server's", names[resource], (double)account->used[resource] / unit,
        letter, (double)account->limits[resource] / unit, letter);
    return false;
}

bool accounts_join(struct app *app, struct isolation_error *error)
{
    server.account.members++;
    server.account.used[RESOURCE_MEMORY] += (int64_t)ISOLATE_BYTES;
    app->tenancy->account.members++;
    accounts_add(app, RESOURCE_MAPPINGS, ISOLATE_MAPPINGS);
    return has_room_to_start(app, RESOURCE_MEMORY, START_BYTES, error) &&
           has_room_to_start(app, RESOURCE_THREADS, START_THREADS, error) &&
           has_room_to_start(app, RESOURCE_DESCRIPTORS, START_DESCRIPTORS, error) &&
           has_room_to_start(app, RESOURCE_MAPPINGS, ISOLATE_MAPPINGS, error);
}

void accounts_leave(struct app *app)
{
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        accounts_add(app, resource, -app->holdings.used[resource]);
    app->tenancy->account.members--;
    server.account.used[RESOURCE_MEMORY] -= (int64_t)ISOLATE_BYTES;
    server.account.members--;
}
