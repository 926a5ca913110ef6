#include "model/column.h"

#include <math.h>

#include "base/text.h"

const tf_type *tf_column_type(const tf_column *column, tf_arena *arena)
{
    if (column->laying == TF_LAID_DICTIONARY)
        return tf_column_type(column->children, arena);
    size_t member_count = column->laying == TF_LAID_MEMBERS ? column->child_count : 0;
    tf_type *type = TF_NEW(arena, tf_type, 1);
    tf_field *members = TF_NEW(arena, tf_field, member_count);
    if (type == NULL || members == NULL)
        return NULL;
    *type = (tf_type){column->kind == TIFFIN_NULL ? TIFFIN_STRING : column->kind,
                      column->precision,
                      column->scale,
                      NULL,
                      member_count ? members : NULL,
                      member_count};
    for (size_t i = 0; i < member_count; i++) {
        members[i] = (tf_field){tf_arena_string(arena, column->children[i].name),
                                tf_column_type(&column->children[i], arena)};
        if (members[i].name == NULL || members[i].type == NULL)
            return NULL;
    }
    if (column->kind == TIFFIN_LIST && !(type->element = tf_column_type(column->children, arena)))
        return NULL;
    return type;
}

/* ---- One value. `at` is a row number with the column's offset added. ---- */

static inline __int128 load_integer(const tf_column *column, size_t at)
{
    const char *bytes = (const char *)column->data + at * column->width;
    bool is_unsigned = column->laying == TF_LAID_UNSIGNED;
    __int128 wide;
    uint16_t half;
    switch (column->width) {
    case 1:
        return is_unsigned ? (int)(uint8_t)*bytes : (int)(int8_t)*bytes;
    case 2:
        memcpy(&half, bytes, sizeof half);
        return is_unsigned ? (int)half : (int)(int16_t)half;
    case 4:
        return is_unsigned ? (int64_t)tf_load_u32(bytes) : (int64_t)(int32_t)tf_load_u32(bytes);
    case 8:
        return is_unsigned ? (__int128)tf_load_u64(bytes) : (__int128)(int64_t)tf_load_u64(bytes);
    default:
        memcpy(&wide, bytes, sizeof wide);
        return wide;
    }
}

static double load_float(const tf_column *column, size_t at)
{
    if (column->width != 2)
        return tf_fixed_load(column->kind, (const char *)column->data + at * column->width).real;
    unsigned bits = ((const uint16_t *)column->data)[at], exponent = (bits >> 10) & 31;
    double fraction = bits & 1023;
    double size = exponent == 0    ? ldexp(fraction, -24)
                  : exponent != 31 ? ldexp(fraction + 1024, (int)exponent - 25)
                  : fraction == 0  ? INFINITY
                                   : NAN;
    return bits >> 15 ? -size : size;
}

/* Which of the bytes in `extra`, or of the child's rows, belong to a value. */
static inline void load_range(const tf_column *column, size_t at, size_t *start, size_t *count)
{
    if (column->laying == TF_LAID_FIXED) {
        *start = at * column->width;
        *count = column->width;
    } else if (column->laying == TF_LAID_SPANS) {
        *start = ((const uint64_t *)column->data)[2 * at];
        *count = ((const uint64_t *)column->data)[2 * at + 1];
    } else {
        *start = (size_t)load_integer(column, at);
        *count = (size_t)load_integer(column, at + 1) - *start;
    }
}

static inline tiffin_text load_text(const tf_column *column, size_t at)
{
    enum { CELL = 16, INLINE_MAX = 12 };
    if (column->laying != TF_LAID_VIEWS && column->laying != TF_LAID_POINTERS) {
        size_t start, size;
        load_range(column, at, &start, &size);
        return (tiffin_text){size > 0 ? (const char *)column->extra + start : "", size};
    }
    const char *cell = (const char *)column->data + at * CELL;
    tiffin_text text = {cell + 4, tf_load_u32(cell)};
    if (text.size > INLINE_MAX && column->laying == TF_LAID_POINTERS)
        memcpy((void *)&text.data, cell + 8, sizeof text.data);
    else if (text.size > INLINE_MAX)
        text.data =
            ((const char *const *)column->extra)[tf_load_u32(cell + 8)] + tf_load_u32(cell + 12);
    return text;
}

