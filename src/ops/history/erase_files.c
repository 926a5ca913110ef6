/* Looking for an erased entity in files outside history: request logs, which Tiffin rewrites, and
 * users' files, which it only names. */
#include "base/file.h"
#include "base/text.h"
#include "offline/batches.h"
#include "ops/datasets/place.h"
#include "ops/history/erase.h"
#include "ops/log.h"

typedef struct {
    const tf_erasure *erasure;
    pthread_mutex_t mutex;
    tf_buffer *rows; /* For each file, the numbers of the rows that hold it. */
} searching;

/* A value is compared as the text that it is or spells, so no type has to be known. */
static tiffin_status see_rows(void *context, const tf_source_rows *rows, tiffin_error *error)
{
    searching *s = context;
    const tf_graves *graves = &s->erasure->graves;
    for (size_t row = 0; row < rows->rows; row++) {
        tiffin_value values[TF_KEYS_MAX];
        bool held, as_given = true;
        for (size_t i = 0; i < graves->name_count; i++) {
            TF_TRY(tf_column_get(&rows->columns[i], row, rows->scratch, &values[i], error));
            if (tf_kind_is_float(values[i].kind))
                tf_value_cast(&values[i], tf_type_of(TIFFIN_INT64), (tf_style){0}, rows->scratch,
                              &values[i], error);
            as_given &= values[i].kind == TIFFIN_STRING &&
                        tf_text_equal(values[i].text, tf_text(s->erasure->keys[i]));
        }
        TF_TRY(tf_graves_hold(graves, values, &held, error));
        if (!held && !as_given)
            continue;
        pthread_mutex_lock(&s->mutex);
        TF_PUSH(&s->rows[rows->file], rows->row_numbers[row]);
        pthread_mutex_unlock(&s->mutex);
    }
    return TIFFIN_OK;
}

/* Files that lack the columns hold nothing. The caller frees each of `rows`, also on failure. */
static tiffin_status search(tf_erasure *e, const tf_file_source *definition, const tf_files *files,
                            const char *const *names, tf_buffer *rows, tiffin_error *error)
{
    searching s = {e, .rows = rows};
    tf_source *source;
    size_t columns[TF_KEYS_MAX];
    TF_TRY(tf_reader_engine(&e->reader, error));
    TF_TRY(tf_source_open(e->reader.engine, definition, files, &e->reader.arena, &source, error));
    for (size_t i = 0; i < e->graves.name_count; i++)
        if (tf_source_find(source, names[i], &columns[i], error) != TIFFIN_OK)
            return TIFFIN_OK;
    TF_TRY(tf_source_read(source, &(tf_source_scan){columns, e->graves.name_count}, see_rows, &s,
                          error));
    for (size_t i = 0; i < files->count; i++)
        TF_TRY(tf_buffer_status(&rows[i], error));
    return TIFFIN_OK;
}

static tiffin_status name_file(tf_erasure *e, const char *path, const char *kind, bool unread,
                               tiffin_error *error)
{
    for (size_t i = 0; i < json_array_size(e->still_in); i++)
        if (tf_same(tf_json_string(json_array_get(e->still_in, i), "path"), path))
            return TIFFIN_OK;
    return tf_json_append(e->still_in,
                          json_pack("{s:s,s:s,s:o*}", "path", path, "kind", kind, "unread",
                                    unread ? json_true() : NULL),
                          error);
}

/* `names` are the columns that hold the entity's keys. */
static tiffin_status name_files(tf_erasure *e, const tf_file_source *source,
                                const char *const *names, const char *kind, tiffin_error *error)
{
    tf_files files = {0};
    tf_buffer *rows = NULL;
    if (source->spark != NULL)
        return name_file(e, source->name, kind, true, error);
    tf_task_stage(&e->task, 0, "Searching %s", source->path);
    const tf_config *config = &e->reader.store->config;
    tiffin_status status =
        tf_files_list(config, source, config->repo_path, &e->reader.arena, &files, error);
    if (status == TIFFIN_OK && (rows = TF_NEW(&e->reader.arena, tf_buffer, files.count)) == NULL)
        return tf_no_memory(error);
    if (status == TIFFIN_OK)
        status = search(e, source, &files, names, rows, error);
    for (size_t i = 0; rows != NULL && i < files.count; i++) {
        if (status == TIFFIN_OK && rows[i].size > 0)
            status = name_file(e, files.files[i].path, kind, false, error);
        tf_buffer_free(&rows[i]);
    }
    /* A file that cannot be read may well hold it. */
    if (status == TIFFIN_INVALID || status == TIFFIN_IO || status == TIFFIN_UNSUPPORTED ||
        status == TIFFIN_CORRUPT || status == TIFFIN_UNAVAILABLE)
        return name_file(e, source->path, kind, true, error);
    return status == TIFFIN_NOT_FOUND ? TIFFIN_OK : status;
}

tiffin_status tf_erase_name_files(tf_erasure *e, const tf_file_source *source, const char *kind,
                                  tiffin_error *error)
{
    return name_files(e, source, e->graves.names, kind, error);
}

tiffin_status tf_erase_name_old_store(tf_erasure *e, tiffin_error *error)
{
    const tf_config *config = &e->reader.store->config;
    const char *folder = tf_online_folder(&e->reader.arena, config->state_path, config->project);
    if (folder == NULL)
        return tf_no_memory(error);
    return tf_online_is_embedded(config) || !tf_is_folder(folder)
               ? TIFFIN_OK
               : name_file(e, folder, "unused online store", true, error);
}

/* ---- Datasets ---- */

