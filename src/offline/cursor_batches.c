/* A cursor's rows as Arrow batches. */
#include <stdlib.h>

#include "base/text.h"
#include "model/schema.h"
#include "offline/batches.h"

typedef struct {
    tf_batches base;
    tf_cursor *cursor;
    const tf_picked *picked;
    size_t count;
    tf_arena scratch;
} cursor_batches;

/* A vector with no data if memory runs out. */
static tf_vector pick(const tf_chunk *chunk, const tf_picked *picked, tf_arena *scratch)
{
    if (picked->from < TF_PICK_DELIVERY) {
        tf_vector vector = chunk->vectors[picked->from];
        vector.kind = picked->field.type->kind;
        return vector;
    }
    uint64_t *numbers = TF_UNSET(scratch, uint64_t, chunk->rows);
    for (size_t row = 0; numbers != NULL && row < chunk->rows; row++)
        numbers[row] = picked->from == TF_PICK_SEQUENCE ? chunk->ranks[row].sequence
                       : chunk->deliveries              ? chunk->deliveries[row]
                                                        : 0;
    return (tf_vector){TIFFIN_INT64, numbers};
}

static tiffin_status make_batch(cursor_batches *self, const tf_chunk *chunk, size_t shown,
                                struct ArrowArray *out, tiffin_error *error)
{
    TF_TRY(tf_array_new(shown, 1, self->count, NULL, out, error));
    for (size_t i = 0; i < self->count; i++) {
        tf_vector vector = pick(chunk, &self->picked[i], &self->scratch);
        if (vector.data == NULL)
            return tf_no_memory(error);
        TF_TRY(tf_array_of_vector(&vector, chunk->rows, chunk->hidden, self->picked[i].field.type,
                                  &self->scratch, out->children[i], error));
    }
    return TIFFIN_OK;
}

static tiffin_status next_of_cursor(tf_batches *base, struct ArrowArray *out, tiffin_error *error)
{
    cursor_batches *self = (cursor_batches *)base;
    tf_chunk chunk = {0};
    size_t shown = 0;
    out->release = NULL;
    while (shown == 0) {
        tf_arena_reset(&self->scratch);
        if (self->cursor != NULL)
            TF_TRY(self->cursor->next(self->cursor, &self->scratch, &chunk, error));
        if (chunk.rows == 0)
            return TIFFIN_OK;
        for (size_t row = 0; row < chunk.rows; row++)
            shown += !tf_chunk_hides(&chunk, row);
    }
    if (make_batch(self, &chunk, shown, out, error) == TIFFIN_OK)
        return TIFFIN_OK;
    TF_RELEASE(out);
    return tf_failure(error);
}

static void close_cursor_batches(tf_batches *base)
{
    tf_arena_free(&((cursor_batches *)base)->scratch);
    free(base);
}

tiffin_status tf_batches_of_cursor(tf_cursor *cursor, const tf_picked *picked, size_t count,
                                   tf_batches **out, tiffin_error *error)
{
    cursor_batches *self = malloc(sizeof *self);
    if ((*out = (tf_batches *)self) == NULL)
        return tf_no_memory(error);
    *self = (cursor_batches){
        {.next = next_of_cursor, .close = close_cursor_batches}, cursor, picked, count};
    TF_TRY(tf_schema_new("+s", "", count, &self->base.schema, error));
    for (size_t i = 0; i < count; i++)
        TF_TRY(tf_schema_of_type(picked[i].field.name, picked[i].field.type,
                                 self->base.schema.children[i], error));
    return TIFFIN_OK;
}

tiffin_status tf_pick_columns(const json_t *view, const tf_shape *shape, tf_arena *arena,
                              tf_picked **out, size_t *count, tiffin_error *error)
{
    tf_field *columns;
    TF_TRY(tf_view_columns(view, arena, &columns, count, error));
    if ((*out = TF_NEW(arena, tf_picked, *count + 2)) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < *count; i++) {
        (*out)[i].field = columns[i];
        /* A time that is also a feature is taken as the feature, which comes later. */
        for (size_t j = 0; shape != NULL && j < shape->count; j++)
            (*out)[i].from = tf_same(shape->fields[j].name, columns[i].name) ? j : (*out)[i].from;
    }
    (*out)[*count] = (tf_picked){{":sequence", tf_type_of(TIFFIN_INT64)}, TF_PICK_SEQUENCE};
    (*out)[*count + 1] = (tf_picked){{":delivery", tf_type_of(TIFFIN_INT64)}, TF_PICK_DELIVERY};
    return TIFFIN_OK;
}
