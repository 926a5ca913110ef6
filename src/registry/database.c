#include "registry/database.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/time.h"

enum { FORMAT_VERSION = 1, BUSY_WAIT_MS = 60000 };

static const char tables[] =
    "CREATE TABLE projects(project TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE objects(project TEXT, kind TEXT, name TEXT, definition TEXT NOT NULL,"
    "  declared INTEGER NOT NULL, PRIMARY KEY(project, kind, name));"
    "CREATE TABLE views(project TEXT, name TEXT, state TEXT NOT NULL, progress TEXT,"
    "  PRIMARY KEY(project, name));"
    "CREATE TABLE tail(arrival INTEGER PRIMARY KEY, project TEXT NOT NULL, view TEXT NOT NULL,"
    "  row_count INTEGER NOT NULL, rows BLOB NOT NULL);"
    "CREATE INDEX tail_of_view ON tail(project, view, arrival);"
    "CREATE TABLE pending(project TEXT, arrival INTEGER, PRIMARY KEY(project, arrival))"
    "  WITHOUT ROWID;"
    "CREATE TABLE clock(next INTEGER NOT NULL); INSERT INTO clock VALUES (0);"
    "CREATE TABLE versions(project TEXT, view TEXT, arrival INTEGER, identity TEXT NOT NULL,"
    "  definitions TEXT NOT NULL, PRIMARY KEY(project, view, arrival));"
    "CREATE TABLE commits(project TEXT, view TEXT, arrival INTEGER, kind INTEGER, major INTEGER,"
    "  minor INTEGER, first INTEGER, last INTEGER, reverted INTEGER, skips TEXT, record TEXT,"
    "  PRIMARY KEY(project, view, arrival));"
    "CREATE TABLE segments(project TEXT, view TEXT, name TEXT PRIMARY KEY, layout TEXT,"
    "  offset INTEGER, row_count INTEGER, retired INTEGER);"
    "CREATE INDEX segments_of_view ON segments(project, view, name);"
    "CREATE TABLE parts(segment TEXT, first_row INTEGER, row_count INTEGER, arrival INTEGER,"
    "  since INTEGER, until INTEGER, PRIMARY KEY(segment, first_row)) WITHOUT ROWID;"
    "CREATE TABLE tombstones(project TEXT, names TEXT, hash TEXT, PRIMARY KEY(project, names, "
    "hash))"
    "  WITHOUT ROWID;"
    "CREATE TABLE exports(project TEXT, path TEXT, PRIMARY KEY(project, path)) WITHOUT ROWID;"
    "CREATE TABLE log_folders(project TEXT, path TEXT, PRIMARY KEY(project, path)) WITHOUT ROWID;"
    "CREATE TABLE jobs(project TEXT, id INTEGER PRIMARY KEY, running INTEGER, record TEXT);"
    "CREATE TABLE tasks(project TEXT, name TEXT, record TEXT, PRIMARY KEY(project, name));"
    "CREATE TABLE offsets(project TEXT, source TEXT, topic TEXT, part INTEGER, next INTEGER,"
    "  PRIMARY KEY(project, source, topic, part)) WITHOUT ROWID;"
    "CREATE TABLE set_aside(id INTEGER PRIMARY KEY, project TEXT, source TEXT, topic TEXT,"
    "  part INTEGER, offset INTEGER, time INTEGER, reason TEXT, key BLOB, message BLOB);"
    "PRAGMA user_version = 1";

void tf_transaction_check(tf_transaction *t, tiffin_status status)
{
    if (t->status == TIFFIN_OK)
        t->status = status;
}

static bool is_live(const tf_transaction *t)
{
    return t->status == TIFFIN_OK && t->database != NULL;
}

static void check(tf_transaction *t, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || t->status != TIFFIN_OK)
        return;
    tiffin_status status = code == SQLITE_BUSY                               ? TIFFIN_UNAVAILABLE
                           : code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? TIFFIN_CORRUPT
                           : code == SQLITE_NOMEM                            ? TIFFIN_NOMEM
                                                                             : TIFFIN_IO;
    t->status = tf_fail(t->error, status, "the registry %s: %s", t->registry->path,
                        t->database ? sqlite3_errmsg(t->database) : sqlite3_errstr(code));
}

static void run(tf_transaction *t, const char *sql)
{
    if (is_live(t))
        check(t, sqlite3_exec(t->database, sql, NULL, NULL, NULL));
}

/* Polls more often than SQLite's own handler, which starves a writer among busy ones. */
static int wait_while_busy(void *unused, int tries)
{
    (void)unused;
    usleep(1000);
    return tries < BUSY_WAIT_MS;
}

tiffin_status tf_registry_make_folder(const tf_registry *registry, tiffin_error *error)
{
    if (tf_is_folder(registry->lease_folder))
        return TIFFIN_OK;
    TF_TRY(tf_make_folders(registry->lease_folder, error));
    tf_arena arena = {0};
    const char *path = tf_path_join(&arena, registry->config->state_path, ".gitignore");
    FILE *ignore = path ? fopen(path, "wxe") : NULL;
    if (ignore != NULL) {
        fputs("*\n", ignore);
        fclose(ignore);
    }
    tf_arena_free(&arena);
    return TIFFIN_OK;
}

static void close_file(tf_transaction *t)
{
    sqlite3_finalize(t->statement);
    sqlite3_close(t->database);
    t->statement = NULL;
    t->database = NULL;
}

