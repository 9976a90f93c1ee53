/* The VM's checks on the host's sockets. An app's private ports (ports.h) do not come this way. */
#pragma once

#include "isolation/imports.h"

#include <sys/socket.h>

extern const struct import network_imports[];

int network_connect(int descriptor, const struct sockaddr *name, socklen_t length);
int network_bind(int descriptor, const struct sockaddr *name, socklen_t length);
