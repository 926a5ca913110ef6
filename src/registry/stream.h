/* How far each partition of a Kafka source has been read, and the messages that were set aside. */
#ifndef TF_REGISTRY_STREAM_H
#define TF_REGISTRY_STREAM_H

#include "registry/registry.h"

enum { TF_NO_OFFSET = -1, TF_EVERY_PARTITION = -1 };

#define TF_HELD_ERASED_KEY "removed, since it held an erased key"

/* How far a partition has been read, and what tells its log from another with the same offsets. */
typedef struct {
    int64_t next;      /* The offset of the next message to read, or TF_NO_OFFSET. */
    int64_t last_hash; /* Of the last message read. */
    int64_t newest_ms; /* The latest of Kafka's timestamps among those read. */
} tf_bookmark;

/* A step through a partition. */
typedef struct {
    int32_t partition;
    tf_bookmark from, to;
} tf_advance;

typedef struct {
    int32_t partition;
    int64_t offset;
    tiffin_text key, body;
    const char *reason; /* Why it is set aside, if it is. */
} tf_message;

typedef struct {
    const char *source, *topic;
    tf_buffer advances; /* tf_advances. */
    tf_buffer messages; /* tf_messages. */
    tf_buffer entries;  /* tf_tail_entries, with the events of the messages that have no reason. */
} tf_stream_batch;

/* Stores all of a batch, and does the work of tf_tail_append. Unless each advance begins at the
 * stored offset it stores nothing, and sets `overtaken`: another consumer has been there first. */
tiffin_status tf_stream_commit(tf_registry *registry, const tf_stream_batch *batch,
                               uint64_t settled, bool *overtaken, tiffin_error *error);

/* Sets both ends of each advance to its partition's stored bookmark. */
tiffin_status tf_stream_offsets(tf_registry *registry, const char *source, const char *topic,
                                tf_advance *advances, size_t count, tiffin_error *error);
/* Forgets the offset of one partition, or of TF_EVERY_PARTITION. */
tiffin_status tf_stream_rewind(tf_registry *registry, const char *source, const char *topic,
                               int32_t partition, tiffin_error *error);

/* When the project's oldest version was applied, which tells it from its like in other registries.
 */
tiffin_status tf_registry_birth(tf_registry *registry, int64_t *out, tiffin_error *error);

/* As tiffin_stream_set_aside says. */
tiffin_status tf_set_aside_list(tf_registry *registry, const char *source, int64_t after,
                                tf_buffer *json, tiffin_error *error);
/* Blanks the messages that hold each of `words` as a whole word. Their places stay on record. */
tiffin_status tf_set_aside_forget(tf_registry *registry, const char *const *words, size_t count,
                                  tiffin_error *error);

#endif
