#include "server/api/download.h"

#include <unistd.h>

enum { PIECE_BYTES = 256 * 1024 };

static void run_read(void *context)
{
    struct call *call = context;
    struct download *download = call->state;
    struct evbuffer_iovec room;
    size_t wanted = LESSER((size_t)download->left, PIECE_BYTES);
    ssize_t length = -1;
    if (evbuffer_reserve_space(call->buffer, (ev_ssize_t)wanted, &room, 1) == 1)
        length = pread(download->file, room.iov_base, wanted, download->size - download->left);
    if (length <= 0) {
        problem_from_errno(&call->problem, "read", "the file");
        return;
    }
    room.iov_len = (size_t)length;
    evbuffer_commit_space(call->buffer, &room, 1);
    download->left -= length;
}

/* The last close of a large file that has no name takes a while. */
static void run_close(void *context)
{
    const struct download *download = ((struct call *)context)->state;
    if (download->file >= 0)
        close(download->file);
}

/* With no exchange left, the reply goes only to the audit log. */
static void end(struct call *call)
{
    const struct download *download = call->state;
    if (download->end)
        download->end(call);
    if (call->exchange && !call->problem.status) {
        http_finish(call->exchange);
        call->exchange = NULL;
    }
    if (call->problem.status)
        call_fail(call);
    else
        call_reply(call, 200, NULL);
}

static void send_piece(struct call *call)
{
    const struct download *download = call->state;
    bool goes_on = call->exchange && !call->problem.status;
    if (goes_on)
        http_send(call->exchange, call->buffer);
    if (!goes_on || download->left == 0)
        call_use_disk(call, run_close, end);
    else if (!http_is_congested(call->exchange))
        call_use_disk(call, run_read, send_piece);
}

void download_begin(struct call *call, const char *type)
{
    struct download *download = call->state;
    if (call->exchange && !call->problem.status) {
        http_write_texts(http_begin_head(call->exchange, 200, "OK"), "Content-Type: ", type,
                         "\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n", NULL);
        http_end_head(call->exchange, download->size);
        download->left = http_request(call->exchange)->method == HTTP_HEAD ? 0 : download->size;
    }
    call->resume = send_piece;
    send_piece(call);
}
