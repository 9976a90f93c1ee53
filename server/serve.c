/* `sunda serve`: opens the state, listens, runs the loop, and stops in good order. */
#include "server/server.h"

#include "server/access/inventory.h"
#include "server/access/secrets.h"
#include "server/access/tokens.h"
#include "server/api/api.h"
#include "server/apply/apply.h"
#include "server/apps/boot.h"
#include "server/apps/crashes.h"
#include "server/apps/deployment.h"
#include "server/apps/tenancies.h"
#include "server/diagnostics/events.h"
#include "server/front_door/certificate_files.h"
#include "server/front_door/front_door.h"

#include <errno.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <getopt.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { DISK_WORKERS = 4, ISOLATE_WORKERS = 4, UPLOAD_WORKERS = 2, LONGEST_STATE_PATH = 1024 };
static const double stop_poll_seconds = 0.01;
static const double flush_seconds = 5; /* that clients get, once every app has ended */

const char *const listener_names[LISTENER_ROLES] = { "admin", "https", "http" };

const char serve_usage[] =
    "Usage: sunda serve --state DIR [OPTIONS]\n"
    "\n"
    "Runs the server until SIGTERM or SIGINT. Its first start writes DIR/admin.token and DIR/tls/cert.pem, which\n"
    "are what a client needs.\n"
    "\n"
    "  --state DIR     where the server keeps apps, their data, logs and keys\n"
    "  --config FILE   settings; the installed sunda.conf describes them\n"
    "  --admin ADDR    the control plane, HTTPS only (default 127.0.0.1:9443)\n"
    "  --https ADDR    the front door with TLS, or off (default 127.0.0.1:8443)\n"
    "  --http ADDR     the front door without TLS (default off)\n"
    "  --check         check the settings, print them, and exit\n";

