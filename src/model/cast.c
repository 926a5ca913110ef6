/* Converting a value to a declared type. */
#include <math.h>
#include <openssl/evp.h>

#include "base/number.h"
#include "base/text.h"
#include "model/value.h"

typedef struct {
    tf_style style;
    tf_arena *arena;
    tiffin_error *error;
    int depth;
} caster;

static tiffin_status cast(caster c, tiffin_value value, const tf_type *type, tiffin_value *out);

/* Fails with the value, then `reason`. */
static tiffin_status refuse(caster c, tiffin_value value, const char *reason, const char *more)
{
    tf_buffer shown = {0};
    if (tf_kind_is_nested(value.kind))
        tf_buffer_text(&shown, value.kind == TIFFIN_LIST ? "a list" : "a map");
    else
        tf_value_write_json(&shown, &value, TF_JSON_READABLE);
    tiffin_text text = {shown.data, shown.size};
    tf_error_set(c.error, TIFFIN_INVALID, "%.*s %s%s", TF_SHOW(text), reason, more);
    tf_buffer_free(&shown);
    return TIFFIN_INVALID;
}

static tiffin_status mismatch(caster c, tiffin_value value, const tf_type *type)
{
    const char *name = tf_type_name(type, c.arena);
    refuse(c, value, "cannot be held by the type ", name ? name : "declared");
    if (value.kind == TIFFIN_STRING && tf_text_is_placeholder(value.text))
        return tf_fail_with(c.error,
                            "; write what it stands for, or set the source's null_values to it");
    return tf_fail_with(c.error, "; mend the value or declare another type");
}

static tiffin_status copy_text(caster c, tiffin_kind kind, const char *data, size_t size,
                               tiffin_value *out)
{
    *out = tf_text_value(kind, (tiffin_text){tf_arena_copy(c.arena, data, size), size});
    return out->text.data ? TIFFIN_OK : tf_no_memory(c.error);
}

/* Any number, or text that may be one, as plain digits; empty for other values. */
static tiffin_status spell_number(caster c, tiffin_value value, tf_written_number *number)
{
    number->plain = (tiffin_text){number->space, 0};
    if (tf_kind_is_integer(value.kind))
        number->plain.size = tf_format_integer(value.integer, number->space);
    else if (value.kind == TIFFIN_FLOAT64)
        number->plain.size = tf_format_double(value.real, number->space);
    else if (value.kind == TIFFIN_FLOAT32)
        number->plain.size = tf_format_float((float)value.real, number->space);
    else if (value.kind == TIFFIN_DECIMAL || value.kind == TIFFIN_JSON)
        number->plain = value.text;
    else if (value.kind == TIFFIN_STRING)
        tf_number_read(value.text, c.style.decimal_mark, number);
    if (value.kind == TIFFIN_STRING && number->ambiguous)
        return refuse(c, value, "could have a decimal comma or a thousands mark",
                      "; write it plainly, or set the source's decimal_mark to ',' or '.'");
    if (value.kind == TIFFIN_STRING && number->plain.size == 0 && c.style.decimal_mark != 0 &&
        number->decimal_mark != 0 && number->decimal_mark != c.style.decimal_mark)
        return refuse(c, value, "does not fit the decimal mark of its column",
                      "; write them all alike, or set the source's decimal_mark");
    return TIFFIN_OK;
}

static tiffin_status to_integer(caster c, tiffin_value value, const tf_type *type,
                                tiffin_value *out)
{
    __int128 whole;
    if (tf_kind_is_integer(value.kind) || value.kind == TIFFIN_BOOL) {
        whole = value.integer;
    } else if (tf_kind_is_float(value.kind)) {
        if (value.real != trunc(value.real))
            return mismatch(c, value, type);
        if (fabs(value.real) >= (value.kind == TIFFIN_FLOAT32 ? 0x1p24 : 0x1p53))
            return refuse(c, value, "is a float too large to have kept every digit",
                          "; keep the column an integer from where it is made");
        whole = (int64_t)value.real;
    } else {
        tf_written_number number;
        int64_t plain;
        TF_TRY(spell_number(c, value, &number));
        if (tf_parse_integer(number.plain, &plain))
            whole = plain;
        else if (!tf_decimal_read(number.plain, TF_DECIMAL_DIGITS_MAX, 0, &whole))
            return mismatch(c, value, type);
    }
    if (type->kind == TIFFIN_INT32 ? whole != (int32_t)whole : whole != (int64_t)whole)
        return mismatch(c, value, type);
    *out = tf_integer_value(type->kind, (int64_t)whole);
    return TIFFIN_OK;
}

