#include <inttypes.h>

#include "base/text.h"
#include "model/schema.h"
#include "offline/segment.h"
#include "offline/stream.h"

enum { FILE_INDEX, ROW_NUMBER, SEQUENCE, DELIVERY, FIRST_FIELD };

/* ---- Finding a view's columns in segments that may be from before it changed ---- */

static bool carries_over(const tf_type *from, const tf_type *to, tf_arena *arena)
{
    if (tf_type_has_map(from) || tf_type_has_map(to))
        return tf_same(tf_type_name(from, arena), tf_type_name(to, arena));
    return tf_type_carries_over(from, to);
}

/* A field goes by its name, in any letter case. Failing that, a time goes by its role. */
static const char *find_column(const tf_shape *shape, size_t index, const tf_shape *stored,
                               tf_arena *arena)
{
    const tf_field *field = &shape->fields[index];
    const char *role = tf_shape_role(shape, index), *found = NULL;
    for (size_t i = 0; i < stored->count; i++) {
        const char *stored_role = tf_shape_role(stored, i);
        if (tf_text_is(tf_text(stored->fields[i].name), field->name) &&
            carries_over(stored->fields[i].type, field->type, arena)) {
            found =
                stored_role ? stored_role : tf_segment_column_name(stored->fields[i].name, arena);
            if (tf_same(role, stored_role))
                return found;
        } else if (found == NULL && role != NULL && tf_same(role, stored_role)) {
            found = role;
        }
    }
    return found;
}

static tiffin_status add_columns(const tf_shape *shape, const char *layout, tf_buffer *sql,
                                 tiffin_error *error)
{
    tf_arena arena = {0};
    tf_shape stored;
    tiffin_status status = tf_segment_shape(layout, &arena, &stored, error);
    for (size_t i = 0; status == TIFFIN_OK && i < shape->count; i++) {
        const char *column = find_column(shape, i, &stored, &arena);
        tf_buffer_text(sql, column ? ", " : ", NULL");
        if (column != NULL)
            tf_sql_name(sql, column);
        /* Or a union of an integer with a Float32 would be a Float32. */
        if (column != NULL && shape->fields[i].type->kind == TIFFIN_FLOAT64)
            tf_buffer_text(sql, "::DOUBLE");
    }
    tf_arena_free(&arena);
    return status;
}

static void add_file(const tf_shelf *shelf, const tf_segment *segment, bool first, tf_buffer *sql)
{
    tf_arena arena = {0};
    const char *path = tf_shelf_path(shelf, segment->name, &arena);
    sql->failed |= path == NULL;
    tf_buffer_text(sql, first ? "read_parquet([" : ", ");
    tf_sql_path(sql, path ? path : "");
    tf_arena_free(&arena);
}

#define FIRST_COLUMNS "file_index::BIGINT, file_row_number, \":sequence\", \":delivery\""
#define END_OF_FILES "], hive_partitioning=false)"

/* ---- Chunks ---- */

static tiffin_status convert(const tf_shape *shape, const tf_column *columns, size_t rows,
                             tf_arena *scratch, tf_chunk *out, tiffin_error *error)
{
    tf_shape stored = *shape;
    size_t bad_row;
    if ((stored.fields = TF_UNSET(scratch, tf_field, shape->count)) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < shape->count; i++) {
        stored.fields[i] = shape->fields[i];
        if (tf_type_has_map(shape->fields[i].type))
            stored.fields[i].type = tf_type_of(TIFFIN_BYTES);
    }
    TF_TRY(tf_chunk_convert(&stored, columns, NULL, rows, scratch, out, &bad_row, error));
    for (size_t i = 0; i < shape->count; i++)
        ((tf_vector *)out->vectors)[i].kind = shape->fields[i].type->kind;
    return TIFFIN_OK;
}

