#include "server/state/store.h"

#include "vm/base/vector.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The format of the whole state directory, kept as SQLite's user_version. */
enum { FORMAT = 1 };

static const char schema[] =
    "CREATE TABLE tenants (name TEXT PRIMARY KEY, spec TEXT NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE apps (tenant TEXT REFERENCES tenants, name TEXT, stopped INTEGER NOT NULL,"
    "  reason TEXT, exit_code INTEGER NOT NULL, failed INTEGER NOT NULL, held_back INTEGER NOT NULL,"
    " PRIMARY KEY (tenant, name)) WITHOUT ROWID;"
    "CREATE TABLE versions (tenant TEXT, name TEXT, version INTEGER, created INTEGER NOT NULL,"
    "  spec TEXT NOT NULL, PRIMARY KEY (tenant, name, version),"
    "  FOREIGN KEY (tenant, name) REFERENCES apps ON DELETE CASCADE) WITHOUT ROWID;"
    "INSERT INTO tenants VALUES ('default', '{}');"
    "CREATE TABLE tokens (id TEXT PRIMARY KEY, hash TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL,"
    "  tenant TEXT REFERENCES tenants ON DELETE CASCADE, created INTEGER NOT NULL, expires INTEGER NOT NULL)"
    "  WITHOUT ROWID;"
    "CREATE TABLE secrets (tenant TEXT REFERENCES tenants ON DELETE CASCADE, name TEXT, value BLOB NOT NULL,"
    "  updated INTEGER NOT NULL, PRIMARY KEY (tenant, name));"
    "CREATE TABLE uploads (tenant TEXT REFERENCES tenants ON DELETE CASCADE, artifact TEXT,"
    "  PRIMARY KEY (tenant, artifact)) WITHOUT ROWID;"
    "CREATE TABLE artifact_copies (artifact TEXT PRIMARY KEY, is_war INTEGER NOT NULL, bytes BLOB NOT NULL);"
    /* `number` counts one token's entries. */
    "CREATE TABLE audit (id INTEGER PRIMARY KEY, token TEXT NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL,"
    "  token_name TEXT NOT NULL, tenant TEXT, client TEXT NOT NULL, method TEXT NOT NULL, path TEXT NOT NULL,"
    "  status INTEGER NOT NULL, note TEXT NOT NULL, UNIQUE (token, number));"
    "CREATE INDEX audit_by_tenant ON audit (tenant) WHERE tenant IS NOT NULL;"
    /* This leaves room in the database and in its log, which is kept and written over. A commit then changes no
     * file's size, which makes it several times as fast, and an app can be stopped or removed on a full disk. */
    "CREATE TABLE ballast AS SELECT zeroblob(1500000);"
    "DROP TABLE ballast;";

