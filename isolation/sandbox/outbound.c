#include "isolation/sandbox/outbound.h"
#include "vm/base/base.h"

#include <string.h>

// clang-format off
#define IPV4(first, second, length) { { .s6_addr = { [10] = 0xff, 0xff, first, second } }, 96 + (length) }
// clang-format on

/* The kernel takes an unspecified address for loopback. */
static const struct address_range refused_by_default[] = {
    IPV4(127, 0, 8),           IPV4(0, 0, 8),
    IPV4(169, 254, 16),        { IN6ADDR_LOOPBACK_INIT, 128 },
    { IN6ADDR_ANY_INIT, 128 }, { { .s6_addr = { 0xfe, 0x80 } }, 10 },
};

bool address_range_holds(const struct address_range *range, const struct in6_addr *host)
{
    unsigned whole = range->bits / 8, rest = range->bits % 8;
    return memcmp(range->first.s6_addr, host->s6_addr, whole) == 0 &&
           (rest == 0 || (range->first.s6_addr[whole] ^ host->s6_addr[whole]) >> (8 - rest) == 0);
}

static bool is_server_port(const struct app_permissions *permissions, uint16_t port)
{
    for (size_t i = 0; i < COUNT_OF(permissions->server_ports); i++)
        if (port && permissions->server_ports[i] == port)
            return true;
    return false;
}

bool outbound_allows(const struct app_permissions *permissions, const struct in6_addr *host, uint16_t port,
                     enum destination destination)
{
    bool is_server = destination != ELSEWHERE && is_server_port(permissions, port);
    for (size_t i = 0; i < permissions->rule_count; i++) {
        const struct outbound_rule *rule = &permissions->rules[i];
        /* A broad rule does not open the server's own listeners by accident. */
        bool is_too_broad = is_server && rule->allows && rule->first_port != rule->last_port;
        if (address_range_holds(&rule->range, host) && port >= rule->first_port && port <= rule->last_port &&
            !is_too_broad)
            return rule->allows;
    }
    for (size_t i = 0; i < COUNT_OF(refused_by_default); i++)
        if (address_range_holds(&refused_by_default[i], host))
            return false;
    /* UDP ports are the host's, so one on this machine may be a neighbour's. */
    return !is_server && destination != DATAGRAM_HERE;
}
