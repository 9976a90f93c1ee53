#include "server/api/call.h"

struct log_reading {
    struct app_log *log; /* valid while a job of ours is on its lane */
    bool follow, has_tail, has_begun;
    bool is_last_round; /* the app had ended when the job was queued, so `end` is final */
    uint64_t tail, position, end;
};

static void run_read(void *context)
{
    struct call *call = context;
    struct log_reading *reading = call->state;
    if (!reading->has_begun && reading->has_tail)
        reading->position = log_find_tail(reading->log, reading->tail);
    if (!reading->has_begun || reading->follow)
        reading->end = log_end(reading->log);
    reading->has_begun = true;
    if (reading->position < reading->end)
        log_read(reading->log, &reading->position, call->buffer);
}

static bool has_no_more_to_say(const struct deployment *deployment)
{
    return deployment_has_settled(deployment) && !deployment_will_restart(deployment);
}

static void end_response(struct call *call)
{
    if (call->exchange)
        http_finish(call->exchange);
    call_free(call);
}

static void send_piece(struct call *call);

static void read_piece(struct call *call)
{
    struct log_reading *reading = call->state;
    struct deployment *deployment = deployment_find(call->server, call->tenant, call->name, NULL);
    if (!deployment || !call->exchange) {
        end_response(call);
        return;
    }
    call->resume = read_piece;
    if (http_is_congested(call->exchange))
        return;
    /* Waiting starts before the read, so that nothing written in between is missed. */
    if (reading->follow) {
        waiter_add(&deployment->log.waiters, &call->waiter, call->event);
        waiter_add(&deployment->waiters, &call->second_waiter, call->event);
    }
    reading->log = &deployment->log;
    reading->is_last_round = !reading->follow || has_no_more_to_say(deployment);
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

void api_get_logs(struct call *call)
{
    if (!call_make_state(call, sizeof(struct log_reading)))
        return;
    struct log_reading *reading = call->state;
    const char *tail = call_parameter(call, "tail");
    reading->has_tail = tail != NULL;
    if (tail && !parse_count(tail, &reading->tail))
        problem_set(&call->problem, 400, "tail is \"%.200s\"; it must be a number of lines", tail);
    if (call->problem.status || !call_flag(call, "follow", &reading->follow) ||
        !deployment_find(call->server, call->tenant, call->name, &call->problem)) {
        call_fail(call);
        return;
    }
    struct evbuffer *output = http_begin_head(call->exchange, 200, "OK");
    http_write_header(output, "Content-Type", "text/plain; charset=utf-8");
    http_write_header(output, "X-Content-Type-Options", "nosniff");
    http_end_head(call->exchange, HTTP_LENGTH_ABSENT);
    if (http_request(call->exchange)->method == HTTP_HEAD)
        end_response(call);
    else
        read_piece(call);
}