static tiffin_status get_number(const tf_column *column, size_t at, tf_arena *arena,
                                tiffin_value *out, tiffin_error *error)
{
    __int128 number = load_integer(column, at);
    if (column->kind == TIFFIN_DECIMAL || number != (int64_t)number)
        return tf_decimal_value(number, column->scale, arena, out) ? TIFFIN_OK
                                                                   : tf_no_memory(error);
    *out = tf_integer_value(column->kind, (int64_t)number);
    if (column->kind == TIFFIN_DATE && column->tick != 0)
        out->integer = tf_floor_divide(out->integer, TF_DAY / column->tick);
    if (column->kind == TIFFIN_TIMESTAMP &&
        !tf_time_from_ticks((int64_t)number, column->tick, &out->integer))
        return tf_invalid(error, "the timestamp is out of range, " TF_TIME_RANGE
                                 "; use null, or a time within it");
    return TIFFIN_OK;
}

static tiffin_status get_nested(const tf_column *column, size_t at, tf_arena *arena,
                                tiffin_value *out, tiffin_error *error)
{
    size_t start = 0, count = column->child_count;
    if (column->laying != TF_LAID_MEMBERS)
        load_range(column, at, &start, &count);
    size_t item_count = column->kind == TIFFIN_MAP ? 2 * count : count;
    tiffin_value *items = TF_UNSET(arena, tiffin_value, item_count);
    if (items == NULL)
        return tf_no_memory(error);
    *out = tf_list_value(column->kind, items, item_count);
    const tf_column *child = column->children;
    for (size_t i = 0; i < count; i++) {
        if (column->laying == TF_LAID_MEMBERS) {
            items[2 * i] = tf_text_value(TIFFIN_STRING, tf_text(child[i].name));
            TF_TRY(tf_column_get(&child[i], at, arena, &items[2 * i + 1], error));
        } else if (column->kind == TIFFIN_MAP) {
            size_t entry = child->offset + start + i;
            TF_TRY(tf_column_get(&child->children[0], entry, arena, &items[2 * i], error));
            TF_TRY(tf_column_get(&child->children[1], entry, arena, &items[2 * i + 1], error));
        } else {
            TF_TRY(tf_column_get(child, start + i, arena, &items[i], error));
        }
    }
    return TIFFIN_OK;
}

tiffin_status tf_column_get(const tf_column *column, size_t row, tf_arena *arena, tiffin_value *out,
                            tiffin_error *error)
{
    size_t at = column->offset + row;
    *out = (tiffin_value){0};
    if (column->laying == TF_LAID_NULL || (column->validity && !tf_bit(column->validity, at)))
        return TIFFIN_OK;
    switch (column->laying) {
    case TF_LAID_VALUES:
        *out = ((const tiffin_value *)column->data)[at];
        return TIFFIN_OK;
    case TF_LAID_BITS:
        *out = tf_integer_value(TIFFIN_BOOL, tf_bit(column->data, at));
        return TIFFIN_OK;
    case TF_LAID_SIGNED:
    case TF_LAID_UNSIGNED:
        return get_number(column, at, arena, out, error);
    case TF_LAID_FLOAT:
        *out = tf_real_value(column->kind, load_float(column, at));
        return TIFFIN_OK;
    case TF_LAID_DICTIONARY: {
        tf_column indexes = {
            .laying = TF_LAID_UNSIGNED, .width = column->width, .data = column->data};
        return tf_column_get(column->children, (size_t)load_integer(&indexes, at), arena, out,
                             error);
    }
    default:
        if (tf_kind_is_nested(column->kind))
            return get_nested(column, at, arena, out, error);
        *out = tf_text_value(column->kind, load_text(column, at));
        return TIFFIN_OK;
    }
}

/* ---- Many values ---- */

