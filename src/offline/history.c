#include "offline/history.h"

#include <inttypes.h>

#include "base/text.h"

/* Sequences, from the lowest: backdated pushes, counting down; a source's rows, by file and row;
 * arrivals. */
#define FIRST_SOURCE_ROW (TF_FIRST_ARRIVAL / 2)
enum { ROW_BITS = 39 };
_Static_assert(TF_FILES_MAX < FIRST_SOURCE_ROW >> ROW_BITS, "source rows must rank below arrivals");

tiffin_status tf_history_open(const tf_config *config, tf_registry *registry, const tf_shape *shape,
                              tf_arena *arena, tf_history *out, tiffin_error *error)
{
    const tf_file_source *source = &shape->view->source;
    *out = (tf_history){.registry = registry, .shape = *shape, .arena = arena};
    TF_TRY(
        tf_files_list(config->repo_path, source->path, source->format, arena, &out->files, error));
    return tf_tail_end(registry, &out->tail_end, error);
}

tiffin_status tf_history_prepare(tf_history *history, tf_engine *engine, tiffin_error *error)
{
    const tf_shape *shape = &history->shape;
    history->engine = engine;
    history->columns = TF_NEW(history->arena, size_t, shape->count);
    history->styles = TF_NEW(history->arena, tf_style, shape->count);
    if (history->columns == NULL || history->styles == NULL)
        return tf_no_memory(error);
    TF_TRY(tf_source_open(engine, &shape->view->source, &history->files, history->arena,
                          &history->source, error));
    for (size_t i = 0; i < shape->count; i++)
        TF_TRY(tf_source_find(history->source, shape->fields[i].name, &history->columns[i], error));
    return tf_source_styles(history->source, history->columns, shape->fields, shape->count,
                            history->styles, error);
}

/* ---- The tail ---- */

/* Times go by their role, under names that no field can have. */
static const char *stored_name(const tf_shape *shape, size_t field)
{
    if (field < shape->view->key_count || field >= shape->first_feature)
        return shape->fields[field].name;
    return tf_shape_is_optional(shape, field) ? ":created" : ":event";
}

tiffin_status tf_tail_encode(const tf_shape *shape, const tf_chunk *chunk, tf_arena *arena,
                             tiffin_text *out, tiffin_error *error)
{
    tiffin_column *columns = TF_NEW(arena, tiffin_column, shape->count);
    tiffin_value *values = TF_UNSET(arena, tiffin_value, shape->count * chunk->rows);
    if (columns == NULL || values == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < shape->count; i++) {
        columns[i] = (tiffin_column){stored_name(shape, i), values};
        for (size_t row = 0; row < chunk->rows; row++)
            TF_TRY(tf_vector_get(&chunk->vectors[i], row, arena, values++, error));
    }
    tf_buffer bytes = {0};
    tf_wire_put_rows(&bytes, &(tiffin_rows){columns, shape->count, chunk->rows});
    out->size = bytes.size;
    out->data = tf_buffer_to_arena(&bytes, arena);
    return out->data ? TIFFIN_OK : tf_no_memory(error);
}

tiffin_status tf_tail_decode(const tf_shape *shape, const tf_tail_entry *entry, tf_arena *arena,
                             tf_chunk *out, tiffin_error *error)
{
    tiffin_text bytes = entry->rows;
    tiffin_rows rows;
    TF_TRY(tf_wire_get_rows(&bytes, arena, &rows, error));
    tf_column *columns = TF_NEW(arena, tf_column, shape->count);
    if (columns == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < shape->count; i++)
        for (size_t j = 0; j < rows.column_count; j++)
            if (strcmp(rows.columns[j].name, stored_name(shape, i)) == 0)
                columns[i] = tf_column_of_values(&rows.columns[j]);
    size_t bad_row;
    char when[TF_TIME_TEXT_SIZE];
    if (tf_chunk_convert(shape, columns, NULL, rows.row_count, arena, out, &bad_row, error) !=
        TIFFIN_OK) {
        tf_time_format((tiffin_time)entry->arrival, when);
        return tf_fail_at(error, "row %zu of the push at %s", bad_row + 1, when);
    }
    tf_chunk_arrive(out, shape->view, TF_FROM_PUSH, entry->arrival);
    return TIFFIN_OK;
}

