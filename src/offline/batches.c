/* Entity rows from an Arrow stream, a query or a file. */
#include "offline/batches.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "offline/sources/stand_in.h"
#include "offline/sql/stream.h"

void tf_batches_close(tf_batches *batches)
{
    if (batches == NULL)
        return;
    TF_RELEASE(&batches->schema);
    batches->close(batches);
}

/* ---- A stream ---- */

typedef struct {
    tf_batches base;
    struct ArrowArrayStream stream;
} stream_batches;

static tiffin_status next_of_stream(tf_batches *self, struct ArrowArray *out, tiffin_error *error)
{
    return tf_stream_next(&((stream_batches *)self)->stream, out, error);
}

static void close_stream(tf_batches *self)
{
    TF_RELEASE(&((stream_batches *)self)->stream);
    free(self);
}

tiffin_status tf_batches_of_stream(struct ArrowArrayStream *stream, tf_batches **out,
                                   tiffin_error *error)
{
    stream_batches *self = malloc(sizeof *self);
    if ((*out = (tf_batches *)self) == NULL)
        return tf_no_memory(error);
    *self = (stream_batches){{.next = next_of_stream, .close = close_stream}, *stream};
    stream->release = NULL;
    return tf_stream_schema(&self->stream, &self->base.schema, error);
}

/* ---- A query ---- */

typedef struct {
    tf_batches base;
    tf_query_stream stream;
    duckdb_arrow_options options;
} query_batches;

static tiffin_status take_failure(duckdb_error_data data, tiffin_error *error)
{
    tiffin_status status = data && duck.error_data_has_error(data)
                               ? tf_duck_fail(error, duck.error_data_message(data))
                               : TIFFIN_OK;
    duck.destroy_error_data(&data);
    return status;
}

static tiffin_status next_of_query(tf_batches *base, struct ArrowArray *out, tiffin_error *error)
{
    query_batches *self = (query_batches *)base;
    out->release = NULL;
    TF_TRY(tf_query_stream_next(&self->stream, error));
    duckdb_data_chunk chunk = self->stream.chunk;
    return chunk ? take_failure(duck.data_chunk_to_arrow(self->options, chunk, out), error)
                 : TIFFIN_OK;
}

static void close_query(tf_batches *base)
{
    query_batches *self = (query_batches *)base;
    duck.destroy_arrow_options(&self->options);
    tf_query_stream_close(&self->stream);
    free(self);
}

static tiffin_status take_schema(query_batches *self, tiffin_error *error)
{
    size_t count = duck.column_count(&self->stream.result);
    tf_arena arena = {0};
    duckdb_logical_type *types = TF_NEW(&arena, duckdb_logical_type, count);
    const char **names = TF_NEW(&arena, const char *, count);
    tiffin_status status = types && names ? TIFFIN_OK : tf_no_memory(error);
    for (size_t i = 0; status == TIFFIN_OK && i < count; i++) {
        types[i] = duck.column_logical_type(&self->stream.result, i);
        names[i] = duck.column_name(&self->stream.result, i);
    }
    if (status == TIFFIN_OK)
        status = take_failure(
            duck.to_arrow_schema(self->options, types, names, count, &self->base.schema), error);
    for (size_t i = 0; types != NULL && i < count; i++)
        duck.destroy_logical_type(&types[i]);
    tf_arena_free(&arena);
    return status;
}

tiffin_status tf_batches_of_sql(tf_engine *engine, const char *sql, tf_batches **out,
                                tiffin_error *error)
{
    query_batches *self = calloc(1, sizeof *self);
    if ((*out = (tf_batches *)self) == NULL)
        return tf_no_memory(error);
    self->base = (tf_batches){.next = next_of_query, .close = close_query};
    TF_TRY(tf_query_stream_open(engine, sql, &self->stream, error));
    duck.connection_get_arrow_options(engine->streaming, &self->options);
    return take_schema(self, error);
}

/* ---- A file ---- */

static tiffin_status open_files(tf_engine *engine, const char *path, const tf_files *files,
                                const char *const *as_text, size_t count, tf_batches **out,
                                tiffin_error *error)
{
    tf_file_source definition = {.path = path};
    tf_arena arena = {0};
    tf_buffer sql = {0};
    tf_source *source;
    *out = NULL;
    tiffin_status status = tf_source_open(engine, &definition, files, &arena, &source, error);
    if (status == TIFFIN_OK)
        status = tf_source_select(source, as_text, count, &sql, error);
    if (status == TIFFIN_OK &&
        tf_batches_of_sql(engine, tf_buffer_string(&sql), out, error) != TIFFIN_OK)
        status = tf_fail_at(error, "cannot read %s", path);
    tf_buffer_free(&sql);
    tf_arena_free(&arena);
    return status;
}

tiffin_status tf_batches_of_file(tf_engine *engine, const char *path, const char *const *as_text,
                                 size_t count, tf_batches **out, tiffin_error *error)
{
    tf_arena arena = {0};
    tf_files files;
    char *here;
    *out = NULL;
    tiffin_status status = tf_path_absolute(&arena, ".", &here, error);
    if (status == TIFFIN_OK)
        status = tf_files_list(engine->config, &(tf_file_source){.path = path}, here, &arena,
                               &files, error);
    if (status == TIFFIN_OK)
        status = open_files(engine, path, &files, as_text, count, out, error);
    tf_arena_free(&arena);
    return status;
}

tiffin_status tf_batches_of_listed_file(tf_engine *engine, const tf_file *file, tf_batches **out,
                                        tiffin_error *error)
{
    return open_files(engine, file->path, &(tf_files){file, 1}, NULL, 0, out, error);
}

tiffin_status tf_batches_of_parquet_without(tf_engine *engine, tf_file file, const int64_t *rows,
                                            size_t count, tf_batches **out, tiffin_error *error)
{
    tf_buffer sql = {0};
    tf_arena arena = {0};
    *out = NULL;
    tiffin_status status = tf_stand_ins_make(engine, &file, 1, &arena, error);
    if (status == TIFFIN_OK)
        status = tf_stand_ins_fill_whole(engine, &file, 1, error);
    tf_buffer_text(&sql, "FROM read_parquet(");
    tf_sql_path(&sql, tf_file_on_disk(&file));
    tf_buffer_text(&sql, ", hive_partitioning=false) WHERE file_row_number NOT IN (-1");
    for (size_t i = 0; i < count; i++)
        tf_buffer_printf(&sql, ", %" PRId64, rows[i]);
    tf_buffer_char(&sql, ')');
    if (status == TIFFIN_OK)
        status = tf_batches_of_sql(engine, tf_buffer_string(&sql), out, error);
    tf_buffer_free(&sql);
    tf_arena_free(&arena);
    return status;
}
