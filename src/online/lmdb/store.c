#include "online/lmdb/store.h"

#include <stdlib.h>

#define DEFAULT_MAX_SIZE ((size_t)256 << 30)
#define LEAST_MAX_SIZE ((size_t)1000 * 1000)

void tf_lmdb_keep(tf_lmdb *store, tf_lmdb_file *file)
{
    tf_lmdb_file *before = atomic_exchange(&store->kept, file);
    if (before != file) {
        atomic_fetch_add(&store->era, 1);
        tf_lmdb_drop_readers(store);
    }
    tf_lmdb_file_release(before);
}

void tf_lmdb_let_go(tf_lmdb *store)
{
    tf_lmdb_keep(store, NULL);
    tf_lmdb_drop_readers(store);
}

static tiffin_status lmdb_identity(tf_online *self, uint64_t *out, tiffin_error *error)
{
    tf_lmdb *store = (tf_lmdb *)self;
    tf_lmdb_file *file;
    TF_TRY(tf_lmdb_file_open(&store->settings, true, &file, error));
    *out = file->identity;
    tf_lmdb_keep(store, file);
    return TIFFIN_OK;
}

static tiffin_status lmdb_clear(tf_online *self, const tf_catalog *catalog, tf_task *task,
                                tiffin_error *error)
{
    (void)catalog, (void)task;
    tf_lmdb *store = (tf_lmdb *)self;
    TF_TRY(tf_lmdb_files_remove(&store->settings, error));
    tf_lmdb_keep(store, NULL);
    return TIFFIN_OK;
}

static tiffin_status lmdb_ping(tf_online *self, tiffin_error *error)
{
    tf_lmdb *store = (tf_lmdb *)self;
    tf_lmdb_file *file;
    TF_TRY(tf_lmdb_file_open(&store->settings, false, &file, error));
    tf_lmdb_keep(store, file);
    return TIFFIN_OK;
}

static void lmdb_close(tf_online *self)
{
    tf_lmdb *store = (tf_lmdb *)self;
    tf_lmdb_drop_readers(store);
    tf_lmdb_file_release(atomic_load(&store->kept));
    tf_arena_free(&store->arena);
    free(store);
}

static tiffin_status read_settings(const tf_config *config, size_t *max_size, tiffin_error *error)
{
    /* From "path" on they are for Feast's SQLite file, and say nothing of the values in it. */
    static const char *const keys[] = {"type",
                                       "serve_expired",
                                       "max_size",
                                       "path",
                                       "vector_enabled",
                                       "similarity",
                                       "text_search_enabled",
                                       "enable_openai_compatible_store",
                                       NULL};
    if (config->online_store == NULL)
        return TIFFIN_OK;
    TF_TRY(tf_json_check_keys(config->online_store, keys, error));
    TF_TRY(tf_json_read_size(config->online_store, "max_size", max_size, error));
    if (*max_size < LEAST_MAX_SIZE)
        return tf_invalid(error, "'max_size' must be at least 1MB");
    return TIFFIN_OK;
}

tiffin_status tf_lmdb_open(const tf_config *config, tf_online **out, tiffin_error *error)
{
    static const tf_online_ops ops = {.read = tf_lmdb_read,
                                      .snapshot = tf_lmdb_snapshot,
                                      .write = tf_lmdb_write,
                                      .scan = tf_lmdb_scan,
                                      .identity = lmdb_identity,
                                      .clear = lmdb_clear,
                                      .compact = tf_lmdb_compact,
                                      .ping = lmdb_ping,
                                      .close = lmdb_close};
    size_t max_size = DEFAULT_MAX_SIZE;
    TF_TRY(read_settings(config, &max_size, error));
    if (strlen(config->state_path) + strlen(config->project) > PATH_MAX - NAME_MAX)
        return tf_invalid(error, "the path of the repository is too long");

    tf_arena arena = {0};
    const char *folder = tf_online_folder(&arena, config->state_path, config->project);
    tf_lmdb *store = folder ? aligned_alloc(_Alignof(tf_lmdb), sizeof *store) : NULL;
    if (store == NULL) {
        tf_arena_free(&arena);
        return tf_no_memory(error);
    }
    *store = (tf_lmdb){.base = {&ops}, .settings = {folder, max_size}, .arena = arena};
    *out = &store->base;
    return TIFFIN_OK;
}
