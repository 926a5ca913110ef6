#include "ops/loading/load.h"

#include "ops/loading/repair.h"
#include "ops/sharing.h"
#include "ops/stages/verbs.h"

/* Long enough to share a sync, and short enough not to keep other writers waiting. */
enum { WRITE_ROWS = 50000, WRITE_BYTES = 32 << 20 };

typedef struct {
    tf_online *online;
    const tf_view *view;
    tf_task *task;
    tf_load_counts *counts;
    tiffin_time now, start, end;
    tf_mirroring mirror;
    tf_reader *reader;
    tf_history *history;
    tf_checks checks;
    tf_loaded loaded;
    tf_latest *latest;

    /* The scan under way. */
    tiffin_time offer_start, offer_end;
    pthread_mutex_t mutex; /* Guards the spans. */
    bool *again;           /* For each file: it has not changed, and is read all the same. */
    tf_span *seen;         /* For each file, then the tail. */

    tf_buffer writes;
    tf_arena write_arena;
} loading;

/* ---- Reading ---- */

tiffin_status tf_survey_chunk(const tf_history *history, const tf_checks *checks,
                              const tf_chunk *chunk, tf_survey_bounds bounds, tf_arena *scratch,
                              tf_load_counts *counts, tf_span *out, tiffin_error *error)
{
    tf_span span = TF_EMPTY_SPAN;
    size_t null_keys = 0, hidden = 0;
    TF_TRY(tf_history_check(history, checks, chunk, scratch, error));
    for (size_t row = 0; row < chunk->rows; row++) {
        tiffin_time event = chunk->ranks[row].event;
        if (tf_chunk_hides(chunk, row))
            hidden++;
        else if (!tf_chunk_row_counts(chunk, row))
            null_keys++;
        else if (event > bounds.now + TF_FUTURE_MAX && event >= bounds.first &&
                 event <= bounds.last)
            return tf_refuse_future(event, "mend the row, or end the range sooner", error);
        else
            tf_span_merge(&span, (tf_span){event, event, event > bounds.end ? event : INT64_MAX});
    }
    counts->rows_read += chunk->rows - hidden;
    counts->null_keys += null_keys;
    *out = span;
    return TIFFIN_OK;
}

static tiffin_status offer_checked(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                                   tiffin_error *error)
{
    (void)worker;
    const loading *l = context;
    const tf_vector *slots = tf_chunk_slots(chunk, l->view, scratch);
    return slots ? tf_latest_offer(l->latest, chunk, slots, l->offer_start, l->offer_end, scratch,
                                   error)
                 : tf_no_memory(error);
}

static tiffin_status offer(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                           tiffin_error *error)
{
    loading *l = context;
    tf_span span;
    tf_survey_bounds bounds = {l->now, l->offer_start, l->offer_end, l->end};
    TF_TRY(
        tf_survey_chunk(l->history, &l->checks, chunk, bounds, scratch, l->counts, &span, error));
    pthread_mutex_lock(&l->mutex);
    tf_span_merge(&l->seen[chunk->origin == TF_FROM_SOURCE ? chunk->file : l->history->files.count],
                  span);
    pthread_mutex_unlock(&l->mutex);
    return offer_checked(l, chunk, worker, scratch, error);
}

static bool is_due(const loading *l, tf_span span)
{
    return span.waiting <= l->end;
}

static uint64_t own_rows_loaded(const loading *l)
{
    return is_due(l, l->loaded.tail) ? 0 : l->loaded.tail_read;
}

/* Reads what has changed, whole. Then, since a tie goes to the later file and the online store
 * cannot know which that is, it reads the times that are being loaded from every later file that
 * has any, along with the rows that were waiting for their time to come. */
static tiffin_status read_history(loading *l, tiffin_error *error)
{
    const tf_loaded *loaded = &l->loaded;
    size_t count = l->history->files.count, first_wanted = count;
    l->counts->rows_read = l->counts->null_keys = 0;
    l->offer_start = l->start;
    l->offer_end = l->end;
    tf_history_part changed = {loaded->changed, own_rows_loaded(l)};
    TF_TRY(tf_history_scan(l->history, changed, offer, l, error));

    tf_span wanted = TF_EMPTY_SPAN;
    for (size_t i = 0; i < count; i++) {
        if (!loaded->changed[i] && !is_due(l, loaded->spans[i]))
            continue;
        tf_span_merge(&wanted, loaded->changed[i]
                                   ? l->seen[i]
                                   : (tf_span){loaded->spans[i].waiting, loaded->spans[i].last});
        first_wanted = TF_MIN(first_wanted, i);
    }
    l->offer_start = wanted.first;
    l->offer_end = TF_MIN(wanted.last, l->end);
    for (size_t i = 0; i < count; i++)
        l->again[i] = i >= first_wanted && !loaded->changed[i] &&
                      loaded->spans[i].first <= l->offer_end &&
                      loaded->spans[i].last >= l->offer_start;
    return tf_history_scan(l->history, (tf_history_part){l->again, TF_FOREVER}, offer, l, error);
}

