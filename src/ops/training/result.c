/* Handing out a training set: as batches, as a file or as JSON. */
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "ops/training/training.h"

tiffin_status tiffin_training_schema(tiffin_training *training, struct ArrowSchema *out,
                                     tiffin_error *error)
{
    if (tf_schema_copy(&training->result.schema, out, error) == TIFFIN_OK)
        return TIFFIN_OK;
    TF_RELEASE(out);
    return tf_failure(error);
}

typedef struct {
    tf_batches *result;
    struct ArrowArray *out;
} fetching;

static tiffin_status fetch(void *context, tiffin_error *error)
{
    const fetching *f = context;
    return f->result->next(f->result, f->out, error);
}

tiffin_status tiffin_training_next(tiffin_training *training, struct ArrowArray *out,
                                   tiffin_error *error)
{
    fetching f = {&training->result, out};
    out->release = NULL;
    /* A batch that is ready needs no watching. */
    tiffin_status status = training->next < training->joined
                               ? fetch(&f, error)
                               : tf_task_run(&training->task, fetch, &f, error);
    if (status != TIFFIN_OK) /* The task may fail work that has given a batch. */
        TF_RELEASE(out);
    return status;
}

typedef struct {
    tiffin_training *training;
    const char *path;
    uint64_t *row_count;
} exporting;

/* `path` is absolute. */
static tiffin_status spare_source(tiffin_training *t, const tf_history *history, const char *path,
                                  tiffin_error *error)
{
    const char *source = history ? history->shape.view->source.path : NULL;
    if (source == NULL)
        return TIFFIN_OK;
    tf_arena *arena = &t->reader.arena;
    const char *real = tf_path_real(arena, path);
    if (real == NULL ||
        !(source = tf_path_join(arena, t->reader.store->config.repo_path, source)) ||
        !(source = tf_path_real(arena, source)))
        return tf_no_memory(error);
    bool is_read = tf_path_covers(source, real);
    for (size_t i = 0; i < history->files.count; i++)
        is_read |= tf_is_same_file(path, history->files.files[i].path);
    return is_read ? tf_invalid(error,
                                "%s is in the source of view '%s', which Tiffin never writes; "
                                "choose another place",
                                path, history->shape.view->name)
                   : TIFFIN_OK;
}

static tiffin_status export(void *context, tiffin_error *error)
{
    exporting *e = context;
    tiffin_training *t = e->training;
    char *whole;
    TF_TRY(tf_path_absolute(&t->reader.arena, e->path, &whole, error));
    for (size_t i = 0; i < t->history_count; i++)
        TF_TRY(spare_source(t, &t->histories[i], whole, error));
    TF_TRY(spare_source(t, t->root_history, whole, error));
    /* The note lets an erase name the file, unless that is a server's passing download. A registry
     * that cannot be written is no reason not to export. */
    if (tf_path_within(whole, t->reader.store->config.state_path) == NULL)
        tf_registry_note_export(t->reader.store->registry, whole, error);
    return tf_batches_write(&t->reader.store->config, &t->result, e->path, e->row_count, error);
}

tiffin_status tiffin_training_write(tiffin_training *training, const char *path,
                                    uint64_t *row_count, tiffin_error *error)
{
    uint64_t unwanted;
    return tf_task_run(&training->task, export,
                       &(exporting){training, path, row_count ? row_count : &unwanted}, error);
}

/* A column of a type that no feature can have shows as its Arrow format. */
static tiffin_status write_row(const struct ArrowSchema *schema, const struct ArrowArray *batch,
                               size_t row, tf_arena *arena, tf_buffer *out, tiffin_error *error)
{
    for (size_t i = 0; i < (size_t)schema->n_children; i++) {
        tf_column column;
        tiffin_value value = tf_text_value(TIFFIN_STRING, tf_text(schema->children[i]->format));
        if (tf_arrow_batch_column(schema, batch, i, arena, &column, error) == TIFFIN_OK)
            TF_TRY(tf_column_get(&column, row, arena, &value, error));
        tf_buffer_char(out, i == 0 ? '[' : ',');
        tf_value_write_json(out, &value, TF_JSON_READABLE);
    }
    tf_buffer_char(out, ']');
    return TIFFIN_OK;
}

/* A column that no feature could be is shown as text. */
static void write_dtype(const struct ArrowSchema *field, tf_arena *arena, tf_buffer *out)
{
    tf_column column;
    const tf_type *type =
        tf_arrow_column(field, NULL, arena, &column, &(tiffin_error){0}) == TIFFIN_OK
            ? tf_column_type(&column, arena)
            : tf_type_of(TIFFIN_STRING);
    const char *name = type ? tf_type_name(type, arena) : NULL;
    out->failed |= name == NULL;
    tf_json_write_string(out, tf_text(name ? name : ""));
}

tiffin_status tiffin_training_json(tiffin_training *training, size_t limit, char **json,
                                   tiffin_error *error)
{
    const struct ArrowSchema *schema = &training->result.schema;
    tf_buffer text = {0};
    tf_arena arena = {0};
    for (int64_t i = 0; i < schema->n_children; i++) {
        tf_buffer_text(&text, i == 0 ? "{\"columns\":[" : ",");
        tf_json_write_string(&text, tf_text(schema->children[i]->name));
    }
    for (int64_t i = 0; i < schema->n_children; i++) {
        tf_buffer_text(&text, i == 0 ? "],\"dtypes\":[" : ",");
        write_dtype(schema->children[i], &arena, &text);
    }
    tf_buffer_text(&text, "],\"rows\":[");
    uint64_t count = 0;
    struct ArrowArray batch;
    tiffin_status status = TIFFIN_OK;
    while (status == TIFFIN_OK &&
           (status = tiffin_training_next(training, &batch, error)) == TIFFIN_OK &&
           batch.release != NULL) {
        for (size_t row = 0;
             row < (size_t)batch.length && count + row < limit && status == TIFFIN_OK; row++) {
            tf_buffer_text(&text, count + row > 0 ? "," : "");
            tf_arena_reset(&arena);
            status = write_row(schema, &batch, row, &arena, &text, error);
        }
        count += (uint64_t)batch.length;
        batch.release(&batch);
    }
    tf_arena_free(&arena);
    tf_buffer_printf(&text, "],\"row_count\":%" PRIu64 "}", count);
    if (status == TIFFIN_OK)
        return tf_buffer_take(&text, json, error);
    tf_buffer_free(&text);
    return status;
}
