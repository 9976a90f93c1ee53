/* When an app binds a TCP socket, a Unix stream socket with an abstract name takes over its descriptor. The kernel then
 * does the work of a port (conflicts, backlog, readiness, release on close), and the descriptor's endpoint answers for
 * addresses and TCP's options.
 *
 *     sunda/TOKEN/PORT                 a bound socket
 *     sunda/TOKEN/SERIAL/ADDRESS/PORT  the other end of a connection to it, named for the peer that it stands for
 *
 * Any process can see such names, so both ends check that the other is in this one. */
#include "isolation/ports.h"
#include "isolation/app.h"
#include "isolation/descriptors.h"
#include "isolation/neighbours.h"
#include "isolation/sandbox/network.h"
#include "isolation/supervisor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

enum { KEPT_OPTIONS = 12, FIRST_EPHEMERAL = 32768, EPHEMERAL_COUNT = 28232, SMALLEST_BACKLOG = 512 };

struct kept_option {
    int level, name;
    socklen_t length;
    char value[sizeof(struct linger)];
};

enum endpoint_kind {
    NOT_TCP,
    REAL,      /* a socket of the host's, which has not been bound */
    BOUND,     /* a private port, listening or not */
    CONNECTED, /* either end of a connection to one */
};

struct endpoint {
    enum endpoint_kind kind;
    int family;
    struct address local, peer;
    bool is_polled; /* by `poller`, for `interest` */
    int poller;
    struct epoll_event interest;
    unsigned option_count;
    struct kept_option options[KEPT_OPTIONS];
};

bool ports_open(struct ports *ports)
{
    pthread_mutex_init(&ports->lock, NULL);
    return getrandom(&ports->token, sizeof ports->token, 0) == sizeof ports->token;
}

void ports_close(struct ports *ports)
{
    for (size_t i = 0; i < ports->endpoints.count; i++)
        free(ports->endpoints.items[i]);
    free((void *)ports->endpoints.items);
    pthread_mutex_destroy(&ports->lock);
}

static struct endpoint *find_endpoint(struct ports *ports, int descriptor)
{
    pthread_mutex_lock(&ports->lock);
    struct endpoint *endpoint = (size_t)descriptor < ports->endpoints.count ? ports->endpoints.items[descriptor] : NULL;
    pthread_mutex_unlock(&ports->lock);
    return endpoint && endpoint->kind != NOT_TCP ? endpoint : NULL;
}

void ports_forget(struct ports *ports, int descriptor)
{
    struct endpoint *endpoint = find_endpoint(ports, descriptor);
    if (endpoint)
        endpoint->kind = NOT_TCP;
}

/* NULL outside an app, and for what is not a TCP socket. */
static struct endpoint *endpoint_of(int descriptor)
{
    struct app *app = app_current();
    return app ? find_endpoint(&app->ports, descriptor) : NULL;
}

static int fail(int error)
{
    errno = error;
    return -1;
}

static int close_and_fail(int descriptor, int error)
{
    descriptors_close(descriptor);
    return fail(error);
}

/* Returns the descriptor, or closes it and fails. */
static int add_endpoint(int descriptor, const struct endpoint *endpoint)
{
    struct ports *ports = &app_current()->ports;
    pthread_mutex_lock(&ports->lock);
    while (ports->endpoints.count <= (size_t)descriptor && VECTOR_PUSH(&ports->endpoints, NULL))
        continue;
    struct endpoint **place = (size_t)descriptor < ports->endpoints.count ? &ports->endpoints.items[descriptor] : NULL;
    bool has_room = place && (*place || (*place = malloc(sizeof **place)));
    if (has_room)
        **place = *endpoint;
    pthread_mutex_unlock(&ports->lock);
    return has_room ? descriptor : close_and_fail(descriptor, ENOMEM);
}

static struct in6_addr mapped(in_addr_t host)
{
    return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), host } };
}

bool ports_read_address(const struct sockaddr *from, socklen_t length, struct address *address)
{
    const struct sockaddr_in *four = (const struct sockaddr_in *)from;
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)from;
    if (length >= sizeof *four && from->sa_family == AF_INET)
        *address = (struct address){ mapped(four->sin_addr.s_addr), ntohs(four->sin_port) };
    else if (length >= sizeof *six && from->sa_family == AF_INET6)
        *address = (struct address){ six->sin6_addr, ntohs(six->sin6_port) };
    else
        return false;
    return true;
}

static int write_value(const void *value, socklen_t size, void *to, socklen_t *length)
{
    memcpy(to, value, LESSER(size, *length));
    *length = size;
    return 0;
}

