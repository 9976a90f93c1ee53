#include "isolation/lookups.h"
#include "isolation/app.h"
#include "vm/base/threads.h"

#include <errno.h>
#include <netdb.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STACK_BYTES (512 * KIB)
#define CHARGE (96 * KIB)

/* Whichever of the two threads is the last to need it frees it. */
struct lookup {
    _Atomic unsigned holders;
    sem_t done;
    void (*run)(struct lookup *lookup);
    int status, error;
    int64_t cpu_nanos;
    char host[NI_MAXHOST], service[NI_MAXSERV];
    bool has_host, has_service;
    struct addrinfo hints, *addresses;
    struct sockaddr_storage address;
    socklen_t address_length;
    int flags;
};

static void release(struct lookup *lookup)
{
    if (--lookup->holders > 0)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    free(lookup);
}

/* It is in the app's sandbox, but keeps none of its descriptors open, and no close of the app's can reach its own. */
static void *run_lookup(void *argument)
{
    struct lookup *lookup = argument;
    close_range(0, ~0U, CLOSE_RANGE_UNSHARE);
    lookup->run(lookup);
    lookup->error = errno;
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    lookup->cpu_nanos = used.tv_sec * 1000000000 + used.tv_nsec;
    sem_post(&lookup->done);
    release(lookup);
    return NULL;
}

static bool start_thread(struct lookup *lookup)
{
    lookup->holders++;
    bool has_started = background_thread_start(run_lookup, lookup, STACK_BYTES);
    lookup->holders -= !has_started;
    return has_started;
}

/* A wait with a deadline is the kind that a kill's signal ends. */
static int await_result(struct app *app, struct lookup *lookup)
{
    while (sem_clockwait(&lookup->done, CLOCK_MONOTONIC, &(struct timespec){ .tv_sec = INT32_MAX }) != 0)
        if (app->isolate->dying)
            return EAI_AGAIN;
    app->isolate->ended_cpu_nanos += lookup->cpu_nanos;
    errno = lookup->error;
    return lookup->status;
}

static int perform(struct app *app, struct lookup *lookup)
{
    if (!app_charge_from_native(app, CHARGE))
        return EAI_MEMORY;
    int status = !app->isolate->dying && start_thread(lookup) ? await_result(app, lookup) : EAI_AGAIN;
    isolate_refund(app->isolate, CHARGE);
    return status;
}

static struct lookup *lookup_new(void (*run)(struct lookup *))
{
    struct lookup *lookup = calloc(1, sizeof *lookup);
    if (lookup) {
        lookup->holders = 1;
        lookup->run = run;
        sem_init(&lookup->done, 0, 0);
    }
    return lookup;
}

static bool copy_text(char *to, size_t size, const char *from)
{
    return !from || !to || memccpy(to, from, '\0', size);
}

static void find_addresses(struct lookup *lookup)
{
    lookup->status = getaddrinfo(lookup->has_host ? lookup->host : NULL, lookup->has_service ? lookup->service : NULL,
                                 &lookup->hints, &lookup->addresses);
}

int lookups_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                        struct addrinfo **addresses)
{
    struct app *app = app_current();
    if (!app)
        return getaddrinfo(host, service, hints, addresses);
    struct lookup *lookup = lookup_new(find_addresses);
    if (!lookup)
        return EAI_MEMORY;
    lookup->has_host = host;
    lookup->has_service = service;
    lookup->hints = hints ? *hints : (struct addrinfo){ .ai_flags = AI_V4MAPPED | AI_ADDRCONFIG };
    bool fits = copy_text(lookup->host, sizeof lookup->host, host) &&
                copy_text(lookup->service, sizeof lookup->service, service);
    int status = fits ? perform(app, lookup) : EAI_NONAME;
    if (status == 0) {
        *addresses = lookup->addresses;
        lookup->addresses = NULL;
    }
    release(lookup);
    return status;
}

static void find_name(struct lookup *lookup)
{
    lookup->status = getnameinfo((struct sockaddr *)&lookup->address, lookup->address_length, lookup->host,
                                 lookup->has_host ? sizeof lookup->host : 0, lookup->service,
                                 lookup->has_service ? sizeof lookup->service : 0, lookup->flags);
}

static int app_getnameinfo(const struct sockaddr *address, socklen_t length, char *host, socklen_t host_size,
                           char *service, socklen_t service_size, int flags)
{
    struct app *app = app_current();
    if (!app || flags & NI_NUMERICHOST || length > sizeof(struct sockaddr_storage))
        return getnameinfo(address, length, host, host_size, service, service_size, flags);
    struct lookup *lookup = lookup_new(find_name);
    if (!lookup)
        return EAI_MEMORY;
    memcpy(&lookup->address, address, length);
    lookup->address_length = length;
    lookup->has_host = host && host_size;
    lookup->has_service = service && service_size;
    lookup->flags = flags;
    int status = perform(app, lookup);
    if (status == 0 && !(copy_text(host, host_size, lookup->has_host ? lookup->host : NULL) &&
                         copy_text(service, service_size, lookup->has_service ? lookup->service : NULL)))
        status = EAI_OVERFLOW;
    release(lookup);
    return status;
}

const struct import lookup_imports[] = {
    { "getnameinfo", app_getnameinfo },
    { NULL, NULL },
};