static tiffin_status to_float(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    double real = value.real;
    if (tf_kind_is_integer(value.kind) || value.kind == TIFFIN_BOOL) {
        real = (double)value.integer;
    } else if (!tf_kind_is_float(value.kind)) {
        tf_written_number number;
        TF_TRY(spell_number(c, value, &number));
        if (!tf_parse_double(number.plain, &real))
            return mismatch(c, value, type);
    }
    *out = tf_real_value(type->kind, type->kind == TIFFIN_FLOAT32 ? (float)real : real);
    return isinf(out->real) && !isinf(real) ? mismatch(c, value, type) : TIFFIN_OK;
}

static tiffin_status to_decimal(caster c, tiffin_value value, const tf_type *type,
                                tiffin_value *out)
{
    tf_written_number number;
    __int128 digits;
    TF_TRY(spell_number(c, value, &number));
    if (!tf_decimal_read(number.plain, type->precision, type->scale, &digits))
        return mismatch(c, value, type);
    return tf_decimal_value(digits, type->scale, c.arena, out) ? TIFFIN_OK : tf_no_memory(c.error);
}

static tiffin_status to_bool(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    bool truth = value.integer != 0;
    if (tf_kind_is_float(value.kind) && (value.real == 0 || value.real == 1))
        truth = value.real != 0;
    else if (value.kind == TIFFIN_STRING
                 ? !tf_text_read_bool(value.text, &truth)
                 : value.kind != TIFFIN_BOOL &&
                       !(tf_kind_is_integer(value.kind) && (uint64_t)value.integer <= 1))
        return mismatch(c, value, type);
    *out = tf_integer_value(TIFFIN_BOOL, truth);
    return TIFFIN_OK;
}

static tiffin_status read_seconds(caster c, tiffin_value value, tf_written_time *time)
{
    tf_written_number number;
    __int128 nanos;
    TF_TRY(spell_number(c, value, &number));
    if (!tf_decimal_read(number.plain, 29, 9, &nanos))
        return refuse(c, value, "is not a time that Tiffin reads",
                      "; write it like 2024-01-31 or 2024-01-31T08:30:00Z");
    /* Read as seconds, 20240131 or a spreadsheet's 45322 would land in 1970 and be visible to
     * every training row. */
    if (nanos > 0 && nanos < 100000000 * TF_SECOND)
        return refuse(c, value, "is too small to be trusted as seconds since 1970",
                      "; make it a timestamp, if need be with the source's 'columns'");
    *time = (tf_written_time){(int64_t)(nanos / TF_DAY), (int64_t)(nanos % TF_DAY)};
    return TIFFIN_OK;
}

static tiffin_status to_time(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    tf_written_time time = {0};
    tf_time_reading reading = TF_TIME_READ;
    if (value.kind == TIFFIN_DATE)
        time.days = value.integer;
    else if (value.kind == TIFFIN_TIMESTAMP)
        time = (tf_written_time){value.integer / TF_DAY, value.integer % TF_DAY};
    else if (value.kind == TIFFIN_STRING)
        reading = tf_time_read(value.text, c.style.date_order, &time);
    else
        reading = TF_TIME_MALFORMED;
    if (reading == TF_TIME_AMBIGUOUS)
        return refuse(c, value, "could have the day or the month first",
                      "; write it like 2024-01-31, or set the source's date_order to day_first or "
                      "month_first");
    if (reading == TF_TIME_MALFORMED && time.short_year)
        return refuse(c, value, "has a year of two digits, which leaves the century in doubt",
                      "; write it like 2024-01-31 or declare another type");
    if (reading == TF_TIME_MALFORMED && time.order != TF_ORDER_UNKNOWN &&
        c.style.date_order != TF_ORDER_UNKNOWN && time.order != c.style.date_order)
        return refuse(c, value, "has the day and the month in another order than its column",
                      "; write them all like 2024-01-31");
    if (reading == TF_TIME_MALFORMED)
        TF_TRY(read_seconds(c, value, &time));

    *out = tf_integer_value(type->kind, time.days);
    if (type->kind == TIFFIN_DATE)
        return time.nanos == 0 && time.days == (int32_t)time.days ? TIFFIN_OK
                                                                  : mismatch(c, value, type);
    if (!tf_time_from_days(time.days, time.nanos, &out->integer))
        return refuse(c, value, "is out of range for a timestamp, " TF_TIME_RANGE,
                      reading == TF_TIME_MALFORMED ? "; a number must count seconds" : "");
    return TIFFIN_OK;
}

