/* What the server sees of the VM: apps that start, take connections, are limited, and end.
 *
 * Every function may be called from any of the server's threads. Those marked "blocks" belong on a worker. */
#pragma once

#include <netinet/in.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

struct app;     /* one version of an app, running in its own isolate */
struct tenancy; /* the limits that bind across a tenant's apps */

struct isolation_error {
    char message[512];
};

/* Zero means no limit. */
struct app_limits {
    uint64_t memory_bytes, disk_bytes;
    double cpu_cores;
    uint32_t threads;
    uint32_t open_files;
};

struct app_usage {
    uint64_t memory_bytes, disk_bytes;
    double cpu_seconds;
    double throttled_seconds, waited_seconds; /* for which it was paused: by a limit, and for others' fair shares */
    uint32_t threads;
    uint32_t open_files;
    uint32_t zombies; /* a tenant's: its apps that have ended but for threads that are stuck in foreign code */
};

enum app_event {
    APP_ENTERED_MAIN,
    APP_LISTENING, /* on the spec's port */
    APP_STUCK,     /* it is dying, but some threads will not end; treat it as ended */
    APP_ENDED,     /* the last event: all threads are gone, and app_outcome is valid */
};

struct app_outcome {
    int exit_code;    /* 137 after a kill */
    char reason[256]; /* why it ended, in words; names the limit if one was the cause */
};

enum grant { GRANT_NATIVE = 1, GRANT_INTERNALS = 2, GRANT_EXEC = 4 };

/* The addresses that begin with these bits. An IPv4 address is held as a mapped one. */
struct address_range {
    struct in6_addr first;
    uint8_t bits;
};

bool address_range_holds(const struct address_range *range, const struct in6_addr *host);

struct outbound_rule {
    bool allows;
    struct address_range range;
    uint16_t first_port, last_port;
};

/* Zeroed, it is the default sandbox. */
struct app_permissions {
    unsigned grants;
    const struct outbound_rule *rules; /* the first that fits decides */
    size_t rule_count;
    uint16_t server_ports[3]; /* the server's own listeners; 0 for none */
    bool lacks_kernel_wall;
    const char *neighbours_socket; /* where its calls to other apps go; must outlive the app */
    uint32_t caller;               /* its number in such calls */
};

/* app_start copies all of it. Lists end with NULL, and paths are absolute. */
struct app_spec {
    const char *name;              /* "tenant/app", for logs */
    const char *const *class_path; /* JARs; the first is the artifact */
    const char *main_class;        /* NULL for the manifest's */
    const char *const *arguments;
    const char *const *java_options;
    const char *const *environment; /* "NAME=value" */
    const char *work_directory, *temporary_directory;
    uint16_t port; /* 0 for none */
    struct app_limits limits;
    struct tenancy *tenancy; /* NULL for one of its own */
    bool is_restart;         /* after it has ended by itself, which does not earn it a new start-up burst */
    struct app_permissions permissions;
    int output; /* a stream socket that becomes standard output and error; the caller closes its own copy */
    /* Called on a supervisor thread that has the server's descriptors, and holds no lock. It must not block. */
    void (*notify)(void *context, enum app_event event);
    void *context;
};

/* Whether the system has what the sandbox's second wall needs. */
bool isolation_check_kernel(struct isolation_error *error);

/* Boots the JDK and seals the template. Call it once, before the rest. Blocks. */
bool isolation_start(struct isolation_error *error);

/* When a fault is about to end the process, `open_report` is called on a thread with the caller's descriptors, and with
 * the name of the app whose thread it was, or NULL. It returns a descriptor for the report, or -1. */
bool isolation_report_crashes(int (*open_report)(void *context, const char *app), void *context);

/* The server's memory. Apps get what is left after a reserve for the control plane and for what they share. */
struct memory_budget {
    uint64_t total_bytes, for_apps_bytes, used_bytes;
};

/* At most this much, and no more than the machine or the container has. 0 for all of that. */
void isolation_set_memory(uint64_t bytes);
void isolation_get_budget(struct memory_budget *budget);

/* It lasts until the caller, and each app that was started in it, has let go. NULL when memory is short. */
struct tenancy *tenancy_open(void);
struct tenancy *tenancy_retain(struct tenancy *tenancy);
void tenancy_release(struct tenancy *tenancy);
/* Under contention, tenants get CPU time in proportion to their weights. */
void tenancy_set_limits(struct tenancy *tenancy, const struct app_limits *limits, double weight);
void tenancy_get_usage(const struct tenancy *tenancy, struct app_usage *usage);
/* Counts a working directory toward the tenant's disk limit while no app runs in it, or stops once it is gone. Blocks.
 */
void tenancy_measure_directory(struct tenancy *tenancy, const char *directory);
uint64_t tenancy_directory_bytes(struct tenancy *tenancy, const char *directory);

/* Starts an isolate, without waiting for its main. A bad option gives NULL with `error` set; a bad JAR or main class
 * is reported on `output`, and the app ends with a non-zero code. Blocks. */
struct app *app_start(const struct app_spec *spec, struct isolation_error *error);

/* A non-blocking stream connected to the app's listener on `port`, which sees `peer` as the remote address.
 * -1 with errno ECONNREFUSED if nothing listens there, or EAGAIN if its backlog is full. */
int app_connect(struct app *app, uint16_t port, const struct sockaddr *peer, socklen_t peer_length);
/* These two let requests be kept on one processor: see gathering.h. The thread must last as long as the process. */
void app_note_answer(struct app *app, int64_t nanos);
bool isolation_add_door_thread(pthread_t thread);

/* For an app, every name in this domain has this address, which is reserved and so leads nowhere else. */
#define NEIGHBOURS_DOMAIN ".sunda.internal"
#define NEIGHBOURS_ADDRESS "240.0.0.1"
/* The number of the app that has made this connection to `neighbours_socket`, or 0 if none has. */
uint32_t isolation_identify_caller(int socket);

/* Ends its start-up burst. */
void app_set_ready(struct app *app);
void app_set_limits(struct app *app, const struct app_limits *limits);
/* For connections and datagrams from now on. False when memory is short. */
bool app_set_outbound(struct app *app, const struct outbound_rule *rules, size_t count);
void app_get_usage(struct app *app, struct app_usage *usage);

/* Has the app run its shutdown hooks and exit, as SIGTERM does to a JVM. */
void app_request_stop(struct app *app);
/* Ends the app without running any more of its code. */
void app_kill(struct app *app);
const struct app_outcome *app_outcome(const struct app *app);

/* After APP_ENDED or APP_STUCK: frees the isolate's memory, and `app` itself. A stuck one stays charged to its tenant,
 * and is freed when its threads end. Blocks. */
void app_unload(struct app *app);

/* `sunda run`: the arguments are those of `java`, without the program's name. Returns the exit code. */
int isolation_run(int argc, char **argv);
