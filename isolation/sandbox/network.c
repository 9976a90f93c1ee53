#include "isolation/sandbox/network.h"
#include "isolation/ports.h"
#include "isolation/sandbox/files.h"
#include "isolation/sandbox/outbound.h"
#include "isolation/sandbox/refusals.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

static bool may_reach(const struct sockaddr *name, socklen_t length)
{
    const struct sandbox *sandbox = sandbox_current();
    struct address peer;
    if (!sandbox || !name || !ports_read_address(name, length, &peer))
        return true;
    /* Asking about the address takes system calls, and only the server's ports depend on the answer. */
    bool if_here = outbound_allows(&sandbox->permissions, &peer.host, peer.port, true);
    bool if_elsewhere = outbound_allows(&sandbox->permissions, &peer.host, peer.port, false);
    return if_here == if_elsewhere ? if_here : ports_is_this_machine(&peer.host) ? if_here : if_elsewhere;
}

static int connect_to_path(int descriptor, const struct sockaddr_un *name, socklen_t length)
{
    struct sockaddr_un direct = { .sun_family = AF_UNIX };
    char path[sizeof name->sun_path + 1] = "";
    memcpy(path, name->sun_path, LESSER(length, sizeof *name) - offsetof(struct sockaddr_un, sun_path));
    HELD file = files_hold(AT_FDCWD, path, 0, FILE_WRITABLE);
    snprintf(direct.sun_path, sizeof direct.sun_path, "%s", file.name);
    return file.descriptor < 0 ? -1 : connect(descriptor, (struct sockaddr *)&direct, sizeof direct);
}

int network_connect(int descriptor, const struct sockaddr *name, socklen_t length)
{
    if (length >= sizeof name->sa_family && name->sa_family == AF_UNIX && sandbox_current())
        return connect_to_path(descriptor, (const struct sockaddr_un *)name, length);
    return may_reach(name, length) ? connect(descriptor, name, length) : refuse_call(REFUSED_ADDRESS);
}

int network_bind(int descriptor, const struct sockaddr *name, socklen_t length)
{
    struct address local;
    if (ports_read_address(name, length, &local) && local.port != 0 && !sandbox_grants(GRANT_NATIVE))
        return refuse_call(REFUSED_UDP_PORT);
    int result = bind(descriptor, name, length);
    return result < 0 && errno == EACCES && name->sa_family == AF_UNIX ? refuse_call(REFUSED_FILE) : result;
}

static ssize_t app_sendto(int descriptor, const void *data, size_t size, int flags, const struct sockaddr *name,
                          socklen_t length)
{
    return may_reach(name, length) ? sendto(descriptor, data, size, flags, name, length) : refuse_call(REFUSED_ADDRESS);
}

static ssize_t app_sendmsg(int descriptor, const struct msghdr *message, int flags)
{
    return may_reach(message->msg_name, message->msg_namelen) ? sendmsg(descriptor, message, flags)
                                                              : refuse_call(REFUSED_ADDRESS);
}

const struct import network_imports[] = {
    { "sendto", app_sendto },
    { "sendmsg", app_sendmsg },
    { NULL, NULL },
};
