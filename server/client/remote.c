#include "config.h"

#include "server/client/remote.h"

#include "server/client/display.h"
#include "server/http/message.h"
#include "server/state/authority.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/http.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 64 * 1024, CONNECT_SECONDS = 20 };

static char *copy_variable(const char *name, const char *initial)
{
    const char *value = getenv(name);
    return value && *value ? strdup(value) : initial ? strdup(initial) : NULL;
}

static bool read_state(struct remote *remote, const char *state, struct problem *problem)
{
    char path[PATH_MAX];
    struct problem cause;
    return ((remote->url = read_first_line(format_path(path, "%s/admin.url", state), &cause)) &&
            (remote->token = read_first_line(format_path(path, "%s/admin.token", state), &cause))) ||
           problem_set(problem, 400, "%s; --state names the directory of a server that has started", cause.detail);
}

bool remote_open(struct remote *remote, const char *state, struct problem *problem)
{
    AUTO_FREE char *authority = state ? format_text("%s/tls/cert.pem", state) : copy_variable("SUNDA_CACERT", NULL);
    if (!state) {
        remote->url = copy_variable("SUNDA_URL", "https://127.0.0.1:9443");
        remote->token = copy_variable("SUNDA_TOKEN", NULL);
    } else if (!read_state(remote, state, problem)) {
        return false;
    }
    if (!remote->token)
        return problem_set(problem, 400,
                           "no server is named; give --state DIR, or set SUNDA_URL, SUNDA_TOKEN and "
                           "SUNDA_CACERT");
    remote->token[strcspn(remote->token, "\r\n")] = '\0';
    const char *tenant = strchr(remote->token, '_'), *tenant_end = strrchr(remote->token, '_');
    if (tenant < tenant_end && strncmp(remote->token, "sunda_", strlen("sunda_")) == 0 &&
        tenant_end - tenant <= LABEL_BYTES)
        remote->tenant = strndup(tenant + 1, (size_t)(tenant_end - tenant - 1));
    int uses_tls;
    if (!OSSL_HTTP_parse_url(remote->url, &uses_tls, NULL, &remote->host, &remote->port, NULL, NULL, NULL, NULL) ||
        !uses_tls)
        return problem_set(problem, 400, "the server's URL is \"%s\"; write it as https://HOST:PORT", remote->url);
    remote->tls = SSL_CTX_new(TLS_client_method());
    if (!remote->tls ||
        !(authority ? SSL_CTX_load_verify_file(remote->tls, authority) : SSL_CTX_set_default_verify_paths(remote->tls)))
        return problem_from_openssl(problem, "read the certificate", authority ? authority : "store");
    SSL_CTX_set_verify(remote->tls, SSL_VERIFY_PEER, NULL);
    return true;
}

void remote_close(struct remote *remote)
{
    free(remote->url);
    free(remote->token);
    free(remote->tenant);
    OPENSSL_free(remote->host);
    OPENSSL_free(remote->port);
    SSL_CTX_free(remote->tls);
}

struct connection {
    const struct remote *remote;
    int socket;
    SSL *tls;
    struct evbuffer *input, *output, *body;
    struct http_reader reader;
    bool ended;
};

static void set_timeout(int socket, time_t seconds)
{
    struct timeval timeout = { .tv_sec = seconds };
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
}

