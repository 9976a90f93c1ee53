#include "server/apply/fetch.h"

#include "server/state/artifact.h"
#include "server/state/authority.h"
#include "server/support/files.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/http.h>
#include <openssl/ssl.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 };

struct origin {
    SSL_CTX *tls;
    char *host, *port;
    bool has_proxy;
};

static BIO *add_tls(BIO *socket, void *context, int is_connecting, int uses_tls)
{
    const struct origin *origin = context;
    if (!is_connecting || !uses_tls)
        return socket;
    /* After a redirect, only the socket knows the host. */
    const char *host = origin->has_proxy ? origin->host : BIO_get_conn_hostname(socket);
    if (origin->has_proxy &&
        !OSSL_HTTP_proxy_connect(socket, host, origin->port, NULL, NULL, PATIENCE_SECONDS, NULL, NULL))
        return NULL;
    BIO *filter = BIO_new_ssl(origin->tls, 1);
    SSL *tls = NULL;
    if (filter && BIO_get_ssl(filter, &tls) && SSL_set_tlsext_host_name(tls, host) && SSL_set1_host(tls, host))
        return BIO_push(filter, socket);
    BIO_free(filter);
    return NULL;
}

static bool copy_body(BIO *body, FILE *file, uint64_t most_bytes, const char *url, struct problem *problem)
{
    char piece[32 * 1024];
    for (int length; (length = BIO_read(body, piece, sizeof piece)) > 0 || BIO_should_retry(body);) {
        if (length <= 0 && BIO_wait(body, time(NULL) + PATIENCE_SECONDS, 10) <= 0)
            return problem_set(problem, 502, "cannot fetch %s: it has stalled", url);
        if (length > 0 && fwrite(piece, 1, (size_t)length, file) != (size_t)length)
            return problem_from_errno(problem, "keep", url);
        if ((uint64_t)ftello(file) > most_bytes)
            return problem_set(problem, 413, "%s is larger than the server's upload_size", url);
    }
    return fflush(file) == 0 || problem_from_errno(problem, "keep", url);
}

static bool download(const char *url, FILE *file, uint64_t most_bytes, struct problem *problem)
{
    struct origin origin = { .tls = SSL_CTX_new(TLS_client_method()) };
    int uses_tls;
    BIO *body = NULL;
    ERR_clear_error();
    if (origin.tls && SSL_CTX_set_default_verify_paths(origin.tls) &&
        OSSL_HTTP_parse_url(url, &uses_tls, NULL, &origin.host, &origin.port, NULL, NULL, NULL, NULL)) {
        SSL_CTX_set_verify(origin.tls, SSL_VERIFY_PEER, NULL);
        origin.has_proxy = OSSL_HTTP_adapt_proxy(NULL, NULL, origin.host, uses_tls) != NULL;
        body = OSSL_HTTP_get(url, NULL, NULL, NULL, NULL, add_tls, &origin, 0, NULL, NULL, 0, 0, PATIENCE_SECONDS);
    }
    const char *data = "";
    ERR_peek_error_data(&data, NULL);
    char cause[256];
    snprintf(cause, sizeof cause, "%s%s%.100s%s", url, *data ? " (" : "", data, *data ? ")" : "");
    bool is_copied =
        body ? copy_body(body, file, most_bytes, url, problem) : problem_from_openssl(problem, "fetch", cause);
    BIO_free_all(body);
    OPENSSL_free(origin.host);
    OPENSSL_free(origin.port);
    SSL_CTX_free(origin.tls);
    return is_copied;
}

FILE *fetch_artifact(const char *url, const char *name, uint64_t most_bytes, const char *directory,
                     struct problem *problem)
{
    char path[PATH_MAX], found[ARTIFACT_NAME_BYTES];
    int descriptor = mkostemp(format_path(path, "%s/sunda-XXXXXX", directory), O_CLOEXEC);
    FILE *file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+") : NULL;
    if (!file) {
        problem_from_errno(problem, "make", path);
        return NULL;
    }
    if (download(url, file, most_bytes, problem) &&
        (artifact_name_of_file(file, found) || problem_from_errno(problem, "keep", url)) &&
        (strcmp(found, name) == 0 || problem_set(problem, 422, "%s is %s, and not the declared %s", url, found, name)))
        return file;
    fclose(file);
    return NULL;
}
