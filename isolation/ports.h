/* Private ports: each app has all the TCP ports to itself, and none of them is the host's. */
#pragma once

#include "isolation/imports.h"
#include "vm/base/vector.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>

/* An IPv4 address is held as a mapped one. */
struct address {
    struct in6_addr host;
    uint16_t port;
};

struct ports {
    uint64_t token; /* random: tells this app's socket names from all others */
    _Atomic uint64_t connections;
    pthread_mutex_t lock;
    VECTOR(struct endpoint *) endpoints; /* by descriptor; an entry is made once, and then reused */
};

extern const struct import port_imports[];

MUST_CHECK bool ports_open(struct ports *ports);
void ports_close(struct ports *ports);
/* False unless it is an IPv4 or IPv6 one. */
bool ports_read_address(const struct sockaddr *from, socklen_t length, struct address *address);
bool ports_is_this_machine(const struct in6_addr *host);
/* Whether the other end of a Unix socket was made here. */
bool ports_lead_into_this_process(int connection);
/* The number now stands for something new. */
void ports_forget(struct ports *ports, int descriptor);
