/* Reading a source in order. */
#include "offline/source_internal.h"
#include "offline/stream.h"

struct tf_source_cursor {
    tf_source *source;
    tf_source_scan scan;
    bool operands;
    const tf_relation **relations; /* For each file; NULL for an empty one. */
    size_t *files;                 /* Each place holds its own number. */
    size_t first, end; /* The files that the stream reads: neighbours of one relation. */
    tf_query_stream stream;
};

tiffin_status tf_source_cursor_open(tf_source *source, const tf_source_scan *scan,
                                    tf_source_cursor **out, tiffin_error *error)
{
    size_t count = source->files->count;
    tf_source_cursor *cursor = TF_NEW(source->arena, tf_source_cursor, 1);
    const tf_relation **relations = TF_NEW(source->arena, const tf_relation *, count);
    size_t *files = TF_NEW(source->arena, size_t, count);
    if ((*out = cursor) == NULL || relations == NULL || files == NULL)
        return tf_no_memory(error);
    *cursor = (tf_source_cursor){source, *scan, .relations = relations, .files = files};
    for (const tf_relation *relation = source->relations;
         relation < source->relations + source->relation_count; relation++) {
        for (size_t i = 0; i < relation->file_count; i++) {
            relations[relation->files[i]] = relation;
            files[relation->files[i]] = relation->files[i];
        }
    }
    return tf_source_prepare_scan(source, scan, &cursor->operands, error);
}

static tiffin_status open_next_files(tf_source_cursor *c, tiffin_error *error)
{
    const tf_relation *relation = c->relations[c->end];
    c->first = c->end;
    while (c->end < c->source->files->count && c->relations[c->end] == relation)
        c->end++;
    if (relation == NULL)
        return TIFFIN_OK;
    TF_TRY(tf_source_check_required(c->source, relation, &c->scan, c->first, error));
    tf_buffer sql = {0};
    tf_buffer_text(&sql, "SELECT ");
    tf_source_arguments(&c->scan, &sql);
    tf_buffer_text(&sql, " FROM ");
    tf_source_from(c->source, relation, c->files + c->first, c->end - c->first, c->operands, &sql);
    tiffin_status status = tf_source_narrow(c->source, relation, &c->scan, c->files + c->first,
                                            c->end - c->first, &sql, error);
    if (status == TIFFIN_OK)
        status = tf_query_stream_open(c->source->engine, tf_buffer_string(&sql), &c->stream, error);
    tf_buffer_free(&sql);
    return status;
}

tiffin_status tf_source_cursor_next(tf_source_cursor *c, tf_arena *scratch, tf_source_rows *out,
                                    tiffin_error *error)
{
    const tf_files *files = c->source->files;
    *out = (tf_source_rows){.scratch = scratch};
    while (c->stream.engine != NULL || c->end < files->count) {
        if (c->stream.engine == NULL) {
            TF_TRY(open_next_files(c, error));
            continue;
        }
        if (tf_query_stream_next(&c->stream, error) != TIFFIN_OK)
            return tf_fail_at(error, "cannot read %s",
                              c->end - c->first == 1 ? files->files[c->first].path
                                                     : c->source->definition->path);
        if (c->stream.chunk != NULL)
            break;
        tf_query_stream_close(&c->stream);
        for (size_t i = c->first; i < c->end; i++)
            TF_TRY(tf_file_check_unchanged(&files->files[i], error));
    }
    if (c->stream.chunk == NULL)
        return TIFFIN_OK;
    tf_column *columns;
    TF_TRY(tf_duck_columns(c->stream.chunk, scratch, &columns, error));
    *out = (tf_source_rows){columns + 2,
                            duck.data_chunk_get_size(c->stream.chunk),
                            c->first + (size_t) * (const int64_t *)columns[0].data,
                            columns[1].data,
                            0,
                            scratch};
    return TIFFIN_OK;
}

void tf_source_cursor_close(tf_source_cursor *cursor)
{
    if (cursor != NULL)
        tf_query_stream_close(&cursor->stream);
}
