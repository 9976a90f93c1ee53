/* The client's calls to a server: blocking HTTPS, on a connection of their own.
 *
 * This is OpenSSL and the server's HTTP reader, not libcurl, whose libraries would add milliseconds to `sunda run`. */
#pragma once

#include "server/support/problem.h"

#include <openssl/ssl.h>
#include <stdio.h>

struct remote {
    char *url, *token;
    char *host, *port;
    char *tenant; /* that the token is for, or NULL */
    SSL_CTX *tls;
};

struct remote_request {
    const char *method, *path;
    const json_t *document; /* the body, or NULL */
    FILE *upload;           /* or this, which is `upload_size` bytes */
    uint64_t upload_size;
    const void *bytes; /* or these */
    size_t byte_count;
    struct progress *progress; /* of the upload, or NULL */
    const char *condition;     /* a header line with its CRLF, or NULL */
    FILE *stream;              /* if set, a successful response's body goes here as it comes */
};

struct remote_response {
    int status;
    char etag[64];
    char *text;       /* the body as it came, unless it was streamed */
    json_t *document; /* NULL unless the body is JSON */
};

/* From the files of a state directory, or if that is NULL from SUNDA_URL, SUNDA_TOKEN and SUNDA_CACERT. */
bool remote_open(struct remote *remote, const char *state, struct problem *problem);
void remote_close(struct remote *remote);

/* Replaces `response`, which starts zeroed. False if none came; an error status is still a response. */
bool remote_call(struct remote *remote, const struct remote_request *request, struct remote_response *response,
                 struct problem *problem);
void remote_response_free(struct remote_response *response);