/* The kernel holds the lock for as long as this process lives, however it ends. */
static bool lock_state(const struct server *server, struct problem *problem)
{
    char path[PATH_MAX];
    int file = open(format_path(path, "%s/lock", server->state), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return problem_set(problem, 409, "another server is using %s; stop it, or give this one its own --state",
                           server->state);
    return problem_from_errno(problem, "lock", path);
}

static bool restore_tenant(void *context, const char *name, const char *spec, struct problem *problem)
{
    struct server *server = context;
    json_auto_t *saved = json_loads(spec, 0, NULL);
    json_t *tenant = tenant_parse(saved, problem);
    return tenant && (catalog_put(&server->tenants, name, tenant) || problem_no_memory(problem));
}

static bool restore_app(void *context, const struct app_record *record, struct problem *problem)
{
    return deployment_restore(context, record, problem);
}

static bool open_state(struct server *server, const char *directory, struct problem *problem)
{
    if (!make_directories(directory, problem))
        return false;
    if (!(server->state = realpath(directory, NULL)))
        return problem_from_errno(problem, "use", directory);
    if (strlen(server->state) > LONGEST_STATE_PATH || strchr(server->state, ':'))
        return problem_set(problem, 400,
                           "the path of the state directory must be short and free of \":\", as it "
                           "becomes part of class paths");
    char path[PATH_MAX];
    if (!lock_state(server, problem))
        return false;
    /* It holds secrets, and SQLite gives its other files the mode of this one. */
    int database = open(format_path(path, "%s/state.db", server->state), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database < 0)
        return problem_from_errno(problem, "open", path);
    close(database);
    if (!(server->store = store_open(path, problem)))
        return false;
    format_path(path, "%s/tmp", server->state);
    struct problem leftover;
    if (!remove_tree(path, &leftover))
        server_log("%s", leftover.detail);
    struct store_visitor visitor = { restore_tenant,           token_restore, secret_enter,
                                     inventory_restore_upload, restore_app,   server };
    return make_directories(path, problem) && token_load_admin(server, problem) && inventory_load(server, problem) &&
           store_load(server->store, &visitor, problem) && deployments_claim_restored_hosts(server, problem) &&
           (events_open(server) || problem_no_memory(problem)) && crashes_review(server, problem) &&
           boot_begin(server, problem);
}

static bool open_listeners(struct server *server, struct problem *problem)
{
    char path[PATH_MAX];
    if (!front_door_listen(server, api_on_request, problem))
        return false;
    char line[128];
    int length = snprintf(line, sizeof line, "%s\n", http_listener_url(server->listeners[LISTENER_ADMIN]));
    return replace_file(format_path(path, "%s/admin.url", server->state), line, (size_t)length, 0644, problem);
}

struct shutdown {
    struct server *server;
    struct event *signal, *poll;
    double flush_deadline;
    bool forced;
};

static void begin_stop(struct shutdown *shutdown)
{
    struct server *server = shutdown->server;
    server->stopping = true;
    for (int role = 0; role < LISTENER_ROLES; role++)
        if (server->listeners[role])
            http_listener_drain(server->listeners[role]);
    deployments_shut_down(server);
    shutdown->flush_deadline = monotonic_seconds() + flush_seconds;
}

static void poll_shutdown(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct shutdown *shutdown = context;
    struct server *server = shutdown->server;
    if (!server->stopping)
        begin_stop(shutdown);
    size_t connections = 0;
    for (int role = 0; role < LISTENER_ROLES; role++)
        connections += server->listeners[role] ? http_listener_connections(server->listeners[role]) : 0;
    double now = monotonic_seconds();
    if (!deployments_are_quiet(server)) {
        shutdown->flush_deadline = now + flush_seconds;
    } else if ((connections == 0 || now > shutdown->flush_deadline) && workers_idle(server->disk_workers) &&
               workers_idle(server->upload_workers)) {
        event_base_loopbreak(server->base);
        return;
    }
    timer_set(shutdown->poll, stop_poll_seconds);
}

static void on_signal(evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct shutdown *shutdown = context;
    struct server *server = shutdown->server;
    struct signalfd_siginfo signal;
    if (read(descriptor, &signal, sizeof signal) != sizeof signal)
        return;
    if (server->is_draining) {
        shutdown->forced = true;
        event_base_loopbreak(server->base);
        return;
    }
    double drain = signal.ssi_signo == SIGTERM ? server->settings.drain : 0;
    server->is_draining = true;
    if (drain > 0)
        server_log("draining for %g s, then stopping; a second signal stops the server at once", drain);
    else
        server_log("stopping; a second signal stops the server at once");
    timer_set(shutdown->poll, drain);
}

/* Before any thread exists, so that all inherit the mask. A handler will not do: it could run on an isolate's thread,
 * which has other descriptors. */
static bool watch_signals(struct shutdown *shutdown, struct problem *problem)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGXFSZ, SIG_IGN);
    int descriptor = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    struct event_base *base = shutdown->server->base;
    return (descriptor >= 0 &&
            (shutdown->signal = event_new(base, descriptor, EV_READ | EV_PERSIST, on_signal, shutdown)) &&
            (shutdown->poll = evtimer_new(base, poll_shutdown, shutdown)) && event_add(shutdown->signal, NULL) == 0) ||
           problem_from_errno(problem, "watch for", "signals");
}

static bool check_sandbox(const struct server *server, struct problem *problem)
{
    struct isolation_error error;
    if (!server->settings.kernel_wall)
        server_log("the sandbox's kernel wall is off: only the VM's checks confine apps");
    else if (!isolation_check_kernel(&error))
        return problem_set(problem, 500, "%s; to host trusted apps without it, set kernel = off in [sandbox]",
                           error.message);
    return true;
}

static bool start_threads(struct server *server, struct problem *problem)
{
    struct isolation_error error;
    if (!isolation_start(&error))
        return problem_set(problem, 500, "%s", error.message);
    server->disk_workers = workers_start(server->base, "sunda-disk", DISK_WORKERS);
    server->upload_workers = workers_start(server->base, "sunda-uploads", UPLOAD_WORKERS);
    server->isolate_workers = workers_start(server->base, "sunda-isolates", ISOLATE_WORKERS);
    return (server->disk_workers && server->upload_workers && server->isolate_workers) ||
           problem_set(problem, 500, "cannot start threads");
}

