/* An exchange as its handler sees it, whatever the protocol. */
#include "server/http/connection.h"

#include <string.h>
#include <strings.h>

void exchange_begin(struct http_exchange *exchange, enum http_item item)
{
    if (item == HTTP_INVALID) {
        struct problem problem;
        exchange_describe_invalid(exchange, &problem);
        http_reply_problem(exchange, &problem, NULL);
        return;
    }
    const struct http_head *head = &exchange->reader.head;
    const char *expectation = exchange->received ? NULL : http_find_header(head, "Expect");
    exchange->owes_continue = expectation && !head->version_1_0 && strcasecmp(expectation, "100-continue") == 0;
    exchange->bodiless = head->method == HTTP_HEAD;
    const struct http_service_options *options = connection_options(exchange->connection);
    options->on_request(options->context, exchange);
}

bool exchange_describe_invalid(const struct http_exchange *exchange, struct problem *problem)
{
    return problem_set(problem, exchange->reader.error_status, "the request is not valid HTTP: %s",
                       exchange->reader.error);
}

void exchange_advance(struct http_exchange *exchange)
{
    if (exchange->handler.advance)
        exchange->handler.advance(exchange->handler.context);
}

void exchange_abandon(struct http_exchange *exchange)
{
    struct http_handler handler = exchange->handler;
    exchange->handler = (struct http_handler){ 0 };
    if (handler.abandon)
        handler.abandon(handler.context);
}

void exchange_release(struct http_exchange *exchange)
{
    exchange_abandon(exchange);
    if (exchange->release)
        exchange->release(exchange->held);
    exchange->release = NULL;
}

void exchange_time_out(struct http_exchange *exchange)
{
    struct problem problem;
    problem_set(&problem, 408, "the rest of the request did not come in time; send it again");
    exchange_abandon(exchange);
    http_reply_problem(exchange, &problem, NULL);
}

void http_attach(struct http_exchange *exchange, struct http_handler handler)
{
    exchange->handler = handler;
}

void http_hold(struct http_exchange *exchange, void (*release)(void *held), void *held)
{
    exchange->release = release;
    exchange->held = held;
}

const struct http_head *http_request(const struct http_exchange *exchange)
{
    return &exchange->reader.head;
}

const struct http_peer *http_client(const struct http_exchange *exchange)
{
    return &exchange->connection->peer;
}

bool http_is_secure(const struct http_exchange *exchange)
{
    return exchange->connection->listener->tls != NULL;
}

const char *http_version(const struct http_exchange *exchange)
{
    if (exchange->connection->protocol == &http2_protocol)
        return "HTTP/2.0";
    return exchange->reader.head.version_1_0 ? "HTTP/1.0" : "HTTP/1.1";
}

unsigned http_thread_number(const struct http_exchange *exchange)
{
    return (unsigned)(exchange->connection->thread - exchange->connection->listener->service->threads);
}

enum http_item http_receive(struct http_exchange *exchange, struct evbuffer *into, struct problem *problem)
{
    if (exchange->received)
        return HTTP_GOT_END;
    bool invites = exchange->owes_continue && !exchange->responding;
    exchange->owes_continue = false;
    enum http_item item = exchange->connection->protocol->receive(exchange, invites, into);
    exchange->received = item == HTTP_GOT_END;
    if (item == HTTP_INVALID)
        exchange_describe_invalid(exchange, problem);
    return item;
}

struct evbuffer *http_begin_head(struct http_exchange *exchange, int status, const char *reason)
{
    exchange->responding = true;
    exchange->status = status;
    exchange->bodiless |= status == 204 || status == 304;
    return exchange->connection->protocol->begin_head(exchange, reason);
}

void http_end_head(struct http_exchange *exchange, int64_t length)
{
    exchange->connection->protocol->end_head(exchange, length);
}

void http_send(struct http_exchange *exchange, struct evbuffer *data)
{
    if (exchange->bodiless)
        evbuffer_drain(data, evbuffer_get_length(data));
    else if (evbuffer_get_length(data) > 0)
        exchange->connection->protocol->send(exchange, data);
}

bool http_is_congested(const struct http_exchange *exchange)
{
    return exchange->connection->protocol->is_congested(exchange);
}

void http_finish(struct http_exchange *exchange)
{
    exchange->handler = (struct http_handler){ 0 };
    exchange->connection->protocol->finish(exchange, true);
}

void http_abort(struct http_exchange *exchange)
{
    exchange->handler = (struct http_handler){ 0 };
    exchange->connection->protocol->finish(exchange, false);
}

void http_reply(struct http_exchange *exchange, int status, const char *headers, const char *type, const char *body,
                size_t length)
{
    struct evbuffer *data = evbuffer_new();
    if (data && evbuffer_add(data, body, length) == 0) {
        http_write_texts(http_begin_head(exchange, status, http_status_str(status)), headers ? headers : "",
                         "Content-Type: ", type, "\r\nX-Content-Type-Options: nosniff\r\n", NULL);
        http_end_head(exchange, (int64_t)length);
        http_send(exchange, data);
        http_finish(exchange);
    } else {
        http_abort(exchange);
    }
    if (data)
        evbuffer_free(data);
}

static void reply_document(struct http_exchange *exchange, int status, const char *headers, const char *type,
                           json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!text) {
        http_abort(exchange);
        return;
    }
    size_t length = strlen(text);
    text[length] = '\n';
    http_reply(exchange, status, headers, type, text, length + 1);
}

void http_reply_json(struct http_exchange *exchange, int status, const char *headers, json_t *value)
{
    reply_document(exchange, status, headers, "application/json", value);
}

void http_reply_problem(struct http_exchange *exchange, const struct problem *problem, const char *headers)
{
    if (exchange->responding) {
        http_abort(exchange);
        return;
    }
    reply_document(exchange, problem->status, headers, "application/problem+json",
                   json_pack("{ss ss si so}", "type", "about:blank", "title", http_status_str(problem->status),
                             "status", problem->status, "detail", json_from_bytes(problem->detail)));
}
