/* The audit log: who changed what, and who was refused. It holds paths and statuses, and nothing of any body. */
#pragma once

#include "server/access/tokens.h"

#include <netinet/in.h>

struct audit_entry {
    int64_t time;
    struct token token;
    char tenant[LABEL_BYTES]; /* whose tokens may read it; may be empty */
    char client[INET6_ADDRSTRLEN];
    const char *method;
    char path[256], note[160];
    int status;
};

/* Copies it. Entries that come while others are being written are saved together. */
void audit_add(struct server *server, const struct audit_entry *entry);
/* After this, a job on the store's lane sees every entry so far. */
void audit_flush(struct server *server);
