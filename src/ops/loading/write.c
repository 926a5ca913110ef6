/* Writing callers' rows to the online store, to history, or to both. */
#include "base/text.h"
#include "model/checks.h"
#include "model/table.h"
#include "offline/history.h"
#include "ops/history/late.h"
#include "ops/loading/commit.h"
#include "ops/loading/overtaken.h"
#include "ops/records/record.h"
#include "ops/sharing.h"

typedef struct {
    tf_shape shape;
    tf_checks checks;
} target;

typedef struct {
    int to;
    bool refuses_extra_columns;
    tf_buffer targets; /* Pointers, one for each view written to. */
    tf_table table;
    tf_change change;
    tf_arena arena, scratch;
    tiffin_time now;
} writing;

static tiffin_status add_view(writing *w, const tf_view *view, tiffin_error *error)
{
    target *t = TF_NEW(&w->arena, target, 1);
    TF_TRY(t ? tf_view_takes_rows(view, error) : tf_no_memory(error));
    TF_TRY(tf_shape_new(view, NULL, view->feature_count, &w->arena, &t->shape, error));
    TF_TRY(tf_checks_new(&t->shape, true, &w->arena, &t->checks, error));
    if (w->refuses_extra_columns)
        TF_TRY(tf_shape_refuse_extra(&t->shape, w->table.names, w->table.column_count, error));
    tf_buffer_add(&w->targets, (const void *)&t, sizeof(target *));
    return tf_buffer_status(&w->targets, error);
}

static bool is_served(const tf_view *view)
{
    return view->online || view->feeds_windows;
}

static tiffin_status choose_views(writing *w, const tf_catalog *catalog,
                                  const tiffin_write_options *options, tiffin_error *error)
{
    const tf_view *view;
    if (options->view != NULL) {
        TF_TRY(tf_catalog_need_view(catalog, options->view, &view, error));
        if (view->keyless && !view->feeds_windows && (w->to & TIFFIN_TO_ONLINE))
            return tf_invalid(
                error,
                "view '%s' has no primary key to serve rows by; give it one in a new version",
                view->name);
        if (!is_served(view) && w->to == TIFFIN_TO_ONLINE)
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
            (is_served(view) || w->to != TIFFIN_TO_ONLINE))
            TF_TRY(add_view(w, view, error));
    }
    if (known && w->targets.size == 0)
        return tf_invalid(error, "no view of '%s' is online; push offline", options->push_source);
    if (known)
        return TIFFIN_OK;
    tf_error_set(error, TIFFIN_NOT_FOUND, "there is no push source '%s' that a view reads",
                 options->push_source);
    tf_nearest_tell(&nearest, error);
    return TIFFIN_NOT_FOUND;
}

static tiffin_status check_rows(writing *w, const target *t, const tf_chunk *chunk, size_t first,
                                tiffin_error *error)
{
    size_t bad = tf_checks_find(&t->checks, chunk, 0, &w->scratch, error);
    for (size_t row = 0; row < bad; row++)
        if (chunk->ranks[row].event > w->now + TF_FUTURE_MAX &&
            tf_refuse_future(chunk->ranks[row].event, "check its clock and time zone", error) !=
                TIFFIN_OK)
            bad = row;
    return bad < chunk->rows ? tf_fail_at(error, "row %zu", w->table.first_row + first + bad + 1)
                             : TIFFIN_OK;
}

static tiffin_status add_chunk(writing *w, const target *t, size_t first, tiffin_error *error)
{
    const tf_view *view = t->shape.view;
    tf_chunk chunk;
    tf_arena_reset(&w->scratch);
    TF_TRY(tf_table_chunk(&w->table, &t->shape, first, &w->scratch, &chunk, error));
    TF_TRY(check_rows(w, t, &chunk, first, error));
    /* Windows are rebuilt from history, so their events always go there. */
    if (w->to == TIFFIN_TO_ONLINE && !view->feeds_windows) {
        TF_TRY(tf_chunk_arrive(&chunk, view, TF_FROM_ONLINE, (uint64_t)w->now, &w->scratch, error));
        return tf_writes_of_chunk(view, &chunk, &w->arena, &w->change.writes, error);
    }
    tf_tail_entry entry = {view->name, .pending = (w->to & TIFFIN_TO_ONLINE) && is_served(view)};
    TF_TRY(tf_tail_encode(&t->shape, &chunk, &w->scratch, &entry.rows, &entry.row_count, error));
    if (entry.row_count == 0)
        return TIFFIN_OK;
    entry.rows.data = tf_arena_copy(&w->arena, entry.rows.data, entry.rows.size);
    TF_PUSH(&w->change.entries, entry);
    w->change.replays |= entry.pending;
    return entry.rows.data ? tf_buffer_status(&w->change.entries, error) : tf_no_memory(error);
}