/* The log starts over at 256 pages, so it stays within the room that it has. */
static const char pragmas[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                              "PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 256";

struct prepared {
    const char *sql; /* a literal, so its address is its name */
    sqlite3_stmt *statement;
};

struct store {
    sqlite3 *database;
    VECTOR(struct prepared) statements;
    int depth;    /* of store_begin */
    bool flushes; /* as SQLite is set just now */
};

static bool fail(struct store *store, struct problem *problem)
{
    if (sqlite3_errcode(store->database) == SQLITE_FULL)
        return problem_set(problem, 507, "cannot write the state database: the disk is full; free some space");
    if (sqlite3_extended_errcode(store->database) == SQLITE_CONSTRAINT_FOREIGNKEY)
        return problem_set(problem, 409, "the tenant, or an app of it, was removed or made meanwhile; try again");
    return problem_set(problem, 500, "cannot use the state database: %s", sqlite3_errmsg(store->database));
}

static bool run_script(struct store *store, const char *script, struct problem *problem)
{
    return sqlite3_exec(store->database, script, NULL, NULL, NULL) == SQLITE_OK || fail(store, problem);
}

/* Outside a transaction only. */
static bool set_flushing(struct store *store, bool flushes, struct problem *problem)
{
    if (store->flushes != flushes &&
        !run_script(store, flushes ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", problem))
        return false;
    store->flushes = flushes;
    return true;
}

static sqlite3_stmt *prepare(struct store *store, const char *sql, struct problem *problem)
{
    for (size_t i = 0; i < store->statements.count; i++)
        if (store->statements.items[i].sql == sql)
            return store->statements.items[i].statement;
    struct prepared prepared = { sql, NULL };
    if (sqlite3_prepare_v2(store->database, sql, -1, &prepared.statement, NULL) != SQLITE_OK) {
        fail(store, problem);
    } else if (!VECTOR_PUSH(&store->statements, prepared)) {
        sqlite3_finalize(prepared.statement);
        problem_no_memory(problem);
        return NULL;
    }
    return prepared.statement;
}

struct row_reader {
    bool (*read)(sqlite3_stmt *row, const void *context, struct problem *problem);
    const void *context;
};

/* `types` has a letter for each parameter: t for text, i for an int64_t, b for a pointer and a size_t. */
static bool query(struct store *store, struct problem *problem, struct row_reader reader, const char *sql,
                  const char *types, ...)
{
    sqlite3_stmt *statement = prepare(store, sql, problem);
    if (!statement || (store->depth == 0 && !reader.read && !set_flushing(store, true, problem)))
        return false;
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 't') {
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else if (types[i] == 'b') {
            const void *bytes = va_arg(values, const void *);
            sqlite3_bind_blob64(statement, i + 1, bytes, va_arg(values, size_t), SQLITE_STATIC);
        } else {
            sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
        }
    }
    va_end(values);
    bool going = true;
    for (int step; going && (step = sqlite3_step(statement)) != SQLITE_DONE;)
        going =
            step == SQLITE_ROW && reader.read ? reader.read(statement, reader.context, problem) : fail(store, problem);
    sqlite3_reset(statement);
    return going;
}

#define RUN(store, problem, ...) query(store, problem, (struct row_reader){ 0 }, __VA_ARGS__)

static bool begin(struct store *store, bool flushes, struct problem *problem)
{
    return store->depth++ > 0 || (set_flushing(store, flushes, problem) && RUN(store, problem, "BEGIN IMMEDIATE", ""));
}

bool store_begin(struct store *store, struct problem *problem)
{
    return begin(store, true, problem);
}

bool store_begin_unflushed(struct store *store, struct problem *problem)
{
    return begin(store, false, problem);
}

bool store_end(struct store *store, bool went_well, struct problem *problem)
{
    if (store->depth == 1 && !(went_well = went_well && RUN(store, problem, "COMMIT", "")))
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    store->depth--;
    return went_well;
}

static bool read_format(sqlite3_stmt *row, const void *format, UNUSED struct problem *problem)
{
    *(int *)format = sqlite3_column_int(row, 0);
    return true;
}

static bool create(struct store *store, struct problem *problem)
{
    char stamp[48];
    snprintf(stamp, sizeof stamp, "PRAGMA user_version = %d", FORMAT);
    bool went_well =
        store_begin(store, problem) && run_script(store, schema, problem) && run_script(store, stamp, problem);
    return store_end(store, went_well, problem) && run_script(store, "PRAGMA wal_checkpoint", problem);
}

/* Nothing is written to a database of another format. */
static bool check_format(struct store *store, const char *path, struct problem *problem)
{
    int format = 0;
    sqlite3_file_control(store->database, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){ 1 });
    if (!query(store, problem, (struct row_reader){ read_format, &format }, "PRAGMA user_version", ""))
        return problem_set(problem, 500, "cannot read %s: %s; if it is damaged, start from a backup", path,
                           sqlite3_errmsg(store->database));
    if (format != 0 && format != FORMAT)
        return problem_set(problem, 500,
                           "%s has format %d, and this Sunda reads format %d; use the newer Sunda that wrote it", path,
                           format, FORMAT);
    return run_script(store, pragmas, problem) && (format == FORMAT || create(store, problem));
}

struct store *store_open(const char *path, struct problem *problem)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store) {
        problem_no_memory(problem);
        return NULL;
    }
    if ((sqlite3_open(path, &store->database) == SQLITE_OK || fail(store, problem)) &&
        sqlite3_busy_timeout(store->database, 5000) == SQLITE_OK && check_format(store, path, problem))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    for (size_t i = 0; i < store->statements.count; i++)
        sqlite3_finalize(store->statements.items[i].statement);
    free(store->statements.items);
    sqlite3_close(store->database);
    free(store);
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static bool visit_tenant(sqlite3_stmt *row, const void *context, struct problem *problem)
{
    const struct store_visitor *visitor = context;
    return visitor->tenant(visitor->context, text_at(row, 0), text_at(row, 1), problem);
}

static bool visit_token(sqlite3_stmt *row, const void *context, struct problem *problem)
{
    const struct store_visitor *visitor = context;
    struct token_record record = {
        .id = text_at(row, 0),
        .hash = text_at(row, 1),
        .name = text_at(row, 2),
        .role = text_at(row, 3),
        .tenant = text_at(row, 4),
        .created = sqlite3_column_int64(row, 5),
        .expires = sqlite3_column_int64(row, 6),
    };
    return visitor->token(visitor->context, &record, problem);
}

