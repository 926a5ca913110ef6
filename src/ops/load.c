#include "ops/load.h"

#include "offline/latest.h"
#include "ops/progress.h"

/* Long enough to share a sync, and short enough not to keep other writers waiting. */
enum { WRITE_ROWS = 50000, WRITE_BYTES = 32 << 20 };

typedef enum {
    KEEP_STALE,
    MIRROR_SOURCE, /* Remove or replace what came from a source row that is gone. */
    MIRROR_ALL,
} mirroring;

typedef struct {
    tf_online *online;
    const tf_view *view;
    tf_task *task;
    tf_load_counts *counts;
    tiffin_time now, start, end;
    mirroring mirror;
    tf_arena arena;
    tf_history history;
    tf_loaded loaded;
    tf_latest *latest;

    /* The scan under way. */
    tiffin_time offer_start, offer_end;
    pthread_mutex_t mutex; /* Guards the spans. */
    tf_span *seen;         /* For each file, then the tail. */

    tf_buffer writes;
    tf_arena write_arena;
} loading;

/* ---- Reading ---- */

static tiffin_status offer(void *context, const tf_chunk *chunk, size_t worker, tf_arena *scratch,
                           tiffin_error *error)
{
    (void)worker;
    loading *l = context;
    tf_span span = TF_EMPTY_SPAN;
    size_t null_keys = 0;
    for (size_t row = 0; row < chunk->rows; row++) {
        tiffin_time event = chunk->ranks[row].event;
        if (!tf_chunk_row_counts(chunk, row))
            null_keys++;
        else if (event > l->now + TF_FUTURE_MAX && event >= l->offer_start && event <= l->offer_end)
            return tf_refuse_future(event, "mend the row, or end the range sooner", error);
        else
            tf_span_merge(&span, (tf_span){event, event, event > l->end ? event : INT64_MAX});
    }
    l->counts->rows_read += chunk->rows;
    l->counts->null_keys += null_keys;
    pthread_mutex_lock(&l->mutex);
    tf_span_merge(&l->seen[chunk->origin == TF_FROM_SOURCE ? chunk->file : l->history.files.count],
                  span);
    pthread_mutex_unlock(&l->mutex);
    const tf_vector *slots = tf_chunk_slots(chunk, l->view, scratch);
    return slots ? tf_latest_offer(l->latest, chunk, slots, l->offer_start, l->offer_end, scratch,
                                   error)
                 : tf_no_memory(error);
}

static bool is_due(const loading *l, tf_span span)
{
    return span.waiting <= l->end;
}

/* Reads what has changed, whole. Then, since a tie goes to the later file and the online store
 * cannot know which that is, it reads the times that are being loaded from every later file that
 * has any, along with the rows that were waiting for their time to come. */
static tiffin_status read_history(loading *l, bool *again, tiffin_error *error)
{
    const tf_loaded *loaded = &l->loaded;
    size_t count = l->history.files.count, first_wanted = count;
    l->counts->rows_read = l->counts->null_keys = 0;
    l->offer_start = l->start;
    l->offer_end = l->end;
    tf_history_part changed = {loaded->changed, is_due(l, loaded->tail) ? 0 : loaded->tail_read};
    TF_TRY(tf_history_scan(&l->history, changed, offer, l, error));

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
        again[i] = i >= first_wanted && !loaded->changed[i] &&
                   loaded->spans[i].first <= l->offer_end &&
                   loaded->spans[i].last >= l->offer_start;
    return tf_history_scan(&l->history, (tf_history_part){again, UINT64_MAX}, offer, l, error);
}

/* ---- Writing ---- */

static tf_write write_of(const loading *l, const tf_winner *winner)
{
    tf_write write = {TF_PUT_IF_NEWER,
                      l->view,
                      tf_winner_key(winner),
                      tf_winner_row(winner),
                      {winner->rank, winner->origin, l->view->generation}};
    if (winner->origin == TF_FROM_SOURCE)
        write.stamp.rank.sequence = 0;
    return write;
}

static tiffin_status send(loading *l, tf_write *writes, size_t count, tiffin_error *error)
{
    TF_TRY(tf_task_check(l->task, error));
    TF_TRY(l->online->ops->write(l->online, writes, count, error));
    for (const tf_write *write = writes; write < writes + count; write++) {
        l->counts->deleted += write->applied && write->mode == TF_DELETE_IF;
        l->counts->written += write->applied && write->mode != TF_DELETE_IF;
        l->counts->skipped += !write->applied && write->mode == TF_PUT_IF_NEWER;
        l->counts->skipped -= write->applied && write->mode == TF_REPLACE_IF;
    }
    tf_task_advance(l->task, count);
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
            tf_write write = write_of(l, winners[next]);
            TF_PUSH(&l->writes, write);
            bytes += write.row.size;
            l->counts->expired += tf_expired(write.stamp.rank.event, l->view->ttl, l->now);
        }
        TF_TRY(tf_buffer_status(&l->writes, error));
        TF_TRY(send(l, TF_ITEMS(&l->writes, tf_write), TF_LENGTH(&l->writes, tf_write), error));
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
        (l->mirror == MIRROR_SOURCE && stamp->origin != TF_FROM_SOURCE))
        return TIFFIN_OK;
    tf_write write = winner ? write_of(l, winner) : (tf_write){TF_DELETE_IF, l->view};
    if (winner != NULL && tf_stamp_replaces(&write.stamp, stamp))
        return TIFFIN_OK;
    write.mode = winner ? TF_REPLACE_IF : TF_DELETE_IF;
    write.key = (tiffin_text){tf_arena_copy(&l->write_arena, key.data, key.size), key.size};
    write.expected = (void *)tf_arena_copy(&l->write_arena, stamp, sizeof *stamp);
    TF_PUSH(&l->writes, write);
    return write.key.data && write.expected ? tf_buffer_status(&l->writes, error)
                                            : tf_no_memory(error);
}

