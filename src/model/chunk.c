#include "model/chunk.h"

tiffin_status tf_shape_new(const tf_view *view, const tf_feature *const *features,
                           size_t feature_count, tf_arena *arena, tf_shape *out,
                           tiffin_error *error)
{
    tf_field *fields = TF_NEW(arena, tf_field, view->key_count + 2 + feature_count);
    if (fields == NULL)
        return tf_no_memory(error);
    size_t count = 0;
    for (; count < view->key_count; count++)
        fields[count] = view->key_fields[count];
    if (view->timestamp_field != NULL)
        fields[count++] = (tf_field){view->timestamp_field, tf_type_of(TIFFIN_TIMESTAMP)};
    if (view->created_field != NULL)
        fields[count++] = (tf_field){view->created_field, tf_type_of(TIFFIN_TIMESTAMP)};
    *out = (tf_shape){view, fields, count + feature_count, count};
    for (size_t i = 0; i < feature_count; i++) {
        const tf_feature *feature = features ? features[i] : &view->features[i];
        fields[count + i] = (tf_field){feature->name, feature->type};
    }
    return TIFFIN_OK;
}

tiffin_status tf_chunk_convert(const tf_shape *shape, const tf_column *columns,
                               const tf_style *styles, size_t rows, tf_arena *arena, tf_chunk *out,
                               size_t *bad_row, tiffin_error *error)
{
    const tf_view *view = shape->view;
    tf_vector *vectors = TF_UNSET(arena, tf_vector, shape->count);
    tf_rank *ranks = TF_UNSET(arena, tf_rank, rows);
    *bad_row = 0;
    if (vectors == NULL || ranks == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < shape->count; i++)
        if (tf_column_convert(&columns[i], 0, rows, shape->fields[i].type,
                              styles ? styles[i] : (tf_style){0}, arena, &vectors[i], bad_row,
                              error) != TIFFIN_OK)
            return tf_fail_at(error, "column '%s'", shape->fields[i].name);

    const tf_vector *event = view->timestamp_field ? &vectors[view->key_count] : NULL;
    const tf_vector *created = view->created_field ? &vectors[shape->first_feature - 1] : NULL;
    for (size_t row = 0; row < rows; row++) {
        ranks[row].event = event ? tf_vector_time(event, row) : TF_ALWAYS;
        ranks[row].created = created ? tf_vector_time(created, row) : TIFFIN_NO_TIME;
    }
    *out = (tf_chunk){.rows = rows,
                      .vectors = vectors,
                      .features = vectors + shape->first_feature,
                      .keys = tf_keys_encode(vectors, view->key_count, rows, arena),
                      .ranks = ranks};
    return out->keys ? TIFFIN_OK : tf_no_memory(error);
}

void tf_chunk_arrive(tf_chunk *chunk, const tf_view *view, tf_origin origin, uint64_t arrival)
{
    chunk->origin = origin;
    for (size_t row = 0; row < chunk->rows; row++) {
        chunk->ranks[row].sequence = arrival + row;
        if (view->timestamp_field == NULL)
            chunk->ranks[row].event = (tiffin_time)arrival;
    }
}

const tf_vector *tf_chunk_slots(const tf_chunk *chunk, const tf_view *view, tf_arena *arena)
{
    tf_vector *slots = TF_NEW(arena, tf_vector, view->layout.count);
    for (size_t i = 0; slots != NULL && i < view->feature_count; i++)
        slots[view->features[i].slot.index] = chunk->features[i];
    return slots;
}
