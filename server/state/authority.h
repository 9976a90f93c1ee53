/* The local certificate authority. Its own certificate is the one that clients trust; a server certificate is
 * signed in the handshake, for the name that the client asks for. */
#pragma once

#include "server/support/problem.h"

#include <openssl/ssl.h>

struct authority;

/* Loads the authority from `directory`, or makes it there. Blocks. */
struct authority *authority_open(const char *directory, struct problem *problem);
/* Gives a handshake, on any thread, a certificate for `host`, or if that is NULL for the address that was reached. */
bool authority_certify(struct authority *authority, SSL *connection, const char *host);
/* These two give seconds since 1970. */
int64_t authority_expiry(const struct authority *authority);
int64_t seconds_of_asn1_time(const ASN1_TIME *time);

/* Sets a problem that ends with OpenSSL's reason, and returns false. */
bool problem_from_openssl(struct problem *problem, const char *action, const char *subject);
