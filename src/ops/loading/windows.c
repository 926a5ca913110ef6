#include "ops/loading/windows.h"

#include "base/text.h"
#include "model/checks.h"
#include "online/windows/parts.h"
#include "ops/stages/verbs.h"

/* The state's name is that of the lease by which its writers take turns. */
static tiffin_status take_turn(tf_registry *registry, const tf_view *view, tf_task *task,
                               tf_lease *out, tiffin_error *error)
{
    return tf_lease_take(registry, view->windows->state.name, task, out, error);
}

/* ---- Pushes ---- */

static tiffin_status gather(const tf_catalog *catalog, const tf_view *view,
                            const tf_tail_entry *entries, size_t count, tf_events *events,
                            tf_arena *scratch, tiffin_error *error)
{
    const tf_view *target = tf_catalog_view(catalog, view->history);
    for (size_t i = 0; target != NULL && tf_view_feeds(target, view) && i < count; i++) {
        tf_shape shape;
        tf_chunk chunk;
        if (!tf_same(entries[i].view, target->name))
            continue;
        tf_arena_reset(scratch);
        TF_TRY(tf_shape_new(view, NULL, view->feature_count, scratch, &shape, error));
        /* An entry whose view has since changed so that it no longer fits stays history only. */
        tiffin_status status = tf_tail_decode(&shape, &entries[i], scratch, &chunk, error);
        if (status == TIFFIN_INVALID)
            continue;
        TF_TRY(status);
        TF_TRY(tf_events_add(events, &shape, &chunk, INT64_MIN, INT64_MAX, scratch, error));
    }
    return TIFFIN_OK;
}

/* The arrival of the first row that the view owns, or TF_FOREVER. */
static tiffin_status first_arrival(tf_registry *registry, const tf_view *view, tf_arena *arena,
                                   uint64_t *out, tiffin_error *error)
{
    tf_ledger ledger;
    tf_tail_entry *entries;
    size_t count = 0;
    TF_TRY(tf_ledger_load(registry, view->history, NULL, arena, &ledger, error));
    if (ledger.tail_end > ledger.folded)
        TF_TRY(tf_tail_of_view(registry, view->history, 0, arena, &entries, &count, error));
    *out = count > 0 ? entries[0].arrival : TF_FOREVER;
    /* A tail that was folded and swept meanwhile is in the newer ledger. */
    if (ledger.tail_end > ledger.folded)
        TF_TRY(tf_ledger_load(registry, view->history, NULL, arena, &ledger, error));
    for (const tf_commit_entry *c = ledger.commits; c < ledger.commits + ledger.commit_count; c++)
        if ((c->kind == TF_INGEST_COMMIT || c->kind == TF_ONLINE_COMMIT) && c->reverted == 0)
            *out = TF_MIN(*out, c->first);
    return TIFFIN_OK;
}

tiffin_status tf_windows_were_empty(tf_registry *registry, const tf_view *view, uint64_t before,
                                    bool *out, tiffin_error *error)
{
    json_auto_t *progress = NULL;
    tf_arena arena = {0};
    uint64_t first = 0;
    *out = false;
    if (!view->windows->starts_empty)
        return TIFFIN_OK;
    /* A materialize may have found rows in the batch source. */
    TF_TRY(tf_registry_progress(registry, view->name, &progress, error));
    tiffin_status status =
        progress ? TIFFIN_OK : first_arrival(registry, view, &arena, &first, error);
    *out = first >= before;
    tf_arena_free(&arena);
    return status;
}

/* Where there is no state, new events alone may give values that are too low. They are then left
 * in history, for the materialize that the view waits for. */
static tiffin_status add(tf_registry *registry, tf_online *online, const tf_view *view,
                         uint64_t first, tf_events *events, tf_task *task, tiffin_error *error)
{
    tf_window_state state;
    bool whole;
    TF_TRY(tf_windows_state(online, view, &state, &whole, error));
    if (!whole)
        TF_TRY(tf_windows_were_empty(registry, view, first, &whole, error));
    return whole ? tf_windows_add(online, view, events, task, error) : TIFFIN_OK;
}

