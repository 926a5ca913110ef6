/* Reads the vectors of random entities, one at a time, and adds up their last feature.
 *
 *     bench_read_vector tiffin REPOSITORY ENTITIES READS    through the service "narrow"
 *     bench_read_vector lmdb STORE_FILE ENTITIES READS      by mdb_get, copying the record out */
#include <lmdb.h>
#include <tiffin.h>

#include <stdlib.h>
#include <string.h>

#include "watch.h"

/* Gives the last feature of one entity. */
typedef double (*reader)(void *context, int64_t id);

static void need(bool done, const char *problem)
{
    if (!done) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static void measure(reader read, void *context, uint64_t entities, uint64_t reads)
{
    for (uint64_t id = 0; id < entities; id++) /* Maps every page. */
        read(context, (int64_t)id);
    uint64_t state = 1;
    double sum = 0;
    watch start = watch_start();
    for (uint64_t i = 0; i < reads; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        sum += read(context, (int64_t)((state >> 32) * entities >> 32));
    }
    watch_report(start, (double)reads, sum);
}

static double read_by_tiffin(void *lookup, int64_t id)
{
    tiffin_value key = {.kind = TIFFIN_INT64, .integer = id};
    tiffin_column column = {"id", &key};
    const tiffin_vectors *vectors = NULL;
    tiffin_error error;
    need(tiffin_lookup_run(lookup, &(tiffin_rows){&column, 1, 1}, NULL, &vectors, &error) ==
             TIFFIN_OK,
         error.message);
    return vectors->columns[vectors->column_count - 1].values[0].real;
}

static void measure_tiffin(const char *repository, uint64_t entities, uint64_t reads)
{
    tiffin_store *store = NULL;
    tiffin_lookup *lookup = NULL;
    tiffin_error error;
    tiffin_store_options options = {.repo_path = repository};
    tiffin_selection selection = {.service = "narrow"};
    need(tiffin_store_open(&options, &store, &error) == TIFFIN_OK &&
             tiffin_lookup_new(store, &selection, &lookup, &error) == TIFFIN_OK,
         error.message);
    measure(read_by_tiffin, lookup, entities, reads);
    tiffin_lookup_free(lookup);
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
    need(argc == 5, "usage: bench_read_vector tiffin|lmdb PATH ENTITIES READS");
    (strcmp(argv[1], "lmdb") == 0 ? measure_lmdb : measure_tiffin)(
        argv[2], strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10));
    return EXIT_SUCCESS;
}
