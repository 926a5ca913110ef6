#include "online/windows/node.h"

/* The sizes stand in for the pointers until the bytes have found their place. */
static tiffin_status encode(const tf_shape *shape, const tf_chunk *chunk, tiffin_time start,
                            tiffin_time end, tf_arena *scratch, tf_buffer *events, tf_buffer *bytes,
                            tiffin_error *error)
{
    const tf_windows *windows = shape->view->windows;
    tf_vector vectors[TF_MEASURES_MAX];
    const tiffin_text *ids = NULL;
    for (size_t i = 0; i < windows->measure_count; i++)
        TF_TRY(tf_measure_vector(&windows->measures[i], shape, chunk, scratch, &vectors[i], error));
    if (windows->event_id != NULL)
        TF_TRY(tf_event_ids(shape, chunk, scratch, &ids, error));
    for (size_t row = 0; row < chunk->rows; row++) {
        if (!tf_chunk_row_counts(chunk, row) || chunk->ranks[row].event < start ||
            chunk->ranks[row].event > end)
            continue;
        tf_event event = {chunk->keys[row], ids ? ids[row] : (tiffin_text){0}, {chunk->ranks[row]}};
        tf_buffer_add(bytes, event.key.data, event.key.size);
        tf_buffer_add(bytes, event.id.data, event.id.size);
        size_t before = bytes->size;
        for (size_t i = 0; i < windows->measure_count; i++) {
            tiffin_value value;
            TF_TRY(tf_vector_get(&vectors[i], row, scratch, &value, error));
            /* A count needs to know only that there was one. */
            if (value.kind != TIFFIN_NULL && windows->measures[i].functions == 1U << TF_COUNT_OF)
                value = tf_integer_value(TIFFIN_BOOL, true);
            tf_wire_put_value(bytes, &value);
        }
        event.entry.bytes.size = bytes->size - before;
        TF_PUSH(events, event);
    }
    return events->failed || bytes->failed ? tf_no_memory(error) : TIFFIN_OK;
}

tiffin_status tf_events_add(tf_events *events, const tf_shape *shape, const tf_chunk *chunk,
                            tiffin_time start, tiffin_time end, tf_arena *scratch,
                            tiffin_error *error)
{
    tf_buffer added = {0}, bytes = {0};
    tiffin_status status = encode(shape, chunk, start, end, scratch, &added, &bytes, error);
    pthread_mutex_lock(&events->mutex);
    const char *next =
        status == TIFFIN_OK ? tf_arena_copy(&events->arena, bytes.data, bytes.size) : NULL;
    for (size_t i = 0; next != NULL && i < TF_LENGTH(&added, tf_event); i++) {
        tf_event event = TF_ITEMS(&added, tf_event)[i];
        event.key.data = next;
        event.id.data = event.id.data ? next + event.key.size : NULL;
        event.entry.bytes.data = next + event.key.size + event.id.size;
        next = event.entry.bytes.data + event.entry.bytes.size;
        TF_PUSH(&events->events, event);
    }
    if (status == TIFFIN_OK && (next == NULL || events->events.failed))
        status = tf_no_memory(error);
    pthread_mutex_unlock(&events->mutex);
    tf_buffer_free(&added);
    tf_buffer_free(&bytes);
    return status;
}

void tf_events_free(tf_events *events)
{
    tf_buffer_free(&events->events);
    tf_arena_free(&events->arena);
}
