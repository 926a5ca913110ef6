#include "stream/consumer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "base/time.h"
#include "stream/settings.h"

/* A batch is whatever is ready, so it is small when the stream is keeping up, and large enough to
 * make syncing cheap when it is not. */
enum { BATCH_MESSAGES_MAX = 1 << 15, BATCH_BYTES_MAX = 16 << 20 };
enum { POLL_MS = 100 };

static size_t partition_count(const tf_consumer *c)
{
    return TF_LENGTH(&c->partitions, tf_partition);
}

/* NULL unless it is assigned. */
static tf_partition *partition_at(const tf_consumer *c, size_t number)
{
    tf_partition *all = TF_ITEMS(&c->partitions, tf_partition);
    return number < partition_count(c) && all[number].assigned ? &all[number] : NULL;
}

static bool has_moved(const tf_partition *p)
{
    return p->taken.next != p->stored.next;
}

void tf_consumer_notify(const tf_consumer *consumer, bool is_trouble, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tf_hide_secrets(consumer->secrets, message);
    if (consumer->options->notify != NULL)
        consumer->options->notify(consumer->options->context, is_trouble, message);
}

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *message)
{
    (void)level, (void)facility;
    tf_consumer_notify(rdkafka.opaque(client), true, "%s", message);
}

/* ---- The group ---- */

static void tell_group(tf_consumer *c)
{
    rd_kafka_topic_partition_list_t *offsets = rdkafka.topic_partition_list_new(1);
    for (size_t i = 0; i < partition_count(c); i++) {
        const tf_partition *p = partition_at(c, i);
        if (p != NULL && p->stored.next != TF_NO_OFFSET)
            rdkafka.topic_partition_list_add(offsets, c->topic, (int32_t)i)->offset =
                p->stored.next;
    }
    if (offsets->cnt > 0)
        rdkafka.commit(c->client, offsets, true);
    rdkafka.topic_partition_list_destroy(offsets);
    c->told_group = tf_now();
}

static tiffin_status take_partitions(tf_consumer *c, rd_kafka_topic_partition_list_t *list,
                                     tf_arena *arena, tiffin_error *error)
{
    size_t count = (size_t)list->cnt;
    tf_advance *stored = TF_NEW(arena, tf_advance, count);
    if (stored == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++)
        stored[i].partition = list->elems[i].partition;
    TF_TRY(tf_stream_offsets(c->registry, c->options->source, c->topic, stored, count, error));
    for (size_t i = 0; i < count; i++) {
        tf_bookmark at = stored[i].from;
        while (partition_count(c) <= (size_t)stored[i].partition) {
            TF_PUSH(&c->partitions, (tf_partition){0});
            TF_TRY(tf_buffer_status(&c->partitions, error));
        }
        tf_partition *all = TF_ITEMS(&c->partitions, tf_partition);
        all[stored[i].partition] =
            (tf_partition){true, .stored = at, .taken = at, .end = TF_NO_OFFSET};
        list->elems[i].offset = at.next == TF_NO_OFFSET ? RD_KAFKA_OFFSET_BEGINNING : at.next;
    }
    c->has_assignment = true;
    tf_consumer_notify(c, false, "was given %zu of the partitions of %s", count, c->topic);
    return TIFFIN_OK;
}

static void give_up_partitions(tf_consumer *c, const rd_kafka_topic_partition_list_t *list)
{
    for (int i = 0; i < list->cnt; i++) {
        tf_partition *p = partition_at(c, (size_t)list->elems[i].partition);
        if (p != NULL)
            p->assigned = false;
    }
    c->has_assignment = false;
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *list, void *context)
{
    tf_consumer *c = context;
    bool assigns = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    tf_arena arena = {0};
    tiffin_error error;
    c->has_rebalanced = true;
    if (!assigns)
        give_up_partitions(c, list);
    else if (take_partitions(c, list, &arena, &error) != TIFFIN_OK)
        c->failure = error;
    tf_arena_free(&arena);

    if (!tf_same(rdkafka.rebalance_protocol(client), "COOPERATIVE")) {
        c->is_adrift |= rdkafka.assign(client, assigns ? list : NULL) != 0;
        return;
    }
    rd_kafka_error_t *problem = assigns ? rdkafka.incremental_assign(client, list)
                                        : rdkafka.incremental_unassign(client, list);
    c->is_adrift |= problem != NULL;
    rdkafka.error_destroy(problem);
}