static bool visit_secret(sqlite3_stmt *row, const void *context, struct problem *problem)
{
    const struct store_visitor *visitor = context;
    struct secret_record record = { .tenant = text_at(row, 0),
                                    .name = text_at(row, 1),
                                    .value = sqlite3_column_blob(row, 2),
                                    .updated = sqlite3_column_int64(row, 3) };
    record.length = (size_t)sqlite3_column_bytes(row, 2);
    return visitor->secret(visitor->context, &record, problem);
}

static bool visit_artifact(sqlite3_stmt *row, const void *context, struct problem *problem)
{
    const struct store_visitor *visitor = context;
    struct artifact_record record = { .name = text_at(row, 0),
                                      .tenant = text_at(row, 1),
                                      .is_war = sqlite3_column_int(row, 2),
                                      .copy = sqlite3_column_blob(row, 3) };
    record.length = (size_t)sqlite3_column_bytes(row, 3);
    return visitor->upload(visitor->context, &record, problem);
}

static bool visit_app(sqlite3_stmt *row, const void *context, struct problem *problem)
{
    const struct store_visitor *visitor = context;
    struct app_record record = {
        .tenant = text_at(row, 0),
        .name = text_at(row, 1),
        .version = sqlite3_column_int(row, 2),
        .created = sqlite3_column_int64(row, 3),
        .spec = text_at(row, 4),
        .stopped = sqlite3_column_int(row, 5),
        .reason = text_at(row, 6),
        .exit_code = sqlite3_column_int(row, 7),
        .failed = sqlite3_column_int(row, 8),
        .is_held_back = sqlite3_column_int(row, 9),
    };
    return visitor->app(visitor->context, &record, problem);
}

bool store_load(struct store *store, const struct store_visitor *visitor, struct problem *problem)
{
    static const struct {
        const char *sql;
        bool (*read)(sqlite3_stmt *row, const void *context, struct problem *problem);
    } tables[] = {
        { "SELECT name, spec FROM tenants", visit_tenant },
        { "SELECT id, hash, name, role, tenant, created, expires FROM tokens", visit_token },
        { "SELECT tenant, name, value, updated FROM secrets", visit_secret },
        { "SELECT artifact, tenant, NULL, NULL FROM uploads", visit_artifact },
        { "SELECT tenant, name, version, created, spec, stopped, reason, exit_code, failed, held_back"
          " FROM apps JOIN versions USING (tenant, name) ORDER BY tenant, name, version",
          visit_app },
    };
    bool going = true;
    for (size_t i = 0; going && i < COUNT_OF(tables); i++)
        going = query(store, problem, (struct row_reader){ tables[i].read, visitor }, tables[i].sql, "");
    return going;
}

bool store_put_tenant(struct store *store, const char *name, const char *spec, struct problem *problem)
{
    return RUN(store, problem, "INSERT INTO tenants VALUES (?1, ?2) ON CONFLICT DO UPDATE SET spec = ?2", "tt", name,
               spec);
}

/* A later tenant of the same name is not to read this one's audit entries. */
bool store_delete_tenant(struct store *store, const char *name, struct problem *problem)
{
    bool went_well = store_begin(store, problem) &&
                     RUN(store, problem, "DELETE FROM tenants WHERE name = ?", "t", name) &&
                     RUN(store, problem, "UPDATE audit SET tenant = ?1 || ' (removed)' WHERE tenant = ?1", "t", name);
    return store_end(store, went_well, problem);
}

bool store_put_app(struct store *store, const struct app_record *record, int kept_versions, struct problem *problem)
{
    bool went_well =
        store_begin(store, problem) &&
        RUN(store, problem,
            "INSERT INTO apps VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
            " ON CONFLICT DO UPDATE SET stopped = ?3, reason = ?4, exit_code = ?5, failed = ?6, held_back = ?7",
            "ttitiii", record->tenant, record->name, (int64_t)record->stopped, record->reason,
            (int64_t)record->exit_code, (int64_t)record->failed, (int64_t)record->is_held_back) &&
        RUN(store, problem, "INSERT INTO versions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET spec = ?5",
            "ttiit", record->tenant, record->name, (int64_t)record->version, record->created, record->spec) &&
        RUN(store, problem, "DELETE FROM versions WHERE tenant = ? AND name = ? AND version <= ?", "tti",
            record->tenant, record->name, (int64_t)record->version - kept_versions);
    return store_end(store, went_well, problem);
}

bool store_delete_app(struct store *store, const char *tenant, const char *name, struct problem *problem)
{
    return RUN(store, problem, "DELETE FROM apps WHERE tenant = ? AND name = ?", "tt", tenant, name);
}

bool store_put_token(struct store *store, const struct token_record *record, struct problem *problem)
{
    return RUN(store, problem, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)", "tttttii", record->id, record->hash,
               record->name, record->role, record->tenant, record->created, record->expires);
}