/* ---- Writing ---- */

static tf_write write_of(const tf_view *view, const tf_winner *winner)
{
    tf_write write = {TF_PUT_IF_NEWER,
                      view,
                      tf_winner_key(winner),
                      tf_winner_row(winner),
                      {winner->rank, winner->origin, view->generation}};
    if (winner->origin == TF_FROM_SOURCE)
        write.stamp.rank.sequence = 0;
    return write;
}

tf_write tf_write_in_place_of(const tf_view *view, tiffin_text key, const tf_stamp *stored,
                              const tf_winner *winner)
{
    tf_write write = winner ? write_of(view, winner) : (tf_write){.view = view};
    write.mode = winner ? TF_REPLACE_IF : TF_DELETE_IF;
    write.key = key;
    write.expected = stored;
    return write;
}

tiffin_status tf_note_write_in_place_of(const tf_view *view, tiffin_text key,
                                        const tf_stamp *stored, const tf_winner *winner,
                                        tf_arena *arena, tf_buffer *writes, tiffin_error *error)
{
    tf_write write = tf_write_in_place_of(
        view, (tiffin_text){tf_arena_copy(arena, key.data, key.size), key.size},
        (void *)tf_arena_copy(arena, stored, sizeof *stored), winner);
    TF_PUSH(writes, write);
    return write.key.data && write.expected ? tf_buffer_status(writes, error) : tf_no_memory(error);
}

tiffin_status tf_send_writes(tf_online *online, const tf_buffer *writes, tf_task *task,
                             tf_load_counts *counts, tiffin_error *error)
{
    tf_write *all = TF_ITEMS(writes, tf_write);
    size_t count = TF_LENGTH(writes, tf_write);
    TF_TRY(tf_buffer_status(writes, error));
    for (size_t next = 0; next < count; next += WRITE_ROWS) {
        TF_TRY(tf_task_check_to_write(task, error));
        TF_TRY(online->ops->write(online, all + next, TF_MIN(count - next, WRITE_ROWS), error));
        tf_task_advance(task, TF_MIN(count - next, WRITE_ROWS));
    }
    for (size_t i = 0; i < count; i++) {
        counts->deleted += all[i].applied && all[i].mode == TF_DELETE_IF;
        counts->written += all[i].applied && all[i].mode != TF_DELETE_IF;
        counts->skipped += !all[i].applied && all[i].mode == TF_PUT_IF_NEWER;
        /* A winner that has to replace a value was first put, and lost. */
        counts->skipped -= all[i].applied && all[i].mode == TF_REPLACE_IF && counts->skipped > 0;
    }
    return TIFFIN_OK;
}

static tiffin_status put_winners(loading *l, tiffin_error *error)
{
    const tf_winner *const *winners;
    size_t count;
    TF_TRY(tf_latest_sorted(l->latest, &winners, &count, error));
    tf_task_stage(l->task, count, "Writing %s", l->view->name);
    for (size_t next = 0; next < count;) {
        tf_buffer_clear(&l->writes);
        for (size_t stop = TF_MIN(next + WRITE_ROWS, count), bytes = 0;
             next < stop && bytes < WRITE_BYTES; next++) {
            __builtin_prefetch(winners[TF_MIN(next + 16, count - 1)]);
            tf_write write = write_of(l->view, winners[next]);
            TF_PUSH(&l->writes, write);
            bytes += write.row.size;
            l->counts->expired += tf_expired(write.stamp.rank.event, l->view->ttl, l->now);
        }
        TF_TRY(tf_send_writes(l->online, &l->writes, l->task, l->counts, error));
    }
    return TIFFIN_OK;
}