static void open_file(tf_transaction *t, tf_access access)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (access != TF_TO_READ)
        tf_transaction_check(t, tf_registry_make_folder(t->registry, t->error));
    else if (!tf_registry_exists(t->registry))
        return;
    if (t->status != TIFFIN_OK)
        return;
    check(t, sqlite3_open_v2(t->registry->path, &t->database,
                             flags | (access == TF_TO_READ ? 0 : SQLITE_OPEN_CREATE), NULL));
    if (!is_live(t))
        return;
    sqlite3_busy_handler(t->database, wait_while_busy, NULL);
    /* A rollback journal, unlike a write-ahead log, needs no state shared between connections. It
     * is kept between transactions, which saves syncing the folder. */
    if (access != TF_TO_READ) {
        run(t, access == TF_TO_FORGET ? "PRAGMA journal_mode = TRUNCATE"
                                      : "PRAGMA journal_mode = PERSIST");
        run(t, "PRAGMA journal_size_limit = 1000000; PRAGMA synchronous = FULL; PRAGMA "
               "secure_delete = ON");
    }
    run(t, access == TF_TO_READ     ? "BEGIN"
           : access == TF_TO_DEFINE ? "BEGIN EXCLUSIVE"
                                    : "BEGIN IMMEDIATE");
}

tf_transaction tf_transaction_begin(tf_registry *registry, tf_access access, tiffin_error *error)
{
    tf_transaction t = {.registry = registry, .error = error};
    tf_fork_hold();
    open_file(&t, access);
    tf_query(&t, "PRAGMA user_version", "");
    int64_t version = tf_query_row(&t) ? tf_query_integer(&t, 0) : FORMAT_VERSION;
    tf_query_row(&t); /* Ends the statement. */
    if (version > FORMAT_VERSION)
        t.status = tf_fail(error, TIFFIN_CORRUPT,
                           "the registry %s has format %d, from a later "
                           "release; upgrade Tiffin",
                           registry->path, (int)version);
    else if (version == 0 && access == TF_TO_READ)
        close_file(&t);
    else if (version == 0)
        run(&t, tables);
    return t;
}

tiffin_status tf_transaction_end(tf_transaction *t)
{
    sqlite3_finalize(t->statement);
    t->statement = NULL;
    run(t, "COMMIT");
    close_file(t);
    tf_fork_release();
    return t->status;
}

tiffin_status tf_transaction_end_with_list(tf_transaction *t, bool parse, json_t **out)
{
    json_auto_t *list = json_array();
    while (tf_query_row(t)) {
        json_t *item = parse ? tf_query_json(t, 0) : json_string(tf_query_text(t, 0).data);
        if (t->status == TIFFIN_OK)
            t->status = tf_json_append(list, item, t->error);
    }
    TF_TRY(tf_transaction_end(t));
    *out = json_incref(list);
    return TIFFIN_OK;
}

uint64_t tf_clock_take(tf_transaction *t, uint64_t count)
{
    tf_query(t, "UPDATE clock SET next = max(next, ?2) + ?3 RETURNING next - ?3", "ii", tf_now(),
             count);
    return tf_query_row(t) ? (uint64_t)tf_query_integer(t, 0) : 0;
}

static int bind_json(sqlite3_stmt *statement, int index, const json_t *json)
{
    char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;
    return json && !text ? SQLITE_NOMEM : sqlite3_bind_text(statement, index, text, -1, free);
}

void tf_query(tf_transaction *t, const char *sql, const char *types, ...)
{
    sqlite3_finalize(t->statement);
    t->statement = NULL;
    if (is_live(t))
        check(t, sqlite3_prepare_v2(t->database, sql, -1, &t->statement, NULL));
    if (is_live(t) && sqlite3_bind_parameter_count(t->statement) > 0)
        check(t, sqlite3_bind_text(t->statement, 1, t->registry->config->project, -1, NULL));
    va_list arguments;
    va_start(arguments, types);
    for (int index = 2; *types != '\0' && is_live(t); types++, index++) {
        if (*types == 's') {
            check(t, sqlite3_bind_text(t->statement, index, va_arg(arguments, const char *), -1,
                                       NULL));
        } else if (*types == 'i') {
            check(t, sqlite3_bind_int64(t->statement, index, va_arg(arguments, int64_t)));
        } else if (*types == 'j') {
            check(t, bind_json(t->statement, index, va_arg(arguments, const json_t *)));
        } else {
            tiffin_text bytes = va_arg(arguments, tiffin_text);
            check(t, sqlite3_bind_blob64(t->statement, index, bytes.data, bytes.size, NULL));
        }
    }
    va_end(arguments);
}

bool tf_query_row(tf_transaction *t)
{
    int code = is_live(t) ? sqlite3_step(t->statement) : SQLITE_DONE;
    check(t, code);
    return code == SQLITE_ROW;
}

int64_t tf_query_integer(const tf_transaction *t, int column)
{
    return sqlite3_column_int64(t->statement, column);
}

tiffin_text tf_query_text(const tf_transaction *t, int column)
{
    const char *data = (const char *)sqlite3_column_text(t->statement, column);
    return (tiffin_text){data ? data : "",
                         data ? (size_t)sqlite3_column_bytes(t->statement, column) : 0};
}

json_t *tf_query_json(tf_transaction *t, int column)
{
    tiffin_text text = tf_query_text(t, column);
    json_t *json = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (json == NULL && t->status == TIFFIN_OK)
        t->status =
            tf_fail(t->error, TIFFIN_CORRUPT,
                    "the registry %s is damaged; restore it from a backup", t->registry->path);
    return json;
}
