/* Values and small tables as bytes that carry their own types. Lists and maps are stored this way,
 * as are pushed rows, and calls to Python workers travel this way.
 *
 *   value = u8 kind, then: nothing | the fixed-width bytes | u32 size, bytes | u32 count, values
 *   table = u32 columns, u32 rows, then for each column: u32 size, name, 0, a value for each row
 */
#ifndef TF_MODEL_WIRE_H
#define TF_MODEL_WIRE_H

#include "model/value.h"

void tf_wire_put_value(tf_buffer *out, const tiffin_value *value);
void tf_wire_put_rows(tf_buffer *out, const tiffin_rows *rows);

/* Each takes from the front of `bytes`, and its result borrows from them. */
tiffin_status tf_wire_get_value(tiffin_text *bytes, tf_arena *arena, tiffin_value *out,
                                tiffin_error *error);
tiffin_status tf_wire_get_rows(tiffin_text *bytes, tf_arena *arena, tiffin_rows *out,
                               tiffin_error *error);

/* A value of a fixed-width kind, to and from tf_kind_width(kind) bytes. */
static inline tiffin_value tf_fixed_load(tiffin_kind kind, const char *bytes)
{
    float real;
    switch (kind) {
    case TIFFIN_BOOL:
        return tf_integer_value(kind, *bytes != 0);
    case TIFFIN_INT32:
    case TIFFIN_DATE:
        return tf_integer_value(kind, (int32_t)tf_load_u32(bytes));
    case TIFFIN_FLOAT32:
        memcpy(&real, bytes, sizeof real);
        return tf_real_value(kind, real);
    default: /* A double's bits arrive through the union. */
        return tf_integer_value(kind, (int64_t)tf_load_u64(bytes));
    }
}

static inline void tf_fixed_store(const tiffin_value *value, char *bytes)
{
    if (value->kind == TIFFIN_FLOAT32)
        memcpy(bytes, &(float){(float)value->real}, sizeof(float));
    else
        memcpy(bytes, &value->integer, tf_kind_width(value->kind));
}

#endif
