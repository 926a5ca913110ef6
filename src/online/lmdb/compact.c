/* Compaction copies what is still wanted into the next file. It holds the write lock throughout,
 * so writers wait and lose nothing, while readers go on with the old file. */
#include <errno.h>
#include <stdlib.h>

#include "online/lmdb/store.h"

typedef struct {
    uint64_t view_id, generation;
} version;

typedef struct {
    version *versions; /* Of the catalog's views, sorted. */
    size_t version_count;
    uint64_t as_of;
    tf_lmdb_draft draft;
    tf_buffer record;
} compaction;

static int compare_versions(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(version));
}

/* A generation after `as_of` comes from an apply that the catalog has not seen. */
static bool is_wanted(const compaction *self, const tf_head *head)
{
    version wanted = {head->view_id, head->generation};
    return head->generation > self->as_of ||
           bsearch(&wanted, self->versions, self->version_count, sizeof wanted, compare_versions);
}

static int copy_record(compaction *self, MDB_val stored_key, MDB_val value)
{
    tiffin_text key, compartments;
    if (!tf_record_split(stored_key, value, &key, &compartments))
        return MDB_CORRUPTED;
    tf_record_start(&self->record, key);
    size_t start = self->record.size;
    while (compartments.size > 0) {
        const tf_head *head = tf_record_next(&compartments);
        if (head == NULL || head->checksum != tf_head_checksum(head))
            return MDB_CORRUPTED;
        if (is_wanted(self, head))
            tf_buffer_add(&self->record, head, tf_compartment_size(head));
    }
    if (self->record.failed)
        return ENOMEM;
    if (self->record.size == start)
        return 0;
    return tf_lmdb_draft_add(&self->draft, stored_key,
                             (MDB_val){self->record.size, self->record.data});
}

/* Stops early if the task is cancelled. */
static int copy_records(compaction *self, MDB_txn *txn, MDB_dbi table, tf_task *task)
{
    MDB_stat counts = {0};
    mdb_stat(txn, table, &counts);
    tf_task_stage(task, counts.ms_entries, "Compacting the online store");
    MDB_cursor *cursor = NULL;
    MDB_val key, value;
    int code = mdb_cursor_open(txn, table, &cursor);
    while (code == 0 && !atomic_load(&task->cancelled)) {
        code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT);
        if (code == 0 && !tf_lmdb_is_label(key))
            code = copy_record(self, key, value);
        tf_task_advance(task, code == 0);
    }
    mdb_cursor_close(cursor);
    return code == MDB_NOTFOUND ? 0 : code;
}

tiffin_status tf_lmdb_compact(tf_online *self, const tf_catalog *catalog, uint64_t as_of,
                              tf_task *task, uint64_t *bytes_before, uint64_t *bytes_after,
                              tiffin_error *error)
{
    tf_lmdb *store = (tf_lmdb *)self;
    const tf_lmdb_settings *settings = &store->settings;
    *bytes_before = *bytes_after = 0;
    compaction work = {.versions = calloc(catalog->view_count + 1, sizeof(version)),
                       .version_count = catalog->view_count,
                       .as_of = as_of};
    if (work.versions == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < catalog->view_count; i++)
        work.versions[i] = (version){catalog->views[i].id, catalog->views[i].generation};
    qsort(work.versions, work.version_count, sizeof(version), compare_versions);

    tf_lmdb_file *file;
    MDB_txn *txn;
    tiffin_status status = tf_lmdb_file_lock(settings, false, &file, &txn, error);
    if (file == NULL)
        goto done;
    *bytes_before = tf_lmdb_file_size(file->env);
    int code = tf_lmdb_draft_begin(settings, file->number + 1, file->identity, &work.draft);
    if (code == 0)
        code = copy_records(&work, txn, file->table, task);
    status = code ? tf_lmdb_status(settings, code, error) : tf_task_check(task, error);
    if (status == TIFFIN_OK)
        status = tf_lmdb_draft_publish(settings, &work.draft, file->beacon, error);
    if (status == TIFFIN_OK)
        *bytes_after = tf_lmdb_file_size(work.draft.env);
    tf_lmdb_draft_end(settings, &work.draft, file->beacon);
    mdb_txn_abort(txn);
    tf_lmdb_file_release(file);
    tf_lmdb_keep(store, NULL);
    tf_lmdb_drop_readers(store);
done:
    tf_buffer_free(&work.record);
    free(work.versions);
    return status;
}