tiffin_status tf_replay_windows(tf_registry *registry, tf_online *online, const tf_catalog *catalog,
                                const tf_tail_entry *entries, size_t count, tiffin_error *error)
{
    tiffin_status status = TIFFIN_OK;
    for (const tf_view *view = catalog->views;
         status == TIFFIN_OK && view < catalog->views + catalog->view_count; view++) {
        if (view->windows == NULL)
            continue;
        tf_events events = {0};
        tf_arena scratch = {0};
        tf_task task = {0};
        tf_lease lease = {0};
        status = gather(catalog, view, entries, count, &events, &scratch, error);
        if (status == TIFFIN_OK && events.events.size > 0 &&
            (status = take_turn(registry, view, &task, &lease, error)) == TIFFIN_OK)
            status = add(registry, online, view, entries[0].arrival, &events, &task, error);
        tf_lease_release(&lease);
        tf_events_free(&events);
        tf_arena_free(&scratch);
    }
    return status;
}

/* ---- Loading from history ---- */

typedef struct {
    tf_reader *reader;
    const tf_view *view;
    tf_load_counts *counts;
    tiffin_time now, horizon, end;
    tf_history history;
    tf_checks checks;
    tf_loaded loaded;
    tf_lease lease;
    tf_events events;

    pthread_mutex_t mutex; /* Guards the rest. */
    tiffin_time newest, newest_dropped, waiting;
} loading;

static tiffin_status survey(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                            tiffin_error *error)
{
    (void)worker;
    loading *l = context;
    TF_TRY(tf_history_check(&l->history, &l->checks, chunk, scratch, error));
    tiffin_time newest = TIFFIN_NO_TIME, waiting = INT64_MAX;
    size_t read = 0, null_keys = 0;
    for (size_t row = 0; row < chunk->rows; row++) {
        tiffin_time event = chunk->ranks[row].event;
        read += !tf_chunk_hides(chunk, row);
        if (!tf_chunk_row_counts(chunk, row))
            null_keys += !tf_chunk_hides(chunk, row);
        else if (event > l->end)
            waiting = TF_MIN(waiting, event);
        else
            newest = TF_MAX(newest, event);
    }
    l->counts->rows_read += read;
    l->counts->null_keys += null_keys;
    pthread_mutex_lock(&l->mutex);
    l->newest = TF_MAX(l->newest, newest);
    l->waiting = TF_MIN(l->waiting, waiting);
    pthread_mutex_unlock(&l->mutex);
    return newest > l->now + TF_FUTURE_MAX
               ? tf_refuse_future(newest, "mend the row, or end the range sooner", error)
               : TIFFIN_OK;
}

static tiffin_status collect(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                             tiffin_error *error)
{
    (void)worker;
    loading *l = context;
    tiffin_time dropped = TIFFIN_NO_TIME;
    for (size_t row = 0; row < chunk->rows; row++)
        if (tf_chunk_row_counts(chunk, row) && chunk->ranks[row].event < l->horizon)
            dropped = TF_MAX(dropped, chunk->ranks[row].event);
    pthread_mutex_lock(&l->mutex);
    l->newest_dropped = TF_MAX(l->newest_dropped, dropped);
    pthread_mutex_unlock(&l->mutex);
    return tf_events_add(&l->events, &l->history.shape, chunk, l->horizon, l->end, scratch, error);
}

static tiffin_status find_work(loading *l, bool incremental, bool *out, tiffin_error *error)
{
    tiffin_store *store = l->reader->store;
    json_auto_t *stored = NULL;
    uint64_t identity;
    TF_TRY(store->online->ops->identity(store->online, &identity, error));
    if (incremental)
        TF_TRY(tf_registry_progress(store->registry, l->view->name, &stored, error));
    TF_TRY(tf_loaded_read(stored, tf_loaded_signature(l->view, identity), &l->history.files,
                          &l->reader->arena, &l->loaded, error));
    /* A stored span is never empty, so an empty one was not to be trusted. */
    *out = l->loaded.tail.first > l->loaded.tail.last || l->loaded.files_vanished ||
           l->loaded.tail.waiting <= l->end || l->loaded.tail_read < l->history.ledger.end;
    for (size_t i = 0; i < l->history.files.count; i++)
        *out |= l->loaded.changed[i];
    return TIFFIN_OK;
}

static tf_window_state state_of(const loading *l)
{
    return (tf_window_state){l->newest, l->newest_dropped + (l->newest_dropped != TIFFIN_NO_TIME),
                             l->horizon};
}

