#include "server/access/inventory.h"
#include "server/api/call.h"
#include "server/api/download.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const double usual_prune_age = 60; /* spares an upload whose deploy is about to come */

struct receipt {
    struct artifact_draft draft;
    uint64_t size;
    bool is_pinned, is_published;
};

static void run_write(void *context)
{
    struct call *call = context;
    struct receipt *receipt = call->state;
    artifact_write(&receipt->draft, call->server->state, call->buffer, &call->problem);
}

static void run_seal(void *context)
{
    struct call *call = context;
    struct receipt *receipt = call->state;
    const struct settings *settings = &call->server->settings;
    struct archive_limits limits = { settings->jar_expansion, settings->jar_entries };
    if (artifact_write(&receipt->draft, call->server->state, call->buffer, &call->problem))
        artifact_seal(&receipt->draft, &limits, &call->problem);
}

static void run_close(void *context)
{
    struct call *call = context;
    struct receipt *receipt = call->state;
    artifact_close(&receipt->draft);
}

static void run_publish(void *context)
{
    struct call *call = context;
    struct receipt *receipt = call->state;
    receipt->is_published =
        artifact_publish(&receipt->draft, call->server->state, call->server->store, call_scope(call), &call->problem);
    artifact_close(&receipt->draft);
}

static void answer(struct call *call)
{
    const struct receipt *receipt = call->state;
    const char *name = receipt->draft.name;
    bool is_known = inventory_has(call->server, call_scope(call), name);
    bool is_kept = receipt->is_published && (inventory_add(call->server, call_scope(call), &receipt->draft) ||
                                             problem_no_memory(&call->problem));
    if (receipt->is_pinned)
        inventory_unpin(call->server, name);
    COPY_TEXT(call->audit.note, name);
    if (is_kept)
        call_reply(call, is_known ? 200 : 201,
                   json_pack("{ss sI}", "artifact", name, "size", (json_int_t)receipt->size));
    else
        call_fail(call);
}

static bool check_share(struct call *call, const struct artifact_draft *draft)
{
    const char *tenant = call_scope(call);
    uint64_t limit = call->server->settings.tenant_uploads;
    if (!tenant || inventory_has(call->server, tenant, draft->name) ||
        inventory_size_of_uploads(call->server, tenant) + draft->size <= limit)
        return true;
    char text[SIZE_TEXT_BYTES];
    format_size(limit, text);
    return problem_set(&call->problem, 507,
                       "the tenant's uploads would pass their limit of %s; run sunda prune, or have tenant_uploads "
                       "raised in the server's configuration",
                       text);
}

static void publish(struct call *call)
{
    struct receipt *receipt = call->state;
    receipt->is_pinned = !call->problem.status && check_share(call, &receipt->draft) &&
                         (inventory_pin(call->server, receipt->draft.name) || problem_no_memory(&call->problem));
    if (receipt->is_pinned)
        call_use_store(call, run_publish, answer);
    else
        call_use_disk(call, run_close, answer);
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
    struct receipt *receipt = call->state;
    enum http_item item = HTTP_INVALID;
    if (call->exchange && !call->problem.status)
        item = http_receive(call->exchange, call->buffer, &call->problem);
    size_t buffered = evbuffer_get_length(call->buffer);
    if (!check_size(call, receipt->size + buffered))
        item = HTTP_INVALID;
    if (item == HTTP_NEED_MORE && buffered < HTTP_WINDOW)
        return;
    receipt->size += buffered;
    if (item == HTTP_NEED_MORE) {
        call_use_disk(call, run_write, receive);
    } else if (item == HTTP_GOT_END) {
        /* Checking a JAR can take seconds, and must not hold up logs or the store. */
        call_prepare_job(call, run_seal, publish);
        workers_submit(receipt->size < HTTP_WINDOW ? call->server->disk_workers : call->server->upload_workers,
                       &call->job);
    } else {
        call_use_disk(call, run_close, answer);
    }
}

void api_upload_artifact(struct call *call)
{
    int64_t length = http_request(call->exchange)->length;
    if (length > 0 && !check_size(call, (uint64_t)length)) {
        call_fail(call);
    } else if (call_make_state(call, sizeof(struct receipt))) {
        call->resume = receive;
        receive(call);
    }
}

/* `sizes` is taken over. */
static void reply_with_list(struct call *call, const char *member, json_t *sizes)
{
    json_t *list = json_array();
    const char *name;
    json_t *size;
    json_object_foreach (sizes, name, size)
        json_array_append_new(list, json_pack("{ss sO}", "artifact", name, "size", size));
    json_decref(sizes);
    call_reply(call, 200, json_pack("{so}", member, list));
}

void api_list_artifacts(struct call *call)
{
    json_t *sizes = json_object();
    inventory_list(call->server, call_scope(call), sizes);
    reply_with_list(call, "artifacts", sizes);
}

static void finish_prune(struct call *call)
{
    reply_with_list(call, "removed", json_incref(call->document));
}

static void run_nothing(UNUSED void *call)
{
}

void api_prune_artifacts(struct call *call)
{
    const char *age = call_parameter(call, "older_than");
    double seconds = usual_prune_age;
    if (age && !parse_duration(age, &seconds)) {
        problem_set(&call->problem, 400, "older_than is \"%.200s\"; it must be an age, such as 0, 10m or 2d", age);
        call_fail(call);
        return;
    }
    json_decref(call->document);
    call->document = inventory_sweep(call->server, call_scope(call), seconds);
    call_use_store(call, run_nothing, finish_prune); /* behind the removals */
}

static void run_open(void *context)
{
    struct call *call = context;
    struct download *download = call->state;
    char path[PATH_MAX];
    struct stat status;
    download->file = open(artifact_path(path, call->server->state, call->item), O_RDONLY | O_CLOEXEC);
    if (download->file >= 0 && fstat(download->file, &status) == 0)
        download->size = status.st_size;
    else
        problem_from_errno(&call->problem, "read", path);
}

static void begin_download(struct call *call)
{
    download_begin(call, "application/java-archive");
}

void api_get_artifact(struct call *call)
{
    if (!inventory_has(call->server, call_scope(call), call->item)) {
        problem_set(&call->problem, 404, "there is no artifact %s", call->item);
        call_fail(call);
    } else if (call_make_state(call, sizeof(struct download))) {
        call_use_disk(call, run_open, begin_download);
    }
}
