#include "stream/rewind.h"

#include "base/text.h"
#include "model/window.h"
#include "registry/ledger.h"

/* A view that has events from the source, and no event id to know them again by; or NULL. */
static tiffin_status find_counter(const tf_consumer *c, const tf_catalog *catalog, tf_arena *arena,
                                  const tf_view **out, tiffin_error *error)
{
    *out = NULL;
    for (const tf_view *view = catalog->views;
         *out == NULL && view < catalog->views + catalog->view_count; view++) {
        tf_ledger ledger;
        if (view->windows == NULL || view->windows->event_id != NULL ||
            !tf_same((view->over ? view->over : view)->push_source, c->options->source))
            continue;
        TF_TRY(tf_ledger_load(c->registry, view->history, NULL, arena, &ledger, error));
        *out = ledger.segment_count > 0 || ledger.tail_end != 0 ? view : NULL;
    }
    return TIFFIN_OK;
}

static tiffin_status check_partition(tf_consumer *c, const tf_advance *stored, const char *counter,
                                     bool *is_replaced, tiffin_error *error)
{
    bool overlaps;
    tiffin_status status = tf_witness_confirm(&c->witness, stored, 1, error);
    if (!(*is_replaced = status == TIFFIN_INVALID))
        return status;
    TF_TRY(tf_witness_overlaps(&c->witness, stored, &overlaps, error));
    return overlaps ? tf_invalid(error,
                                 "partition %d of '%s' starts with a message that may have been "
                                 "stored, which view '%s' would count twice; give the view an "
                                 "event_id, or delete the partition's records up to the first new "
                                 "one, and rewind again",
                                 stored->partition, c->topic, counter)
                    : TIFFIN_OK;
}

static tiffin_status rewind_in(tf_consumer *c, const tf_catalog *catalog, size_t count,
                               tf_arena *arena, tiffin_error *error)
{
    const char *source = c->options->source;
    const tf_view *counter;
    TF_TRY(find_counter(c, catalog, arena, &counter, error));
    if (counter == NULL)
        return tf_stream_rewind(c->registry, source, c->topic, TF_EVERY_PARTITION, error);
    tf_advance *stored = TF_NEW(arena, tf_advance, count);
    bool *is_replaced = TF_NEW(arena, bool, count);
    if (stored == NULL || is_replaced == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++)
        stored[i].partition = (int32_t)i;
    TF_TRY(tf_stream_offsets(c->registry, source, c->topic, stored, count, error));
    for (size_t i = 0; i < count; i++)
        TF_TRY(check_partition(c, &stored[i], counter->name, &is_replaced[i], error));
    for (size_t i = 0; i < count; i++) {
        if (is_replaced[i])
            TF_TRY(tf_stream_rewind(c->registry, source, c->topic, (int32_t)i, error));
        else if (stored[i].from.next != TF_NO_OFFSET)
            tf_consumer_notify(c, false,
                               "partition %zu is as it was read, and is not read again, since "
                               "view '%s' has no event_id",
                               i, counter->name);
    }
    return TIFFIN_OK;
}

tiffin_status tf_rewind(tf_consumer *consumer, const tf_catalog *catalog, int32_t partition_count,
                        tiffin_error *error)
{
    tf_arena arena = {0};
    tiffin_status status = rewind_in(consumer, catalog, (size_t)partition_count, &arena, error);
    tf_arena_free(&arena);
    return status;
}
