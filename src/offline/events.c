/* Entity rows from views' own history. */
#include <stdlib.h>

#include "offline/batches.h"
#include "offline/latest.h"

enum { BATCH_ROWS = 16384 };

/* With the time as the first part of the key, the winners are the distinct events, in order. */
typedef struct {
    tf_batches base;
    tf_history *views;
    size_t view_count, key_count;
    tiffin_time start, end;
    tf_field key_parts[TF_KEYS_MAX + 1]; /* The time, then the keys. */
    tf_field columns[TF_KEYS_MAX + 1];   /* The keys, then the time. */
    tf_latest *latest;
    bool started, finished;
    const tf_winner *const *winners;
    size_t left;
} event_batches;

static tiffin_status offer(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                           tiffin_error *error)
{
    (void)worker;
    event_batches *self = context;
    tf_vector parts[TF_KEYS_MAX + 1] = {chunk->vectors[self->key_count]};
    memcpy(parts + 1, chunk->vectors, self->key_count * sizeof *parts);
    tf_chunk timed = *chunk;
    if ((timed.keys = tf_keys_encode(parts, self->key_count + 1, chunk->rows, scratch)) == NULL)
        return tf_no_memory(error);
    return tf_latest_offer(self->latest, &timed, NULL, self->start, self->end, scratch, error);
}

static tiffin_status run_pass(event_batches *self, tiffin_error *error)
{
    if (self->started && (self->finished = !tf_latest_next_pass(self->latest)))
        return TIFFIN_OK;
    self->started = true;
    for (size_t i = 0; i < self->view_count; i++)
        if (tf_history_scan(&self->views[i], (tf_history_part){0}, offer, self, error) != TIFFIN_OK)
            return tf_latest_overflowed(self->latest)
                       ? TIFFIN_OK
                       : tf_fail_at(error, "view '%s'", self->views[i].shape.view->name);
    return tf_latest_sorted(self->latest, &self->winners, &self->left, error);
}

static tiffin_status next_events(tf_batches *base, struct ArrowArray *out, tiffin_error *error)
{
    event_batches *self = (event_batches *)base;
    out->release = NULL;
    while (self->left == 0 && !self->finished)
        TF_TRY(run_pass(self, error));
    size_t rows = TF_MIN(self->left, BATCH_ROWS), width = self->key_count + 1;
    if (rows == 0)
        return TIFFIN_OK;
    tiffin_column columns[TF_KEYS_MAX + 1];
    tiffin_value parts[TF_KEYS_MAX + 1], *values = calloc(rows * width, sizeof *values);
    if (values == NULL)
        return tf_no_memory(error);
    for (size_t row = 0; row < rows; row++) {
        tf_key_decode(tf_winner_key(self->winners[row]), self->key_parts, width, parts);
        for (size_t i = 0; i < width; i++)
            values[i * rows + row] = parts[(i + 1) % width];
    }
    for (size_t i = 0; i < width; i++)
        columns[i] = (tiffin_column){self->columns[i].name, values + i * rows};
    self->winners += rows;
    self->left -= rows;
    tiffin_status status =
        tf_batch_of_rows(self->columns, &(tiffin_rows){columns, width, rows}, out, error);
    free(values);
    return status;
}

static void close_events(tf_batches *base)
{
    tf_latest_free(((event_batches *)base)->latest);
    free(base);
}

tiffin_status tf_batches_of_events(tf_history *views, size_t count, const char *const *names,
                                   tiffin_time start, tiffin_time end, tf_batches **out,
                                   tiffin_error *error)
{
    static const tf_layout no_features = {0};
    const tf_view *view = views[0].shape.view;
    event_batches *self = malloc(sizeof *self);
    if ((*out = (tf_batches *)self) == NULL)
        return tf_no_memory(error);
    *self = (event_batches){
        {.next = next_events, .close = close_events}, views, count, view->key_count, start, end};
    self->key_parts[0] = self->columns[view->key_count] =
        (tf_field){"event_timestamp", tf_type_of(TIFFIN_TIMESTAMP)};
    for (size_t i = 0; i < view->key_count; i++)
        self->key_parts[i + 1] = self->columns[i] = (tf_field){names[i], view->keys[i].type};
    if (!(self->latest =
              tf_latest_new(&no_features, tf_engine_allowance(views[0].engine).memory / 2)))
        return tf_no_memory(error);
    return tf_schema_of_fields(self->columns, view->key_count + 1, &self->base.schema, error);
}
