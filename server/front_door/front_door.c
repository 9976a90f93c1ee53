#include "server/front_door/front_door.h"

#include "server/front_door/certificates.h"
#include "server/front_door/routes.h"
#include "server/support/files.h"
#include "vm/base/machine_limits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_IDLE_CONNECTIONS = 2048 };

static uint64_t descriptor_limit(void)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}

/* Clients, their requests and idle connections to apps take at most 3/8 of the descriptors, and the control plane's
 * clients 1/16. So however many come, more than half is left for apps' output and the server's files. */
static size_t fit_to_descriptors(const char *setting, uint64_t wanted, unsigned thirty_seconds)
{
    uint64_t most = GREATER(descriptor_limit() / 32 * thirty_seconds, 1);
    if (setting && wanted > most)
        server_log("%s is lowered from %" PRIu64 " to %" PRIu64 ", as the process may open only %" PRIu64
                   " files; raise that limit (ulimit -n) for more",
                   setting, wanted, most, descriptor_limit());
    return LESSER(wanted, most);
}

static unsigned count_threads(const struct settings *settings)
{
    unsigned cores = processors_allowed();
    /* Apps do far more for a request than the door does, and a thread that has more clients wakes less for each. */
    uint64_t wanted = settings->door_threads ? settings->door_threads : (uint64_t)LESSER(cores, GREATER(cores / 2, 2));
    return (unsigned)LESSER(wanted, MOST_DOOR_THREADS);
}

bool front_door_prepare(struct server *server, struct problem *problem)
{
    const struct settings *settings = &server->settings;
    struct front_door *door = server->front_door = calloc(1, sizeof *door);
    if (!door || !(door->routes = routes_new()))
        return problem_no_memory(problem);
    door->settings = settings;
    door->most_connections = fit_to_descriptors("connections", settings->connections, 5);
    door->most_for_app = GREATER(door->most_connections * settings->app_share / 100, 1);
    door->most_for_tenant = GREATER(door->most_connections * settings->tenant_share / 100, 1);
    door->thread_count = count_threads(settings);
    size_t idle = fit_to_descriptors(NULL, MOST_IDLE_CONNECTIONS, 2);
    for (unsigned i = 0; i < door->thread_count; i++)
        if (!(door->bases[i] = event_base_new()) ||
            !(door->keepers[i] = upstream_keeper_new(door->bases[i], i, idle / door->thread_count)))
            return problem_set(problem, 500, "cannot make the front door's event loops");
    return true;
}

static bool identify_neighbour(int socket, struct http_peer *peer)
{
    http_parse_address(NEIGHBOURS_ADDRESS ":49152", peer);
    peer->caller = isolation_identify_caller(socket);
    return peer->caller != 0;
}

/* The path may be too long for a socket's address, so it is bound by way of its directory. */
static bool listen_to_neighbours(struct server *server, struct problem *problem)
{
    struct front_door *door = server->front_door;
    if (!(door->neighbours_socket = format_text("%s/neighbours.sock", server->state)))
        return problem_no_memory(problem);
    unlink(door->neighbours_socket);
    int directory = open(server->state, O_PATH | O_CLOEXEC);
    if (directory < 0)
        return problem_from_errno(problem, "open", server->state);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/neighbours.sock", directory);
    bool listening = http_listen_locally(door->service, &address, identify_neighbour, problem) != NULL;
    close(directory);
    return listening;
}

bool front_door_listen(struct server *server, void (*on_admin_request)(void *server, struct http_exchange *exchange),
                       struct problem *problem)
{
    struct front_door *door = server->front_door;
    const struct settings *settings = &server->settings;
    struct http_service_options options = {
        .connection_limit = door->most_connections,
        .header_timeout = settings->header_timeout,
        .idle_timeout = settings->idle_timeout,
        .takes_http2 = true,
        .on_request = relay_request,
        .context = door,
    };
    door->service = http_service_new(&options, door->bases, door->thread_count);
    options.connection_limit = fit_to_descriptors("admin_connections", settings->admin_connections, 2);
    options.takes_http2 = false;
    options.on_request = on_admin_request;
    options.context = server;
    door->admin_service = http_service_new(&options, &server->base, 1);
    if (!door->service || !door->admin_service)
        return problem_no_memory(problem);
    if (!(door->certificates = certificates_open(server->state, door->routes, problem)))
        return false;
    const char *addresses[LISTENER_ROLES] = { settings->admin, settings->https, settings->http };
    for (int role = 0; role < LISTENER_ROLES; role++) {
        bool is_admin = role == LISTENER_ADMIN;
        SSL_CTX *tls = role == LISTENER_HTTP ? NULL : certificates_context(door->certificates, is_admin);
        if (addresses[role][0] && !(server->listeners[role] = http_listen(
                                        is_admin ? door->admin_service : door->service, addresses[role], tls, problem)))
            return false;
    }
    return listen_to_neighbours(server, problem);
}

static void *run_loop(void *base)
{
    if (event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY) < 0)
        FATAL("the front door's event loop failed");
    return NULL;
}

bool front_door_start(struct front_door *door, struct problem *problem)
{
    for (unsigned i = 0; i < door->thread_count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_loop, door->bases[i]) != 0 || !isolation_add_door_thread(thread))
            return problem_set(problem, 500, "cannot start the front door's threads");
        pthread_setname_np(thread, "sunda-door");
        pthread_detach(thread);
    }
    return true;
}
