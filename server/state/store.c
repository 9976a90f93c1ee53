#include "server/state/store.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>

/* Of the whole state directory. It is SQLite's user_version. */
enum { FORMAT_VERSION = 1 };

static const char schema[] = "BEGIN;"
                             "CREATE TABLE tenants (name TEXT PRIMARY KEY, spec TEXT NOT NULL) WITHOUT ROWID;"
                             "CREATE TABLE apps (tenant TEXT REFERENCES tenants, name TEXT, stopped INTEGER NOT NULL,"
                             "  reason TEXT, exit_code INTEGER NOT NULL, failed INTEGER NOT NULL,"
                             "  PRIMARY KEY (tenant, name)) WITHOUT ROWID;"
                             "CREATE TABLE versions (tenant TEXT, name TEXT, version INTEGER, created INTEGER NOT NULL,"
                             "  spec TEXT NOT NULL, PRIMARY KEY (tenant, name, version),"
                             "  FOREIGN KEY (tenant, name) REFERENCES apps ON DELETE CASCADE) WITHOUT ROWID;"
                             "INSERT INTO tenants VALUES ('default', '{}');"
                             "PRAGMA user_version = 1;"
                             "COMMIT;";

struct store {
    sqlite3 *database;
};

static bool fail(struct store *store, struct problem *problem)
{
    return problem_set(problem, sqlite3_errcode(store->database) == SQLITE_FULL ? 507 : 500,
                       "cannot use the state database: %s", sqlite3_errmsg(store->database));
}

static bool run_script(struct store *store, const char *script, struct problem *problem)
{
    return sqlite3_exec(store->database, script, NULL, NULL, NULL) == SQLITE_OK || fail(store, problem);
}

static sqlite3_stmt *prepare(struct store *store, const char *sql, struct problem *problem)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL) != SQLITE_OK)
        fail(store, problem);
    return statement;
}

/* `types` has a letter for each parameter: t for text, i for an int64_t. */
static bool run(struct store *store, struct problem *problem, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = prepare(store, sql, problem);
    if (!statement)
        return false;
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 't')
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
    }
    va_end(values);
    bool done = sqlite3_step(statement) == SQLITE_DONE || fail(store, problem);
    sqlite3_finalize(statement);
    return done;
}

static bool check_format(struct store *store, const char *path, struct problem *problem)
{
    sqlite3_stmt *statement = prepare(store, "PRAGMA user_version", problem);
    bool read = statement && (sqlite3_step(statement) == SQLITE_ROW || fail(store, problem));
    int format = read ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_finalize(statement);
    if (!read)
        return false;
    if (format != 0 && format != FORMAT_VERSION)
        return problem_set(problem, 500, "%s has format %d, and this Sunda reads format %d; use the one that wrote it",
                           path, format, FORMAT_VERSION);
    return run_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
                      problem) &&
           (format != 0 || run_script(store, schema, problem));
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
    sqlite3_close(store->database);
    free(store);
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static bool visit_tenant(sqlite3_stmt *row, const struct store_visitor *visitor, struct problem *problem)
{
    return visitor->tenant(visitor->context, text_at(row, 0), text_at(row, 1), problem);
}

static bool visit_app(sqlite3_stmt *row, const struct store_visitor *visitor, struct problem *problem)
{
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
    };
    return visitor->app(visitor->context, &record, problem);
}

static bool visit_rows(struct store *store, const char *sql,
                       bool (*visit)(sqlite3_stmt *, const struct store_visitor *, struct problem *),
                       const struct store_visitor *visitor, struct problem *problem)
{
    sqlite3_stmt *statement = prepare(store, sql, problem);
    bool going = statement != NULL;
    for (int step; going && (step = sqlite3_step(statement)) != SQLITE_DONE;)
        going = step == SQLITE_ROW ? visit(statement, visitor, problem) : fail(store, problem);
    sqlite3_finalize(statement);
    return going;
}

bool store_load(struct store *store, const struct store_visitor *visitor, struct problem *problem)
{
    return visit_rows(store, "SELECT name, spec FROM tenants", visit_tenant, visitor, problem) &&
           visit_rows(store,
                      "SELECT tenant, name, version, created, spec, stopped, reason, exit_code, failed"
                      " FROM apps JOIN versions USING (tenant, name) ORDER BY tenant, name, version",
                      visit_app, visitor, problem);
}

bool store_put_tenant(struct store *store, const char *name, const char *spec, struct problem *problem)
{
    return run(store, problem, "INSERT INTO tenants VALUES (?1, ?2) ON CONFLICT DO UPDATE SET spec = ?2", "tt", name,
               spec);
}

bool store_delete_tenant(struct store *store, const char *name, struct problem *problem)
{
    return run(store, problem, "DELETE FROM tenants WHERE name = ?", "t", name);
}

bool store_put_app(struct store *store, const struct app_record *record, int kept_versions, struct problem *problem)
{
    if (run_script(store, "BEGIN IMMEDIATE", problem) &&
        run(store, problem,
            "INSERT INTO apps VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
            " ON CONFLICT DO UPDATE SET stopped = ?3, reason = ?4, exit_code = ?5, failed = ?6",
            "ttitii", record->tenant, record->name, (int64_t)record->stopped, record->reason,
            (int64_t)record->exit_code, (int64_t)record->failed) &&
        run(store, problem, "INSERT INTO versions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET spec = ?5",
            "ttiit", record->tenant, record->name, (int64_t)record->version, record->created, record->spec) &&
        run(store, problem, "DELETE FROM versions WHERE tenant = ? AND name = ? AND version <= ?", "tti",
            record->tenant, record->name, (int64_t)record->version - kept_versions) &&
        run_script(store, "COMMIT", problem))
        return true;
    sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

bool store_delete_app(struct store *store, const char *tenant, const char *name, struct problem *problem)
{
    return run(store, problem, "DELETE FROM apps WHERE tenant = ? AND name = ?", "tt", tenant, name);
}