bool store_delete_token(struct store *store, const char *id, struct problem *problem)
{
    return RUN(store, problem, "DELETE FROM tokens WHERE id = ?", "t", id);
}

bool store_put_secret(struct store *store, const struct secret_record *record, struct problem *problem)
{
    return RUN(store, problem, "INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?)", "ttbi", record->tenant,
               record->name, record->value, record->length, record->updated);
}

bool store_delete_secret(struct store *store, const char *tenant, const char *name, struct problem *problem)
{
    return RUN(store, problem, "DELETE FROM secrets WHERE tenant = ? AND name = ?", "tt", tenant, name);
}

bool store_put_artifact(struct store *store, const struct artifact_record *record, struct problem *problem)
{
    bool went_well = store_begin(store, problem) &&
                     (!record->tenant || RUN(store, problem, "INSERT OR IGNORE INTO uploads VALUES (?, ?)", "tt",
                                             record->tenant, record->name)) &&
                     (!record->copy || RUN(store, problem, "INSERT OR IGNORE INTO artifact_copies VALUES (?, ?, ?)",
                                           "tib", record->name, (int64_t)record->is_war, record->copy, record->length));
    return store_end(store, went_well, problem);
}

bool store_delete_upload(struct store *store, const char *tenant, const char *artifact, struct problem *problem)
{
    return RUN(store, problem, "DELETE FROM uploads WHERE tenant = ? AND artifact = ?", "tt", tenant, artifact);
}

bool store_visit_copies(struct store *store,
                        bool (*visit)(void *context, const struct artifact_record *record, struct problem *problem),
                        void *context, struct problem *problem)
{
    struct store_visitor visitor = { .upload = visit, .context = context };
    return query(store, problem, (struct row_reader){ visit_artifact, &visitor },
                 "SELECT artifact, NULL, is_war, bytes FROM artifact_copies", "");
}

bool store_delete_copy(struct store *store, const char *artifact, struct problem *problem)
{
    return RUN(store, problem, "DELETE FROM artifact_copies WHERE artifact = ?", "t", artifact);
}

bool store_add_audit(struct store *store, const struct audit_record *record, int64_t kept, struct problem *problem)
{
    bool went_well =
        store_begin(store, problem) &&
        RUN(store, problem,
            "INSERT INTO audit VALUES (NULL, ?1, (SELECT coalesce(max(number), 0) + 1 FROM audit WHERE token = ?1),"
            " ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            "titttttit", record->token, record->time, record->token_name, record->tenant, record->client,
            record->method, record->path, (int64_t)record->status, record->note) &&
        RUN(store, problem,
            "DELETE FROM audit WHERE token = ?1 AND number <= (SELECT max(number) FROM audit WHERE token = ?1) - ?2",
            "ti", record->token, kept);
    return store_end(store, went_well, problem);
}

static bool read_audit(sqlite3_stmt *row, const void *list, struct problem *problem)
{
    json_t *entry =
        json_pack("{sI so ss ss ss? ss ss so si ss}", "id", (json_int_t)sqlite3_column_int64(row, 0), "time",
                  json_from_time(sqlite3_column_int64(row, 1)), "token", text_at(row, 2), "token_name", text_at(row, 3),
                  "tenant", text_at(row, 4), "client", text_at(row, 5), "method", text_at(row, 6), "path",
                  json_from_bytes(text_at(row, 7)), "status", sqlite3_column_int(row, 8), "note", text_at(row, 9));
    return json_array_insert_new((json_t *)list, 0, entry) == 0 || problem_no_memory(problem);
}

#define LIST_AUDIT(condition)                                                                                    \
    "SELECT id, time, token, token_name, tenant, client, method, path, status, note FROM audit WHERE " condition \
    " AND id < ?2 ORDER BY id DESC LIMIT ?3"

json_t *store_list_audit(struct store *store, const char *tenant, int64_t before, int64_t count,
                         struct problem *problem)
{
    json_auto_t *list = json_array();
    const char *sql = tenant ? LIST_AUDIT("tenant = ?1") : LIST_AUDIT("?1 IS NULL");
    return query(store, problem, (struct row_reader){ read_audit, list }, sql, "tii", tenant, before, count)
               ? json_incref(list)
               : NULL;
}

void *store_take_snapshot(struct store *store, size_t *length, struct problem *problem)
{
    sqlite3_int64 size = 0;
    void *snapshot = sqlite3_serialize(store->database, "main", &size, 0);
    *length = (size_t)size;
    if (!snapshot)
        problem_no_memory(problem);
    return snapshot;
}

void store_free_snapshot(void *snapshot)
{
    sqlite3_free(snapshot);
}
