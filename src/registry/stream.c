#include "registry/stream.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/value.h"
#include "registry/database.h"

enum { PAGE_BYTES = 1 << 20 };

/* ---- Offsets ---- */

static tf_bookmark stored_bookmark(tf_transaction *t, const char *source, const char *topic,
                                   int64_t partition)
{
    tf_query(t,
             "SELECT next, last_hash, newest FROM offsets "
             "WHERE project = ?1 AND source = ?2 AND topic = ?3 AND part = ?4",
             "ssi", source, topic, partition);
    if (!tf_query_row(t))
        return (tf_bookmark){TF_NO_OFFSET};
    return (tf_bookmark){tf_query_integer(t, 0), tf_query_integer(t, 1), tf_query_integer(t, 2)};
}

static void set_aside(tf_transaction *t, const tf_stream_batch *batch, const tf_message *message)
{
    tf_execute(t,
               "INSERT INTO set_aside VALUES ((SELECT coalesce(max(id), 0) + 1 FROM set_aside), "
               "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
               "ssiiibbb", batch->source, batch->topic, (int64_t)message->partition,
               message->offset, t->now, tf_text(message->reason), message->key, message->body);
}

tiffin_status tf_stream_commit(tf_registry *registry, const tf_stream_batch *batch,
                               uint64_t settled, bool *overtaken, tiffin_error *error)
{
    const tf_advance *advances = TF_ITEMS(&batch->advances, tf_advance);
    const tf_message *messages = TF_ITEMS(&batch->messages, tf_message);
    size_t count = TF_LENGTH(&batch->advances, tf_advance);
    tf_transaction t = tf_transaction_begin(registry, TF_TO_WRITE, error);
    *overtaken = false;
    for (const tf_advance *a = advances; a < advances + count; a++) {
        tf_bookmark stored = stored_bookmark(&t, batch->source, batch->topic, a->partition);
        *overtaken |= stored.next != a->from.next || stored.last_hash != a->from.last_hash;
    }
    if (*overtaken)
        return tf_transaction_end(&t);
    for (const tf_advance *a = advances; a < advances + count; a++)
        tf_execute(&t,
                   "INSERT INTO offsets VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) "
                   "ON CONFLICT (project, source, topic, part) "
                   "DO UPDATE SET next = ?5, last_hash = ?6, newest = ?7",
                   "ssiiii", batch->source, batch->topic, (int64_t)a->partition, a->to.next,
                   a->to.last_hash, a->to.newest_ms);
    for (size_t i = 0; i < TF_LENGTH(&batch->messages, tf_message); i++)
        if (messages[i].reason != NULL)
            set_aside(&t, batch, &messages[i]);
    tf_tail_add(&t, TF_ITEMS(&batch->entries, tf_tail_entry),
                TF_LENGTH(&batch->entries, tf_tail_entry), settled);
    return tf_transaction_end(&t);
}

tiffin_status tf_stream_offsets(tf_registry *registry, const char *source, const char *topic,
                                tf_advance *advances, size_t count, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    for (size_t i = 0; i < count; i++)
        advances[i].from = advances[i].to =
            stored_bookmark(&t, source, topic, advances[i].partition);
    return tf_transaction_end(&t);
}

tiffin_status tf_stream_rewind(tf_registry *registry, const char *source, const char *topic,
                               int32_t partition, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_WRITE, error);
    tf_execute(&t,
               "DELETE FROM offsets WHERE project = ?1 AND source = ?2 AND topic = ?3 "
               "AND (part = ?4 OR ?4 < 0)",
               "ssi", source, topic, (int64_t)partition);
    return tf_transaction_end(&t);
}

tiffin_status tf_registry_birth(tf_registry *registry, int64_t *out, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    tf_query(&t, "SELECT min(arrival) FROM versions WHERE project = ?1", "");
    *out = tf_query_row(&t) ? tf_query_integer(&t, 0) : 0;
    return tf_transaction_end(&t);
}

/* ---- Messages that were set aside ---- */