/* ---- Opening ---- */

static tiffin_status make_client(tf_consumer *c, rd_kafka_conf_t **conf, tiffin_error *error)
{
    char group[768], problem[512];
    int64_t birth;
    /* Two registries in one group would each get only some of the partitions. */
    TF_TRY(tf_registry_birth(c->registry, &birth, error));
    snprintf(group, sizeof group, "tiffin.%s.%" PRIx64, c->options->source, (uint64_t)birth);
    TF_TRY(tf_kafka_settings(c->source, c->options, group, c->secrets, conf, error));
    rdkafka.conf_set_opaque(*conf, c);
    rdkafka.conf_set_log_cb(*conf, on_log);
    if (tf_witness_open(&c->witness, *conf, c->topic, error) != TIFFIN_OK) {
        tf_hide_secrets(c->secrets, error->message);
        return tf_failure(error);
    }
    rdkafka.conf_set_rebalance_cb(*conf, on_rebalance);
    if ((c->client = rdkafka.new(RD_KAFKA_CONSUMER, *conf, problem, sizeof problem)) == NULL) {
        tf_hide_secrets(c->secrets, problem);
        return tf_invalid(error, "librdkafka refuses the settings: %s", problem);
    }
    *conf = NULL;
    return TIFFIN_OK;
}

tiffin_status tf_consumer_open(tf_consumer *consumer, json_t *source, tiffin_error *error)
{
    tf_consumer *c = consumer;
    rd_kafka_conf_t *conf = NULL;
    c->source = json_incref(source);
    c->topic = tf_json_string(source, "topic");
    TF_TRY((c->secrets = json_array()) ? tf_rdkafka_load(error) : tf_no_memory(error));
    /* librdkafka would take it for a pattern, and mix the offsets of several topics. */
    if (c->topic == NULL || c->topic[0] == '^')
        return tf_invalid(error, "its topic must be the name of one topic");
    tiffin_status status = make_client(c, &conf, error);
    if (conf != NULL)
        rdkafka.conf_destroy(conf);
    TF_TRY(status);

    rd_kafka_topic_partition_list_t *topics = rdkafka.topic_partition_list_new(1);
    rdkafka.topic_partition_list_add(topics, c->topic, RD_KAFKA_PARTITION_UA);
    rdkafka.poll_set_consumer(c->client);
    rd_kafka_resp_err_t code = rdkafka.subscribe(c->client, topics);
    rdkafka.topic_partition_list_destroy(topics);
    return code == 0
               ? TIFFIN_OK
               : tf_invalid(error, "cannot subscribe to '%s': %s", c->topic, rdkafka.err2str(code));
}

void tf_consumer_close(tf_consumer *consumer)
{
    if (consumer->client != NULL) {
        if (!consumer->is_adrift)
            tell_group(consumer);
        rdkafka.consumer_close(consumer->client);
        rdkafka.destroy(consumer->client);
    }
    tf_witness_close(&consumer->witness);
    json_decref(consumer->source);
    json_decref(consumer->secrets);
    tf_buffer_free(&consumer->partitions);
    *consumer = (tf_consumer){consumer->registry, consumer->options};
}

