#include "server/api/call.h"

#include "server/state/artifact.h"

struct upload {
    struct artifact_draft draft;
    uint64_t size;
    bool is_complete;
};

static void run_write(void *context)
{
    struct call *call = context;
    struct upload *upload = call->state;
    artifact_write(&upload->draft, call->server->state, call->buffer, &call->problem);
}

static void run_last(void *context)
{
    struct call *call = context;
    struct upload *upload = call->state;
    if (upload->is_complete && artifact_write(&upload->draft, call->server->state, call->buffer, &call->problem))
        artifact_publish(&upload->draft, call->server->state, &call->problem);
    artifact_close(&upload->draft);
}

static void answer(struct call *call)
{
    const struct upload *upload = call->state;
    struct catalog *artifacts = &call->server->artifacts;
    bool is_known = catalog_get(artifacts, upload->draft.name);
    if (upload->is_complete && !call->problem.status &&
        (catalog_put(artifacts, upload->draft.name, artifacts) || problem_no_memory(&call->problem)))
        call_reply(call, is_known ? 200 : 201,
                   json_pack("{ss sI}", "artifact", upload->draft.name, "size", (json_int_t)upload->size));
    else
        call_fail(call);
}

static bool check_size(struct call *call, uint64_t size)
{
    uint64_t limit = call->server->settings.upload_size;
    if (size <= limit)
        return true;
    char text[SIZE_TEXT_BYTES];
    format_size(limit, text);
    return problem_set(&call->problem, 413,
                       "the upload is larger than the limit of %s; raise upload_size in the server's configuration",
                       text);
}

/* Nothing is received while a worker writes, so the client goes at the disk's pace. */
static void receive(struct call *call)
{
    struct upload *upload = call->state;
    enum http_item item = HTTP_INVALID;
    if (call->exchange && !call->problem.status)
        item = http_receive(call->exchange, call->buffer, &call->problem);
    size_t buffered = evbuffer_get_length(call->buffer);
    if (!check_size(call, upload->size + buffered))
        item = HTTP_INVALID;
    if (item == HTTP_NEED_MORE && buffered < HTTP_WINDOW)
        return;
    upload->size += buffered;
    upload->is_complete = item == HTTP_GOT_END;
    if (item == HTTP_NEED_MORE)
        call_prepare_job(call, run_write, receive);
    else
        call_prepare_job(call, run_last, answer);
    workers_submit(call->server->disk_workers, &call->job);
}

void api_upload_artifact(struct call *call)
{
    int64_t length = http_request(call->exchange)->length;
    if (length > 0 && !check_size(call, (uint64_t)length)) {
        call_fail(call);
    } else if (call_make_state(call, sizeof(struct upload))) {
        call->resume = receive;
        receive(call);
    }
}

void api_list_artifacts(struct call *call)
{
    json_t *list = json_array();
    for (size_t i = 0; i < call->server->artifacts.entries.count; i++)
        json_array_append_new(list, json_pack("{ss}", "artifact", call->server->artifacts.entries.items[i].name));
    call_reply(call, 200, json_pack("{so}", "artifacts", list));
}
