#include "server/diagnostics/events.h"
#include "server/api/call.h"

enum { USUAL_COUNT = 100, MOST_COUNT = 10000 };
static const double longest_wait = 25; /* below common proxies' timeouts */

struct event_query {
    int64_t after;
    uint64_t limit;
    bool is_continued;
    double deadline;
};

static json_t *describe(const struct app_event_record *record)
{
    char stamp[LOG_STAMP_BYTES];
    log_format_stamp(stamp, record->id / 1000);
    return json_pack("{sI ss# ss ss ss so}", "id", (json_int_t)record->id, "time", stamp, LOG_STAMP_BYTES - 1, "tenant",
                     record->tenant, "app", record->app, "kind", event_kind_names[record->kind], "message",
                     json_from_bytes(record->message));
}

/* A caller that goes on from an id must miss nothing, so it gets the first events and not the last. */
static void answer(struct call *call)
{
    const struct event_query *query = call->state;
    event_list found = { 0 };
    double left = query->deadline - monotonic_seconds();
    if (!call_is_still_allowed(call) ||
        !(events_find(call->server, call_tenant(call), call->name[0] ? call->name : NULL, query->after, &found) ||
          problem_no_memory(&call->problem))) {
        call_fail(call);
    } else if (found.count == 0 && left > 0 && call->exchange && !call->server->stopping) {
        call->resume = answer;
        waiter_add(events_waiters(call->server), &call->waiter, call->event);
        timer_set(call->event, LESSER(left, 1));
    } else {
        json_t *list = json_array();
        size_t count = LESSER(found.count, query->limit), first = query->is_continued ? 0 : found.count - count;
        for (size_t i = first; i < first + count; i++)
            json_array_append_new(list, describe(found.items[i]));
        call_reply(call, 200, json_pack("{so}", "events", list));
    }
    free((void *)found.items);
}

static bool read_query(struct call *call, struct event_query *query)
{
    const char *after = call_parameter(call, "after"), *limit = call_parameter(call, "limit");
    int64_t since = 0;
    uint64_t id = 0;
    bool waits;
    query->limit = USUAL_COUNT;
    if (after && (!parse_count(after, &id) || id > INT64_MAX))
        return problem_set(&call->problem, 400, "after is \"%.200s\"; it must be the id of an event", after);
    if (limit && (!parse_count(limit, &query->limit) || query->limit > MOST_COUNT))
        return problem_set(&call->problem, 400, "limit is \"%.200s\"; it must be a number up to %d", limit, MOST_COUNT);
    if (!call_moment(call, "since", &since) || !call_flag(call, "wait", &waits))
        return false;
    query->after = GREATER((int64_t)id, since * 1000 - 1);
    query->is_continued = after != NULL;
    query->deadline = waits ? monotonic_seconds() + longest_wait : 0;
    return true;
}

void api_list_events(struct call *call)
{
    if (!call_make_state(call, sizeof(struct event_query)))
        return;
    if (read_query(call, call->state))
        answer(call);
    else
        call_fail(call);
}
