/* Writing callers' rows to the online store, to history, or to both. */
#include "base/text.h"
#include "model/arrow.h"
#include "offline/history.h"
#include "ops/commit.h"
#include "ops/store.h"

enum { CHUNK_ROWS = 8192 };

typedef struct {
    int to;
    tf_buffer shapes; /* One for each view written to. */
    tf_change change;
    tf_arena arena, scratch;
    tiffin_time now;
} writing;

/* One batch of the caller's: `rows`, or else `batch`. */
typedef struct {
    const char **names;
    size_t column_count, row_count;
    size_t first_row; /* Among all that the caller gave. */
    const tiffin_rows *rows;
    const struct ArrowSchema *schema;
    const struct ArrowArray *batch;
} table;

static tiffin_status add_view(writing *w, const tf_view *view, tiffin_error *error)
{
    tf_shape shape;
    TF_TRY(tf_shape_new(view, NULL, view->feature_count, &w->arena, &shape, error));
    TF_PUSH(&w->shapes, shape);
    return tf_buffer_status(&w->shapes, error);
}

static tiffin_status choose_views(writing *w, const tf_catalog *catalog,
                                  const tiffin_write_options *options, tiffin_error *error)
{
    const tf_view *view;
    if (options->view != NULL) {
        TF_TRY(tf_catalog_need_view(catalog, options->view, &view, error));
        if (!view->online && w->to == TIFFIN_TO_ONLINE)
            return tf_invalid(error, "view '%s' is not online; set its 'online' to true",
                              view->name);
        return add_view(w, view, error);
    }
    if (options->push_source == NULL)
        return tf_invalid(error, "name a view or a push source to write to");
    tf_nearest nearest = {.wanted = options->push_source};
    bool known = false;
    for (view = catalog->views; view < catalog->views + catalog->view_count; view++) {
        if (view->push_source != NULL)
            tf_nearest_offer(&nearest, view->push_source);
        known |= tf_same(view->push_source, options->push_source);
        if (tf_same(view->push_source, options->push_source) &&
            (view->online || w->to != TIFFIN_TO_ONLINE))
            TF_TRY(add_view(w, view, error));
    }
    if (known && w->shapes.size == 0)
        return tf_invalid(error, "no view of '%s' is online; push offline", options->push_source);
    if (known)
        return TIFFIN_OK;
    tf_error_set(error, TIFFIN_NOT_FOUND, "there is no push source '%s' that a view reads",
                 options->push_source);
    tf_nearest_tell(&nearest, error);
    return TIFFIN_NOT_FOUND;
}

/* A column may have its name from before or after the source's field_mapping. */
static size_t find_column(const tf_view *view, const char *name, const table *t)
{
    size_t found = tf_column_index(name, t->names, t->column_count);
    const char *from;
    json_t *to;
    json_object_foreach (view->source.field_mapping, from, to)
        if (found == t->column_count &&
            (tf_same(from, name) || tf_same(json_string_value(to), name)))
            found = tf_column_index(tf_same(from, name) ? json_string_value(to) : from, t->names,
                                    t->column_count);
    return found;
}

static tiffin_status take_columns(writing *w, const tf_shape *shape, const table *t, size_t first,
                                  tf_column *out, tiffin_error *error)
{
    for (size_t i = 0; i < shape->count; i++) {
        const char *name = shape->fields[i].name;
        size_t at = find_column(shape->view, name, t);
        if (at < t->column_count && t->rows != NULL) {
            out[i] = tf_column_of_values(&t->rows->columns[at]);
        } else if (at < t->column_count) {
            TF_TRY(tf_arrow_batch_column(t->schema, t->batch, at, &w->scratch, &out[i], error));
        } else if (i >= shape->first_feature || !tf_shape_is_optional(shape, i)) {
            tf_error_set(error, TIFFIN_INVALID, "the rows lack the column '%s'", name);
            tf_suggest(error, name, t->names, t->column_count);
            return TIFFIN_INVALID;
        }
        out[i].offset += first;
    }
    return TIFFIN_OK;
}

static tiffin_status check_row(const writing *w, const tf_shape *shape, const tf_chunk *chunk,
                               size_t row, tiffin_error *error)
{
    for (size_t i = 0; i < shape->count && !tf_shape_is_optional(shape, i); i++)
        if (!tf_vector_has(&chunk->vectors[i], row))
            return tf_invalid(error,
                              "'%s' is null, so the row could never be read; fill it in or drop "
                              "the row",
                              shape->fields[i].name);
    if (chunk->ranks[row].event > w->now + TF_FUTURE_MAX)
        return tf_refuse_future(chunk->ranks[row].event, "check its clock and time zone", error);
    return TIFFIN_OK;
}