static tiffin_status add_table(writing *w, tiffin_error *error)
{
    do {
        TF_TRY(tf_table_next(&w->table, error));
        for (size_t i = 0; i < TF_LENGTH(&w->targets, target *); i++) {
            const target *t = TF_ITEMS(&w->targets, target *)[i];
            for (size_t first = 0; first < w->table.row_count; first += TF_TABLE_CHUNK_ROWS)
                if (add_chunk(w, t, first, error) != TIFFIN_OK)
                    return tf_fail_at(error, "writing to view '%s'", t->shape.view->name);
        }
    } while (w->table.row_count > 0);
    return TIFFIN_OK;
}

static tiffin_status prepare(writing *w, const tf_catalog *catalog,
                             const tiffin_write_options *options, tiffin_error *error)
{
    if (w->to & ~(TIFFIN_TO_ONLINE | TIFFIN_TO_OFFLINE))
        return tf_invalid(error, "'to' must be TIFFIN_TO_ONLINE, TIFFIN_TO_OFFLINE or both");
    TF_TRY(tf_table_open(options->rows, options->stream, &w->arena, &w->table, error));
    TF_TRY(choose_views(w, catalog, options, error));
    return add_table(w, error);
}

static void writing_free(writing *w)
{
    tf_buffer_free(&w->targets);
    tf_buffer_free(&w->change.entries);
    tf_buffer_free(&w->change.writes);
    tf_arena_free(&w->arena);
    tf_arena_free(&w->scratch);
}

/* `catalog` is the one that the rows were written by. */
static tiffin_status commit(tiffin_store *store, const tf_catalog *catalog, const writing *w,
                            tiffin_error *error)
{
    const tf_buffer *writes = &w->change.writes;
    TF_TRY(tf_commit(store->committer, &w->change, error));
    TF_TRY(tf_note_if_erased(store->registry, catalog, TF_ITEMS(writes, tf_write),
                             TF_LENGTH(writes, tf_write), error));
    if (w->change.replays || writes->size > 0)
        tf_mend_own_late_writes(store);
    return TIFFIN_OK;
}

static tiffin_status write_rows(tiffin_store *store, const tiffin_write_options *options,
                                bool refuses_extra_columns, tiffin_error *error)
{
    writing w = {options->to ? options->to : TIFFIN_TO_ONLINE, refuses_extra_columns,
                 .now = tf_store_now(store)};
    tf_catalog *catalog;
    /* A write that stays out of history goes on while a shared registry is down. */
    tiffin_status status = w.to == TIFFIN_TO_ONLINE
                               ? tf_registry_known_catalog(store->registry, &catalog, error)
                               : tf_registry_catalog(store->registry, &catalog, error);
    if (status == TIFFIN_OK)
        status = TF_WATCHED(prepare(&w, catalog, options, error), error);
    tf_table_close(&w.table);
    if (options->stream != NULL)
        TF_RELEASE(options->stream);
    if (status == TIFFIN_OK)
        status = commit(store, catalog, &w, error);
    writing_free(&w);
    tf_catalog_release(catalog);
    return status;
}

static tiffin_status add_compartment(writing *w, const tf_view *view, const tiffin_rows *row,
                                     tiffin_error *error)
{
    size_t before = w->change.entries.size;
    tf_buffer_clear(&w->targets);
    TF_TRY(tf_table_open(row, NULL, &w->arena, &w->table, error));
    TF_TRY(add_view(w, view, error));
    TF_TRY(add_table(w, error));
    return w->change.entries.size > before
               ? TIFFIN_OK
               : tf_invalid(error, "that key has been erased, and is kept out; use another");
}

/* The entries enter the tail in one transaction. They go online as neighbouring writes to one
 * record, which a store makes at once. */
tiffin_status tf_write_record(tiffin_store *store, const tf_view *const *views,
                              const tiffin_rows *rows, size_t count, tiffin_error *error)
{
    writing w = {TIFFIN_TO_ONLINE | TIFFIN_TO_OFFLINE, .now = tf_unique_now()};
    tiffin_status status = TIFFIN_OK;
    /* Those that go online come first, so that no other entry stands between them. */
    for (int served = 1; served >= 0; served--)
        for (size_t i = 0; status == TIFFIN_OK && i < count; i++)
            if (is_served(views[i]) == served)
                status = add_compartment(&w, views[i], &rows[i], error);
    if (status == TIFFIN_OK)
        status = commit(store, views[0]->catalog, &w, error);
    writing_free(&w);
    return status;
}

tiffin_status tiffin_write(tiffin_store *store, const tiffin_write_options *options,
                           tiffin_error *error)
{
    return write_rows(store, options, false, error);
}

tiffin_status tiffin_ingest_online(tiffin_store *store, const char *view, const char *json,
                                   tiffin_error *error)
{
    tf_arena arena = {0};
    tiffin_rows rows;
    tiffin_status status = tf_rows_from_json(json, &arena, &rows, error);
    if (status == TIFFIN_OK)
        status = write_rows(
            store, &(tiffin_write_options){view, NULL, TIFFIN_TO_ONLINE | TIFFIN_TO_OFFLINE, &rows},
            true, error);
    tf_arena_free(&arena);
    return status;
}

tiffin_status tiffin_recover(tiffin_store *store, tiffin_error *error)
{
    return tf_commit(store->committer, &(tf_change){.replays = true}, error);
}
