/* The calls of the public API that need no store. */
#include <stdlib.h>

#include "base/text.h"
#include "model/value.h"
#include "tiffin.h"

_Static_assert(TIFFIN_TIME_TEXT_SIZE >= TF_TIME_TEXT_SIZE, "callers must leave room for a time");

const char *tiffin_version(void)
{
    return TIFFIN_VERSION;
}

void tiffin_free(char *text)
{
    free(text);
}

tiffin_time tiffin_now(void)
{
    return tf_now();
}

tiffin_status tiffin_time_parse(const char *text, tiffin_time *out, tiffin_error *error)
{
    tiffin_value value = tf_text_is(tf_text(text), "now")
                             ? tf_integer_value(TIFFIN_TIMESTAMP, tf_now())
                             : tf_text_value(TIFFIN_STRING, tf_text(text));
    tf_arena arena = {0};
    tiffin_status status =
        tf_value_cast(&value, tf_type_of(TIFFIN_TIMESTAMP), (tf_style){0}, &arena, &value, error);
    tf_arena_free(&arena);
    *out = value.integer;
    if (status == TIFFIN_INVALID || value.kind == TIFFIN_NULL)
        return tf_invalid(error,
                          "'%.80s' is not one clear time from " TF_TIME_RANGE "; write it like "
                          "2024-01-31T08:30:00Z, or 'now'",
                          text);
    return status;
}

char *tiffin_time_format(tiffin_time time, char out[TIFFIN_TIME_TEXT_SIZE])
{
    tf_time_format(time, out);
    return out;
}

tiffin_status tiffin_value_json(const tiffin_value *value, char **json, tiffin_error *error)
{
    tf_buffer text = {0};
    tf_value_write_json(&text, value, TF_JSON_READABLE);
    return tf_buffer_take(&text, json, error);
}
