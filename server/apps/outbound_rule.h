/* The text of a tenant's outbound rules. */
#pragma once

#include "isolation/isolation.h"

enum { MOST_OUTBOUND_RULES = 256 };

/* "allow|deny ADDRESS[/BITS]|any [port FIRST[-LAST]]". NULL is not a rule. */
bool outbound_rule_parse(const char *text, struct outbound_rule *rule);
/* "ADDRESS[/BITS]" or "any". */
bool address_range_parse(const char *text, struct address_range *range);
