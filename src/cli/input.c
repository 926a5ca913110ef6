#include "cli/input.h"

#include <stdio.h>
#include <string.h>

static tiffin_status not_text(tf_call *call, tiffin_error *error)
{
    return tf_misuse(call, error, "an argument is not UTF-8; write it so");
}

tiffin_status tf_set_text(tf_call *call, json_t *object, const char *member, const char *text,
                          tiffin_error *error)
{
    if (text && json_object_set_new(object, member, json_string(text)) != 0)
        return not_text(call, error);
    return TIFFIN_OK;
}

const char *tf_json_lend(tf_call *call, const json_t *value)
{
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    char *text = tf_call_alloc(call, size + 1, 1);
    json_dumpb(value, text, size, JSON_COMPACT | JSON_ENCODE_ANY);
    return text;
}

static tiffin_status set_list(tf_call *call, json_t *object, const char *member, const char *flag,
                              tiffin_error *error)
{
    const char **values = tf_call_alloc(call, call->setting_count, sizeof *values);
    size_t count = tf_flag_values(call, flag, values);
    if (count > 0)
        json_object_set_new(object, member, tf_must(json_array()));
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(json_object_get(object, member), json_string(values[i])) != 0)
            return not_text(call, error);
    return TIFFIN_OK;
}

/* Reads each LEFT=RIGHT of a flag. With `wrapper`, RIGHT goes into an object under that key. No
 * message repeats the value, which may be a secret. */
static tiffin_status set_pairs(tf_call *call, json_t *object, const char *member, const char *flag,
                               const char *wrapper, tiffin_error *error)
{
    json_auto_t *pairs = tf_must(json_object());
    for (size_t i = 0; i < call->setting_count; i++) {
        const tf_setting *setting = &call->settings[i];
        if (strcmp(setting->flag->name, flag) != 0)
            continue;
        const char *equals = strchr(setting->value, '=');
        if (!equals)
            return tf_misuse(call, error, "--%s takes %s", flag, setting->flag->value);
        json_t *right = wrapper ? json_pack("{ss}", wrapper, equals + 1) : json_string(equals + 1);
        if (json_object_setn_new(pairs, setting->value, (size_t)(equals - setting->value), right))
            return not_text(call, error);
    }
    if (json_object_size(pairs) > 0)
        json_object_set(object, member, pairs);
    return TIFFIN_OK;
}

static tiffin_status set_choice(tf_call *call, json_t *object, const char *member, const char *flag,
                                const char *const *choices, tiffin_error *error)
{
    const char *given = tf_flag_value(call, flag);
    char known[64] = "";
    for (; given && *choices; choices++) {
        if (strcmp(given, *choices) == 0)
            return tf_set_text(call, object, member, given, error);
        sprintf(strchr(known, '\0'), "%s\"%s\"", known[0] ? " or " : "", *choices);
    }
    return given ? tf_misuse(call, error, "--%s takes %s, not \"%s\"", flag, known, given)
                 : TIFFIN_OK;
}

/* Adds what the flags say to `options`, which are a tiffin_input's. */
static tiffin_status add_options(tf_call *call, json_t *options, tiffin_error *error)
{
    static const char *const formats[] = {"parquet", "csv", "jsonl", "delta", NULL};
    static const char *const orders[] = {"day_first", "month_first", NULL};
    static const char *const marks[] = {".", ",", NULL};
    if (set_choice(call, options, "file_format", "format", formats, error) != TIFFIN_OK ||
        set_choice(call, options, "date_order", "date-order", orders, error) != TIFFIN_OK ||
        set_choice(call, options, "decimal_mark", "decimal-mark", marks, error) != TIFFIN_OK ||
        tf_set_text(call, options, "s3_endpoint_override", tf_flag_value(call, "s3-endpoint"),
                    error) != TIFFIN_OK ||
        set_list(call, options, "null_values", "null-value", error) != TIFFIN_OK ||
        set_pairs(call, options, "field_mapping", "rename", NULL, error) != TIFFIN_OK ||
        set_pairs(call, options, "credentials", "credential", "variable", error) != TIFFIN_OK)
        return error->status;
    if (tf_flag_given(call, "ignore-extra-columns"))
        json_object_set_new(options, "ignore_extra_columns", json_true());
    return TIFFIN_OK;
}

tiffin_status tf_input_read(tf_call *call, const char *path, tiffin_input *out, tiffin_error *error)
{
    json_auto_t *options = tf_must(json_object());
    if (add_options(call, options, error) != TIFFIN_OK)
        return error->status;
    *out = (tiffin_input){.path = path, .options = tf_json_lend(call, options)};
    return TIFFIN_OK;
}

tiffin_status tf_range_read(tf_call *call, const tiffin_time **start, const tiffin_time **end,
                            tiffin_error *error)
{
    tiffin_time *times = tf_call_alloc(call, 2, sizeof *times);
    if (tf_time_argument(call, "--start", tf_flag_value(call, "start"), &times[0], start, error) !=
        TIFFIN_OK)
        return error->status;
    return tf_time_argument(call, "--end", tf_flag_value(call, "end"), &times[1], end, error);
}

tiffin_status tf_input_task(tf_call *call, json_t *task, tiffin_error *error)
{
    const tiffin_time *start, *end;
    json_auto_t *options = tf_must(json_object());
    json_object_update(options, json_object_get(task, "options"));
    if (tf_range_read(call, &start, &end, error) != TIFFIN_OK ||
        tf_set_text(call, task, "start", tf_flag_value(call, "start"), error) != TIFFIN_OK ||
        tf_set_text(call, task, "end", tf_flag_value(call, "end"), error) != TIFFIN_OK ||
        add_options(call, options, error) != TIFFIN_OK)
        return error->status;
    if (json_object_size(options) > 0)
        json_object_set(task, "options", options);
    return TIFFIN_OK;
}

tiffin_status tf_keys_read(tf_call *call, json_t *view, tiffin_error *error)
{
    if (tf_flag_given(call, "static") && tf_flag_given(call, "time"))
        return tf_misuse(call, error, "give --time or --static, not both");
    if (tf_flag_given(call, "static"))
        json_object_set_new(view, "static", json_true());
    if (set_list(call, view, "primary_key", "key", error) != TIFFIN_OK ||
        set_pairs(call, view, "types", "type", NULL, error) != TIFFIN_OK)
        return error->status;
    return tf_set_text(call, view, "timestamp_field", tf_flag_value(call, "time"), error);
}

tiffin_status tf_name_flags(tiffin_error *error)
{
    static const struct {
        const char *setting, *flag;
    } mends[] = {
        {"set the source's date_order to", "give --date-order"},
        {"set the source's decimal_mark to", "give --decimal-mark"},
        {"set the source's decimal_mark", "give --decimal-mark"},
        {"set the source's null_values to it", "name it with --null-value"},
        {"set the source's file_format", "give --format"},
        {"set ignore_extra_columns", "give --ignore-extra-columns"},
        {"in timestamp_field", "with --time"},
        {" or declare another type",
         ", or choose another type: with --type for a new view, or else "
         "with 'tiffin new-version VIEW FILE --change-types'"},
        {"set static", "give --static"},
    };
    for (size_t i = 0; i < sizeof mends / sizeof *mends; i++) {
        for (char *at; (at = strstr(error->message, mends[i].setting));) {
            char rest[sizeof error->message];
            snprintf(rest, sizeof rest, "%s%s", mends[i].flag, at + strlen(mends[i].setting));
            size_t room = sizeof error->message - (size_t)(at - error->message);
            snprintf(at, room, "%.*s", (int)room - 1, rest);
        }
    }
    return error->status;
}