static tiffin_status name_built_file(tf_erasure *e, const tf_place *place, const json_t *manifest,
                                     const json_t *file, tiffin_error *error)
{
    tf_file_source source = {.path = tf_place_file(place, tf_json_string(file, "name"))};
    TF_TRY(source.path ? tf_erase_name_files(e, &source, "dataset", error) : tf_no_memory(error));
    size_t i;
    json_t *columns;
    json_array_foreach (json_object_get(manifest, "renamed_keys"), i, columns) {
        const char *names[TF_KEYS_MAX];
        size_t found = 0;
        while (found < e->graves.name_count &&
               (names[found] = tf_json_string(columns, e->graves.names[found])) != NULL)
            found++;
        if (found == e->graves.name_count)
            TF_TRY(name_files(e, &source, names, "dataset", error));
    }
    return TIFFIN_OK;
}

static tiffin_status name_dataset(tf_erasure *e, const char *location, tiffin_error *error)
{
    json_auto_t *manifest = NULL;
    tf_place place;
    if (tf_place_find(e->reader.store, &e->task, &e->reader.arena, location, &place, error) !=
            TIFFIN_OK ||
        tf_place_manifest(&place, &manifest, error) != TIFFIN_OK)
        return tf_erase_name_files(e, &(tf_file_source){.path = location}, "dataset", error);
    size_t i;
    json_t *file;
    json_array_foreach (json_object_get(manifest, "files"), i, file)
        TF_TRY(name_built_file(e, &place, manifest, file, error));
    file = json_object_get(manifest, "labels");
    return file ? name_built_file(e, &place, manifest, file, error) : TIFFIN_OK;
}

tiffin_status tf_erase_name_datasets(tf_erasure *e, tiffin_error *error)
{
    const char *name;
    json_t *dataset;
    json_object_foreach (tf_objects_of(e->catalog->objects, TF_DATASETS), name, dataset)
        TF_TRY(name_dataset(e, tf_json_string(dataset, "location"), error));
    return TIFFIN_OK;
}

/* ---- Logs ---- */

static tiffin_status erase_from_log(tf_erasure *e, const tf_config *config, const tf_file *file,
                                    const char *const *names, tiffin_error *error)
{
    tf_buffer rows = {0};
    tiffin_status status =
        search(e, &(tf_file_source){.path = file->path}, &(tf_files){file, 1}, names, &rows, error);
    size_t count = TF_LENGTH(&rows, int64_t);
    tf_batches *rest = NULL;
    uint64_t left;
    if (status == TIFFIN_OK && count > 0)
        status = tf_batches_of_parquet_without(e->reader.engine, *file, TF_ITEMS(&rows, int64_t),
                                               count, &rest, error);
    if (status == TIFFIN_OK && count > 0)
        status = tf_batches_write(config, rest, file->path, &left, error);
    e->log_rows += count;
    tf_batches_close(rest);
    tf_buffer_free(&rows);
    return status;
}

/* `names` are the columns under which the service was given the entity's keys. */
static tiffin_status erase_from_folder(tf_erasure *e, json_t *logging, const char *const *names,
                                       tiffin_error *error)
{
    tf_arena *arena = &e->reader.arena;
    tf_log_folder folder;
    tf_files files;
    TF_TRY(tf_log_folder_of(&e->reader.store->config, logging, arena, &folder, error));
    tiffin_status status = tf_files_list(folder.config, &(tf_file_source){.path = TF_LOG_FILES},
                                         folder.path, arena, &files, error);
    for (size_t i = 0; status == TIFFIN_OK && i < files.count; i++)
        status = erase_from_log(e, folder.config, &files.files[i], names, error);
    return status == TIFFIN_NOT_FOUND ? TIFFIN_OK : status;
}

static tiffin_status erase_mapped_keys(tf_erasure *e, const tf_plan *plan, json_t *logging,
                                       tiffin_error *error)
{
    for (const tf_join *join = plan->joins; join < plan->joins + plan->join_count; join++) {
        const char *names[TF_KEYS_MAX];
        size_t found = 0, mapped = 0;
        for (size_t i = 0; i < join->view->key_count; i++) {
            size_t at =
                tf_column_index(join->view->keys[i].name, e->graves.names, e->graves.name_count);
            if (at == e->graves.name_count)
                continue;
            names[at] = plan->cells[join->key_cells[i]].name;
            found++;
            mapped += !tf_same(names[at], join->view->keys[i].name);
        }
        if (found == e->graves.name_count && mapped > 0)
            TF_TRY(erase_from_folder(e, logging, names, error));
    }
    return TIFFIN_OK;
}

tiffin_status tf_erase_from_logs(tf_erasure *e, tiffin_error *error)
{
    tiffin_store *store = e->reader.store;
    json_auto_t *folders = NULL;
    const char *name;
    json_t *entry;
    size_t i;
    tf_task_stage(&e->task, 0, "Erasing from the request logs");
    TF_TRY(tf_log_flush(store->log, error));
    TF_TRY(tf_registry_log_folders(store->registry, &folders, error));
    json_array_foreach (folders, i, entry) {
        json_auto_t *logging = NULL;
        TF_TRY(tf_json_parse(tf_text(json_string_value(entry)), &logging, error));
        TF_TRY(erase_from_folder(e, logging, e->graves.names, error));
    }
    json_object_foreach (tf_objects_of(e->catalog->objects, TF_SERVICES), name, entry) {
        json_t *logging = json_object_get(entry, "logging");
        tf_plan *plan;
        if (logging == NULL)
            continue;
        TF_TRY(tf_plan_of_service(e->catalog, entry, true, &plan, error));
        tiffin_status status = erase_mapped_keys(e, plan, logging, error);
        tf_plan_free(plan);
        TF_TRY(status);
    }
    return TIFFIN_OK;
}
