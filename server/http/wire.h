/* A socket, with or without TLS, between two buffers.
 *
 * Unlike libevent's bufferevent it writes before it asks whether it can, and so changes its place in the epoll set only
 * under back-pressure. A relayed request then takes two reads and two writes, and no other system call. */
#pragma once

#include "vm/base/base.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <openssl/ssl.h>

enum { WIRE_WINDOW = 32 * 1024 }; /* how much is buffered each way before its source has to wait */

struct wire {
    struct evbuffer *input, *output;
    bool input_ended;
    bool output_ended;    /* a write has failed or stalled; what is written from now on is dropped */
    double stall_timeout; /* seconds that the other end may leave output unread; 0 for any time */
    /* Input has come or ended, full output has room again, or the output has ended. It may close the wire. */
    void (*advance)(void *context);
    void *context;

    int socket;
    SSL *tls;
    struct event readable, writable;
    bool is_reading, is_blocked, owes_advance, read_needs_room;
};

/* Takes over the socket, which must not block, also when it fails. With `tls` this is the server's end. */
MUST_CHECK bool wire_open(struct wire *wire, struct event_base *base, int socket, SSL_CTX *tls,
                          void (*advance)(void *context), void *context);
void wire_close(struct wire *wire);

/* Call after adding output. It is written before the loop next waits. */
void wire_send(struct wire *wire);
/* As wire_send, and `advance` follows once some has been written. */
void wire_send_and_advance(struct wire *wire);
/* Call after taking input. Reading pauses while a window of it is unread. */
void wire_pace(struct wire *wire);
/* Tells the other end that nothing more will come. The output must be empty. */
void wire_end_output(struct wire *wire);

static inline size_t wire_unread(const struct wire *wire)
{
    return evbuffer_get_length(wire->input);
}

static inline size_t wire_unsent(const struct wire *wire)
{
    return evbuffer_get_length(wire->output);
}

static inline bool wire_is_full(const struct wire *wire)
{
    return wire_unsent(wire) >= WIRE_WINDOW;
}
