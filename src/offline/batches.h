/* Tables that arrive a batch at a time: entity rows on the way in, and results on the way out. */
#ifndef TF_OFFLINE_BATCHES_H
#define TF_OFFLINE_BATCHES_H

#include "model/arrow.h"
#include "offline/history.h"

typedef struct tf_batches {
    struct ArrowSchema schema;
    /* At the end, out->release is NULL. */
    tiffin_status (*next)(struct tf_batches *self, struct ArrowArray *out, tiffin_error *error);
    void (*close)(struct tf_batches *self); /* Of all but the schema. */
} tf_batches;

void tf_batches_close(tf_batches *batches); /* Accepts NULL. */

/* Each of these sets `*out` for the caller to close, also on failure. */

/* Moves from `stream`, unless memory runs out. */
tiffin_status tf_batches_of_stream(struct ArrowArrayStream *stream, tf_batches **out,
                                   tiffin_error *error);
tiffin_status tf_batches_of_sql(tf_engine *engine, const char *sql, tf_batches **out,
                                tiffin_error *error);
/* The columns of a text file get their types from their values, but for those in `as_text`. */
tiffin_status tf_batches_of_file(tf_engine *engine, const char *path, const char *const *as_text,
                                 size_t count, tf_batches **out, tiffin_error *error);
tiffin_status tf_batches_of_listed_file(tf_engine *engine, const tf_file *file, tf_batches **out,
                                        tiffin_error *error);
/* Each key and event time that some of `views` has from `start` to `end`, once, in order of time.
 * The views have keys of the same types, which become the columns `names`. */
tiffin_status tf_batches_of_events(tf_history *views, size_t count, const char *const *names,
                                   tiffin_time start, tiffin_time end, tf_batches **out,
                                   tiffin_error *error);
/* Each key for which some of them has a row that is seen at `at`, once, with that as its time. */
tiffin_status tf_batches_of_keys(tf_history *views, size_t count, const char *const *names,
                                 tiffin_time at, tf_batches **out, tiffin_error *error);

/* A Parquet file but for some rows, given by number. */
tiffin_status tf_batches_of_parquet_without(tf_engine *engine, tf_file file, const int64_t *rows,
                                            size_t count, tf_batches **out, tiffin_error *error);

/* A column to take from chunks: a field of their shape, or one of these. */
#define TF_PICK_DELIVERY (SIZE_MAX - 1)
#define TF_PICK_SEQUENCE SIZE_MAX
typedef struct {
    tf_field field;
    size_t from;
} tf_picked;

/* A view's columns as they are retrieved, from a shape of all its features; and after `count` of
 * them, :sequence and :delivery. `shape` may be NULL if there will be no rows. */
tiffin_status tf_pick_columns(const json_t *view, const tf_shape *shape, tf_arena *arena,
                              tf_picked **out, size_t *count, tiffin_error *error);
/* Leaves out hidden rows. It borrows its arguments; a NULL cursor has no rows. */
tiffin_status tf_batches_of_cursor(tf_cursor *cursor, const tf_picked *picked, size_t count,
                                   tf_batches **out, tiffin_error *error);

/* Runs `sql`, which reads the batches once as this table, and frees it. Whatever makes them must
 * not use `engine`. */
#define TF_BATCHES_TABLE "\":batches\""
tiffin_status tf_batches_feed(tf_engine *engine, tf_batches *batches, tf_buffer *sql,
                              uint64_t *row_count, tiffin_error *error);

/* Writes a file whole or not at all, in the format of its extension. */
tiffin_status tf_batches_write(const tf_config *config, tf_batches *batches, const char *path,
                               uint64_t *row_count, tiffin_error *error);
/* The same, with more `options` for DuckDB's COPY, each after a comma. Few rows are written on
 * `idle`, which saves the time to start an engine; whatever makes them may use it too. */
tiffin_status tf_batches_write_using(const tf_config *config, tf_engine *idle, const char *options,
                                     tf_batches *batches, const char *path, uint64_t *row_count,
                                     tiffin_error *error);
/* The same for a Parquet file of our own, which is sealed. That changes `*path`: see
 * offline/commits/seal.h. */
tiffin_status tf_batches_write_sealed(const tf_config *config, tf_engine *idle, tf_batches *batches,
                                      const char **path, tf_arena *arena, uint64_t *row_count,
                                      tiffin_error *error);

#endif