static tiffin_status make_chunk(const tf_shape *shape, const tf_segment *segment,
                                const tf_column *columns, size_t rows, tf_arena *scratch,
                                tf_chunk *out, tiffin_error *error)
{
    if (convert(shape, columns + FIRST_FIELD, rows, scratch, out, error) != TIFFIN_OK)
        return tf_fail_at(error, "the history file %s", segment->name);
    const uint64_t *sequences = columns[SEQUENCE].data, *stored = columns[DELIVERY].data;
    uint64_t *deliveries = TF_UNSET(scratch, uint64_t, rows);
    if ((out->deliveries = deliveries) == NULL)
        return tf_no_memory(error);
    out->origin = TF_FROM_PUSH;
    out->row_numbers = columns[ROW_NUMBER].data;
    for (size_t row = 0; row < rows; row++) {
        deliveries[row] = segment->offset + stored[row];
        out->ranks[row].sequence = segment->offset + sequences[row];
    }
    for (size_t row = 0; shape->view->timestamp_field == NULL && row < rows; row++)
        out->ranks[row].event = (tiffin_time)deliveries[row];
    return TIFFIN_OK;
}

/* ---- On all threads ---- */

typedef struct {
    const tf_shelf *shelf;
    const tf_segment *segments;
    size_t *files; /* Those of the query under way, as places in `segments`. */
    tf_chunk_sink sink;
    void *context;
} scanning;

static tiffin_status pass_rows(void *context, size_t worker, const tf_column *columns, size_t rows,
                               tf_arena *scratch, tiffin_error *error)
{
    const scanning *s = context;
    size_t file = s->files[*(const int64_t *)columns[FILE_INDEX].data];
    tf_chunk chunk;
    TF_TRY(make_chunk(s->shelf->shape, &s->segments[file], columns, rows, scratch, &chunk, error));
    chunk.file = file;
    return s->sink(s->context, &chunk, worker, scratch, error);
}

/* Reads segment `first`, and with it each later one of its layout that is still `left`. */
static tiffin_status scan_like(scanning *s, size_t first, size_t count, bool *left,
                               const char *where, tiffin_error *error)
{
    tf_buffer arguments = {0}, from = {0};
    const char *layout = s->segments[first].layout;
    for (size_t i = first, taken = 0; i < count; i++) {
        if (!left[i] || !tf_same(s->segments[i].layout, layout))
            continue;
        left[i] = false;
        add_file(s->shelf, &s->segments[i], taken == 0, &from);
        s->files[taken++] = i;
    }
    tf_buffer_printf(&from, END_OF_FILES "%s%s", where ? " WHERE " : "", where ? where : "");
    tf_buffer_text(&arguments, FIRST_COLUMNS);
    tiffin_status status = add_columns(s->shelf->shape, layout, &arguments, error);
    if (status == TIFFIN_OK)
        return tf_query_scan(s->shelf->engine, &arguments, &from, pass_rows, s, error);
    tf_buffer_free(&arguments);
    tf_buffer_free(&from);
    return status;
}

tiffin_status tf_segments_scan(const tf_shelf *shelf, const tf_segment *segments, size_t count,
                               const bool *chosen, const char *where, tf_chunk_sink sink,
                               void *context, tiffin_error *error)
{
    tf_arena arena = {0};
    scanning s = {shelf, segments, TF_NEW(&arena, size_t, count), sink, context};
    bool *left = TF_NEW(&arena, bool, count);
    tiffin_status status = s.files && left ? TIFFIN_OK : tf_no_memory(error);
    for (size_t i = 0; status == TIFFIN_OK && i < count; i++)
        left[i] = chosen == NULL || chosen[i];
    for (size_t i = 0; status == TIFFIN_OK && i < count; i++)
        if (left[i])
            status = scan_like(&s, i, count, left, where, error);
    tf_arena_free(&arena);
    return status;
}

/* ---- In order ---- */

