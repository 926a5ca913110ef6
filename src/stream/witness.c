#include "stream/witness.h"

#include <inttypes.h>

#include "base/hash.h"

enum { LOOK_BACK_FACTOR = 32 };

tiffin_status tf_witness_open(tf_witness *witness, const rd_kafka_conf_t *conf, const char *topic,
                              tiffin_error *error)
{
    /* It joins no group, fetches little, and leaves complaining to the consumer. A queue that
     * is bounded by a small count would stall it for a second at each start. */
    static const char *const settings[][2] = {{"group.id", ""},
                                              {"fetch.wait.max.ms", "1"},
                                              {"max.partition.fetch.bytes", "65536"},
                                              {"queued.max.messages.kbytes", "4096"},
                                              {"log_level", "0"}};
    char problem[512];
    rd_kafka_conf_t *own = rdkafka.conf_dup(conf);
    for (size_t i = 0; i < TF_COUNT(settings); i++)
        rdkafka.conf_set(own, settings[i][0], settings[i][1], problem, sizeof problem);
    if ((witness->client = rdkafka.new(RD_KAFKA_CONSUMER, own, problem, sizeof problem)) == NULL) {
        rdkafka.conf_destroy(own);
        return tf_invalid(error, "librdkafka refuses the settings: %s", problem);
    }
    witness->topic = rdkafka.topic_new(witness->client, topic, NULL);
    return witness->topic ? TIFFIN_OK
                          : tf_invalid(error, "'%s' cannot be the name of a topic", topic);
}

void tf_witness_close(tf_witness *witness)
{
    if (witness->topic != NULL)
        rdkafka.topic_destroy(witness->topic);
    if (witness->client != NULL)
        rdkafka.destroy(witness->client);
}

void tf_bookmark_pass(tf_bookmark *bookmark, const rd_kafka_message_t *message)
{
    int64_t time = rdkafka.message_timestamp(message, NULL);
    uint64_t facts[] = {(uint64_t)time, message->key ? tf_hash(message->key, message->key_len) : 0,
                        message->payload ? tf_hash(message->payload, message->len) : 0};
    *bookmark = (tf_bookmark){message->offset + 1, (int64_t)tf_hash(facts, sizeof facts),
                              TF_MAX(bookmark->newest_ms, time)};
}

tiffin_status tf_check_undamaged(const rd_kafka_message_t *event, tiffin_error *error)
{
    if (event->rkt == NULL || (event->err != RD_KAFKA_RESP_ERR__BAD_MSG &&
                               event->err != RD_KAFKA_RESP_ERR__BAD_COMPRESSION &&
                               event->err != RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED))
        return TIFFIN_OK;
    return tf_fail(error, TIFFIN_CORRUPT,
                   "partition %d of '%s' is damaged at offset %" PRId64 " (%s); if it still is "
                   "when the stream is started again, make a sound replica its leader, or delete "
                   "its records up to the next sound one",
                   event->partition, rdkafka.topic_name(event->rkt), event->offset,
                   rdkafka.message_errstr(event));
}

/* ---- Looking at what lies before a bookmark ---- */

static tiffin_status fail_replaced(const tf_witness *witness, const tf_advance *a,
                                   tiffin_error *error)
{
    return tf_invalid(error,
                      "partition %d of '%s' no longer has the messages that were read before "
                      "offset %" PRId64 ", so the topic was made anew or its log was cut back; "
                      "read it from its start with --rewind",
                      a->partition, rdkafka.topic_name(witness->topic), a->from.next);
}

static tiffin_status fail_unanswered(const tf_advance *a, rd_kafka_resp_err_t code,
                                     tiffin_error *error)
{
    return tf_fail(error, TIFFIN_UNAVAILABLE, "cannot check partition %d against its offset: %s",
                   a->partition, rdkafka.err2str(code));
}