static tiffin_status remove_stale(loading *l, tiffin_error *error)
{
    tf_buffer_clear(&l->writes);
    tf_arena_reset(&l->write_arena);
    tf_task_stage(l->task, 0, "Removing stale values of %s", l->view->name);
    TF_TRY(l->online->ops->scan(l->online, l->view, l->task, see_stored, l, error));
    size_t count = TF_LENGTH(&l->writes, tf_write);
    for (size_t next = 0; next < count; next += WRITE_ROWS)
        TF_TRY(send(l, TF_ITEMS(&l->writes, tf_write) + next, TF_MIN(count - next, WRITE_ROWS),
                    error));
    return TIFFIN_OK;
}

/* The first pass that gets to the end has checked every row, so a bad one stops all writing. */
static tiffin_status load(loading *l, tiffin_error *error)
{
    size_t count = l->history.files.count;
    bool *again = TF_NEW(&l->arena, bool, count);
    l->seen = TF_UNSET(&l->arena, tf_span, count + 1);
    l->latest = tf_latest_new(&l->view->layout, tf_engine_allowance(l->history.engine).memory);
    if (again == NULL || l->seen == NULL || l->latest == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i <= count; i++)
        l->seen[i] = TF_EMPTY_SPAN;
    do {
        tiffin_status status = read_history(l, again, error);
        if (tf_latest_overflowed(l->latest))
            continue;
        TF_TRY(status);
        TF_TRY(put_winners(l, error));
        if (l->mirror != KEEP_STALE)
            TF_TRY(remove_stale(l, error));
    } while (tf_latest_next_pass(l->latest));

    for (size_t i = 0; i < count; i++)
        if (l->loaded.changed[i] || is_due(l, l->loaded.spans[i]))
            l->loaded.spans[i] = l->seen[i];
    if (is_due(l, l->loaded.tail))
        l->loaded.tail = TF_EMPTY_SPAN;
    tf_span_merge(&l->loaded.tail, l->seen[count]);
    l->loaded.tail_read = l->history.tail_end;
    return TIFFIN_OK;
}

/* ---- Deciding what to do ---- */

static tiffin_status take_progress(loading *l, tf_registry *registry, bool incremental,
                                   bool *has_work, tiffin_error *error)
{
    const tf_files *files = &l->history.files;
    json_auto_t *stored = NULL;
    uint64_t identity;
    TF_TRY(l->online->ops->identity(l->online, &identity, error));
    if (incremental)
        TF_TRY(tf_registry_progress(registry, l->view->name, &stored, error));
    uint64_t signature = tf_loaded_signature(l->view, identity);
    TF_TRY(tf_loaded_read(stored, signature, files, &l->arena, &l->loaded, error));

    bool changed = l->loaded.files_vanished;
    *has_work = is_due(l, l->loaded.tail) || l->loaded.tail_read < l->history.tail_end;
    for (size_t i = 0; i < files->count; i++) {
        changed |= l->loaded.changed[i];
        *has_work |= is_due(l, l->loaded.spans[i]);
    }
    *has_work |= changed;
    if (!changed || l->view->timestamp_field != NULL)
        return TIFFIN_OK;
    /* Only the whole of a static source shows what it no longer has. */
    l->mirror = TF_MAX(l->mirror, MIRROR_SOURCE);
    return tf_loaded_read(NULL, signature, files, &l->arena, &l->loaded, error);
}

static tiffin_status run(loading *l, tiffin_store *store, bool incremental, tf_engine **engine,
                         tiffin_error *error)
{
    tf_shape shape;
    bool has_work;
    TF_TRY(tf_shape_new(l->view, NULL, l->view->feature_count, &l->arena, &shape, error));
    TF_TRY(tf_history_open(&store->config, store->registry, &shape, &l->arena, &l->history, error));
    TF_TRY(take_progress(l, store->registry, incremental, &has_work, error));
    if (!has_work)
        return TIFFIN_OK;
    if (*engine == NULL)
        TF_TRY(tf_engine_open(&store->config, l->task, engine, error));
    TF_TRY(tf_history_prepare(&l->history, *engine, error));
    /* A rebuild takes values away, so what was known to be online no longer is, should it stop. */
    if (l->mirror == MIRROR_ALL)
        TF_TRY(tf_registry_set_progress(store->registry, l->view->name, NULL, error));
    TF_TRY(load(l, error));
    if (l->start != TF_ALWAYS)
        return TIFFIN_OK;
    json_auto_t *progress = tf_loaded_json(&l->loaded, &l->history.files);
    return progress ? tf_registry_set_progress(store->registry, l->view->name, progress, error)
                    : tf_no_memory(error);
}

tiffin_status tf_load_view(tiffin_store *store, const tf_view *view,
                           const tiffin_materialize_options *options, tf_task *task,
                           tf_engine **engine, tf_load_counts *counts, tiffin_error *error)
{
    loading l = {store->online,
                 view,
                 task,
                 counts,
                 tf_unique_now(),
                 TF_ALWAYS,
                 TIFFIN_TIME_MAX,
                 options->rebuild ? MIRROR_ALL : KEEP_STALE};
    if (view->timestamp_field != NULL) {
        l.start = options->start ? *options->start : TF_ALWAYS;
        l.end = TF_MIN(*options->end, TIFFIN_TIME_MAX);
    }
    tiffin_status status =
        run(&l, store, options->start == NULL && !options->rebuild, engine, error);
    tf_latest_free(l.latest);
    tf_buffer_free(&l.writes);
    tf_arena_free(&l.write_arena);
    tf_arena_free(&l.arena);
    return status;
}
