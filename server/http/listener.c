/* Accepts connections, deals them out to the service's threads, and keeps their number within its limit. */
#include "server/http/connection.h"

#include "server/support/loop.h"
#include "server/support/quantity.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MOST_IN_TRANSIT = 16 }; /* connections past the limit, on their way to the thread that will make room */
static const double error_pause_seconds = 0.1, transit_pause_seconds = 0.001;

struct http_service *http_service_new(const struct http_service_options *options, struct event_base *const *bases,
                                      unsigned count)
{
    struct http_service *service = calloc(1, sizeof *service + count * sizeof *service->threads);
    if (!service)
        return NULL;
    service->options = *options;
    service->thread_count = count;
    for (unsigned i = 0; i < count; i++) {
        service->threads[i].base = bases[i];
        TAILQ_INIT(&service->threads[i].waiting);
    }
    return service;
}

void http_service_get_counts(const struct http_service *service, struct http_service_counts *counts)
{
    *counts = (struct http_service_counts){ service->evicted, service->refused };
}

/* Saying why would take a TLS handshake, which is the very cost that is being refused. */
static void refuse(struct http_listener *listener, int socket)
{
    static const char answer[] = "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n"
                                 "Content-Length: 0\r\n\r\n";
    char request[4096];
    if (!listener->tls && (recv(socket, request, sizeof request, 0) > 0 || errno == EAGAIN))
        send(socket, answer, sizeof answer - 1, MSG_NOSIGNAL);
    close(socket);
    listener->service->refused++;
}

void listener_count(const struct http_connection *connection, int change)
{
    connection->listener->service->connection_count += change;
    connection->listener->connection_count += change;
    connection->thread->connection_count += change;
}

/* On the connection's own thread. One that has no request under way gives up its place, the oldest first, so clients
 * that send nothing, or send it slowly, keep nobody out. */
static void admit(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct http_connection *connection = context;
    struct http_service *service = connection->listener->service;
    struct http_connection *oldest = TAILQ_FIRST(&connection->thread->waiting);
    if (connection->needs_place && oldest) {
        connection_drop(oldest);
        service->evicted++;
    } else if (connection->needs_place && service->connection_count > service->options.connection_limit) {
        refuse(connection->listener, connection->wire.socket);
        listener_count(connection, -1);
        free(connection);
        return;
    }
    connection_open(connection);
}

static struct http_thread *choose_thread(struct http_service *service, bool needs_place)
{
    struct http_thread *best = service->threads;
    for (struct http_thread *thread = best + 1; thread < service->threads + service->thread_count; thread++)
        if (needs_place ? thread->waiting_count > best->waiting_count
                        : thread->connection_count < best->connection_count)
            best = thread;
    return best;
}

static void pause_accepting(struct http_listener *listener, double seconds)
{
    evconnlistener_disable(listener->socket);
    timer_set(listener->resume, seconds);
}

static bool describe_peer(const struct http_listener *listener, int socket, const struct sockaddr *address,
                          socklen_t length, struct http_peer *peer)
{
    if (listener->identify)
        return listener->identify(socket, peer);
    peer->length = length;
    memcpy(&peer->address, address, length);
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    if (address->sa_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, peer->text, sizeof peer->text);
    else if (IN6_IS_ADDR_V4MAPPED(six))
        inet_ntop(AF_INET, &six->s6_addr32[3], peer->text, sizeof peer->text);
    else
        inet_ntop(AF_INET6, six, peer->text, sizeof peer->text);
    return true;
}

static void on_accept(UNUSED struct evconnlistener *source, evutil_socket_t socket, struct sockaddr *address,
                      int length, void *context)
{
    struct http_listener *listener = context;
    struct http_service *service = listener->service;
    struct http_connection *connection = calloc(1, sizeof *connection);
    if (!connection || !describe_peer(listener, socket, address, (socklen_t)length, &connection->peer)) {
        free(connection);
        refuse(listener, socket);
        return;
    }
    connection->listener = listener;
    connection->wire.socket = socket;
    connection->needs_place = service->connection_count >= service->options.connection_limit;
    connection->thread = choose_thread(service, connection->needs_place);
    listener_count(connection, 1);
    if (service->connection_count >= service->options.connection_limit + MOST_IN_TRANSIT)
        pause_accepting(listener, transit_pause_seconds);
    if (connection->thread == service->threads) {
        admit(-1, 0, connection);
    } else {
        evtimer_assign(&connection->timer, connection->thread->base, admit, connection);
        wake(&connection->timer);
    }
}

/* Out of descriptors, say. The socket stays readable, so without a pause the loop would spin. */
static void on_accept_error(UNUSED struct evconnlistener *source, void *context)
{
    struct http_listener *listener = context;
    server_log("cannot accept a connection at %s: %s", listener->url, strerrordesc_np(errno));
    pause_accepting(listener, error_pause_seconds);
}

static void on_resume(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct http_listener *listener = context;
    if (listener->socket)
        evconnlistener_enable(listener->socket);
}

