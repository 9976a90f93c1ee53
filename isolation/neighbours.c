#include "isolation/neighbours.h"
#include "isolation/app.h"
#include "isolation/lookups.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/un.h>
#include <unistd.h>

static const char name_start[] = "sunda/caller/";

bool neighbours_are_at(const struct in6_addr *host)
{
    return IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr32[3] == inet_addr(NEIGHBOURS_ADDRESS);
}

/* The socket's path may be too long for an address, so it is reached by way of a descriptor. */
int neighbours_connect(int flags)
{
    struct app *app = app_current();
    const struct app_permissions *permissions = &app->sandbox.permissions;
    int file = permissions->neighbours_socket ? open(permissions->neighbours_socket, O_PATH | O_CLOEXEC) : -1;
    int connection = file < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | flags, 0);
    struct sockaddr_un own = { .sun_family = AF_UNIX }, door = own;
    snprintf(own.sun_path + 1, sizeof own.sun_path - 1, "%s%" PRIu32 "/%" PRIx64 "/%" PRIx64, name_start,
             permissions->caller, app->ports.token, app->ports.connections++);
    snprintf(door.sun_path, sizeof door.sun_path, "/proc/thread-self/fd/%d", file);
    bool is_connected = connection >= 0 && bind(connection, (struct sockaddr *)&own, sizeof own) == 0 &&
                        connect(connection, (struct sockaddr *)&door, sizeof door) == 0;
    int error = errno == EMFILE ? EMFILE : ECONNREFUSED;
    close(file);
    if (is_connected)
        return connection;
    close(connection);
    errno = error;
    return -1;
}

/* An app can neither name a socket so nor reach the door's, other than by the function above. */
uint32_t isolation_identify_caller(int socket)
{
    struct sockaddr_un peer = { 0 };
    socklen_t length = sizeof peer - 1;
    getpeername(socket, (struct sockaddr *)&peer, &length);
    const char *name = peer.sun_path + 1;
    if (peer.sun_path[0] || strncmp(name, name_start, strlen(name_start)) != 0 || !ports_lead_into_this_process(socket))
        return 0;
    return (uint32_t)strtoul(name + strlen(name_start), NULL, 10);
}

static int app_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                           struct addrinfo **addresses)
{
    size_t length = host ? strlen(host) : 0, domain = strlen(NEIGHBOURS_DOMAIN);
    length -= length > 0 && host[length - 1] == '.';
    if (length <= domain || strncasecmp(host + length - domain, NEIGHBOURS_DOMAIN, domain) != 0)
        return lookups_getaddrinfo(host, service, hints, addresses);
    struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST, .ai_socktype = hints ? hints->ai_socktype : 0 };
    return getaddrinfo(NEIGHBOURS_ADDRESS, service, &numeric, addresses);
}

const struct import neighbour_imports[] = {
    { "getaddrinfo", app_getaddrinfo },
    { NULL, NULL },
};