static bool serve(struct server *server, const char *directory, struct problem *problem)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL); /* some threads that use it last as long as the process */
    if (evthread_use_pthreads() != 0 || !(server->base = event_base_new()))
        return problem_set(problem, 500, "cannot make the event loop");
    struct shutdown shutdown = { .server = server };
    if (!check_sandbox(server, problem) || !watch_signals(&shutdown, problem) || !front_door_prepare(server, problem) ||
        !open_state(server, directory, problem) || !open_listeners(server, problem) ||
        !start_threads(server, problem) || !certificate_files_follow(server, problem) ||
        !tenancies_start(server, problem) || !front_door_start(server->front_door, problem) ||
        !apply_follow(server, problem))
        return false;
    for (int role = 0; role < LISTENER_ROLES; role++)
        if (server->listeners[role])
            server_log("the %s is at %s", role == LISTENER_ADMIN ? "control plane" : "front door",
                       http_listener_url(server->listeners[role]));
    if (event_base_dispatch(server->base) < 0)
        return problem_set(problem, 500, "the event loop failed");
    if (shutdown.forced) {
        server_log("stopped at once, with apps still running");
        _exit(1); /* exit handlers would pull libraries from under running threads */
    }
    event_free(shutdown.signal);
    event_free(shutdown.poll);
    store_close(server->store);
    server_log("stopped");
    return true;
}

struct arguments {
    const char *state, *config, *addresses[LISTENER_ROLES];
    bool check, help;
};

static bool parse_arguments(int argc, char **argv, struct arguments *arguments, struct problem *problem)
{
    enum { STATE = 256, CONFIG, CHECK, ADDRESS };
    static const struct option options[] = {
        { "state", required_argument, NULL, STATE },
        { "config", required_argument, NULL, CONFIG },
        { "admin", required_argument, NULL, ADDRESS + LISTENER_ADMIN },
        { "https", required_argument, NULL, ADDRESS + LISTENER_HTTPS },
        { "http", required_argument, NULL, ADDRESS + LISTENER_HTTP },
        { "check", no_argument, NULL, CHECK },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option >= ADDRESS)
            arguments->addresses[option - ADDRESS] = optarg;
        else if (option == STATE || option == CONFIG)
            *(option == STATE ? &arguments->state : &arguments->config) = optarg;
        else if (option == CHECK || option == 'h')
            *(option == CHECK ? &arguments->check : &arguments->help) = true;
        else
            return problem_set(problem, 400, "%s %s; see sunda serve --help", argv[optind - 1],
                               option == ':' ? "needs a value" : "is not an option");
    }
    if (optind < argc)
        return problem_set(problem, 400, "unexpected \"%s\"; see sunda serve --help", argv[optind]);
    return (arguments->state && *arguments->state) || arguments->check || arguments->help ||
           problem_set(problem, 400, "name the directory for the server's state with --state DIR");
}

static bool read_settings(struct settings *settings, const struct arguments *arguments, struct problem *problem)
{
    settings_set_defaults(settings);
    bool valid = !arguments->config || settings_read(settings, arguments->config, problem);
    for (int role = 0; valid && role < LISTENER_ROLES; role++)
        valid = !arguments->addresses[role] ||
                settings_set(settings, "listen", listener_names[role], arguments->addresses[role], problem);
    return valid;
}

int serve_command(int argc, char **argv)
{
    static struct server server;
    struct arguments arguments = { 0 };
    struct problem problem;
    bool usable = parse_arguments(argc, argv, &arguments, &problem) &&
                  (arguments.help || read_settings(&server.settings, &arguments, &problem));
    if (usable && arguments.help) {
        fputs(serve_usage, stdout);
    } else if (usable && arguments.check) {
        settings_print(&server.settings, stdout);
    } else if (!usable || !serve(&server, arguments.state, &problem)) {
        fprintf(stderr, "sunda: %s\n", problem.detail);
        return usable ? 1 : 2;
    }
    return 0;
}
