/* A stream stores each batch in one transaction of the registry: its events in the tail, its bad
 * messages, and the offsets that it reached. The online store then takes the events from the tail,
 * as it does after a crash, while the next batch is being read. */
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "ops/history/keeper.h"
#include "ops/history/late.h"
#include "stream/consumer.h"
#include "stream/decode.h"
#include "stream/rewind.h"

enum { REGISTRY_PAUSE_US = 200000, FOLD_SECONDS = 30, FOLD_ROWS = 100000 };

/* Work on a thread of its own, one run at a time. */
typedef struct {
    pthread_t thread;
    bool is_running;
    tiffin_time started;
} chore;

struct tiffin_stream {
    tiffin_store *store;
    tiffin_stream_options options;
    tf_consumer consumer;
    tf_decoder decoder;
    tf_stream_batch batch;
    tf_arena arena;       /* The batch's. */
    bool awaits_registry; /* The consumer is closed meanwhile. */

    chore replaying, folding;
    tf_task fold_task;
    /* The arrivals up to which this stream's entries are in history, and are known to be online. */
    _Atomic uint64_t stored, online;
    tiffin_error replay_error; /* Of the last run. */

    _Atomic json_int_t events, set_aside, batches, conflicts, online_failures;
    pthread_mutex_t mutex; /* Guards the next member. */
    json_t *positions;
};

/* ---- Chores ---- */

static void finish(chore *c)
{
    if (c->is_running)
        pthread_join(c->thread, NULL);
    c->is_running = false;
}

static bool is_done(chore *c)
{
    c->is_running = c->is_running && pthread_tryjoin_np(c->thread, NULL) != 0;
    return !c->is_running;
}

static void start(chore *c, void *(*work)(void *), tiffin_stream *s)
{
    finish(c);
    c->started = tf_now();
    c->is_running = pthread_create(&c->thread, NULL, work, s) == 0;
    if (!c->is_running)
        work(s);
}

static void *replay(void *context)
{
    tiffin_stream *s = context;
    uint64_t through = s->stored;
    s->replay_error.status = tiffin_recover(s->store, &s->replay_error);
    if (s->replay_error.status == TIFFIN_OK)
        s->online = through;
    else
        s->online_failures++;
    tf_mend_own_late_writes(s->store);
    return NULL;
}

static void *fold(void *context)
{
    tiffin_stream *s = context;
    json_auto_t *views = NULL;
    tiffin_error error;
    tiffin_status status = tf_tail_long_views(s->store->registry, FOLD_ROWS, &views, &error);
    for (size_t i = 0; status == TIFFIN_OK && i < json_array_size(views); i++)
        status =
            tf_fold(s->store, json_string_value(json_array_get(views, i)), &s->fold_task, &error);
    if (status != TIFFIN_OK && status != TIFFIN_CANCELLED && s->options.notify != NULL)
        s->options.notify(s->options.context, true, error.message);
    return NULL;
}

/* While the online store is down, history goes on, and the store is tried once a second. */
static void do_chores(tiffin_stream *s, bool has_stored)
{
    if (has_stored)
        finish(&s->replaying);
    if (is_done(&s->replaying)) {
        bool failed = s->replay_error.status != TIFFIN_OK;
        bool is_due = failed ? tf_now() - s->replaying.started > TF_SECOND : s->online < s->stored;
        if (failed && is_due)
            tf_consumer_notify(&s->consumer, true, "events wait in history to go online: %s",
                               s->replay_error.message);
        if (is_due)
            start(&s->replaying, replay, s);
    }
    if (tf_now() - s->folding.started > FOLD_SECONDS * TF_SECOND && is_done(&s->folding))
        start(&s->folding, fold, s);
}

/* ---- Batches ---- */

static tiffin_status follow_definitions(tiffin_stream *s, tiffin_error *error)
{
    tf_registry *registry = s->store->registry;
    tf_catalog *catalog = s->decoder.catalog;
    if (catalog != NULL && tf_registry_is_current(registry, catalog->revision))
        return TIFFIN_OK;
    TF_TRY(tf_registry_known_catalog(registry, &catalog, error));
    tf_decoder_free(&s->decoder);
    return tf_decoder_new(catalog, s->options.source, &s->decoder, error);
}