static int write_address(struct address address, int family, struct sockaddr *to, socklen_t *length)
{
    struct sockaddr_in four = { AF_INET, htons(address.port), { address.host.s6_addr32[3] }, { 0 } };
    struct sockaddr_in6 six = { AF_INET6, htons(address.port), 0, address.host, 0 };
    return family == AF_INET && IN6_IS_ADDR_V4MAPPED(&address.host) ? write_value(&four, sizeof four, to, length)
                                                                    : write_value(&six, sizeof six, to, length);
}

static bool is_wildcard(const struct in6_addr *host)
{
    return IN6_IS_ADDR_UNSPECIFIED(host) || (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr32[3] == INADDR_ANY);
}

static struct in6_addr loopback_like(const struct in6_addr *host)
{
    return IN6_IS_ADDR_V4MAPPED(host) ? mapped(htonl(INADDR_LOOPBACK)) : in6addr_loopback;
}

/* Binds a socket of the host's to an address, on any port. */
static int bind_host(int descriptor, int family, struct in6_addr host)
{
    struct sockaddr_storage name;
    socklen_t length = sizeof name;
    write_address((struct address){ host, 0 }, family, (struct sockaddr *)&name, &length);
    return bind(descriptor, (struct sockaddr *)&name, length);
}

bool ports_is_this_machine(const struct in6_addr *host)
{
    bool is_four = IN6_IS_ADDR_V4MAPPED(host);
    if (is_wildcard(host) || IN6_IS_ADDR_LOOPBACK(host) || (is_four && host->s6_addr[12] == IN_LOOPBACKNET))
        return true;
    int family = is_four ? AF_INET : AF_INET6, probe = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    /* In doubt it is, as that is the answer that opens nothing. */
    bool can_bind = bind_host(probe, family, *host) == 0 || errno != EADDRNOTAVAIL;
    close(probe);
    return can_bind;
}

struct name {
    struct sockaddr_un socket;
    socklen_t length;
};

static struct name name_of(const struct ports *ports, const char *middle, uint16_t port)
{
    struct name name = { .socket = { .sun_family = AF_UNIX } };
    int length = snprintf(name.socket.sun_path + 1, sizeof name.socket.sun_path - 1, "sunda/%" PRIx64 "%s/%u",
                          ports->token, middle, port);
    name.length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return name;
}

static int bind_name(int descriptor, struct name name)
{
    return bind(descriptor, (struct sockaddr *)&name.socket, name.length);
}

static bool read_peer(struct name *name, struct address *peer)
{
    char *text = name->socket.sun_path + 1, *port = strrchr(text, '/');
    if (!port)
        return false;
    *port = '\0';
    const char *host = strrchr(text, '/');
    peer->port = (uint16_t)strtoul(port + 1, NULL, 10);
    return host && inet_pton(AF_INET6, host + 1, &peer->host) == 1;
}

bool ports_lead_into_this_process(int connection)
{
    struct ucred other;
    socklen_t length = sizeof other;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &other, &length) == 0 && other.pid == getpid();
}

static int connect_to_port(struct ports *ports, uint16_t port, struct address peer, int flags)
{
    int connection = socket(AF_UNIX, SOCK_STREAM | flags, 0);
    if (connection < 0)
        return -1;
    char host[INET6_ADDRSTRLEN], middle[INET6_ADDRSTRLEN + 20];
    snprintf(middle, sizeof middle, "/%" PRIx64 "/%s", ports->connections++,
             inet_ntop(AF_INET6, &peer.host, host, sizeof host));
    struct name listener = name_of(ports, "", port);
    if (bind_name(connection, name_of(ports, middle, peer.port)) != 0 ||
        connect(connection, (struct sockaddr *)&listener.socket, listener.length) != 0)
        return close_and_fail(connection, errno);
    return ports_lead_into_this_process(connection) ? connection : close_and_fail(connection, ECONNREFUSED);
}

static uint16_t next_ephemeral(struct ports *ports)
{
    return (uint16_t)(FIRST_EPHEMERAL + (ports->token + ports->connections++) % EPHEMERAL_COUNT);
}