static tiffin_status add_chunk(writing *w, const tf_shape *shape, const table *t, size_t first,
                               tiffin_error *error)
{
    const tf_view *view = shape->view;
    size_t rows = TF_MIN(t->row_count - first, CHUNK_ROWS), row;
    tf_column *columns = TF_NEW(&w->scratch, tf_column, shape->count);
    tf_chunk chunk;
    if (columns == NULL)
        return tf_no_memory(error);
    TF_TRY(take_columns(w, shape, t, first, columns, error));
    if (tf_chunk_convert(shape, columns, NULL, rows, &w->scratch, &chunk, &row, error) != TIFFIN_OK)
        return tf_fail_at(error, "row %zu", t->first_row + first + row + 1);
    for (row = 0; row < rows; row++)
        if (check_row(w, shape, &chunk, row, error) != TIFFIN_OK)
            return tf_fail_at(error, "row %zu", t->first_row + first + row + 1);
    if (w->to == TIFFIN_TO_ONLINE) {
        tf_chunk_arrive(&chunk, view, TF_FROM_ONLINE, (uint64_t)w->now);
        return tf_writes_of_chunk(view, &chunk, &w->arena, &w->change.writes, error);
    }
    tf_tail_entry entry = {view->name, .row_count = rows,
                           .pending = (w->to & TIFFIN_TO_ONLINE) && view->online};
    TF_TRY(tf_tail_encode(shape, &chunk, &w->scratch, &entry.rows, error));
    entry.rows.data = tf_arena_copy(&w->arena, entry.rows.data, entry.rows.size);
    TF_PUSH(&w->change.entries, entry);
    w->change.replays |= entry.pending;
    return entry.rows.data ? tf_buffer_status(&w->change.entries, error) : tf_no_memory(error);
}

static tiffin_status add_table(writing *w, const table *t, tiffin_error *error)
{
    if (t->names == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < TF_LENGTH(&w->shapes, tf_shape); i++) {
        const tf_shape *shape = &TF_ITEMS(&w->shapes, tf_shape)[i];
        for (size_t first = 0; first < t->row_count; first += CHUNK_ROWS) {
            tf_arena_reset(&w->scratch);
            if (add_chunk(w, shape, t, first, error) != TIFFIN_OK)
                return tf_fail_at(error, "writing to view '%s'", shape->view->name);
        }
    }
    return TIFFIN_OK;
}

static tiffin_status add_rows(writing *w, const tiffin_rows *rows, tiffin_error *error)
{
    table t = {TF_NEW(&w->arena, const char *, rows->column_count), rows->column_count,
               rows->row_count, .rows = rows};
    for (size_t i = 0; t.names != NULL && i < rows->column_count; i++)
        t.names[i] = rows->columns[i].name;
    return add_table(w, &t, error);
}

static tiffin_status add_stream(writing *w, struct ArrowArrayStream *stream, tiffin_error *error)
{
    struct ArrowSchema schema;
    struct ArrowArray batch;
    table t = {.schema = &schema, .batch = &batch};
    tiffin_status status = tf_stream_schema(stream, &schema, error);
    if (status == TIFFIN_OK) {
        t.names = tf_arrow_names(&schema, &w->arena);
        t.column_count = (size_t)schema.n_children;
    }
    while (status == TIFFIN_OK && (status = tf_stream_next(stream, &batch, error)) == TIFFIN_OK &&
           batch.release != NULL) {
        t.first_row += t.row_count;
        t.row_count = (size_t)batch.length;
        status = add_table(w, &t, error);
        batch.release(&batch);
    }
    TF_RELEASE(&schema);
    return status;
}

static tiffin_status prepare(writing *w, const tf_catalog *catalog,
                             const tiffin_write_options *options, tiffin_error *error)
{
    if (w->to & ~(TIFFIN_TO_ONLINE | TIFFIN_TO_OFFLINE))
        return tf_invalid(error, "'to' must be TIFFIN_TO_ONLINE, TIFFIN_TO_OFFLINE or both");
    if ((options->rows == NULL) == (options->stream == NULL))
        return tf_invalid(error, "give either rows or a stream to write");
    TF_TRY(choose_views(w, catalog, options, error));
    return options->rows ? add_rows(w, options->rows, error)
                         : add_stream(w, options->stream, error);
}

tiffin_status tiffin_write(tiffin_store *store, const tiffin_write_options *options,
                           tiffin_error *error)
{
    writing w = {options->to ? options->to : TIFFIN_TO_ONLINE, .now = tf_unique_now()};
    tf_catalog *catalog;
    tiffin_status status = tf_registry_catalog(store->registry, &catalog, error);
    if (status == TIFFIN_OK)
        status = prepare(&w, catalog, options, error);
    if (options->stream != NULL)
        TF_RELEASE(options->stream);
    if (status == TIFFIN_OK)
        status = tf_commit(store->committer, &w.change, error);
    tf_buffer_free(&w.shapes);
    tf_buffer_free(&w.change.entries);
    tf_buffer_free(&w.change.writes);
    tf_arena_free(&w.arena);
    tf_arena_free(&w.scratch);
    tf_catalog_release(catalog);
    return status;
}

tiffin_status tiffin_recover(tiffin_store *store, tiffin_error *error)
{
    return tf_commit(store->committer, &(tf_change){.replays = true}, error);
}
