/* Whether a partition's log is still the one that was read. A topic that is made anew, or a log
 * that is cut back, gives the same offsets to other messages, and librdkafka 2.0 tells of neither
 * topic ids nor leader epochs. So a second client fetches the last message that was stored. */
#ifndef TF_STREAM_WITNESS_H
#define TF_STREAM_WITNESS_H

#include "registry/stream.h"
#include "stream/rdkafka.h"

enum { TF_BROKER_WAIT_MS = 10000 };

typedef struct {
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
} tf_witness;

/* `conf` is the consumer's, and is lent. The caller closes the witness, also on failure. */
tiffin_status tf_witness_open(tf_witness *witness, const rd_kafka_conf_t *conf, const char *topic,
                              tiffin_error *error);
void tf_witness_close(tf_witness *witness);

/* Moves a bookmark past a message. */
void tf_bookmark_pass(tf_bookmark *bookmark, const rd_kafka_message_t *message);

/* Fails unless each advance's `from` is a place in the log that its partition has now.
 * TIFFIN_INVALID means that it is not, and TIFFIN_UNAVAILABLE that the broker could not say. */
tiffin_status tf_witness_confirm(tf_witness *witness, const tf_advance *advances, size_t count,
                                 tiffin_error *error);

/* Whether the partition's first message is no newer than the newest that was read, as it is in a
 * log that was only cut back. */
tiffin_status tf_witness_overlaps(tf_witness *witness, const tf_advance *advance, bool *out,
                                  tiffin_error *error);

/* Fails if the event tells of messages that librdkafka could not read, and so passes over. */
tiffin_status tf_check_undamaged(const rd_kafka_message_t *event, tiffin_error *error);

#endif
