/* One member of a consumer group. The registry, not the group, says where each partition is read
 * from; the group only shares the partitions out, and is told the offsets for others to watch. */
#ifndef TF_STREAM_CONSUMER_H
#define TF_STREAM_CONSUMER_H

#include "stream/witness.h"
#include "tiffin.h"

typedef struct {
    bool assigned;
    bool reached_end;   /* Since it was assigned. */
    bool is_confirmed;  /* Since then, its log has been seen to be the one that was read. */
    tf_bookmark stored; /* The registry's, when this consumer last read or wrote it. */
    tf_bookmark taken;  /* After the last message taken. */
    int64_t end;        /* Where it last ended, which may be past markers that are no messages. */
} tf_partition;

typedef struct {
    /* Set these, and zero the rest. A consumer must not be moved once it is open. */
    tf_registry *registry;
    const tiffin_stream_options *options;

    json_t *source, *secrets;
    const char *topic;
    rd_kafka_t *client;
    tf_witness witness;
    tf_buffer partitions; /* tf_partitions, by number. */
    bool has_assignment;
    bool is_adrift;       /* The client is not where the registry is, and must be opened again. */
    bool has_rebalanced;  /* During this poll. */
    tiffin_error failure; /* Of a callback, or one that waits for the batch before it. */
    tiffin_time told_group;
} tf_consumer;

/* The caller closes the consumer, also on failure, and may then open it again. */
tiffin_status tf_consumer_open(tf_consumer *consumer, json_t *source, tiffin_error *error);
void tf_consumer_close(tf_consumer *consumer);

/* Fails unless a broker answers and has the topic. */
tiffin_status tf_consumer_check(tf_consumer *consumer, int32_t *partition_count,
                                tiffin_error *error);

/* Fills an empty batch with the messages that are ready, copied into `arena`, and its advances. */
tiffin_status tf_consumer_poll(tf_consumer *consumer, tf_stream_batch *batch, tf_arena *arena,
                               tiffin_error *error);
/* Takes note that the last batch has been stored. */
void tf_consumer_advance(tf_consumer *consumer);

bool tf_consumer_is_caught_up(const tf_consumer *consumer);
/* The "partitions" of tiffin_stream_report. NULL if memory runs out. */
json_t *tf_consumer_positions(const tf_consumer *consumer);

void tf_consumer_notify(const tf_consumer *consumer, bool is_trouble, const char *format, ...)
    TF_PRINTF(3);

#endif
