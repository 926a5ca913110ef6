#include "ops/definitions/event_time.h"

#include "base/hash.h"
#include "base/sort.h"
#include "base/text.h"
#include "model/definition.h"

enum { KEYS_TO_SEE = 2000000, STRAY_REPEATS = 20 };

enum { UNLIKE, BY_NAME, A_DATE, A_TIMESTAMP };

/* A column that has only its name to show is tried, and is refused when it is read if it is none.
 */
static int likeness_of(const char *name, tf_inferred inferred)
{
    static const char *const days[] = {"event_date", "date", "dt"};
    if (inferred.type->kind == TIFFIN_TIMESTAMP)
        return A_TIMESTAMP;
    bool named =
        tf_names_event_time(name) || tf_column_index(name, days, TF_COUNT(days)) < TF_COUNT(days);
    if (inferred.type->kind == TIFFIN_DATE || (named && inferred.date_like))
        return A_DATE;
    return named ? BY_NAME : UNLIKE;
}

void tf_time_consider(tf_time_choice *choice, const char *name, tf_inferred inferred)
{
    static const char *const periods[] = {"quarter", "month", "week", "period", "snapshot"};
    int likeness = likeness_of(name, inferred);
    if (tf_column_index(name, periods, TF_COUNT(periods)) < TF_COUNT(periods))
        choice->period = name;
    if (tf_names_event_time(name))
        choice->named = name;
    if (inferred.date_like && inferred.type->kind == TIFFIN_STRING &&
        (choice->unread == NULL || likeness == UNLIKE))
        choice->unread = name;
    if (likeness > choice->likeness) {
        choice->best = name;
        choice->rival = NULL;
        choice->likeness = likeness;
    } else if (likeness == choice->likeness && choice->best != NULL) {
        choice->rival = name;
    }
}

static const char *rival_of(const tf_time_choice *choice)
{
    if (choice->rival != NULL || choice->best == NULL || tf_names_event_time(choice->best))
        return choice->rival;
    const char *other = choice->named ? choice->named : choice->unread;
    return other != choice->best ? other : NULL;
}

bool tf_time_is_plain(const tf_time_choice *choice)
{
    return choice->likeness >= A_DATE && rival_of(choice) == NULL;
}

tiffin_status tf_time_choose(const tf_time_choice *choice, json_t *view, tiffin_error *error)
{
    const char *rival = rival_of(choice);
    if (rival != NULL)
        return tf_invalid(
            error,
            "it has several time columns, such as '%s' and '%s'; name the event time in "
            "timestamp_field, or set static if none is",
            choice->best, rival);
    if (choice->best == NULL && (choice->unread != NULL || choice->period != NULL))
        return tf_invalid(error,
                          "column '%s' may be a time; name the event time in timestamp_field, "
                          "or set static if there is none",
                          choice->unread ? choice->unread : choice->period);
    return choice->best ? tf_json_set(view, "timestamp_field", json_string(choice->best), error)
                        : TIFFIN_OK;
}

/* ---- Repeated keys ---- */

typedef struct {
    size_t width;
    tf_buffer pairs; /* The hash of each key. */
    tf_buffer text;
    tf_arena scratch;
} key_hashes;

static tiffin_status hash_row(key_hashes *h, const tf_source_rows *rows, size_t row,
                              tiffin_error *error)
{
    tf_buffer_clear(&h->text);
    for (size_t i = 0; i < h->width; i++) {
        tiffin_value value;
        TF_TRY(tf_column_get(&rows->columns[i], row, &h->scratch, &value, error));
        if (value.kind == TIFFIN_NULL)
            return TIFFIN_OK;
        tf_value_write_json(&h->text, &value, TF_JSON_READABLE);
        tf_buffer_char(&h->text, ',');
    }
    TF_TRY(tf_buffer_status(&h->text, error));
    tf_pair pair = {(int64_t)tf_hash(h->text.data, h->text.size)};
    tf_buffer_add(&h->pairs, &pair, sizeof pair);
    return tf_buffer_status(&h->pairs, error);
}

static tiffin_status hash_keys(tf_source_cursor *cursor, key_hashes *h, tiffin_error *error)
{
    tf_source_rows rows;
    do {
        tf_arena_reset(&h->scratch);
        TF_TRY(tf_source_cursor_next(cursor, &h->scratch, &rows, error));
        for (size_t row = 0; row < rows.rows; row++)
            TF_TRY(hash_row(h, &rows, row, error));
    } while (rows.rows > 0 && TF_LENGTH(&h->pairs, tf_pair) < KEYS_TO_SEE);
    return TIFFIN_OK;
}

static bool may_name_period(const char *name)
{
    static const char *const words[] = {"year", "quarter", "month",  "week",     "day",   "date",
                                        "time", "period",  "season", "snapshot", "as_of", "asof"};
    for (size_t i = 0; i < TF_COUNT(words); i++)
        if (strcasestr(name, words[i]) != NULL)
            return true;
    return false;
}

/* A few repeats are taken for corrections, unless some column may say when each row was true. */
static tiffin_status refuse_repeats(const tf_source *source, key_hashes *h, tiffin_error *error)
{
    size_t count = TF_LENGTH(&h->pairs, tf_pair), repeats = 0, width;
    tf_pair *pairs = TF_ITEMS(&h->pairs, tf_pair), *spare = TF_UNSET(&h->scratch, tf_pair, count);
    if (spare == NULL)
        return tf_no_memory(error);
    tf_sort_pairs(pairs, count, spare);
    for (size_t i = 1; i < count; i++)
        repeats += pairs[i].key == pairs[i - 1].key;
    bool is_history = repeats > TF_MAX(count / 4, STRAY_REPEATS);
    const char *const *names = tf_source_names(source, &width);
    for (size_t i = 0; repeats > 0 && i < width; i++)
        is_history |= may_name_period(names[i]);
    if (!is_history)
        return TIFFIN_OK;
    return tf_invalid(error, "a key has several rows, but no column is plainly their time; name "
                             "the event time in timestamp_field, or set static to take each "
                             "key's last row for all time");
}

tiffin_status tf_refuse_repeated_keys(tf_source *source, const json_t *keys, tf_arena *arena,
                                      tiffin_error *error)
{
    key_hashes h = {json_array_size(keys)};
    size_t *columns = TF_NEW(arena, size_t, h.width);
    if (columns == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < h.width; i++)
        TF_TRY(
            tf_source_find(source, json_string_value(json_array_get(keys, i)), &columns[i], error));
    tf_source_cursor *cursor = NULL;
    tiffin_status status =
        tf_source_cursor_open(source, &(tf_source_scan){columns, h.width}, &cursor, error);
    if (status == TIFFIN_OK)
        status = hash_keys(cursor, &h, error);
    if (status == TIFFIN_OK)
        status = refuse_repeats(source, &h, error);
    tf_source_cursor_close(cursor);
    tf_buffer_free(&h.pairs);
    tf_buffer_free(&h.text);
    tf_arena_free(&h.scratch);
    return status;
}
