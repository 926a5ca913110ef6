/* Many values of one declared type, checked and laid out alike wherever they came from. */
#ifndef TF_MODEL_VECTOR_H
#define TF_MODEL_VECTOR_H

#include "model/wire.h"

typedef struct {
    tiffin_kind kind;
    /* Values of tf_kind_width(kind) bytes; or, where that is 0, a tiffin_text for each, which
     * holds a list or map in wire form. What a null's place holds is not defined. */
    const void *data;
    const uint8_t *validity; /* A set bit for each value that is not null. NULL if none is. */
} tf_vector;

static inline bool tf_bit(const uint8_t *bits, size_t index)
{
    return (bits[index / 8] >> (index % 8)) & 1;
}

static inline void tf_bit_set(uint8_t *bits, size_t index)
{
    bits[index / 8] |= (uint8_t)(1U << (index % 8));
}

static inline bool tf_vector_has(const tf_vector *vector, size_t row)
{
    return vector->validity == NULL || tf_bit(vector->validity, row);
}

/* TIFFIN_NO_TIME for a null. */
static inline tiffin_time tf_vector_time(const tf_vector *vector, size_t row)
{
    return tf_vector_has(vector, row) ? ((const tiffin_time *)vector->data)[row] : TIFFIN_NO_TIME;
}

/* The value that a vector's or a row's variable-width bytes stand for. */
static inline tiffin_status tf_varying_load(tiffin_kind kind, tiffin_text bytes, tf_arena *arena,
                                            tiffin_value *out, tiffin_error *error)
{
    if (tf_kind_is_nested(kind))
        return tf_wire_get_value(&bytes, arena, out, error);
    *out = tf_text_value(kind, bytes);
    return TIFFIN_OK;
}

tiffin_status tf_vector_get(const tf_vector *vector, size_t row, tf_arena *arena, tiffin_value *out,
                            tiffin_error *error);
/* Stores a value that is not null into the `data` of a vector of its kind. */
tiffin_status tf_vector_put(const tiffin_value *value, void *data, size_t row, tf_arena *arena,
                            tiffin_error *error);

#endif