static void count_batch(tiffin_stream *s)
{
    const tf_message *messages = TF_ITEMS(&s->batch.messages, tf_message), *first = NULL;
    const tf_tail_entry *entries = TF_ITEMS(&s->batch.entries, tf_tail_entry);
    json_int_t count = TF_LENGTH(&s->batch.messages, tf_message), bad = 0;
    for (json_int_t i = 0; i < count; i++)
        if (messages[i].reason != NULL && bad++ == 0)
            first = &messages[i];
    for (size_t i = 0; i < TF_LENGTH(&s->batch.entries, tf_tail_entry); i++)
        s->stored = entries[i].arrival;
    s->events += count - bad;
    s->set_aside += bad;
    s->batches++;
    /* A reason may quote the message, which could not be erased from a log. */
    if (first != NULL)
        tf_consumer_notify(&s->consumer, true, "set aside %lld from partition %d, offset %lld on",
                           bad, first->partition, (long long)first->offset);
}

static tiffin_status store_batch(tiffin_stream *s, bool *stored, tiffin_error *error)
{
    bool overtaken;
    TF_TRY(tf_decode(&s->decoder, &s->batch, &s->arena, error));
    TF_TRY(tf_stream_commit(s->store->registry, &s->batch, s->online, &overtaken, error));
    if ((*stored = !overtaken)) {
        count_batch(s);
    } else {
        s->conflicts++;
        s->consumer.is_adrift = true;
        tf_consumer_notify(&s->consumer, true,
                           "another consumer has stored these messages; going on from where it is");
    }
    return TIFFIN_OK;
}

static void publish_positions(tiffin_stream *s)
{
    json_t *positions = tf_consumer_positions(&s->consumer);
    pthread_mutex_lock(&s->mutex);
    json_decref(s->positions);
    s->positions = positions;
    pthread_mutex_unlock(&s->mutex);
}

static tiffin_status step(tiffin_stream *s, tiffin_error *error)
{
    tf_consumer *consumer = &s->consumer;
    bool stored = false;
    tf_buffer_clear(&s->batch.advances);
    tf_buffer_clear(&s->batch.messages);
    tf_buffer_clear(&s->batch.entries);
    tf_arena_reset(&s->arena);
    TF_TRY(tf_consumer_poll(consumer, &s->batch, &s->arena, error));
    TF_TRY(follow_definitions(s, error));
    if (consumer->source != s->decoder.source && !json_equal(consumer->source, s->decoder.source))
        consumer->is_adrift = true;
    else if (s->batch.advances.size > 0)
        TF_TRY(store_batch(s, &stored, error));
    do_chores(s, stored);
    if (consumer->is_adrift) {
        tf_consumer_close(consumer);
        TF_TRY(tf_consumer_open(consumer, s->decoder.source, error));
    }
    tf_consumer_advance(consumer);
    publish_positions(s);
    return TIFFIN_OK;
}

/* The messages of a batch that could not be stored are read again, from the stored offsets. */
static tiffin_status step_or_wait(tiffin_stream *s, tiffin_error *error)
{
    tiffin_status status = s->awaits_registry
                               ? tf_consumer_open(&s->consumer, s->decoder.source, error)
                               : step(s, error);
    if (status == TIFFIN_OK && s->awaits_registry) {
        s->awaits_registry = false;
        start(&s->replaying, replay, s); /* That batch may have been stored all the same. */
    }
    if (status == TIFFIN_OK || !tf_registry_was_unreachable(s->store->registry, error))
        return status;
    if (!s->awaits_registry)
        tf_consumer_notify(&s->consumer, true, "messages wait in Kafka: %s", error->message);
    s->awaits_registry = s->consumer.is_adrift = true;
    tf_consumer_close(&s->consumer);
    usleep(REGISTRY_PAUSE_US);
    return TIFFIN_OK;
}

static tiffin_status open_stream(tiffin_stream *s, tiffin_error *error)
{
    int32_t partition_count;
    TF_TRY(follow_definitions(s, error));
    TF_TRY(tf_consumer_open(&s->consumer, s->decoder.source, error));
    TF_TRY(tf_consumer_check(&s->consumer, &partition_count, error));
    if (s->options.rewind)
        TF_TRY(tf_rewind(&s->consumer, s->decoder.catalog, partition_count, error));
    /* For what an earlier stream stored and did not live to put online. */
    start(&s->replaying, replay, s);
    return TIFFIN_OK;
}

static tiffin_status name_source(const tiffin_stream *s, tiffin_status status, tiffin_error *error)
{
    return status == TIFFIN_OK ? status : tf_fail_at(error, "source '%s'", s->options.source);
}

/* ---- The public calls ---- */

