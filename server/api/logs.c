/* An app's output and its access log, whole or in part, and followed. */
#include "server/api/call.h"
#include "server/front_door/site.h"

#include <string.h>

struct log_reading {
    struct app_log *log; /* valid while a job of ours is on its lane */
    struct app_log kept; /* of a first deploy that failed, and so left no app */
    bool is_of_requests, follow, has_tail, has_since, keeps_stamps, has_begun;
    bool is_last_round; /* the app had ended when the job was queued, so `end` is final */
    bool is_in_line;
    int64_t since;
    uint64_t tail, position, end;
};

/* Adds the piece's lines to `output`, and returns how much of it that took: a stamp that it cuts is left for later. */
static size_t copy_lines(struct log_reading *reading, const char *piece, size_t length, struct evbuffer *output)
{
    const char *line = piece, *end = piece + length;
    while (line < end) {
        const char *line_end = memchr(line, '\n', (size_t)(end - line)), *next = line_end ? line_end + 1 : end;
        bool has_room = next - line >= LOG_STAMP_BYTES;
        if (!reading->is_in_line && !line_end && !has_room && line > piece)
            break;
        if (!reading->is_in_line && !reading->keeps_stamps && has_room && log_is_stamp(line))
            line += LOG_STAMP_BYTES;
        evbuffer_add(output, line, (size_t)(next - line));
        reading->is_in_line = !line_end;
        line = next;
    }
    return (size_t)(line - piece);
}

static void run_read(void *context)
{
    struct call *call = context;
    struct log_reading *reading = call->state;
    if (!reading->has_begun && reading->has_tail)
        reading->position = log_find_tail(reading->log, reading->tail);
    if (!reading->has_begun && reading->has_since) {
        uint64_t first = log_find_time(reading->log, reading->since);
        reading->position = GREATER(reading->position, first);
    }
    if (!reading->has_begun || reading->follow)
        reading->end = log_end(reading->log);
    reading->has_begun = true;
    if (reading->position >= reading->end)
        return;
    char piece[LOG_PIECE_BYTES];
    uint64_t asked = reading->position;
    size_t length = log_read(reading->log, &reading->position, piece);
    if (reading->position != asked && reading->is_in_line)
        evbuffer_add(call->buffer, "\n", 1); /* the rest of that line has been rotated away */
    reading->is_in_line &= reading->position == asked;
    reading->position += copy_lines(reading, piece, length, call->buffer);
}

static bool has_no_more_to_say(const struct deployment *deployment)
{
    return deployment_has_settled(deployment) && !deployment_will_restart(deployment);
}

static void end_response(struct call *call)
{
    struct log_reading *reading = call->state;
    if (call->exchange)
        http_finish(call->exchange);
    if (reading->kept.server)
        log_close(&reading->kept);
    call_free(call);
}

static void send_piece(struct call *call);

static void read_piece(struct call *call)
{
    struct log_reading *reading = call->state;
    struct deployment *deployment =
        reading->kept.server ? NULL : deployment_find(call->server, call->tenant, call->name, NULL);
    reading->log = deployment ? &deployment->log : reading->kept.server ? &reading->kept : NULL;
    if (deployment && reading->is_of_requests) {
        site_flush_access_log(deployment->site);
        reading->log = log_of_requests(reading->log);
    }
    if (!reading->log || !call->exchange) {
        end_response(call);
        return;
    }
    call->resume = read_piece;
    if (http_is_congested(call->exchange))
        return;
    /* Waiting starts before the read, so that nothing written in between is missed. */
    bool follows = reading->follow && deployment;
    if (follows) {
        waiter_add(&reading->log->waiters, &call->waiter, call->event);
        waiter_add(&deployment->waiters, &call->second_waiter, call->event);
    }
    reading->is_last_round = !follows || has_no_more_to_say(deployment);
    call_prepare_job(call, run_read, send_piece);
    log_submit(reading->log, &call->job);
}

static void send_piece(struct call *call)
{
    const struct log_reading *reading = call->state;
    if (call->exchange)
        http_send(call->exchange, call->buffer);
    bool is_at_end = reading->position >= reading->end;
    if (!call->exchange || (is_at_end && reading->is_last_round))
        end_response(call);
    else if (is_at_end && call->waiter.event && call->second_waiter.event)
        call->resume = read_piece;
    else
        read_piece(call);
}

static bool read_parameters(struct call *call, struct log_reading *reading)
{
    const char *tail = call_parameter(call, "tail");
    reading->has_tail = tail != NULL;
    reading->has_since = call_parameter(call, "since") != NULL;
    if (tail && !parse_count(tail, &reading->tail))
        return problem_set(&call->problem, 400, "tail is \"%.200s\"; it must be a number of lines", tail);
    return call_moment(call, "since", &reading->since) && call_flag(call, "follow", &reading->follow) &&
           call_flag(call, "timestamps", &reading->keeps_stamps) && call_flag(call, "access", &reading->is_of_requests);
}

bool call_moment(struct call *call, const char *name, int64_t *moment)
{
    const char *text = call_parameter(call, name);
    return !text || parse_moment(text, log_now(), moment) ||
           problem_set(&call->problem, 400,
                       "%s is \"%.200s\"; it must be an age, such as 30s, 10m, 2h or 1d, or a time, such as "
                       "2030-01-31T12:00:00Z",
                       name, text);
}

void api_get_logs(struct call *call)
{
    if (!call_make_state(call, sizeof(struct log_reading)))
        return;
    struct log_reading *reading = call->state;
    if (!read_parameters(call, reading) ||
        !(deployment_find(call->server, call->tenant, call->name, &call->problem) ||
          (!reading->is_of_requests && log_open_kept(&reading->kept, call->server, call->tenant, call->name)))) {
        call_fail(call);
        return;
    }
    reading->keeps_stamps |= reading->is_of_requests;
    struct evbuffer *output = http_begin_head(call->exchange, 200, "OK");
    http_write_header(output, "Content-Type", "text/plain; charset=utf-8");
    http_write_header(output, "X-Content-Type-Options", "nosniff");
    http_end_head(call->exchange, HTTP_LENGTH_ABSENT);
    if (http_request(call->exchange)->method == HTTP_HEAD)
        end_response(call);
    else
        read_piece(call);
}
