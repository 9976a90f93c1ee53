#include "isolation/sandbox/network.h"
#include "isolation/ports.h"
#include "isolation/sandbox/files.h"
#include "isolation/sandbox/refusals.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

static bool may_reach(const struct sockaddr *name, socklen_t length, bool is_datagram)
{
    struct address peer;
    if (!sandbox_current() || !name || !ports_read_address(name, length, &peer))
        return true;
    bool if_here = sandbox_may_send(&peer.host, peer.port, is_datagram ? DATAGRAM_HERE : STREAM_HERE);
    bool if_elsewhere = sandbox_may_send(&peer.host, peer.port, ELSEWHERE);
    /* Asking about the address takes system calls. */
    return if_here == if_elsewhere ? if_here : ports_is_this_machine(&peer.host) ? if_here : if_elsewhere;
}

static bool is_stream(int descriptor)
{
    int type;
    return getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof type }) == 0 && type == SOCK_STREAM;
}

struct socket_path {
    char text[sizeof(struct sockaddr_un)];
};

/* False if the address is not a Unix socket's, or the caller is no app. */
static bool read_path(const struct sockaddr *name, socklen_t length, struct socket_path *path)
{
    size_t start = offsetof(struct sockaddr_un, sun_path);
    if (length < start || name->sa_family != AF_UNIX || !sandbox_current())
        return false;
    *path = (struct socket_path){ "" };
    memcpy(path->text, (const char *)name + start, LESSER(length, sizeof(struct sockaddr_un)) - start);
    return true;
}

int network_connect(int descriptor, const struct sockaddr *name, socklen_t length)
{
    struct socket_path path;
    if (!read_path(name, length, &path))
        return may_reach(name, length, !is_stream(descriptor)) ? connect(descriptor, name, length)
                                                               : refuse_call(REFUSED_ADDRESS);
    HELD file = files_hold(AT_FDCWD, path.text, 0, FILE_WRITABLE);
    struct sockaddr_un direct = { .sun_family = AF_UNIX };
    snprintf(direct.sun_path, sizeof direct.sun_path, "%.100s", file.name);
    return file.descriptor < 0 ? -1 : connect(descriptor, (struct sockaddr *)&direct, sizeof direct);
}

/* The socket keeps the name that it is bound by, so only Landlock stands against a link that is swapped in between. */
static int bind_to_path(int descriptor, const struct sockaddr *name, socklen_t length, const char *path)
{
    HELD entry = files_hold_entry(AT_FDCWD, path);
    return entry.descriptor < 0 ? -1 : bind(descriptor, name, length);
}

/* With SO_REUSEADDR, the kernel might choose a port that a neighbour has. */
static int bind_to_any_port(int descriptor, const struct sockaddr *name, socklen_t length, uint16_t port)
{
    if (port != 0)
        return refuse_call(REFUSED_UDP_PORT);
    (void)setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){ 0 }, sizeof(int));
    (void)setsockopt(descriptor, SOL_SOCKET, SO_REUSEPORT, &(int){ 0 }, sizeof(int));
    return bind(descriptor, name, length);
}

int network_bind(int descriptor, const struct sockaddr *name, socklen_t length)
{
    struct address local;
    struct socket_path path;
    if (ports_read_address(name, length, &local) && !sandbox_grants(GRANT_NATIVE))
        return bind_to_any_port(descriptor, name, length, local.port);
    return read_path(name, length, &path) && *path.text ? bind_to_path(descriptor, name, length, path.text)
                                                        : bind(descriptor, name, length);
}

static ssize_t app_sendto(int descriptor, const void *data, size_t size, int flags, const struct sockaddr *name,
                          socklen_t length)
{
    return may_reach(name, length, true) ? sendto(descriptor, data, size, flags, name, length)
                                         : refuse_call(REFUSED_ADDRESS);
}

static ssize_t app_sendmsg(int descriptor, const struct msghdr *message, int flags)
{
    return may_reach(message->msg_name, message->msg_namelen, true) ? sendmsg(descriptor, message, flags)
                                                                    : refuse_call(REFUSED_ADDRESS);
}

const struct import network_imports[] = {
    { "sendto", app_sendto },
    { "sendmsg", app_sendmsg },
    { NULL, NULL },
};