/* Judges the messages from where the partition was started up to the bookmark. */
static tiffin_status read_up_to(tf_witness *witness, const tf_advance *a, bool *saw_any,
                                tiffin_error *error)
{
    for (tf_bookmark seen = {0}; seen.next < a->from.next; *saw_any = true) {
        rd_kafka_message_t *message =
            rdkafka.consume(witness->topic, a->partition, TF_BROKER_WAIT_MS);
        if (message == NULL)
            return fail_unanswered(a, RD_KAFKA_RESP_ERR__TIMED_OUT, error);
        rd_kafka_resp_err_t code = message->err;
        bool is_past = message->offset >= a->from.next;
        tiffin_status status = is_past ? TIFFIN_OK : tf_check_undamaged(message, error);
        if (code == 0)
            tf_bookmark_pass(&seen, message);
        rdkafka.message_destroy(message);
        if (status != TIFFIN_OK || is_past || code == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
            code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
            return status;
        if (code != 0)
            return fail_unanswered(a, code, error);
        if (seen.newest_ms > a->from.newest_ms ||
            (seen.next == a->from.next && seen.last_hash != a->from.last_hash))
            return fail_replaced(witness, a, error);
    }
    return TIFFIN_OK;
}

/* No message is just before the bookmark. Retention or compaction may have taken it, or another log
 * may have a transaction's marker there. Such a log's earlier messages are newer than any that was
 * read, and where there are none, none can be missed. */
static tiffin_status look_further_back(tf_witness *witness, const tf_advance *a,
                                       tiffin_error *error)
{
    int64_t low, high, next = a->from.next;
    rd_kafka_resp_err_t code =
        rdkafka.query_watermark_offsets(witness->client, rdkafka.topic_name(witness->topic),
                                        a->partition, &low, &high, TF_BROKER_WAIT_MS);
    if (code != 0)
        return fail_unanswered(a, code, error);
    tiffin_status status = next > high ? fail_replaced(witness, a, error) : TIFFIN_OK;
    bool saw_any = false;
    for (int64_t start = next; status == TIFFIN_OK && !saw_any && start > low;) {
        start = TF_MAX(next - (next - start + 1) * LOOK_BACK_FACTOR, low);
        rdkafka.consume_start(witness->topic, a->partition, start);
        status = read_up_to(witness, a, &saw_any, error);
        rdkafka.consume_stop(witness->topic, a->partition);
    }
    return status;
}

tiffin_status tf_witness_confirm(tf_witness *witness, const tf_advance *advances, size_t count,
                                 tiffin_error *error)
{
    tiffin_status status = TIFFIN_OK;
    /* All at once, so that they share their round trips. */
    for (const tf_advance *a = advances; a < advances + count; a++)
        if (a->from.next > 0)
            rdkafka.consume_start(witness->topic, a->partition, a->from.next - 1);
    for (const tf_advance *a = advances; a < advances + count; a++) {
        bool saw_any = false;
        if (a->from.next <= 0)
            continue;
        if (status == TIFFIN_OK)
            status = read_up_to(witness, a, &saw_any, error);
        rdkafka.consume_stop(witness->topic, a->partition);
        if (status == TIFFIN_OK && !saw_any)
            status = look_further_back(witness, a, error);
    }
    return status;
}

tiffin_status tf_witness_overlaps(tf_witness *witness, const tf_advance *advance, bool *out,
                                  tiffin_error *error)
{
    rdkafka.consume_start(witness->topic, advance->partition, RD_KAFKA_OFFSET_BEGINNING);
    rd_kafka_message_t *first =
        rdkafka.consume(witness->topic, advance->partition, TF_BROKER_WAIT_MS);
    rd_kafka_resp_err_t code = first ? first->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
    *out = code == 0 && first->offset < advance->from.next &&
           rdkafka.message_timestamp(first, NULL) <= advance->from.newest_ms;
    if (first != NULL)
        rdkafka.message_destroy(first);
    rdkafka.consume_stop(witness->topic, advance->partition);
    return code == 0 || code == RD_KAFKA_RESP_ERR__PARTITION_EOF
               ? TIFFIN_OK
               : fail_unanswered(advance, code, error);
}