/* Notes a compartment that history does not account for. What arrived during the run is left. */
static tiffin_status see_stored(void *context, tiffin_text key, const tf_stamp *stamp, bool *enough,
                                tiffin_error *error)
{
    *enough = false;
    loading *l = context;
    const tf_winner *winner;
    if (!tf_latest_find(l->latest, key, &winner) || stamp->rank.sequence >= (uint64_t)l->now ||
        (l->mirror == TF_MIRROR_SOURCE && stamp->origin != TF_FROM_SOURCE))
        return TIFFIN_OK;
    tf_write put = winner ? write_of(l->view, winner) : (tf_write){0};
    if (winner != NULL && tf_stamp_replaces(&put.stamp, stamp))
        return TIFFIN_OK;
    return tf_note_write_in_place_of(l->view, key, stamp, winner, &l->write_arena, &l->writes,
                                     error);
}

static tiffin_status remove_stale(loading *l, tiffin_error *error)
{
    tf_buffer_clear(&l->writes);
    tf_arena_reset(&l->write_arena);
    tf_task_stage(l->task, 0, "Removing stale values of %s", l->view->name);
    TF_TRY(l->online->ops->scan(l->online, l->view, l->task, see_stored, l, error));
    return tf_send_writes(l->online, &l->writes, l->task, l->counts, error);
}

/* The first pass that gets to the end has checked every row, so a bad one stops all writing. */
static tiffin_status write_in_passes(loading *l, tiffin_status (*read)(loading *, tiffin_error *),
                                     tiffin_error *error)
{
    l->latest = tf_latest_new(&l->view->layout, tf_engine_allowance(l->history->engine).memory);
    if (l->latest == NULL)
        return tf_no_memory(error);
    do {
        tiffin_status status = read(l, error);
        if (tf_latest_overflowed(l->latest))
            continue;
        TF_TRY(status);
        TF_TRY(put_winners(l, error));
        if (l->mirror != TF_KEEP_STALE)
            TF_TRY(remove_stale(l, error));
    } while (tf_latest_next_pass(l->latest));
    return TIFFIN_OK;
}

static tiffin_status finish(loading *l, tiffin_status status)
{
    tf_latest_free(l->latest);
    tf_buffer_free(&l->writes);
    tf_arena_free(&l->write_arena);
    return status;
}

static tiffin_status read_all(loading *l, tiffin_error *error)
{
    return tf_history_scan(l->history, (tf_history_part){0}, offer_checked, l, error);
}

tiffin_status tf_load_all(tf_online *online, tf_history *history, tiffin_time now,
                          tf_mirroring mirror, tf_load_counts *counts, tiffin_error *error)
{
    loading l = {online,
                 history->shape.view,
                 tf_engine_task(history->engine),
                 counts,
                 now,
                 .mirror = mirror,
                 .history = history,
                 .offer_start = INT64_MIN,
                 .offer_end = INT64_MAX};
    return finish(&l, write_in_passes(&l, read_all, error));
}

/* The cluster reads once, so for the sake of ties it takes every file after the first it needs. */
static tiffin_status write_on_cluster(loading *l, tiffin_error *error)
{
    for (size_t i = 0; i < l->history->files.count; i++)
        l->again[i] =
            l->loaded.changed[i] || is_due(l, l->loaded.spans[i]) || (i > 0 && l->again[i - 1]);
    tf_spread_load load = {l->reader, l->history, {l->again, own_rows_loaded(l)},
                           l->now,    l->start,   l->end,
                           l->mirror, l->counts,  l->seen};
    return tf_spread_write(&load, error);
}

static tiffin_status load(loading *l, tiffin_error *error)
{
    size_t count = l->history->files.count;
    l->again = TF_NEW(&l->reader->arena, bool, count);
    l->seen = TF_UNSET(&l->reader->arena, tf_span, count + 1);
    if (l->again == NULL || l->seen == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i <= count; i++)
        l->seen[i] = TF_EMPTY_SPAN;
    TF_TRY(l->reader->store->config.spark_conf ? write_on_cluster(l, error)
                                               : write_in_passes(l, read_history, error));

    for (size_t i = 0; i < count; i++)
        if (l->loaded.changed[i] || is_due(l, l->loaded.spans[i]))
            l->loaded.spans[i] = l->seen[i];
    if (is_due(l, l->loaded.tail))
        l->loaded.tail = TF_EMPTY_SPAN;
    tf_span_merge(&l->loaded.tail, l->seen[count]);
    l->loaded.tail_read = l->history->ledger.end;
    return TIFFIN_OK;
}

/* ---- Deciding what to do ---- */

