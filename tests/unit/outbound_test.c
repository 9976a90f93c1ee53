/* Outbound rules, as text and as decisions. Nothing here opens a socket. */
#include "tests/unit/unit.h"

#include "isolation/sandbox/outbound.h"
#include "server/apps/outbound_rule.h"
#include "vm/base/base.h"

#include <arpa/inet.h>

enum { SERVER_PORT = 9443 };

static const struct {
    const char *rules[3], *host;
    uint16_t port;
    enum destination destination;
    bool is_allowed;
} cases[] = {
    { { NULL }, "::ffff:192.0.2.1", 40000, DATAGRAM_HERE, false },
    { { "allow 192.0.2.0/24" }, "::ffff:192.0.2.1", 40000, DATAGRAM_HERE, true },
    { { NULL }, "::ffff:192.0.2.1", 443, ELSEWHERE, true },
    { { NULL }, "::ffff:10.1.2.3", 5432, ELSEWHERE, true },
    { { NULL }, "2001:db8::1", 443, ELSEWHERE, true },
    { { NULL }, "::ffff:127.0.0.1", 80, STREAM_HERE, false },
    { { NULL }, "::ffff:127.255.0.9", 80, STREAM_HERE, false },
    { { NULL }, "::ffff:128.0.0.1", 80, ELSEWHERE, true },
    { { NULL }, "::ffff:0.0.0.0", 80, STREAM_HERE, false },
    { { NULL }, "::1", 80, STREAM_HERE, false },
    { { NULL }, "::", 80, STREAM_HERE, false },
    { { NULL }, "::ffff:169.254.7.7", 80, ELSEWHERE, false },
    { { NULL }, "::ffff:169.255.0.1", 80, ELSEWHERE, true },
    { { NULL }, "fe80::1", 80, ELSEWHERE, false },
    { { NULL }, "febf::1", 80, ELSEWHERE, false },
    { { NULL }, "fec0::1", 80, ELSEWHERE, true },
    { { NULL }, "::ffff:192.0.2.1", SERVER_PORT, STREAM_HERE, false },
    { { NULL }, "::ffff:192.0.2.1", SERVER_PORT, ELSEWHERE, true },
    { { "allow 127.0.0.1 port 5432" }, "::ffff:127.0.0.1", 5432, STREAM_HERE, true },
    { { "allow 127.0.0.1 port 5432" }, "::ffff:127.0.0.1", 5433, STREAM_HERE, false },
    { { "allow 127.0.0.1 port 5432" }, "::ffff:127.0.0.2", 5432, STREAM_HERE, false },
    { { "allow ::1 port 10-20" }, "::1", 20, STREAM_HERE, true },
    { { "allow any" }, "::ffff:127.0.0.1", SERVER_PORT, STREAM_HERE, false },
    { { "allow 127.0.0.0/8 port 9000-9999" }, "::ffff:127.0.0.1", SERVER_PORT, STREAM_HERE, false },
    { { "allow 127.0.0.1 port 9443" }, "::ffff:127.0.0.1", SERVER_PORT, STREAM_HERE, true },
    { { "deny 172.16.0.0/12" }, "::ffff:172.31.255.255", 1, ELSEWHERE, false },
    { { "deny 172.16.0.0/12" }, "::ffff:172.32.0.0", 1, ELSEWHERE, true },
    { { "deny 0.0.0.0/0" }, "2001:db8::1", 1, ELSEWHERE, true },
    { { "allow 192.0.2.0/24 port 443", "deny any" }, "::ffff:192.0.2.9", 443, ELSEWHERE, true },
    { { "allow 192.0.2.0/24 port 443", "deny any" }, "::ffff:192.0.2.9", 80, ELSEWHERE, false },
    { { "deny any", "allow 192.0.2.0/24" }, "::ffff:192.0.2.9", 443, ELSEWHERE, false },
};

static void the_first_rule_that_fits_decides_and_then_the_default(void **state UNUSED)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outbound_rule rules[COUNT_OF(cases[i].rules)];
        struct app_permissions permissions = { .rules = rules, .server_ports = { SERVER_PORT } };
        for (const char *const *text = cases[i].rules; *text; text++)
            assert_true(outbound_rule_parse(*text, &rules[permissions.rule_count++]));
        struct in6_addr host;
        assert_int_equal(inet_pton(AF_INET6, cases[i].host, &host), 1);
        if (outbound_allows(&permissions, &host, cases[i].port, cases[i].destination) != cases[i].is_allowed)
            fail_msg("case %zu: %s port %u", i, cases[i].host, cases[i].port);
    }
}

static void malformed_rules_are_refused(void **state UNUSED)
{
    static const char *const texts[] = {
        "",
        "allow",
        "permit any",
        "allow example.com",
        "allow 10.0.0.0/33",
        "allow ::/129",
        "allow 10.0.0.0/",
        "allow 10.0.0",
        "allow any 80",
        "allow any port",
        "allow any port 0",
        "allow any port 65536",
        "allow any port 9-8",
        "allow any port -1",
        "allow any port 80-",
        "allow any port 80 81",
    };
    struct outbound_rule rule;
    assert_false(outbound_rule_parse(NULL, &rule));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (outbound_rule_parse(texts[i], &rule))
            fail_msg("accepted: %s", texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_rule_that_fits_decides_and_then_the_default),
        cmocka_unit_test(malformed_rules_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