tiffin_status tf_consumer_check(tf_consumer *consumer, int32_t *partition_count,
                                tiffin_error *error)
{
    const struct rd_kafka_metadata *metadata;
    const tf_witness *witness = &consumer->witness;
    rd_kafka_resp_err_t code =
        rdkafka.metadata(witness->client, false, witness->topic, &metadata, TF_BROKER_WAIT_MS);
    if (code != 0)
        return tf_fail(error, TIFFIN_UNAVAILABLE,
                       "no broker of %s answered (%s); check its address, and the settings for "
                       "TLS and SASL",
                       tf_json_string(consumer->source, "bootstrap_servers"),
                       rdkafka.err2str(code));
    code = metadata->topic_cnt > 0 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_NO_ERROR;
    *partition_count = metadata->topic_cnt > 0 ? metadata->topics[0].partition_cnt : 0;
    rdkafka.metadata_destroy(metadata);
    if (code == 0 || code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
        return TIFFIN_OK;
    return tf_fail(error, TIFFIN_NOT_FOUND,
                   "cannot read the topic '%s' (%s); check that it exists and is open to you",
                   consumer->topic, rdkafka.err2str(code));
}

/* ---- Polling ---- */

/* The broker no longer has a partition's next offset. Messages that it has deleted are put on
 * record as one that was set aside. A log that ends too soon is for the witness to find. */
static tiffin_status skip_gap(tf_consumer *c, int32_t number, tf_partition *p,
                              tf_stream_batch *batch, tf_arena *arena, tiffin_error *error)
{
    int64_t low, high;
    c->is_adrift = true;
    if (p->taken.next == TF_NO_OFFSET ||
        rdkafka.query_watermark_offsets(c->client, c->topic, number, &low, &high,
                                        TF_BROKER_WAIT_MS))
        return TIFFIN_OK;
    if (p->taken.next >= low)
        return TIFFIN_OK;
    tf_message gap = {number, p->taken.next,
                      .reason = tf_arena_printf(arena,
                                                "the broker deleted offsets %" PRId64 " to %" PRId64
                                                " before they were read",
                                                p->taken.next, low - 1)};
    p->taken.next = low;
    TF_PUSH(&batch->messages, gap);
    return gap.reason ? TIFFIN_OK : tf_no_memory(error);
}

static tiffin_status see_event(tf_consumer *c, const rd_kafka_message_t *event,
                               tf_stream_batch *batch, tf_arena *arena, tiffin_error *error)
{
    tf_partition *p = partition_at(c, (size_t)event->partition);
    char problem[512];
    if (event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        if (p != NULL) {
            p->reached_end = true;
            p->end = event->offset;
        }
    } else if (event->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET && p != NULL) {
        return skip_gap(c, event->partition, p, batch, arena, error);
    } else if (tf_check_undamaged(event, &c->failure) != TIFFIN_OK) {
        return TIFFIN_OK; /* The messages before it are stored first. */
    } else if (rdkafka.fatal_error(c->client, problem, sizeof problem) != 0) {
        tf_hide_secrets(c->secrets, problem);
        return tf_fail(error, TIFFIN_UNAVAILABLE, "librdkafka gave up: %s", problem);
    } else {
        tf_consumer_notify(c, true, "%s",
                           event->payload ? (const char *)event->payload
                                          : rdkafka.err2str(event->err));
    }
    return TIFFIN_OK;
}

static tiffin_text copy_bytes(const void *data, size_t size, tf_arena *arena)
{
    return (tiffin_text){tf_arena_copy(arena, data ? data : "", size), size};
}

static tiffin_status take_message(tf_consumer *c, const rd_kafka_message_t *taken,
                                  tf_stream_batch *batch, tf_arena *arena, tiffin_error *error)
{
    tf_partition *p = partition_at(c, (size_t)taken->partition);
    if (p == NULL || taken->offset < p->taken.next)
        return TIFFIN_OK;
    tf_message message = {taken->partition, taken->offset,
                          copy_bytes(taken->key, taken->key_len, arena),
                          copy_bytes(taken->payload, taken->len, arena)};
    tf_bookmark_pass(&p->taken, taken);
    TF_PUSH(&batch->messages, message);
    return message.key.data && message.body.data ? TIFFIN_OK : tf_no_memory(error);
}

/* Drops the messages of partitions that have just been taken away. One that was given back at once
 * starts again at its stored offset, so they would come twice. */
static void drop_unassigned(const tf_consumer *c, tf_buffer *buffer)
{
    tf_message *messages = TF_ITEMS(buffer, tf_message);
    size_t kept = 0;
    for (size_t i = 0; i < TF_LENGTH(buffer, tf_message); i++) {
        const tf_partition *p = partition_at(c, (size_t)messages[i].partition);
        if (p != NULL && messages[i].offset >= p->stored.next && messages[i].offset < p->taken.next)
            messages[kept++] = messages[i];
    }
    buffer->size = kept * sizeof *messages;
}

static tiffin_status poll_once(tf_consumer *c, int wait_ms, tf_stream_batch *batch, tf_arena *arena,
                               size_t *bytes, bool *more, tiffin_error *error)
{
    c->has_rebalanced = false;
    rd_kafka_message_t *taken = rdkafka.consumer_poll(c->client, wait_ms);
    tiffin_status status = c->failure.status;
    if (c->has_rebalanced)
        drop_unassigned(c, &batch->messages);
    if (status != TIFFIN_OK)
        *error = c->failure;
    else if (taken != NULL)
        status = (taken->err ? see_event : take_message)(c, taken, batch, arena, error);
    *more = taken != NULL && c->failure.status == TIFFIN_OK;
    if (taken != NULL) {
        *bytes += taken->len + taken->key_len;
        rdkafka.message_destroy(taken);
    }
    return status;
}

/* Now that the batch has been fetched, checks that it comes from the logs that were read before.
 * A partition's first messages may be of a topic that was made anew, which only the others show. */
static tiffin_status confirm_logs(tf_consumer *c, tf_arena *arena, tiffin_error *error)
{
    tf_advance *doubted = TF_NEW(arena, tf_advance, partition_count(c));
    if (doubted == NULL)
        return tf_no_memory(error);
    size_t count = 0;
    bool doubts_all = false;
    for (size_t i = 0; i < partition_count(c); i++) {
        const tf_partition *p = partition_at(c, i);
        doubts_all |= p != NULL && p->stored.next == TF_NO_OFFSET && has_moved(p);
    }
    for (size_t i = 0; i < partition_count(c); i++) {
        tf_partition *p = partition_at(c, i);
        if (p == NULL || (p->is_confirmed && !doubts_all && !has_moved(p)))
            continue;
        doubted[count++] = (tf_advance){(int32_t)i, p->stored};
        p->is_confirmed = true;
    }
    return tf_witness_confirm(&c->witness, doubted, count, error);
}

tiffin_status tf_consumer_poll(tf_consumer *consumer, tf_stream_batch *batch, tf_arena *arena,
                               tiffin_error *error)
{
    bool more = true;
    for (size_t count = 0, bytes = 0; more && count < BATCH_MESSAGES_MAX && bytes < BATCH_BYTES_MAX;
         count++)
        TF_TRY(poll_once(consumer, count == 0 ? POLL_MS : 0, batch, arena, &bytes, &more, error));
    tiffin_status status = confirm_logs(consumer, arena, error);
    if (status == TIFFIN_UNAVAILABLE) {
        tf_consumer_notify(consumer, true, "messages wait in Kafka: %s", error->message);
        consumer->is_adrift = true;
        return TIFFIN_OK;
    }
    TF_TRY(status);
    batch->source = consumer->options->source;
    batch->topic = consumer->topic;
    for (size_t i = 0; i < partition_count(consumer); i++) {
        const tf_partition *p = partition_at(consumer, i);
        if (p == NULL || !has_moved(p))
            continue;
        tf_advance advance = {(int32_t)i, p->stored, p->taken};
        TF_PUSH(&batch->advances, advance);
    }
    TF_TRY(tf_buffer_status(&batch->messages, error));
    return tf_buffer_status(&batch->advances, error);
}

void tf_consumer_advance(tf_consumer *consumer)
{
    tf_partition *all = TF_ITEMS(&consumer->partitions, tf_partition);
    for (size_t i = 0; i < partition_count(consumer); i++)
        all[i].stored = all[i].taken;
    if (tf_now() - consumer->told_group > 5 * TF_SECOND)
        tell_group(consumer);
}

/* ---- How far it is ---- */

bool tf_consumer_is_caught_up(const tf_consumer *consumer)
{
    for (size_t i = 0; i < partition_count(consumer); i++) {
        const tf_partition *p = partition_at(consumer, i);
        if (p != NULL && !p->reached_end)
            return false;
    }
    return consumer->has_assignment && !consumer->is_adrift &&
           consumer->failure.status == TIFFIN_OK;
}

static json_t *known(int64_t number, bool is_known)
{
    return is_known ? json_integer(number) : json_null();
}

json_t *tf_consumer_positions(const tf_consumer *consumer)
{
    json_t *list = json_array();
    for (size_t i = 0; i < partition_count(consumer); i++) {
        const tf_partition *p = partition_at(consumer, i);
        int64_t low = TF_NO_OFFSET, high = TF_NO_OFFSET;
        if (p == NULL)
            continue;
        rdkafka.get_watermark_offsets(consumer->client, consumer->topic, (int32_t)i, &low, &high);
        int64_t at = TF_MAX(TF_MAX(p->stored.next, p->end), low);
        json_array_append_new(list, json_pack("{s:I,s:o,s:o}", "partition", (json_int_t)i, "offset",
                                              known(p->stored.next, p->stored.next >= 0), "lag",
                                              known(TF_MAX(high - at, 0), high >= 0 && at >= 0)));
    }
    return list;
}