static tiffin_status take_progress(loading *l, tf_registry *registry, bool incremental,
                                   bool *has_work, bool *changed, tiffin_error *error)
{
    const tf_files *files = &l->history->files;
    json_auto_t *stored = NULL;
    uint64_t identity;
    TF_TRY(l->online->ops->identity(l->online, &identity, error));
    if (incremental)
        TF_TRY(tf_registry_progress(registry, l->view->name, &stored, error));
    uint64_t signature = tf_loaded_signature(l->view, identity);
    TF_TRY(tf_loaded_read(stored, signature, files, &l->reader->arena, &l->loaded, error));

    *changed = l->loaded.files_vanished;
    *has_work = is_due(l, l->loaded.tail) || l->loaded.tail_read < l->history->ledger.end;
    for (size_t i = 0; i < files->count; i++) {
        *changed |= l->loaded.changed[i];
        *has_work |= is_due(l, l->loaded.spans[i]);
    }
    *has_work |= *changed;
    /* A table's rows are not rotated away: they go because someone deleted or replaced them. */
    bool table_lost_rows = incremental && files->table != NULL && !l->loaded.only_added;
    *has_work |= table_lost_rows;
    if (!table_lost_rows && (!*changed || l->view->timestamp_field != NULL))
        return TIFFIN_OK;
    /* Only the whole of a source shows what it no longer has. */
    l->mirror = TF_MAX(l->mirror, TF_MIRROR_SOURCE);
    return tf_loaded_read(NULL, signature, files, &l->reader->arena, &l->loaded, error);
}

static tiffin_status note_progress(const loading *l, tf_registry *registry, tiffin_error *error)
{
    json_auto_t *stored = NULL, *progress = NULL;
    bool is_ranged = l->start != TF_ALWAYS;
    if (is_ranged)
        TF_TRY(tf_registry_progress(registry, l->view->name, &stored, error));
    if (tf_progress_has_signature(stored, l->loaded.signature))
        return TIFFIN_OK;
    progress = is_ranged ? tf_ranged_json(l->loaded.signature)
                         : tf_loaded_json(&l->loaded, &l->history->files);
    return progress ? tf_registry_set_progress(registry, l->view->name, progress, error)
                    : tf_no_memory(error);
}

static tiffin_status run(loading *l, tiffin_store *store, bool incremental, tiffin_error *error)
{
    bool has_work = false, changed = false;
    TF_TRY(
        tf_reader_open_remote(l->reader, l->view, NULL, l->view->feature_count, l->history, error));
    TF_TRY(take_progress(l, store->registry, incremental, &has_work, &changed, error));
    if (!has_work && l->mirror != TF_MIRROR_ALL)
        return TIFFIN_OK;
    TF_TRY(tf_reader_prepare(l->reader, l->history, error));
    TF_TRY(tf_checks_new(&l->history->shape, false, &l->reader->arena, &l->checks, error));
    /* This finishes a revert that was cut short, and lets a derived view follow what its inputs
     * have lost. */
    if (l->mirror != TF_MIRROR_ALL &&
        (l->view->sql == NULL || (changed && l->mirror == TF_KEEP_STALE)))
        TF_TRY(tf_repair(l->reader, l->view, l->loaded.tail_read, &l->counts->deleted, error));
    /* A rebuild takes values away, so what was known to be online no longer is, should it stop. */
    if (l->mirror == TF_MIRROR_ALL)
        TF_TRY(tf_registry_set_progress(store->registry, l->view->name, NULL, error));
    TF_TRY(load(l, error));
    return note_progress(l, store->registry, error);
}

tiffin_status tf_load_view(tf_reader *reader, const tf_view *view,
                           const tiffin_materialize_options *options, tf_load_counts *counts,
                           tiffin_error *error)
{
    tf_history history = {0};
    loading l = {reader->store->online,
                 view,
                 reader->task,
                 counts,
                 tf_store_now(reader->store),
                 TF_ALWAYS,
                 TIFFIN_TIME_MAX,
                 options->rebuild ? TF_MIRROR_ALL : TF_KEEP_STALE,
                 reader,
                 &history};
    if (view->timestamp_field != NULL) {
        l.start = options->start ? *options->start : TF_ALWAYS;
        l.end = TF_MIN(*options->end, TIFFIN_TIME_MAX);
    }
    return finish(&l, run(&l, reader->store, options->start == NULL && !options->rebuild, error));
}
