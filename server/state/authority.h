/* The local certificate authority. Its own certificate is the one that clients trust; a server certificate is
 * signed in the handshake, for the name that the client asks for. */
#pragma once

#include "server/support/problem.h"

#include <openssl/ssl.h>

/* Loads the authority from `directory`, or makes it there, and returns the context for all listeners. Blocks. */
SSL_CTX *authority_open(const char *directory, struct problem *problem);

/* Sets a problem that ends with OpenSSL's reason, and returns false. */
bool problem_from_openssl(struct problem *problem, const char *action, const char *subject);
