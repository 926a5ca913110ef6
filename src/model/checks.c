#include "model/checks.h"

#include <stdlib.h>

#include "base/text.h"

struct tf_check {
    size_t field;
    bool not_null;
    const char *min_text, *max_text;
    tiffin_value min, max; /* Null where there is none. */
    tiffin_value *values;  /* Sorted. */
    size_t value_count;
};

static int compare(const void *left, const void *right)
{
    return tf_value_compare(left, right);
}

static tiffin_status read_bound(const char *text, const tf_type *type, tf_arena *arena,
                                tiffin_value *out, tiffin_error *error)
{
    if (text == NULL)
        return TIFFIN_OK;
    if (tf_kind_is_nested(type->kind))
        return tf_invalid(error, "a list or map can only be checked with not_null");
    *out = tf_text_value(TIFFIN_STRING, tf_text(text));
    TF_TRY(tf_value_cast(out, type, (tf_style){0}, arena, out, error));
    return out->kind != TIFFIN_NULL ? TIFFIN_OK
                                    : tf_invalid(error, "a check cannot name null; use not_null");
}

static tiffin_status read_check(const json_t *field, const tf_type *type, tf_arena *arena,
                                struct tf_check *check, tiffin_error *error)
{
    const json_t *values = json_object_get(field, "values");
    check->not_null |= json_is_true(json_object_get(field, "not_null"));
    check->min_text = tf_json_string(field, "min");
    check->max_text = tf_json_string(field, "max");
    TF_TRY(read_bound(check->min_text, type, arena, &check->min, error));
    TF_TRY(read_bound(check->max_text, type, arena, &check->max, error));
    if (check->min_text && check->max_text && compare(&check->min, &check->max) > 0)
        return tf_invalid(error, "its min is above its max");
    check->value_count = json_array_size(values);
    if ((check->values = TF_NEW(arena, tiffin_value, check->value_count)) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < check->value_count; i++)
        TF_TRY(read_bound(json_string_value(json_array_get(values, i)), type, arena,
                          &check->values[i], error));
    qsort(check->values, check->value_count, sizeof *check->values, compare);
    return TIFFIN_OK;
}

tiffin_status tf_checks_new(const tf_shape *shape, bool keys, tf_arena *arena, tf_checks *out,
                            tiffin_error *error)
{
    *out = (tf_checks){shape, TF_NEW(arena, struct tf_check, shape->count)};
    if (out->checks == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < shape->count; i++) {
        struct tf_check check = {i, keys && !tf_shape_is_optional(shape, i)};
        const tf_field *field = &shape->fields[i];
        if (shape->view->has_checks &&
            read_check(tf_schema_field(shape->view->definition, field->name), field->type, arena,
                       &check, error) != TIFFIN_OK)
            return tf_fail_at(error, "the checks of '%s'", field->name);
        if (check.not_null || check.min_text || check.max_text || check.value_count > 0)
            out->checks[out->count++] = check;
    }
    return TIFFIN_OK;
}

/* A null breaks only not_null, and NaN every other check. */
static bool passes(const struct tf_check *check, const tf_vector *vector, size_t row,
                   tf_arena *arena, tiffin_error *error)
{
    if (!tf_vector_has(vector, row))
        return !check->not_null || tf_invalid(error, "null, and may not be") == TIFFIN_OK;
    tiffin_value value;
    if (!check->min_text && !check->max_text && check->value_count == 0)
        return true;
    if (tf_vector_get(vector, row, arena, &value, error) != TIFFIN_OK)
        return false;
    bool nan = tf_value_is_nan(&value);
    const char *reason = "not among its values", *bound = "";
    if (check->min_text && (nan || compare(&value, &check->min) < 0)) {
        reason = "below its min of ";
        bound = check->min_text;
    } else if (check->max_text && (nan || compare(&value, &check->max) > 0)) {
        reason = "above its max of ";
        bound = check->max_text;
    } else if (check->value_count == 0 ||
               (!nan &&
                bsearch(&value, check->values, check->value_count, sizeof value, compare))) {
        return true;
    }
    tf_buffer shown = {0};
    tf_value_write_json(&shown, &value, TF_JSON_READABLE);
    tf_error_set(error, TIFFIN_INVALID, "%.*s, %s%s", TF_SHOW(shown), reason, bound);
    tf_buffer_free(&shown);
    return false;
}

size_t tf_checks_find(const tf_checks *checks, const tf_chunk *chunk, size_t from, tf_arena *arena,
                      tiffin_error *error)
{
    size_t first = chunk->rows;
    for (const struct tf_check *check = checks->checks; check < checks->checks + checks->count;
         check++) {
        for (size_t row = from; row < first; row++) {
            if (tf_chunk_hides(chunk, row) ||
                passes(check, &chunk->vectors[check->field], row, arena, error))
                continue;
            tiffin_error reason = *error;
            tf_error_set(error, reason.status, "'%s' is %s",
                         checks->shape->fields[check->field].name, reason.message);
            first = row;
        }
    }
    return first;
}