static tiffin_status replace_here(loading *l, tiffin_error *error)
{
    tiffin_store *store = l->reader->store;
    TF_TRY(tf_checks_new(&l->history.shape, false, &l->reader->arena, &l->checks, error));
    TF_TRY(tf_history_scan(&l->history, (tf_history_part){0}, survey, l, error));
    l->horizon = tf_windows_horizon(l->view, l->newest);
    TF_TRY(tf_history_scan(&l->history, (tf_history_part){0}, collect, l, error));
    TF_TRY(tf_registry_set_progress(store->registry, l->view->name, NULL, error));
    return tf_windows_replace(store->online, l->view, &l->events, state_of(l), l->reader->task,
                              &l->counts->written, &l->counts->skipped, error);
}

static tiffin_status replace_on_cluster(loading *l, tiffin_error *error)
{
    tiffin_store *store = l->reader->store;
    size_t count = l->history.files.count + 1;
    tf_spread_load load = {l->reader,
                           &l->history,
                           .now = l->now,
                           .start = INT64_MIN,
                           .end = l->end,
                           .counts = l->counts,
                           .seen = TF_UNSET(&l->reader->arena, tf_span, count)};
    if (load.seen == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++)
        load.seen[i] = TF_EMPTY_SPAN;
    TF_TRY(tf_spread_survey(&load, error));
    load.start = l->horizon = tf_windows_horizon(l->view, load.newest);
    TF_TRY(tf_registry_set_progress(store->registry, l->view->name, NULL, error));
    TF_TRY(tf_spread_write(&load, error));
    l->newest = load.newest;
    l->newest_dropped = load.newest_dropped;
    for (size_t i = 0; i < count; i++)
        l->waiting = TF_MIN(l->waiting, load.seen[i].waiting);
    return tf_windows_set_state(store->online, l->view, state_of(l), l->reader->task, error);
}

static tiffin_status replace_state(loading *l, tiffin_error *error)
{
    tiffin_store *store = l->reader->store;
    TF_TRY(tf_reader_prepare(l->reader, &l->history, error));
    TF_TRY((store->config.spark_conf ? replace_on_cluster : replace_here)(l, error));
    l->loaded.tail = (tf_span){INT64_MIN, l->newest, l->waiting};
    l->loaded.tail_read = l->history.ledger.end;
    json_auto_t *progress = tf_loaded_json(&l->loaded, &l->history.files);
    return progress ? tf_registry_set_progress(store->registry, l->view->name, progress, error)
                    : tf_no_memory(error);
}

/* The turn is taken before history is opened, so a push is either in what is read, or is added
 * afterwards. */
static tiffin_status load(loading *l, const tiffin_materialize_options *options,
                          tiffin_error *error)
{
    tiffin_store *store = l->reader->store;
    bool rebuild = options && options->rebuild, exists = false, has_work = false;
    tf_window_state state = {TIFFIN_NO_TIME};
    TF_TRY(take_turn(store->registry, l->view, l->reader->task, &l->lease, error));
    if (!rebuild)
        TF_TRY(tf_windows_state(store->online, l->view, &state, &exists, error));
    if (options == NULL && state.newest == TIFFIN_NO_TIME)
        return TIFFIN_OK;
    l->end = options ? TF_MAX(TF_MIN(*options->end, TIFFIN_TIME_MAX), state.newest) : state.newest;
    TF_TRY(tf_reader_open_remote(l->reader, l->view, NULL, l->view->feature_count, &l->history,
                                 error));
    TF_TRY(find_work(l, options && !options->start && exists, &has_work, error));
    return has_work ? replace_state(l, error) : TIFFIN_OK;
}

tiffin_status tf_load_windows(tf_reader *reader, const tf_view *view,
                              const tiffin_materialize_options *options, tf_load_counts *counts,
                              tiffin_error *error)
{
    loading l = {reader,
                 view,
                 counts,
                 tf_now(),
                 .newest = TIFFIN_NO_TIME,
                 .newest_dropped = TIFFIN_NO_TIME,
                 .waiting = INT64_MAX};
    tiffin_status status = load(&l, options, error);
    tf_lease_release(&l.lease);
    tf_events_free(&l.events);
    return status;
}