static bool connect_socket(struct connection *connection, const char *host, struct problem *problem)
{
    const struct remote *remote = connection->remote;
    struct addrinfo *addresses;
    int error = getaddrinfo(host, remote->port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses);
    if (error)
        return problem_set(problem, 502, "cannot find %s: %s", host, gai_strerror(error));
    for (const struct addrinfo *address = addresses; address && connection->socket < 0; address = address->ai_next) {
        int candidate = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (candidate >= 0)
            set_timeout(candidate, CONNECT_SECONDS);
        if (candidate >= 0 && connect(candidate, address->ai_addr, address->ai_addrlen) == 0) {
            setsockopt(candidate, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
            connection->socket = candidate;
            continue;
        }
        problem_set(problem, 502, "cannot connect to %s: %s; is the server running?", remote->url,
                    strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
        if (candidate >= 0)
            close(candidate);
    }
    freeaddrinfo(addresses);
    return connection->socket >= 0;
}

static bool connect_tls(struct connection *connection, struct problem *problem)
{
    const struct remote *remote = connection->remote;
    const char *unbracketed = remote->host + (remote->host[0] == '[');
    AUTO_FREE char *host = strndup(unbracketed, strcspn(unbracketed, "]"));
    SSL *tls = connection->tls = SSL_new(remote->tls);
    if (!host || !tls || !connection->input || !connection->output || !connection->body)
        return problem_set(problem, 500, "out of memory");
    if (!connect_socket(connection, host, problem))
        return false;
    if (SSL_set_fd(tls, connection->socket) &&
        (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) ||
         (SSL_set_tlsext_host_name(tls, host) && SSL_set1_host(tls, host))) &&
        SSL_connect(tls) == 1) {
        set_timeout(connection->socket, 0); /* a deploy takes as long as its app does to start */
        return true;
    }
    long verdict = SSL_get_verify_result(tls);
    if (verdict == X509_V_OK)
        return problem_from_openssl(problem, "speak TLS with", remote->url);
    return problem_set(problem, 502, "the certificate of %s is not trusted: %s; set SUNDA_CACERT to its tls/cert.pem",
                       remote->url, X509_verify_cert_error_string(verdict));
}

static bool flush(struct connection *connection)
{
    size_t length = evbuffer_get_length(connection->output);
    bool sent = SSL_write(connection->tls, evbuffer_pullup(connection->output, -1), (int)length) > 0;
    evbuffer_drain(connection->output, length);
    return sent;
}

static bool send_head(struct connection *connection, const struct remote_request *request)
{
    const struct remote *remote = connection->remote;
    struct evbuffer *output = connection->output;
    evbuffer_add_printf(output,
                        "%s %s HTTP/1.1\r\nHost: %s:%s\r\nAuthorization: Bearer %s\r\n"
                        "User-Agent: sunda/" PACKAGE_VERSION "\r\nConnection: close\r\n",
                        request->method, request->path, remote->host, remote->port, remote->token);
    http_write_texts(output, request->condition, NULL);
    AUTO_FREE char *text = request->document ? json_dumps(request->document, JSON_COMPACT) : NULL;
    if (request->upload) {
        http_write_header(output, "Content-Type", "application/java-archive");
        if (request->upload_size > 0)
            http_write_header(output, "Expect", "100-continue");
        http_write_head_end(output, (int64_t)request->upload_size);
    } else if (request->bytes) {
        http_write_head_end(output, (int64_t)request->byte_count);
        evbuffer_add(output, request->bytes, request->byte_count);
    } else if (text) {
        http_write_header(output, "Content-Type", "application/json");
        http_write_head_end(output, (int64_t)strlen(text));
        evbuffer_add(output, text, strlen(text));
    } else {
        http_write_head_end(output, HTTP_LENGTH_ABSENT);
    }
    return flush(connection);
}

/* A failed write is no error here: the server's answer, which comes next, says why it stopped reading. */
static bool send_upload(struct connection *connection, const struct remote_request *request, struct problem *problem)
{
    char piece[PIECE_BYTES];
    for (uint64_t left = request->upload_size; left > 0;) {
        size_t length = fread(piece, 1, LESSER(left, sizeof piece), request->upload);
        if (length == 0)
            return problem_set(problem, 500, "the file could not be read to its end; is it still being written?");
        if (SSL_write(connection->tls, piece, (int)length) <= 0)
            break;
        left -= length;
        if (request->progress)
            progress_show(request->progress, request->upload_size - left);
    }
    return true;
}

static void pass_on(struct evbuffer *body, FILE *stream)
{
    size_t length = evbuffer_get_length(body);
    if (length > 0)
        fwrite(evbuffer_pullup(body, -1), 1, length, stream);
    fflush(stream);
    evbuffer_drain(body, length);
}

static bool receive(struct connection *connection, FILE *stream, struct problem *problem)
{
    http_reader_reset(&connection->reader, HTTP_RESPONSE);
    for (;;) {
        enum http_item item = http_read(&connection->reader, connection->input, connection->ended, connection->body);
        if (stream && connection->reader.head.status / 100 == 2)
            pass_on(connection->body, stream);
        if (item == HTTP_GOT_END || (stream && ferror(stream)))
            return true;
        if (item == HTTP_INVALID)
            return problem_set(problem, 502, "cannot read the answer of %s: %s", connection->remote->url,
                               connection->reader.error);
        if (item == HTTP_NEED_MORE) {
            char piece[PIECE_BYTES];
            int length = SSL_read(connection->tls, piece, sizeof piece);
            connection->ended = length <= 0 || evbuffer_add(connection->input, piece, (size_t)length) != 0;
        }
    }
}

static bool converse(struct connection *connection, const struct remote_request *request, struct problem *problem)
{
    if (!connect_tls(connection, problem))
        return false;
    if (!send_head(connection, request))
        return problem_from_openssl(problem, "send to", connection->remote->url);
    if (!receive(connection, request->stream, problem))
        return false;
    return connection->reader.head.status != 100 ||
           (send_upload(connection, request, problem) && receive(connection, request->stream, problem));
}

bool remote_call(struct remote *remote, const struct remote_request *request, struct remote_response *response,
                 struct problem *problem)
{
    remote_response_free(response);
    struct connection connection = {
        .remote = remote, .socket = -1, .input = evbuffer_new(), .output = evbuffer_new(), .body = evbuffer_new()
    };
    bool answered = converse(&connection, request, problem);
    if (answered) {
        response->status = connection.reader.head.status;
        const char *etag = http_find_header(&connection.reader.head, "ETag");
        COPY_TEXT(response->etag, etag ? etag : "");
        evbuffer_add(connection.body, "", 1);
        response->text = format_text("%s", (const char *)evbuffer_pullup(connection.body, -1));
        response->document = json_loads(response->text, 0, NULL);
    }
    SSL_free(connection.tls);
    if (connection.socket >= 0)
        close(connection.socket);
    http_reader_free(&connection.reader);
    struct evbuffer *buffers[] = { connection.input, connection.output, connection.body };
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (buffers[i])
            evbuffer_free(buffers[i]);
    return answered;
}

void remote_response_free(struct remote_response *response)
{
    free(response->text);
    json_decref(response->document);
    *response = (struct remote_response){ 0 };
}
