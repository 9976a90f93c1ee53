#include "server/access/audit.h"

enum { MOST_UNWRITTEN = 4096 };

struct audit_batch {
    struct job job;
    struct server *server;
    VECTOR(struct audit_entry) entries;
    struct problem problem;
};

static void log_entry(const struct audit_entry *entry)
{
    server_log("not in the audit log: the token %s from %s: %s %s: %d", entry->token.id, entry->client, entry->method,
               entry->path, entry->status);
}

static void run_write(void *context)
{
    struct audit_batch *batch = context;
    struct store *store = batch->server->store;
    bool went_well = store_begin_unflushed(store, &batch->problem);
    for (size_t i = 0; went_well && i < batch->entries.count; i++) {
        const struct audit_entry *entry = &batch->entries.items[i];
        struct audit_record record = {
            .time = entry->time,
            .token = entry->token.id,
            .token_name = entry->token.name,
            .tenant = entry->tenant[0] ? entry->tenant : NULL,
            .client = entry->client,
            .method = entry->method,
            .path = entry->path,
            .note = entry->note,
            .status = entry->status,
        };
        went_well = store_add_audit(store, &record, (int64_t)batch->server->settings.audit_entries, &batch->problem);
    }
    store_end(store, went_well, &batch->problem);
}

static void finish_write(void *context)
{
    struct audit_batch *batch = context;
    struct server *server = batch->server;
    for (size_t i = 0; batch->problem.status && i < batch->entries.count; i++)
        log_entry(&batch->entries.items[i]);
    free(batch->entries.items);
    free(batch);
    if (--server->audit_writes == 0)
        audit_flush(server);
}

void audit_flush(struct server *server)
{
    struct audit_batch *batch = server->unwritten_audit;
    if (!batch)
        return;
    server->unwritten_audit = NULL;
    server->audit_writes++;
    batch->server = server;
    batch->job = (struct job){ .run = run_write, .done = finish_write, .context = batch, .lane = &server->store_lane };
    workers_submit(server->disk_workers, &batch->job);
}

void audit_add(struct server *server, const struct audit_entry *entry)
{
    if (!server->unwritten_audit)
        server->unwritten_audit = calloc(1, sizeof *server->unwritten_audit);
    struct audit_batch *batch = server->unwritten_audit;
    if (!batch || batch->entries.count == MOST_UNWRITTEN || !VECTOR_PUSH(&batch->entries, *entry))
        log_entry(entry);
    if (server->audit_writes == 0)
        audit_flush(server);
}
