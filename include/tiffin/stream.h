/* Reading Kafka sources into their views. It is part of <tiffin.h>, whose opening comment holds
 * here too. docs/streaming.md gives the rules. librdkafka is loaded when a stream is first opened.
 * A stream does not work in the child of a fork. */
#ifndef TIFFIN_STREAM_H
#define TIFFIN_STREAM_H

#ifndef TIFFIN_H
#error "Include <tiffin.h>"
#endif

typedef struct tiffin_stream tiffin_stream;

/* What these point to must outlive the stream. */
typedef struct {
    const char *source;
    /* Default: the setting group.id, or else a name that no other registry uses. */
    const char *group;
    const char *const *settings; /* "name=value" for librdkafka, over the source's own. */
    size_t setting_count;
    /* Forgets the stored offsets, so that the topic is read from its start; but never so that a
     * window view would count an event twice. */
    bool rewind;
    /* Hears of new assignments, and of trouble that the stream outlives. It may be NULL, and is
     * called from any thread. */
    void (*notify)(void *context, bool is_trouble, const char *message);
    void *context;
} tiffin_stream_options;

/* The names of the Kafka sources that some view reads, as a list. */
TIFFIN_API tiffin_status tiffin_stream_sources(tiffin_store *store, char **names,
                                               tiffin_error *error);

/* Fails unless a broker answers and has the topic. The store must outlive the stream. */
TIFFIN_API tiffin_status tiffin_stream_open(tiffin_store *store,
                                            const tiffin_stream_options *options,
                                            tiffin_stream **out, tiffin_error *error);

/* Waits about a tenth of a second for messages, and makes those that came part of history. They go
 * online in the background. `caught_up` says whether each of the stream's partitions has been read
 * to its end since it was assigned. After a failure, only close the stream. */
TIFFIN_API tiffin_status tiffin_stream_step(tiffin_stream *stream, bool *caught_up,
                                            tiffin_error *error);

/* Returns once all that has been read is online, and any folding of the tail is done. */
TIFFIN_API tiffin_status tiffin_stream_flush(tiffin_stream *stream, tiffin_error *error);

/* Counts since the stream was opened: {"source", "events", "set_aside", "batches", "conflicts",
 * "online_failures", "partitions": [{"partition", "offset", "lag"}]}. The last two are null until
 * they are known. Any thread may call this while another steps. */
TIFFIN_API tiffin_status tiffin_stream_report(tiffin_stream *stream, char **json,
                                              tiffin_error *error);

/* Leaves the consumer group. Accepts NULL. */
TIFFIN_API void tiffin_stream_close(tiffin_stream *stream);

/* The next few messages that were set aside after the one with that id, oldest first; none at the
 * end. Begin with 0. A NULL source means all. Each is {"id", "source", "topic", "partition",
 * "offset", "time", "reason", "key", "message"}. Bytes that are not UTF-8 are {"$base64": text}. */
TIFFIN_API tiffin_status tiffin_stream_set_aside(tiffin_store *store, const char *source,
                                                 int64_t after, char **json, tiffin_error *error);

#endif
