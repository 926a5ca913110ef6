/* Reads the vectors of random entities, one at a time, and adds up their last feature.
 *
 *     bench_read_vector tiffin REPOSITORY ENTITIES READS    through the service "narrow"
 *     bench_read_vector lmdb STORE_FILE ENTITIES READS      by mdb_get, copying the record out
 *     bench_read_vector tiffin REPOSITORY SECONDS READS START
 *
 * The last form reads entity 0 each time, at a random second after START. */
#include <lmdb.h>
#include <tiffin.h>

#include <stdlib.h>
#include <string.h>

#include "reads.h"

typedef struct {
    tiffin_lookup *lookup;
    tiffin_time start;
} service;

static double last_feature(const service *from, int64_t id, const tiffin_time *at)
{
    tiffin_value key = {.kind = TIFFIN_INT64, .integer = id};
    tiffin_column column = {"id", &key};
    const tiffin_vectors *vectors = NULL;
    tiffin_error error;
    need(tiffin_lookup_run(from->lookup, &(tiffin_rows){&column, 1, 1}, at, &vectors, &error) ==
             TIFFIN_OK,
         error.message);
    return vectors->columns[vectors->column_count - 1].values[0].real;
}

static double read_entity(void *from, int64_t id)
{
    return last_feature(from, id, NULL);
}

static double read_at_second(void *context, int64_t second)
{
    const service *from = context;
    tiffin_time at = from->start + second * 1000000000;
    return last_feature(from, 0, &at);
}

static void measure_tiffin(const char *repository, uint64_t ids, uint64_t reads, const char *start)
{
    tiffin_store *store = NULL;
    service narrow = {0};
    tiffin_error error;
    tiffin_store_options options = {.repo_path = repository};
    tiffin_selection selection = {.service = "narrow"};
    need(tiffin_store_open(&options, &store, &error) == TIFFIN_OK &&
             tiffin_lookup_new(store, &selection, &narrow.lookup, &error) == TIFFIN_OK &&
             (!start || tiffin_time_parse(start, &narrow.start, &error) == TIFFIN_OK),
         error.message);
    measure(start ? read_at_second : read_entity, &narrow, ids, reads);
    tiffin_lookup_free(narrow.lookup);
    tiffin_store_close(store);
}

/* src/online/lmdb/record.h describes the keys and records. */
typedef struct {
    MDB_txn *txn;
    MDB_dbi table;
    uint64_t key[2]; /* The keyspace, and the id in an order that memcmp keeps. */
    char record[256];
} bare_store;

static double read_by_lmdb(void *context, int64_t id)
{
    bare_store *store = context;
    store->key[1] = __builtin_bswap64((uint64_t)id ^ UINT64_C(1) << 63);
    MDB_val key = {sizeof store->key, store->key}, record = {0};
    need(mdb_txn_renew(store->txn) == 0 && mdb_get(store->txn, store->table, &key, &record) == 0 &&
             record.mv_size <= sizeof store->record,
         "a record is missing or too long");
    memcpy(store->record, record.mv_data, record.mv_size);
    mdb_txn_reset(store->txn);
    double last;
    memcpy(&last, store->record + record.mv_size - sizeof last, sizeof last);
    return last;
}

static void measure_lmdb(const char *file, uint64_t entities, uint64_t reads)
{
    bare_store store = {0};
    MDB_env *env = NULL;
    MDB_cursor *cursor = NULL;
    MDB_val key = {0}, record;
    need(mdb_env_create(&env) == 0 &&
             mdb_env_open(env, file, MDB_RDONLY | MDB_NOSUBDIR | MDB_NOTLS, 0) == 0 &&
             mdb_txn_begin(env, NULL, MDB_RDONLY, &store.txn) == 0 &&
             mdb_dbi_open(store.txn, NULL, 0, &store.table) == 0 &&
             mdb_cursor_open(store.txn, store.table, &cursor) == 0,
         "cannot open the store");
    while (key.mv_size != sizeof store.key)
        need(mdb_cursor_get(cursor, &key, &record, MDB_NEXT) == 0, "the store is empty");
    memcpy(store.key, key.mv_data, sizeof store.key);
    mdb_cursor_close(cursor);
    mdb_txn_reset(store.txn);
    measure(read_by_lmdb, &store, entities, reads);
    mdb_txn_abort(store.txn);
    mdb_env_close(env);
}

int main(int argc, char **argv)
{
    need(argc == 5 || argc == 6, "usage: bench_read_vector tiffin|lmdb PATH IDS READS [START]");
    uint64_t ids = strtoull(argv[3], NULL, 10), reads = strtoull(argv[4], NULL, 10);
    if (strcmp(argv[1], "lmdb") == 0)
        measure_lmdb(argv[2], ids, reads);
    else
        measure_tiffin(argv[2], ids, reads, argv[5]);
    return EXIT_SUCCESS;
}