static tiffin_status to_string(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    char space[TF_MAX((int)TF_NUMBER_TEXT_SIZE, (int)TF_TIME_TEXT_SIZE)];
    if (tf_kind_is_integer(value.kind))
        return copy_text(c, TIFFIN_STRING, space, tf_format_integer(value.integer, space), out);
    if (value.kind == TIFFIN_DATE)
        return copy_text(c, TIFFIN_STRING, space, tf_date_format(value.integer, space), out);
    if (value.kind < TIFFIN_STRING || value.kind > TIFFIN_JSON)
        return mismatch(c, value, type);
    if (tf_utf8_prefix(value.text.data, value.text.size) < value.text.size)
        return tf_invalid(c.error, "the text is not UTF-8; convert it, or declare the type Bytes");
    *out = tf_text_value(TIFFIN_STRING, value.text);
    return TIFFIN_OK;
}

static bool is_text(tiffin_value value)
{
    return value.kind == TIFFIN_STRING || value.kind == TIFFIN_JSON;
}

static tiffin_status to_json(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    if (is_text(value)) {
        json_auto_t *parsed = tf_json_load(
            value.text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        *out = tf_text_value(TIFFIN_JSON, value.text);
        return parsed ? TIFFIN_OK : mismatch(c, value, type);
    }
    tf_buffer text = {0};
    tf_value_write_json(&text, &value, TF_JSON_READABLE);
    tiffin_status status =
        text.failed ? tf_no_memory(c.error) : copy_text(c, TIFFIN_JSON, text.data, text.size, out);
    tf_buffer_free(&text);
    return status;
}

static tiffin_status to_list(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    if (value.kind != TIFFIN_LIST)
        return mismatch(c, value, type);
    tiffin_value *items = TF_UNSET(c.arena, tiffin_value, value.list.count);
    if (items == NULL)
        return tf_no_memory(c.error);
    for (size_t i = 0; i < value.list.count; i++)
        if (cast(c, value.list.items[i], type->element, &items[i]) != TIFFIN_OK)
            return tf_fail_at(c.error, "item %zu", i + 1);
    *out = tf_list_value(TIFFIN_LIST, items, value.list.count);
    return TIFFIN_OK;
}

/* A map's values keep their own kinds, but must be sound values of them. */
static tiffin_status check_any(caster c, tiffin_value value, tiffin_value *out)
{
    static const tf_type any = {TIFFIN_NULL}, list_of_any = {TIFFIN_LIST, .element = &any};
    if (value.kind == TIFFIN_DECIMAL) {
        double unused;
        *out = value;
        return tf_parse_double(value.text, &unused) ? TIFFIN_OK
                                                    : mismatch(c, value, tf_type_of(value.kind));
    }
    return cast(c, value, value.kind == TIFFIN_LIST ? &list_of_any : tf_type_of(value.kind), out);
}

/* Takes a map, or a list of pairs, which is how data frames hold one. */
static tiffin_status to_map(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    if (!tf_kind_is_nested(value.kind))
        return mismatch(c, value, type);
    size_t given = value.kind == TIFFIN_MAP ? value.list.count / 2 : value.list.count;
    size_t kept = type->member_count > 0 ? type->member_count : given;
    tiffin_value *items = TF_NEW(c.arena, tiffin_value, 2 * kept);
    if (items == NULL)
        return tf_no_memory(c.error);
    for (size_t i = 0; i < type->member_count; i++)
        items[2 * i] = tf_text_value(TIFFIN_STRING, tf_text(type->members[i].name));

    for (size_t i = 0; i < given; i++) {
        const tiffin_value *pair = &value.list.items[value.kind == TIFFIN_MAP ? 2 * i : i];
        if (value.kind == TIFFIN_LIST && (pair->kind != TIFFIN_LIST || pair->list.count != 2))
            return mismatch(c, value, type);
        pair = value.kind == TIFFIN_LIST ? pair->list.items : pair;
        tiffin_value key = {0};
        TF_TRY(to_string(c, pair[0], tf_type_of(TIFFIN_STRING), &key));
        size_t at = type->member_count > 0 ? 0 : i;
        while (at < type->member_count && !tf_text_equal(items[2 * at].text, key.text))
            at++;
        if (at == kept)
            return refuse(c, key, "is not a member of the Struct", "; remove it or declare it");
        /* A Struct keeps its type's names, which outlive an Arrow schema's. */
        if (type->member_count == 0)
            items[2 * at] = key;
        const tf_type *member = type->members ? type->members[at].type : tf_type_of(TIFFIN_NULL);
        if (cast(c, pair[1], member, &items[2 * at + 1]) != TIFFIN_OK)
            return tf_fail_at(c.error, "member '%.*s'", TF_SHOW(key.text));
    }
    *out = tf_list_value(TIFFIN_MAP, items, 2 * kept);
    return TIFFIN_OK;
}

static tiffin_status to_nested(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    if (++c.depth > TF_NESTING_MAX)
        return tf_invalid(c.error, "values nest at most %d deep", TF_NESTING_MAX);
    if (is_text(value)) {
        json_auto_t *parsed = NULL;
        if (tf_json_parse_values(value.text, &parsed, c.error) == TIFFIN_NOMEM)
            return TIFFIN_NOMEM;
        if (!json_is_array(parsed) && !json_is_object(parsed))
            return mismatch(c, value, type);
        TF_TRY(tf_value_from_json(parsed, c.arena, &value, c.error));
    }
    return type->kind == TIFFIN_LIST ? to_list(c, value, type, out) : to_map(c, value, type, out);
}

/* Text stands for its UTF-8, and {"$base64": text} for any bytes, which JSON cannot carry. */
static tiffin_status to_bytes(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    if (value.kind == TIFFIN_BYTES || is_text(value)) {
        *out = tf_text_value(TIFFIN_BYTES, value.text);
        return TIFFIN_OK;
    }
    const tiffin_value *pair = value.list.items;
    if (value.kind != TIFFIN_MAP || value.list.count != 2 || pair[1].kind != TIFFIN_STRING ||
        !tf_text_equal(pair[0].text, tf_text("$base64")))
        return mismatch(c, value, type);
    tiffin_text text = pair[1].text;
    char *bytes = tf_arena_alloc(c.arena, text.size + 1);
    if (bytes == NULL)
        return tf_no_memory(c.error);
    int size = text.size <= INT_MAX
                   ? EVP_DecodeBlock((uint8_t *)bytes, (const uint8_t *)text.data, (int)text.size)
                   : -1;
    if (size < 0 || (size_t)size != text.size / 4 * 3)
        return tf_invalid(c.error, "'%.*s' is not base64; mend the value", TF_SHOW(text));
    for (size_t i = 1; i <= 2 && size > 0 && text.data[text.size - i] == '='; i++)
        size--;
    *out = tf_text_value(TIFFIN_BYTES, (tiffin_text){bytes, (size_t)size});
    return TIFFIN_OK;
}

static tiffin_status cast(caster c, tiffin_value value, const tf_type *type, tiffin_value *out)
{
    bool keeps_text =
        type->kind == TIFFIN_STRING || type->kind == TIFFIN_BYTES || type->kind == TIFFIN_NULL;
    if (value.kind == TIFFIN_NULL ||
        (value.kind == TIFFIN_STRING && !keeps_text && tf_text_means_null(value.text))) {
        *out = (tiffin_value){0};
        return TIFFIN_OK;
    }
    if (value.kind > TIFFIN_MAP)
        return tf_invalid(c.error, "%d is not a tiffin_kind", (int)value.kind);
    switch (type->kind) {
    case TIFFIN_NULL:
        return check_any(c, value, out);
    case TIFFIN_BOOL:
        return to_bool(c, value, type, out);
    case TIFFIN_INT32:
    case TIFFIN_INT64:
        return to_integer(c, value, type, out);
    case TIFFIN_FLOAT32:
    case TIFFIN_FLOAT64:
        return to_float(c, value, type, out);
    case TIFFIN_TIMESTAMP:
    case TIFFIN_DATE:
        return to_time(c, value, type, out);
    case TIFFIN_STRING:
        return to_string(c, value, type, out);
    case TIFFIN_BYTES:
        return to_bytes(c, value, type, out);
    case TIFFIN_DECIMAL:
        return to_decimal(c, value, type, out);
    case TIFFIN_JSON:
        return to_json(c, value, type, out);
    default:
        return to_nested(c, value, type, out);
    }
}

tiffin_status tf_value_cast(const tiffin_value *value, const tf_type *type, tf_style style,
                            tf_arena *arena, tiffin_value *out, tiffin_error *error)
{
    return cast((caster){style, arena, error, 0}, *value, type, out);
}

bool tf_value_copy(const tiffin_value *value, tf_arena *arena, tiffin_value *out)
{
    tiffin_value from = *value;
    *out = from;
    if (from.kind < TIFFIN_STRING)
        return true;
    if (!tf_kind_is_nested(from.kind))
        return (out->text.data = tf_arena_copy(arena, from.text.data, from.text.size)) != NULL;
    tiffin_value *items = TF_UNSET(arena, tiffin_value, from.list.count);
    out->list.items = items;
    for (size_t i = 0; items != NULL && i < from.list.count; i++)
        if (!tf_value_copy(&from.list.items[i], arena, &items[i]))
            return false;
    return items != NULL;
}
