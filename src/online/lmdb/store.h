/* The embedded store. */
#ifndef TF_ONLINE_LMDB_STORE_H
#define TF_ONLINE_LMDB_STORE_H

#include <time.h>

#include "online/lmdb/file.h"
#include "online/lmdb/record.h"

enum { TF_LMDB_READERS = 256 };

/* A read transaction that is kept between reads, as renewing one takes no lock. No two share a
 * cache line. */
typedef struct {
    _Alignas(64) atomic_bool busy; /* Whoever sets it owns the other members. */
    tf_lmdb_file *file;
    MDB_txn *txn;
    time_t checked; /* When the file was last seen to be in place. */
    unsigned era;   /* The store's, at that time. */
    tf_meta meta;   /* Of the last snapshot that it read, */
    tf_tree tree;   /* and that one's tree. */
    tf_freed freed;
} tf_lmdb_reader;

typedef struct {
    tf_online base;
    tf_lmdb_settings settings;
    tf_arena arena;               /* Holds the folder's name. */
    _Atomic(tf_lmdb_file *) kept; /* Stays open between writes. */
    atomic_uint era;              /* Raised when that changes, to make the readers look again. */
    tf_lmdb_reader readers[TF_LMDB_READERS];
} tf_lmdb;

/* Takes over a reference to the current file, which may be NULL. */
void tf_lmdb_keep(tf_lmdb *store, tf_lmdb_file *file);
/* Closes the readers that are not in use, so that a file that was replaced can leave the disk. */
void tf_lmdb_drop_readers(tf_lmdb *store);
/* Gives up the file, so that its next use opens it afresh. Nothing else makes LMDB work again once
 * it has failed to write a meta page. */
void tf_lmdb_let_go(tf_lmdb *store);

/* Audits every page of a snapshot, and shows each record to `visit`, which may be NULL. Both return
 * LMDB's code. Stops early if the task is cancelled. */
typedef int (*tf_record_visit)(void *context, MDB_val stored_key, MDB_val record);
int tf_lmdb_each_record(const tf_lmdb_file *file, const tf_meta *meta, tf_task *task,
                        tf_record_visit visit, void *context);
/* The work of a snapshot's `inspect`. */
tiffin_status tf_lmdb_inspect(const tf_lmdb_settings *settings, const tf_lmdb_reader *reader,
                              const char *copy_folder, tf_task *task, uint64_t *records,
                              tiffin_error *error);

tiffin_status tf_lmdb_read(tf_online *self, const tf_read *reads, size_t read_count, size_t rows,
                           tf_arena *arena, tiffin_error *error);
tiffin_status tf_lmdb_snapshot(tf_online *self, tf_arena *arena, tf_online **out,
                               tiffin_error *error);
tiffin_status tf_lmdb_scan(tf_online *self, const tf_view *view, tf_task *task, tf_visit visit,
                           void *context, tiffin_error *error);
tiffin_status tf_lmdb_write(tf_online *self, tf_write *writes, size_t count, tiffin_error *error);
tiffin_status tf_lmdb_compact(tf_online *self, const tf_catalog *catalog, uint64_t as_of,
                              tf_task *task, uint64_t *bytes_before, uint64_t *bytes_after,
                              tiffin_error *error);

#endif
