#include "server/apps/outbound_rule.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_number(const char *text, unsigned long most, unsigned *number)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long value = strtoul(text, NULL, 10);
    *number = (unsigned)value;
    return digits > 0 && !text[digits] && value <= most;
}

static bool read_range(char *text, struct address_range *range)
{
    if (strcmp(text, "any") == 0)
        return true;
    const char *host = strsep(&text, "/");
    unsigned most = 128;
    if (inet_pton(AF_INET, host, &range->first.s6_addr32[3]) == 1) {
        range->first.s6_addr32[2] = htonl(0xffff);
        most = 32;
    } else if (inet_pton(AF_INET6, host, &range->first) != 1) {
        return false;
    }
    unsigned bits = most;
    if (text && !read_number(text, most, &bits))
        return false;
    range->bits = (uint8_t)(128 - most + bits);
    return true;
}

bool address_range_parse(const char *text, struct address_range *range)
{
    char copy[INET6_ADDRSTRLEN + 4];
    *range = (struct address_range){ 0 };
    return snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy && read_range(copy, range);
}

static bool read_ports(char *text, struct outbound_rule *rule)
{
    const char *start = strsep(&text, "-");
    unsigned first, last;
    if (!read_number(start, UINT16_MAX, &first) || !read_number(text ? text : start, UINT16_MAX, &last))
        return false;
    rule->first_port = (uint16_t)first;
    rule->last_port = (uint16_t)last;
    return first > 0 && first <= last;
}

bool outbound_rule_parse(const char *text, struct outbound_rule *rule)
{
    char copy[128], *rest;
    if (!text || snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return false;
    char *words[5];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = strtok_r(i == 0 ? copy : NULL, " ", &rest);
    if (!words[1] || words[4])
        return false;
    *rule = (struct outbound_rule){ .allows = strcmp(words[0], "allow") == 0, .last_port = UINT16_MAX };
    return (rule->allows || strcmp(words[0], "deny") == 0) && read_range(words[1], &rule->range) &&
           (!words[2] || (strcmp(words[2], "port") == 0 && words[3] && read_ports(words[3], rule)));
}