static void write_bytes(tf_buffer *json, const char *name, tiffin_text bytes)
{
    bool is_text = tf_utf8_prefix(bytes.data, bytes.size) == bytes.size;
    tiffin_value value = tf_text_value(is_text ? TIFFIN_STRING : TIFFIN_BYTES, bytes);
    tf_buffer_printf(json, ",\"%s\":%s", name, is_text ? "" : "{\"$base64\":");
    tf_value_write_json(json, &value, TF_JSON_READABLE);
    tf_buffer_text(json, is_text ? "" : "}");
}

tiffin_status tf_set_aside_list(tf_registry *registry, const char *source, int64_t after,
                                tf_buffer *json, tiffin_error *error)
{
    static const char *const texts[] = {"source", "topic", "reason", "key", "message"};
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    t.in_pages = true;
    tf_query(
        &t,
        "SELECT id, part, \"offset\", time, source, topic, reason, key, message FROM set_aside "
        "WHERE project = ?1 AND source = coalesce(?2, source) AND id > ?3 ORDER BY id",
        "si", source, after);
    tf_buffer_char(json, '[');
    for (const char *comma = ""; json->size < PAGE_BYTES && tf_query_row(&t); comma = ",") {
        char time[TF_TIME_TEXT_SIZE];
        tf_time_format(tf_query_integer(&t, 3), time);
        tf_buffer_printf(json,
                         "%s{\"id\":%" PRId64 ",\"partition\":%" PRId64 ",\"offset\":%" PRId64
                         ",\"time\":\"%s\"",
                         comma, tf_query_integer(&t, 0), tf_query_integer(&t, 1),
                         tf_query_integer(&t, 2), time);
        for (size_t i = 0; i < TF_COUNT(texts); i++)
            write_bytes(json, texts[i], tf_query_text(&t, 4 + (int)i));
        tf_buffer_char(json, '}');
    }
    tf_buffer_char(json, ']');
    return tf_transaction_end(&t);
}

static bool is_in_word(char c)
{
    return tf_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool holds_word(tiffin_text text, const char *word)
{
    const char *end = text.data + text.size;
    size_t size = strlen(word);
    for (const char *at = text.data;
         at < end && (at = memmem(at, (size_t)(end - at), word, size)) != NULL; at++)
        if ((at == text.data || !is_in_word(at[-1])) && (at + size == end || !is_in_word(at[size])))
            return true;
    return false;
}

/* Strings are looked into, since JSON has several ways to spell one. */
static bool json_holds_word(json_t *json, const char *word)
{
    bool found = json_is_string(json) &&
                 holds_word((tiffin_text){json_string_value(json), json_string_length(json)}, word);
    const char *name;
    json_t *member;
    json_object_foreach (json, name, member)
        found = found || json_holds_word(member, word);
    for (size_t i = 0; i < json_array_size(json); i++)
        found = found || json_holds_word(json_array_get(json, i), word);
    return found;
}

static bool holds_words(tiffin_text key, tiffin_text body, const char *const *words, size_t count)
{
    json_auto_t *json = tf_json_load(body, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    for (size_t i = 0; i < count; i++)
        if (!holds_word(key, words[i]) && !holds_word(body, words[i]) &&
            !json_holds_word(json, words[i]))
            return false;
    return true;
}

tiffin_status tf_set_aside_forget(tf_registry *registry, const char *const *words, size_t count,
                                  tiffin_error *error)
{
    tf_buffer ids = {0};
    tf_transaction t = tf_transaction_begin(registry, TF_TO_FORGET, error);
    t.in_pages = true;
    tf_query(&t, "SELECT id, key, message FROM set_aside WHERE project = ?1", "");
    while (tf_query_row(&t)) {
        int64_t id = tf_query_integer(&t, 0);
        if (holds_words(tf_query_text(&t, 1), tf_query_text(&t, 2), words, count))
            TF_PUSH(&ids, id);
    }
    tf_transaction_check(&t, tf_buffer_status(&ids, error));
    for (size_t i = 0; i < TF_LENGTH(&ids, int64_t); i++)
        tf_execute(&t,
                   "UPDATE set_aside SET key = NULL, message = NULL, "
                   "reason = '" TF_HELD_ERASED_KEY "' WHERE project = ?1 AND id = ?2",
                   "i", TF_ITEMS(&ids, int64_t)[i]);
    tf_buffer_free(&ids);
    return tf_transaction_end(&t);
}