bool http_parse_address(const char *text, struct http_peer *address)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (!colon || !parse_count(colon + 1, &port) || port > UINT16_MAX)
        return false;
    *address = (struct http_peer){ 0 };
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    int length = (int)(colon - text) - 2 * bracketed;
    if (snprintf(address->text, sizeof address->text, "%.*s", length, text + bracketed) >= (int)sizeof address->text)
        return false;
    if (bracketed) {
        struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)&address->address;
        *ipv6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port) };
        address->length = sizeof *ipv6;
        return inet_pton(AF_INET6, address->text, &ipv6->sin6_addr) == 1;
    }
    struct sockaddr_in *ipv4 = (struct sockaddr_in *)&address->address;
    *ipv4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons((uint16_t)port) };
    address->length = sizeof *ipv4;
    const char *host = strcasecmp(address->text, "localhost") == 0 ? "127.0.0.1" : address->text;
    return length == 0 || inet_pton(AF_INET, host, &ipv4->sin_addr) == 1;
}

static void name_listener(struct http_listener *listener)
{
    struct http_peer bound = { .length = sizeof bound.address };
    char port[8] = "";
    getsockname(evconnlistener_get_fd(listener->socket), (struct sockaddr *)&bound.address, &bound.length);
    getnameinfo((struct sockaddr *)&bound.address, bound.length, bound.text, sizeof bound.text, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool ipv6 = bound.address.ss_family == AF_INET6;
    const char *host = bound.text;
    if (strcmp(host, ipv6 ? "::" : "0.0.0.0") == 0)
        host = ipv6 ? "::1" : "127.0.0.1";
    snprintf(listener->url, sizeof listener->url, ipv6 ? "%s://[%s]:%s" : "%s://%s:%s",
             listener->tls ? "https" : "http", host, port);
}

/* It accepts nothing until it is enabled. */
static struct http_listener *make_listener(struct http_service *service, const struct sockaddr *address,
                                           socklen_t length, const char *name, struct problem *problem)
{
    struct event_base *base = service->threads[0].base;
    struct http_listener *listener = calloc(1, sizeof *listener);
    unsigned flags =
        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE | LEV_OPT_THREADSAFE | LEV_OPT_DISABLED;
    if (listener && (listener->resume = evtimer_new(base, on_resume, listener)) &&
        (listener->socket =
             evconnlistener_new_bind(base, on_accept, listener, flags, SOMAXCONN, address, (int)length))) {
        listener->service = service;
        evconnlistener_set_error_cb(listener->socket, on_accept_error);
        return listener;
    }
    problem_from_errno(problem, "listen on", name);
    if (listener)
        event_dispose(listener->resume);
    free(listener);
    return NULL;
}

struct http_listener *http_listen(struct http_service *service, const char *text, SSL_CTX *tls, struct problem *problem)
{
    struct http_peer address;
    if (!http_parse_address(text, &address)) {
        problem_set(problem, 400, "\"%s\" is not an address; write IP:PORT, such as 127.0.0.1:8443", text);
        return NULL;
    }
    struct http_listener *listener =
        make_listener(service, (struct sockaddr *)&address.address, address.length, text, problem);
    if (!listener)
        return NULL;
    listener->tls = tls;
    name_listener(listener);
    /* Connections inherit these. A client that vanishes in an endless exchange is noticed within three minutes. */
    static const int options[][3] = { { IPPROTO_TCP, TCP_NODELAY, 1 },
                                      { IPPROTO_TCP, TCP_KEEPIDLE, 90 },
                                      { IPPROTO_TCP, TCP_KEEPINTVL, 10 },
                                      { SOL_SOCKET, SO_KEEPALIVE, 1 } };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(evconnlistener_get_fd(listener->socket), options[i][0], options[i][1], &options[i][2], sizeof(int));
    evconnlistener_enable(listener->socket);
    return listener;
}

struct http_listener *http_listen_locally(struct http_service *service, const struct sockaddr_un *address,
                                          bool (*identify)(int socket, struct http_peer *peer), struct problem *problem)
{
    struct http_listener *listener =
        make_listener(service, (const struct sockaddr *)address, sizeof *address, address->sun_path, problem);
    if (!listener)
        return NULL;
    listener->identify = identify;
    strcpy(listener->url, "the socket for apps");
    evconnlistener_enable(listener->socket);
    return listener;
}

const char *http_listener_url(const struct http_listener *listener)
{
    return listener->url;
}

uint16_t http_listener_port(const struct http_listener *listener)
{
    return (uint16_t)strtoul(strrchr(listener->url, ':') + 1, NULL, 10);
}

size_t http_listener_connections(const struct http_listener *listener)
{
    return listener->connection_count;
}

static void drain_connections(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct http_thread *thread = context;
    struct http_connection *connection;
    LIST_FOREACH (connection, &thread->connections, link)
        if (connection->listener->is_draining)
            connection_drain(connection);
}

static void stop_accepting(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct http_listener *listener = context;
    evconnlistener_free(listener->socket);
    listener->socket = NULL;
    for (unsigned i = 0; i < listener->service->thread_count; i++) {
        struct http_thread *thread = &listener->service->threads[i];
        event_base_once(thread->base, -1, EV_TIMEOUT, drain_connections, thread, NULL);
    }
}

void http_listener_drain(struct http_listener *listener)
{
    if (!atomic_exchange(&listener->is_draining, true))
        event_base_once(listener->service->threads[0].base, -1, EV_TIMEOUT, stop_accepting, listener, NULL);
}
