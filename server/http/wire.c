#include "server/http/wire.h"

#include "server/support/loop.h"

#include <errno.h>
#include <openssl/err.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WOULD_BLOCK = -1, ENDED = 0, MOST_PIECES = 16 };

/* SSL_get_error goes by the thread's queue of errors, so that must be empty before each call. */
static void clear_tls_errors(void)
{
    if (ERR_peek_error())
        ERR_clear_error();
}

static ssize_t receive_some(struct wire *wire, char *bytes, size_t size)
{
    if (!wire->tls) {
        ssize_t length = recv(wire->socket, bytes, size, 0);
        return length >= 0 ? length : errno == EAGAIN || errno == EINTR ? WOULD_BLOCK : ENDED;
    }
    clear_tls_errors();
    int length = SSL_read(wire->tls, bytes, (int)size);
    if (length > 0)
        return length;
    int error = SSL_get_error(wire->tls, length);
    wire->read_needs_room = error == SSL_ERROR_WANT_WRITE;
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return WOULD_BLOCK;
    wire->output_ended |= error != SSL_ERROR_ZERO_RETURN;
    ERR_clear_error();
    return ENDED;
}

/* TLS retries a write with the same bytes, which holds as the output only grows at its end. */
static ssize_t send_some(struct wire *wire)
{
    if (!wire->tls) {
        struct iovec pieces[MOST_PIECES];
        int count = evbuffer_peek(wire->output, (ev_ssize_t)wire_unsent(wire), NULL, pieces, MOST_PIECES);
        struct msghdr message = { .msg_iov = pieces, .msg_iovlen = (size_t)LESSER(count, MOST_PIECES) };
        ssize_t length = count == 1 ? send(wire->socket, pieces->iov_base, pieces->iov_len, MSG_NOSIGNAL)
                                    : sendmsg(wire->socket, &message, MSG_NOSIGNAL);
        return length >= 0 ? length : errno == EAGAIN || errno == EINTR ? WOULD_BLOCK : ENDED;
    }
    int size = (int)LESSER(wire_unsent(wire), SSL3_RT_MAX_PLAIN_LENGTH);
    const void *record = evbuffer_pullup(wire->output, size);
    clear_tls_errors();
    int length = record ? SSL_write(wire->tls, record, size) : ENDED;
    if (length > 0 || !record)
        return length;
    int error = SSL_get_error(wire->tls, length);
    ERR_clear_error();
    return error == SSL_ERROR_WANT_WRITE ? WOULD_BLOCK : ENDED;
}

static void await_room(struct wire *wire)
{
    struct timeval timeout = timeval_from_seconds(wire->stall_timeout);
    wire->is_blocked = true;
    event_add(&wire->writable, wire->stall_timeout > 0 ? &timeout : NULL);
}

void wire_pace(struct wire *wire)
{
    bool wanted = !wire->input_ended && !wire->read_needs_room && wire_unread(wire) < WIRE_WINDOW;
    if (wanted && !wire->is_reading) {
        event_add(&wire->readable, NULL);
        if (wire->tls && SSL_has_pending(wire->tls))
            wake(&wire->readable);
    } else if (!wanted && wire->is_reading) {
        event_del(&wire->readable);
    }
    wire->is_reading = wanted;
}

/* Reads the socket once. What TLS has read ahead is taken too, as no event would tell of it. */
static void fill(struct wire *wire)
{
    char bytes[WIRE_WINDOW];
    ssize_t length;
    do {
        length = receive_some(wire, bytes, sizeof bytes);
        wire->input_ended = length == ENDED || (length > 0 && evbuffer_add(wire->input, bytes, (size_t)length) != 0);
    } while (length > 0 && !wire->input_ended && wire->tls && SSL_has_pending(wire->tls) &&
             wire_unread(wire) < WIRE_WINDOW);
    if (wire->read_needs_room && !wire->is_blocked)
        await_room(wire);
    wire_pace(wire);
}

static void on_readable(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct wire *wire = context;
    fill(wire);
    wire->advance(wire->context);
}

static void on_writable(UNUSED evutil_socket_t descriptor, short what, void *context)
{
    struct wire *wire = context;
    bool tells = wire->owes_advance || wire_is_full(wire) || wire->read_needs_room;
    wire->is_blocked = wire->owes_advance = false;
    ssize_t length = (what & EV_WRITE) && !wire->output_ended ? 1 : ENDED;
    while (length > 0 && wire_unsent(wire) > 0 && (length = send_some(wire)) > 0)
        evbuffer_drain(wire->output, (size_t)length);
    if (length == WOULD_BLOCK) {
        await_room(wire);
    } else if (length == ENDED) {
        tells |= !wire->output_ended;
        wire->output_ended = true;
        evbuffer_drain(wire->output, wire_unsent(wire));
    } else if (wire->read_needs_room) {
        wire->read_needs_room = false;
        fill(wire);
    }
    if (tells)
        wire->advance(wire->context);
}

bool wire_open(struct wire *wire, struct event_base *base, int socket, SSL_CTX *tls, void (*advance)(void *context),
               void *context)
{
    *wire = (struct wire){ .input = evbuffer_new(),
                           .output = evbuffer_new(),
                           .advance = advance,
                           .context = context,
                           .socket = socket,
                           .tls = tls ? SSL_new(tls) : NULL,
                           .is_reading = true };
    event_assign(&wire->readable, base, socket, EV_READ | EV_PERSIST, on_readable, wire);
    event_assign(&wire->writable, base, socket, EV_WRITE, on_writable, wire);
    if (wire->tls)
        SSL_set_accept_state(wire->tls);
    if (wire->input && wire->output && (!tls || (wire->tls && SSL_set_fd(wire->tls, socket))) &&
        event_add(&wire->readable, NULL) == 0)
        return true;
    wire_close(wire);
    return false;
}

void wire_close(struct wire *wire)
{
    event_del(&wire->readable);
    event_del(&wire->writable);
    SSL_free(wire->tls);
    close(wire->socket);
    if (wire->input)
        evbuffer_free(wire->input);
    if (wire->output)
        evbuffer_free(wire->output);
}

void wire_send(struct wire *wire)
{
    if (!wire->is_blocked && wire_unsent(wire) > 0)
        event_active(&wire->writable, EV_WRITE, 0);
}

void wire_send_and_advance(struct wire *wire)
{
    wire->owes_advance = true;
    if (!wire->is_blocked)
        event_active(&wire->writable, EV_WRITE, 0);
}

void wire_end_output(struct wire *wire)
{
    if (wire->tls && !wire->output_ended && SSL_shutdown(wire->tls) < 0)
        ERR_clear_error();
    shutdown(wire->socket, SHUT_WR);
}