tiffin_status tiffin_stream_open(tiffin_store *store, const tiffin_stream_options *options,
                                 tiffin_stream **out, tiffin_error *error)
{
    *out = NULL;
    if (options->source == NULL)
        return tf_invalid(error, "name a Kafka source to read");
    tiffin_stream *s = malloc(sizeof *s);
    if (s == NULL)
        return tf_no_memory(error);
    *s = (tiffin_stream){store, *options, {store->registry, &s->options}};
    tiffin_status status = name_source(s, open_stream(s, error), error);
    if (status == TIFFIN_OK)
        *out = s;
    else
        tiffin_stream_close(s);
    return status;
}

tiffin_status tiffin_stream_step(tiffin_stream *stream, bool *caught_up, tiffin_error *error)
{
    tiffin_status status = name_source(stream, step_or_wait(stream, error), error);
    *caught_up = status == TIFFIN_OK && tf_consumer_is_caught_up(&stream->consumer);
    return status;
}

tiffin_status tiffin_stream_flush(tiffin_stream *stream, tiffin_error *error)
{
    finish(&stream->folding);
    finish(&stream->replaying);
    replay(stream);
    if (stream->replay_error.status == TIFFIN_OK)
        return tf_tail_settle(stream->store->registry, stream->online, error);
    *error = stream->replay_error;
    return tf_fail_with(error, " (the events are in history, and go online with the next stream, "
                               "push or materialize)");
}

tiffin_status tiffin_stream_report(tiffin_stream *stream, char **json, tiffin_error *error)
{
    pthread_mutex_lock(&stream->mutex);
    json_t *partitions = stream->positions ? json_deep_copy(stream->positions) : json_array();
    pthread_mutex_unlock(&stream->mutex);
    json_t *report = json_pack(
        "{s:s,s:I,s:I,s:I,s:I,s:I,s:o}", "source", stream->options.source, "events",
        atomic_load(&stream->events), "set_aside", atomic_load(&stream->set_aside), "batches",
        atomic_load(&stream->batches), "conflicts", atomic_load(&stream->conflicts),
        "online_failures", atomic_load(&stream->online_failures), "partitions", partitions);
    return tf_json_take_text(report, json, error);
}

void tiffin_stream_close(tiffin_stream *stream)
{
    if (stream == NULL)
        return;
    stream->fold_task.cancelled = true;
    tf_consumer_close(&stream->consumer);
    finish(&stream->replaying);
    finish(&stream->folding);
    tf_decoder_free(&stream->decoder);
    tf_buffer_free(&stream->batch.advances);
    tf_buffer_free(&stream->batch.messages);
    tf_buffer_free(&stream->batch.entries);
    tf_arena_free(&stream->arena);
    json_decref(stream->positions);
    free(stream);
}

static tiffin_status list_sources(const tf_catalog *catalog, json_t *names, tiffin_error *error)
{
    const char *name;
    json_t *source;
    json_object_foreach (tf_objects_of(catalog->objects, TF_SOURCES), name, source) {
        bool is_read = false;
        for (size_t i = 0; i < catalog->view_count; i++)
            is_read |= tf_same(catalog->views[i].push_source, name);
        if (is_read && tf_same(tf_json_string(source, "type"), "kafka"))
            TF_TRY(tf_json_append(names, json_string(name), error));
    }
    return TIFFIN_OK;
}

tiffin_status tiffin_stream_sources(tiffin_store *store, char **names, tiffin_error *error)
{
    json_auto_t *list = json_array();
    tf_catalog *catalog;
    TF_TRY(tf_registry_catalog(store->registry, &catalog, error));
    tiffin_status status = list_sources(catalog, list, error);
    tf_catalog_release(catalog);
    return status == TIFFIN_OK ? tf_json_take_text(json_incref(list), names, error) : status;
}

static tiffin_status need_source(tiffin_store *store, const char *source, tiffin_error *error)
{
    tf_catalog *catalog;
    json_t *unused;
    TF_TRY(tf_registry_catalog(store->registry, &catalog, error));
    tiffin_status status = tf_objects_need(catalog->objects, TF_SOURCES, source, &unused, error);
    tf_catalog_release(catalog);
    return status;
}

tiffin_status tiffin_stream_set_aside(tiffin_store *store, const char *source, int64_t after,
                                      char **json, tiffin_error *error)
{
    tf_buffer text = {0};
    tiffin_status status = tf_set_aside_list(store->registry, source, after, &text, error);
    /* A source that has been removed may still have some, but a misspelt one must not look clean.
     */
    if (status == TIFFIN_OK && source != NULL && after == 0 &&
        tf_same(tf_buffer_string(&text), "[]"))
        status = need_source(store, source, error);
    if (status == TIFFIN_OK)
        return tf_buffer_take(&text, json, error);
    tf_buffer_free(&text);
    return status;
}