typedef struct {
    tf_cursor base;
    const tf_shelf *shelf;
    const tf_stretch *stretches;
    size_t count, next;
    tf_query_stream stream; /* Of the stretch before the next, and those it is woven with. */
    tf_segment segment;     /* Its offset is what the stream's sequences still lack. */
} stretch_cursor;

static tiffin_status add_stretch(const tf_shelf *shelf, const tf_stretch *stretch, bool weaving,
                                 tf_buffer *sql, tiffin_error *error)
{
    uint64_t offset = stretch->segment->offset;
    if (weaving)
        tf_buffer_printf(sql,
                         "SELECT 0::BIGINT, file_row_number, (\":sequence\" + %" PRIu64
                         ")::BIGINT, (\":delivery\" + %" PRIu64 ")::BIGINT",
                         offset, offset);
    else
        tf_buffer_text(sql, "SELECT " FIRST_COLUMNS);
    TF_TRY(add_columns(shelf->shape, stretch->segment->layout, sql, error));
    tf_buffer_text(sql, " FROM ");
    add_file(shelf, stretch->segment, true, sql);
    tf_buffer_printf(
        sql, END_OF_FILES " WHERE file_row_number >= %" PRIu64 " AND file_row_number < %" PRIu64,
        stretch->first_row, stretch->first_row + stretch->row_count);
    return TIFFIN_OK;
}

static bool next_is_woven(const stretch_cursor *c)
{
    return c->next < c->count && c->stretches[c->next].woven;
}

static tiffin_status open_next(stretch_cursor *c, tiffin_error *error)
{
    tf_buffer sql = {0};
    const tf_stretch *first = &c->stretches[c->next++];
    bool weaving = next_is_woven(c);
    c->segment = *first->segment;
    tiffin_status status = add_stretch(c->shelf, first, weaving, &sql, error);
    while (status == TIFFIN_OK && next_is_woven(c)) {
        tf_buffer_text(&sql, " UNION ALL ");
        status = add_stretch(c->shelf, &c->stretches[c->next++], true, &sql, error);
    }
    if (weaving) {
        tf_buffer_printf(&sql, " ORDER BY %d", SEQUENCE + 1);
        c->segment.offset = 0;
    }
    if (status == TIFFIN_OK)
        status = tf_query_stream_open(c->shelf->engine, tf_buffer_string(&sql), &c->stream, error);
    tf_buffer_free(&sql);
    return status;
}

static tiffin_status next_of_stretches(tf_cursor *base, tf_arena *scratch, tf_chunk *out,
                                       tiffin_error *error)
{
    stretch_cursor *c = (stretch_cursor *)base;
    *out = (tf_chunk){0};
    do {
        if (c->stream.engine == NULL && c->next == c->count)
            return TIFFIN_OK;
        if (c->stream.engine == NULL)
            TF_TRY(open_next(c, error));
        TF_TRY(tf_query_stream_next(&c->stream, error));
        if (c->stream.chunk == NULL)
            tf_query_stream_close(&c->stream);
    } while (c->stream.chunk == NULL);
    tf_column *columns;
    TF_TRY(tf_duck_columns(c->stream.chunk, scratch, &columns, error));
    TF_TRY(make_chunk(c->shelf->shape, &c->segment, columns,
                      duck.data_chunk_get_size(c->stream.chunk), scratch, out, error));
    out->file = c->next - 1;
    return TIFFIN_OK;
}

static void close_stretches(tf_cursor *base)
{
    tf_query_stream_close(&((stretch_cursor *)base)->stream);
}

tiffin_status tf_segments_cursor(const tf_shelf *shelf, const tf_stretch *stretches, size_t count,
                                 tf_arena *arena, tf_cursor **out, tiffin_error *error)
{
    stretch_cursor *cursor = TF_NEW(arena, stretch_cursor, 1);
    if ((*out = (tf_cursor *)cursor) == NULL)
        return tf_no_memory(error);
    *cursor = (stretch_cursor){{next_of_stretches, close_stretches}, shelf, stretches, count};
    return TIFFIN_OK;
}
