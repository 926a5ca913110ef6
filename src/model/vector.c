#include "model/vector.h"

tiffin_status tf_vector_get(const tf_vector *vector, size_t row, tf_arena *arena, tiffin_value *out,
                            tiffin_error *error)
{
    size_t width = tf_kind_width(vector->kind);
    if (vector->data == NULL || !tf_vector_has(vector, row))
        *out = (tiffin_value){0};
    else if (width != 0)
        *out = tf_fixed_load(vector->kind, (const char *)vector->data + row * width);
    else
        return tf_varying_load(vector->kind, ((const tiffin_text *)vector->data)[row], arena, out,
                               error);
    return TIFFIN_OK;
}

tiffin_status tf_vector_put(const tiffin_value *value, void *data, size_t row, tf_arena *arena,
                            tiffin_error *error)
{
    size_t width = tf_kind_width(value->kind);
    if (width != 0) {
        tf_fixed_store(value, (char *)data + row * width);
        return TIFFIN_OK;
    }
    tiffin_text *place = (tiffin_text *)data + row;
    if (!tf_kind_is_nested(value->kind)) {
        *place = value->text;
        return TIFFIN_OK;
    }
    tf_buffer bytes = {0};
    tf_wire_put_value(&bytes, value);
    place->size = bytes.size;
    place->data = tf_buffer_to_arena(&bytes, arena);
    return place->data ? TIFFIN_OK : tf_no_memory(error);
}
