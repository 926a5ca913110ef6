/* The registry's SQLite file, for the files of this folder. */
#ifndef TF_REGISTRY_DATABASE_H
#define TF_REGISTRY_DATABASE_H

#include <sqlite3.h>

#include "base/file.h"
#include "model/ledger.h"
#include "registry/registry.h"

struct tf_registry {
    const tf_config *config;
    tf_arena arena;
    const char *path, *beacon_path, *lease_folder;

    /* Holds the newest revision, or the one that is being committed. NULL until there is a file. */
    tf_beacon *_Atomic beacon;
    pthread_mutex_t mutex; /* Guards the catalog, and opening the beacon. */
    tf_catalog *catalog;
};

/* One transaction. It remembers its first failure and ignores what follows, so a function checks
 * once, in tf_transaction_end. A connection lasts no longer than its transaction, so that none is
 * ever carried across a fork. */
typedef struct {
    tf_registry *registry;
    sqlite3 *database; /* NULL when reading a registry that does not exist. */
    sqlite3_stmt *statement;
    tiffin_status status;
    tiffin_error *error;
} tf_transaction;

typedef enum {
    TF_TO_READ,
    TF_TO_WRITE,
    TF_TO_DEFINE, /* Writes, with readers shut out from the start. */
    TF_TO_FORGET, /* Writes, and leaves no copy of what it deletes. */
} tf_access;

tf_transaction tf_transaction_begin(tf_registry *registry, tf_access access, tiffin_error *error);
/* Commits unless something failed. */
tiffin_status tf_transaction_end(tf_transaction *t);

/* Ends it too, giving the first column of the statement under way as a list of strings, or of JSON.
 */
tiffin_status tf_transaction_end_with_list(tf_transaction *t, bool parse, json_t **out);

/* Takes the status of other work done within the transaction. */
void tf_transaction_check(tf_transaction *t, tiffin_status status);

/* Starts a statement, in which ?1 is the project. Each letter of `types` binds one more parameter:
 * s for a string or NULL, i for an int64_t, b for a tiffin_text, j for a json_t or NULL. */
void tf_query(tf_transaction *t, const char *sql, const char *types, ...);
/* Moves to the next row; false at the end. */
bool tf_query_row(tf_transaction *t);
#define tf_execute(t, ...) (tf_query(t, __VA_ARGS__), (void)tf_query_row(t))

int64_t tf_query_integer(const tf_transaction *t, int column);
tiffin_text tf_query_text(const tf_transaction *t, int column); /* Lent, and zero-terminated. */
json_t *tf_query_json(tf_transaction *t, int column);           /* NULL on failure. */

tiffin_status tf_registry_make_folder(const tf_registry *registry, tiffin_error *error);

/* Takes `count` arrivals from the registry's clock, and gives the first. */
uint64_t tf_clock_take(tf_transaction *t, uint64_t count);
/* The work of tf_tail_append. */
void tf_tail_add(tf_transaction *t, tf_tail_entry *entries, size_t count, uint64_t settled);
/* Tells every reader that the catalog has changed. The transaction must be TF_TO_DEFINE. */
void tf_registry_raise_revision(tf_transaction *t);
void tf_ledger_add_commit(tf_transaction *t, const char *view, tf_commit_entry *commit);

/* Waits for the lock on a file, until `task` is cancelled if there is one. */
tiffin_status tf_lease_file(const char *path, tf_task *task, tf_lease *out, tiffin_error *error);
bool tf_file_is_leased(int file);

#endif
