/* TLS for the listeners: which certificate a client gets for the name that it asks for.
 *
 * In order: one that the host's tenant has uploaded, one of the server's own, and one from the local authority.
 * Locking: the server's loop makes the changes and lists; handshakes on any thread look up. */
#pragma once

#include "server/support/catalog.h"
#include "server/support/problem.h"
#include "server/support/quantity.h"

#include <openssl/ssl.h>

struct certificates;
struct routes;

struct certificate {
    char tenant[LABEL_BYTES]; /* empty for one of the server's own */
    char name[LABEL_BYTES];
    X509 *leaf;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
    VECTOR(char *) hosts; /* in lower case; may begin with "*." */
    int64_t not_before, not_after;
};

/* Loads the authority and the uploaded certificates of the state directory. Blocks. */
struct certificates *certificates_open(const char *state, struct routes *routes, struct problem *problem);
SSL_CTX *certificates_context(const struct certificates *certificates, bool for_admin);

/* The malloc'd text of both. `key_path` is NULL if the first file has the key too. Blocks. */
char *certificate_read_files(const char *chain_path, const char *key_path, struct problem *problem);
/* `pem` holds the chain, leaf first, and the key. Any thread may call these four; the last two block. */
struct certificate *certificate_parse(const char *tenant, const char *name, const char *pem, struct problem *problem);
void certificate_free(struct certificate *certificate);
bool certificates_save(const struct certificates *certificates, const char *tenant, const char *name, const char *pem,
                       struct problem *problem);
bool certificates_erase(const struct certificates *certificates, const char *tenant, const char *name,
                        struct problem *problem);

/* Takes it over, in place of any of the same name. New handshakes get it at once. */
MUST_CHECK bool certificates_install(struct certificates *certificates, struct certificate *certificate);
void certificates_remove(struct certificates *certificates, const char *tenant, const char *name);
const struct certificate *certificates_find(const struct certificates *certificates, const char *tenant,
                                            const char *name);
size_t certificates_count(const struct certificates *certificates, const char *tenant);
/* To struct certificate, in order of tenant and name. */
const struct catalog *certificates_list(const struct certificates *certificates);
int64_t certificates_authority_expiry(const struct certificates *certificates);