/* ---- Scanning ---- */

typedef struct {
    tf_history *history;
    tf_history_part part;
    tf_chunk_sink sink;
    void *context;
    uint64_t backdated; /* How many rows so far. */
} scanning;

static tiffin_status pass_entry(scanning *s, const tf_tail_entry *entry, tf_arena *scratch,
                                tiffin_error *error)
{
    tf_chunk chunk;
    TF_TRY(tf_tail_decode(&s->history->shape, entry, scratch, &chunk, error));
    tf_task_advance(tf_engine_task(s->history->engine), chunk.rows);
    TF_TRY(s->sink(s->context, &chunk, 0, scratch, error));
    if (!s->part.backdate || s->history->shape.view->timestamp_field != NULL)
        return TIFFIN_OK;
    /* Rows of one push arrive together, so among them the last still wins. */
    s->backdated += chunk.rows;
    for (size_t row = 0; row < chunk.rows; row++)
        chunk.ranks[row] =
            (tf_rank){TF_ALWAYS, TIFFIN_NO_TIME, FIRST_SOURCE_ROW - s->backdated + row};
    return s->sink(s->context, &chunk, 0, scratch, error);
}

static tiffin_status scan_tail(scanning *s, tf_arena *page, tf_arena *scratch, tiffin_error *error)
{
    const tf_history *history = s->history;
    for (uint64_t after = s->part.tail_after; after < history->tail_end;) {
        tf_tail_entry *entries;
        size_t count;
        tf_arena_reset(page);
        TF_TRY(tf_task_check(tf_engine_task(history->engine), error));
        TF_TRY(tf_tail_of_view(history->registry, history->shape.view->name, after, page, &entries,
                               &count, error));
        for (size_t i = 0; i < count && entries[i].arrival <= history->tail_end; i++) {
            tf_arena_reset(scratch);
            TF_TRY(pass_entry(s, &entries[i], scratch, error));
        }
        after = count > 0 ? entries[count - 1].arrival : history->tail_end;
    }
    return TIFFIN_OK;
}

static tiffin_status pass_source_rows(void *context, const tf_source_rows *rows,
                                      tiffin_error *error)
{
    const scanning *s = context;
    const tf_history *history = s->history;
    tf_chunk chunk;
    size_t bad_row;
    if (tf_chunk_convert(&history->shape, rows->columns, history->styles, rows->rows, rows->scratch,
                         &chunk, &bad_row, error) != TIFFIN_OK)
        return tf_fail_at(error, "%s, row %" PRId64, history->files.files[rows->file].path,
                          rows->row_numbers[bad_row] + 1);
    chunk.origin = TF_FROM_SOURCE;
    chunk.file = rows->file;
    uint64_t first = FIRST_SOURCE_ROW + ((uint64_t)rows->file << ROW_BITS);
    for (size_t row = 0; row < chunk.rows; row++)
        chunk.ranks[row].sequence = first + (uint64_t)rows->row_numbers[row];
    tf_task_advance(tf_engine_task(history->engine), chunk.rows);
    return s->sink(s->context, &chunk, rows->worker, rows->scratch, error);
}

tiffin_status tf_history_scan(tf_history *history, tf_history_part part, tf_chunk_sink sink,
                              void *context, tiffin_error *error)
{
    const tf_view *view = history->shape.view;
    scanning s = {history, part, sink, context};
    tf_source_scan scan = {history->columns, history->shape.count,
                           view->key_count + (view->timestamp_field != NULL), part.files};
    tf_task_stage(tf_engine_task(history->engine), 0, "Reading %s", view->name);
    TF_TRY(tf_source_read(history->source, &scan, pass_source_rows, &s, error));
    tf_arena page = {0}, scratch = {0};
    tiffin_status status = scan_tail(&s, &page, &scratch, error);
    tf_arena_free(&page);
    tf_arena_free(&scratch);
    return status;
}