int app_connect(struct app *app, uint16_t port, const struct sockaddr *peer, socklen_t peer_length)
{
    struct address address;
    if (!peer || !ports_read_address(peer, peer_length, &address))
        address = (struct address){ mapped(htonl(INADDR_LOOPBACK)), next_ephemeral(&app->ports) };
    return connect_to_port(&app->ports, port, address, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static int blocking_mode(int descriptor)
{
    return fcntl(descriptor, F_GETFL) & O_NONBLOCK ? SOCK_NONBLOCK : 0;
}

/* Puts a new socket behind a descriptor, with those of the old one's options that it knows, and its place in an
 * epoll set. */
static int replace(int descriptor, int substitute, const struct endpoint *endpoint)
{
    if (substitute < 0)
        return -1;
    for (const struct kept_option *kept = endpoint->options; kept < endpoint->options + endpoint->option_count; kept++)
        (void)setsockopt(substitute, kept->level, kept->name, kept->value, kept->length);
    if (dup2(substitute, descriptor) < 0)
        return close_and_fail(substitute, errno);
    close(substitute);
    struct epoll_event interest = endpoint->interest;
    if (endpoint->is_polled)
        (void)epoll_ctl(endpoint->poller, EPOLL_CTL_ADD, descriptor, &interest);
    return 0;
}

static int app_epoll_ctl(int poller, int operation, int descriptor, struct epoll_event *interest)
{
    if (epoll_ctl(poller, operation, descriptor, interest) != 0)
        return -1;
    struct endpoint *endpoint = endpoint_of(descriptor);
    if (endpoint) {
        endpoint->poller = poller;
        endpoint->is_polled = operation != EPOLL_CTL_DEL;
        endpoint->interest = endpoint->is_polled ? *interest : (struct epoll_event){ 0 };
    }
    return 0;
}

static int app_socket(int family, int type, int protocol)
{
    int descriptor = descriptors_admit(socket(family, type, protocol));
    bool is_tcp = (family == AF_INET || family == AF_INET6) && (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
    if (descriptor < 0 || !is_tcp || !app_current())
        return descriptor;
    return add_endpoint(descriptor, &(struct endpoint){ .kind = REAL, .family = family });
}

static int bind_private(int descriptor, struct endpoint *endpoint, struct address local)
{
    if (!ports_is_this_machine(&local.host))
        return fail(EADDRNOTAVAIL);
    int substitute = socket(AF_UNIX, SOCK_STREAM | blocking_mode(descriptor), 0);
    if (substitute < 0)
        return -1;
    struct ports *ports = &app_current()->ports;
    bool takes_any = local.port == 0;
    for (unsigned tries = takes_any ? EPHEMERAL_COUNT : 1;;) {
        if (takes_any)
            local.port = next_ephemeral(ports);
        if (bind_name(substitute, name_of(ports, "", local.port)) == 0)
            break;
        if (errno != EADDRINUSE || --tries == 0)
            return close_and_fail(substitute, errno);
    }
    if (replace(descriptor, substitute, endpoint) != 0)
        return -1;
    endpoint->local = local;
    endpoint->kind = BOUND;
    return 0;
}

static int app_bind(int descriptor, const struct sockaddr *name, socklen_t length)
{
    struct endpoint *endpoint = endpoint_of(descriptor);
    if (!endpoint)
        return network_bind(descriptor, name, length);
    struct address local;
    if (endpoint->kind != REAL || !ports_read_address(name, length, &local))
        return fail(EINVAL);
    return bind_private(descriptor, endpoint, local);
}

static int app_listen(int descriptor, int backlog)
{
    struct endpoint *endpoint = endpoint_of(descriptor);
    if (!endpoint)
        return listen(descriptor, backlog);
    if (endpoint->kind == REAL && bind_private(descriptor, endpoint, (struct address){ 0 }) != 0)
        return -1;
    /* Over TCP a client waits out a full backlog. Here it is turned away, so the backlog is made roomy. */
    if (listen(descriptor, GREATER(backlog, SMALLEST_BACKLOG)) != 0)
        return -1;
    struct app *app = app_current();
    if (endpoint->local.port == app->port)
        supervisor_post(app, APP_LISTENING);
    return 0;
}

static int app_accept4(int descriptor, struct sockaddr *peer, socklen_t *length, int flags)
{
    const struct endpoint *listener = endpoint_of(descriptor);
    if (!listener || listener->kind != BOUND)
        return descriptors_admit(accept4(descriptor, peer, length, flags));
    struct endpoint endpoint = *listener;
    struct name name = { .length = sizeof name.socket - 1 };
    int connection = descriptors_admit(accept4(descriptor, (struct sockaddr *)&name.socket, &name.length, flags));
    if (connection < 0)
        return -1;
    if (!ports_lead_into_this_process(connection) || !read_peer(&name, &endpoint.peer))
        return close_and_fail(connection, ECONNABORTED);
    endpoint.kind = CONNECTED;
    endpoint.is_polled = false;
    if (is_wildcard(&endpoint.local.host))
        endpoint.local.host = loopback_like(&endpoint.peer.host);
    if (peer)
        write_address(endpoint.peer, endpoint.family, peer, length);
    return add_endpoint(connection, &endpoint);
}

static int app_accept(int descriptor, struct sockaddr *peer, socklen_t *length)
{
    return app_accept4(descriptor, peer, length, 0);
}

/* To a listener of the app's own, or to the front door for a call to another app. */
static int connect_within(int descriptor, struct endpoint *endpoint, struct address peer)
{
    struct ports *ports = &app_current()->ports;
    if (is_wildcard(&peer.host))
        peer.host = loopback_like(&peer.host);
    struct address local = { peer.host, endpoint->kind == BOUND ? endpoint->local.port : next_ephemeral(ports) };
    int flags = blocking_mode(descriptor);
    int connection =
        neighbours_are_at(&peer.host) ? neighbours_connect(flags) : connect_to_port(ports, peer.port, local, flags);
    if (replace(descriptor, connection, endpoint) != 0)
        return -1;
    endpoint->local = local;
    endpoint->peer = peer;
    endpoint->kind = CONNECTED;
    return 0;
}

/* A client that was bound first goes out from that address, but from a port of the kernel's choosing. */
static int make_real(int descriptor, struct endpoint *endpoint)
{
    if (replace(descriptor, socket(endpoint->family, SOCK_STREAM | blocking_mode(descriptor), 0), endpoint) != 0)
        return -1;
    endpoint->kind = REAL;
    return is_wildcard(&endpoint->local.host) ? 0 : bind_host(descriptor, endpoint->family, endpoint->local.host);
}

static int app_connect_out(int descriptor, const struct sockaddr *name, socklen_t length)
{
    struct endpoint *endpoint = endpoint_of(descriptor);
    struct address peer;
    if (!endpoint || !ports_read_address(name, length, &peer))
        return network_connect(descriptor, name, length);
    if (endpoint->kind == CONNECTED)
        return fail(EISCONN);
    if (neighbours_are_at(&peer.host))
        return connect_within(descriptor, endpoint, peer);
    if (ports_is_this_machine(&peer.host)) {
        if (connect_within(descriptor, endpoint, peer) == 0)
            return 0;
        if (errno != ECONNREFUSED)
            return fail(errno == EAGAIN ? ECONNREFUSED : errno);
    }
    if (endpoint->kind == BOUND && make_real(descriptor, endpoint) != 0)
        return -1;
    return network_connect(descriptor, name, length);
}

static int app_getsockname(int descriptor, struct sockaddr *name, socklen_t *length)
{
    const struct endpoint *endpoint = endpoint_of(descriptor);
    if (!endpoint || endpoint->kind == REAL)
        return getsockname(descriptor, name, length);
    return write_address(endpoint->local, endpoint->family, name, length);
}

static int app_getpeername(int descriptor, struct sockaddr *name, socklen_t *length)
{
    const struct endpoint *endpoint = endpoint_of(descriptor);
    if (!endpoint || endpoint->kind != CONNECTED)
        return getpeername(descriptor, name, length);
    return write_address(endpoint->peer, endpoint->family, name, length);
}

/* Its index, or where it would go. */
static unsigned find_option(const struct endpoint *endpoint, int level, int name)
{
    unsigned i = 0;
    while (i < endpoint->option_count && (endpoint->options[i].level != level || endpoint->options[i].name != name))
        i++;
    return i;
}

static bool is_imitated(const struct endpoint *endpoint, int level, int name)
{
    return endpoint && endpoint->kind != REAL && (level != SOL_SOCKET || name == SO_REUSEPORT);
}

static int app_setsockopt(int descriptor, int level, int name, const void *value, socklen_t length)
{
    struct endpoint *endpoint = endpoint_of(descriptor);
    if (!is_imitated(endpoint, level, name) && setsockopt(descriptor, level, name, value, length) != 0)
        return -1;
    unsigned i = endpoint ? find_option(endpoint, level, name) : KEPT_OPTIONS;
    if (i < KEPT_OPTIONS && length <= sizeof endpoint->options[i].value) {
        endpoint->options[i] = (struct kept_option){ .level = level, .name = name, .length = length };
        memcpy(endpoint->options[i].value, value, length);
        endpoint->option_count = GREATER(endpoint->option_count, i + 1);
    }
    return 0;
}

static int app_getsockopt(int descriptor, int level, int name, void *value, socklen_t *length)
{
    const struct endpoint *endpoint = endpoint_of(descriptor);
    if (!is_imitated(endpoint, level, name))
        return getsockopt(descriptor, level, name, value, length);
    unsigned i = find_option(endpoint, level, name);
    if (i < endpoint->option_count)
        return write_value(endpoint->options[i].value, endpoint->options[i].length, value, length);
    int fresh = socket(endpoint->family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fresh < 0)
        return -1;
    return getsockopt(fresh, level, name, value, length) == 0 ? close(fresh) : close_and_fail(fresh, errno);
}

const struct import port_imports[] = {
    { "socket", app_socket },           { "bind", app_bind },
    { "listen", app_listen },           { "accept", app_accept },
    { "accept4", app_accept4 },         { "epoll_ctl", app_epoll_ctl },
    { "connect", app_connect_out },     { "getsockname", app_getsockname },
    { "getpeername", app_getpeername }, { "setsockopt", app_setsockopt },
    { "getsockopt", app_getsockopt },   { NULL, NULL },
};
