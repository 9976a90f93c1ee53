/* What a backup needs to know: the small files of the state directory, and which artifacts go with them. */
#include "server/api/call.h"
#include "server/state/artifact.h"

#include <fts.h>
#include <string.h>

static bool add_file(json_t *files, const char *name, const void *bytes, size_t length, struct problem *problem)
{
    AUTO_FREE char *text = encode_base64(bytes, length);
    return json_object_set_new(files, name, json_string_nocheck(text)) == 0 || problem_no_memory(problem);
}

static bool add_database(struct store *store, json_t *files, struct problem *problem)
{
    size_t length;
    void *snapshot = store_take_snapshot(store, &length, problem);
    bool is_added = snapshot && add_file(files, "state.db", snapshot, length, problem);
    store_free_snapshot(snapshot);
    return is_added;
}

static bool add_keys(const char *state, json_t *files, struct problem *problem)
{
    char token[PATH_MAX], tls[PATH_MAX];
    char *roots[] = { format_path(token, "%s/admin.token", state), format_path(tls, "%s/tls", state), NULL };
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return problem_from_errno(problem, "list", tls);
    bool is_added = true;
    for (const FTSENT *entry; is_added && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_F || strstr(entry->fts_name, DRAFT_SUFFIX))
            continue;
        size_t length;
        AUTO_FREE char *bytes = read_whole_file(entry->fts_path, MIB, &length, problem);
        is_added = bytes && add_file(files, entry->fts_path + strlen(state) + 1, bytes, length, problem);
    }
    fts_close(tree);
    return is_added;
}

static bool add_artifact(void *context, const char *name, UNUSED uint64_t size)
{
    struct call *call = context;
    char path[PATH_MAX];
    const char *state = call->server->state;
    return json_object_set_new(json_object_get(call->document, "artifacts"),
                               artifact_path(path, state, name) + strlen(state) + 1, json_string(name)) == 0;
}

/* Artifacts come and go on the store's lane too, so the list fits the database. */
static void run_backup(void *context)
{
    struct call *call = context;
    const struct server *server = call->server;
    json_t *files = json_object_get(call->document, "files");
    if (add_database(server->store, files, &call->problem) && add_keys(server->state, files, &call->problem))
        artifacts_list(server->state, add_artifact, call, &call->problem);
}

static void finish_backup(struct call *call)
{
    if (call->problem.status)
        call_fail(call);
    else
        call_reply(call, 200, json_incref(call->document));
}

void api_take_backup(struct call *call)
{
    json_decref(call->document);
    call->document = json_pack("{s{} s{}}", "files", "artifacts");
    audit_flush(call->server);
    call_use_store(call, run_backup, finish_backup);
}
