/* Entity rows from an Arrow stream, a query or a file. */
#include "offline/batches.h"

#include <stdlib.h>

#include "base/file.h"
#include "offline/query.h"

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
    tf_engine *engine;
    duckdb_prepared_statement statement;
    duckdb_result result;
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
    duckdb_data_chunk chunk = duck.fetch_chunk(self->result);
    out->release = NULL;
    if (chunk == NULL) {
        const char *problem = duck.result_error(&self->result);
        return problem ? tf_query_fail(self->engine, problem, error) : TIFFIN_OK;
    }
    tiffin_status status = take_failure(duck.data_chunk_to_arrow(self->options, chunk, out), error);
    duck.destroy_data_chunk(&chunk);
    return status;
}

static void close_query(tf_batches *base)
{
    query_batches *self = (query_batches *)base;
    duck.destroy_arrow_options(&self->options);
    duck.destroy_result(&self->result);
    duck.destroy_prepare(&self->statement);
    free(self);
}

static tiffin_status take_schema(query_batches *self, tiffin_error *error)
{
    size_t count = duck.column_count(&self->result);
    tf_arena arena = {0};
    duckdb_logical_type *types = TF_NEW(&arena, duckdb_logical_type, count);
    const char **names = TF_NEW(&arena, const char *, count);
    tiffin_status status = types && names ? TIFFIN_OK : tf_no_memory(error);
    for (size_t i = 0; status == TIFFIN_OK && i < count; i++) {
        types[i] = duck.column_logical_type(&self->result, i);
        names[i] = duck.column_name(&self->result, i);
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
    duckdb_connection connection;
    if ((*out = (tf_batches *)self) == NULL)
        return tf_no_memory(error);
    *self = (query_batches){{.next = next_of_query, .close = close_query}, engine};
    if (duck.connect(engine->database, &connection) != DuckDBSuccess)
        return tf_no_memory(error);
    engine->streaming = connection;
    duck.connection_get_arrow_options(connection, &self->options);
    if (duck.prepare(connection, sql, &self->statement) != DuckDBSuccess)
        return tf_duck_fail(error, duck.prepare_error(self->statement));
    if (duck.prepared_statement_type(self->statement) != DUCKDB_STATEMENT_TYPE_SELECT)
        return tf_invalid(error, "the SQL must be one SELECT statement");
    if (duck.execute_prepared_streaming(self->statement, &self->result) != DuckDBSuccess)
        return tf_query_fail(engine, duck.result_error(&self->result), error);
    return take_schema(self, error);
}

/* ---- A file ---- */

static tiffin_status select_file(tf_engine *engine, const char *path, const char *const *as_text,
                                 size_t count, tf_arena *arena, tf_buffer *sql, tiffin_error *error)
{
    tf_file_source definition = {.path = path};
    tf_files files;
    tf_source *source;
    char *here;
    TF_TRY(tf_path_absolute(arena, ".", &here, error));
    TF_TRY(tf_files_list(here, path, NULL, arena, &files, error));
    TF_TRY(tf_source_open(engine, &definition, &files, arena, &source, error));
    TF_TRY(tf_source_select(source, as_text, count, sql, error));
    return tf_buffer_string(sql) ? TIFFIN_OK : tf_no_memory(error);
}

tiffin_status tf_batches_of_file(tf_engine *engine, const char *path, const char *const *as_text,
                                 size_t count, tf_batches **out, tiffin_error *error)
{
    tf_arena arena = {0};
    tf_buffer sql = {0};
    *out = NULL;
    tiffin_status status = select_file(engine, path, as_text, count, &arena, &sql, error);
    if (status == TIFFIN_OK && tf_batches_of_sql(engine, sql.data, out, error) != TIFFIN_OK)
        status = tf_fail_at(error, "cannot read %s", path);
    tf_buffer_free(&sql);
    tf_arena_free(&arena);
    return status;
}