static bool is_laid_as(const tf_column *column, tiffin_kind kind)
{
    return column->kind == kind && kind != TIFFIN_TIMESTAMP && column->tick == 0 &&
           column->width == tf_kind_width(kind) &&
           (column->laying == TF_LAID_SIGNED || column->laying == TF_LAID_FLOAT);
}

/* The conversions that large files need. `vector` has its validity already. False leaves the rest,
 * and every error, to the slow way. */
static bool convert_quickly(const tf_column *column, size_t at, size_t count,
                            const tf_vector *vector, void *out)
{
    bool sound = column->laying != TF_LAID_DICTIONARY && column->laying != TF_LAID_VALUES;
    tiffin_kind from = sound ? column->kind : TIFFIN_NULL, to = vector->kind;
    if (from == TIFFIN_TIMESTAMP && to == TIFFIN_TIMESTAMP) {
        const int64_t *ticks = (const int64_t *)column->data + at;
        for (size_t i = 0; i < count; i++)
            if (!tf_time_from_ticks(ticks[i], column->tick, (tiffin_time *)out + i))
                sound &= !tf_vector_has(vector, i);
    } else if (from == to && (to == TIFFIN_STRING || to == TIFFIN_BYTES)) {
        for (size_t i = 0; i < count; i++)
            if (tf_vector_has(vector, i))
                ((tiffin_text *)out)[i] = load_text(column, at + i);
    } else if (tf_kind_is_integer(from) && tf_kind_is_integer(to)) {
        for (size_t i = 0; i < count; i++) {
            __int128 number = tf_vector_has(vector, i) ? load_integer(column, at + i) : 0;
            if (to == TIFFIN_INT64)
                sound &= number == (((int64_t *)out)[i] = (int64_t)number);
            else
                sound &= number == (((int32_t *)out)[i] = (int32_t)number);
        }
    } else if (from == TIFFIN_FLOAT64 && to == TIFFIN_FLOAT32) {
        const double *reals = (const double *)column->data + at;
        for (size_t i = 0; i < count; i++)
            if (isinf(((float *)out)[i] = (float)reals[i]) && !isinf(reals[i]))
                sound &= !tf_vector_has(vector, i);
    } else {
        sound = false;
    }
    return sound;
}

static bool take_validity(const tf_column *column, size_t at, size_t count, tf_arena *arena,
                          tf_vector *out)
{
    if (column->validity == NULL || at % 8 == 0) {
        out->validity = column->validity ? column->validity + at / 8 : NULL;
        return true;
    }
    uint8_t *validity = TF_NEW(arena, uint8_t, (count + 7) / 8);
    for (size_t i = 0; validity != NULL && i < count; i++)
        if (tf_bit(column->validity, at + i))
            tf_bit_set(validity, i);
    return (out->validity = validity) != NULL;
}

tiffin_status tf_column_convert(const tf_column *column, size_t first, size_t count,
                                const tf_type *type, tf_style style, tf_arena *arena,
                                tf_vector *out, size_t *bad_row, tiffin_error *error)
{
    size_t at = column->offset + first, width = tf_kind_width(type->kind);
    *out = (tf_vector){.kind = type->kind};
    *bad_row = 0;
    if (!take_validity(column, at, count, arena, out))
        return tf_no_memory(error);
    if (count > 0 && is_laid_as(column, type->kind)) {
        out->data = (const char *)column->data + at * width;
        return TIFFIN_OK;
    }
    void *data = tf_arena_array(arena, count, width ? width : sizeof(tiffin_text));
    if ((out->data = data) == NULL)
        return tf_no_memory(error);
    if (count == 0 || convert_quickly(column, at, count, out, data))
        return TIFFIN_OK;

    uint8_t *validity = TF_NEW(arena, uint8_t, (count + 7) / 8);
    if ((out->validity = validity) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        tiffin_value value;
        *bad_row = i;
        TF_TRY(tf_column_get(column, first + i, arena, &value, error));
        TF_TRY(tf_value_cast(&value, type, style, arena, &value, error));
        if (value.kind == TIFFIN_NULL)
            continue;
        tf_bit_set(validity, i);
        TF_TRY(tf_vector_put(&value, data, i, arena, error));
    }
    return TIFFIN_OK;
}
