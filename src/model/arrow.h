/* Reading and making Arrow arrays. */
#ifndef TF_MODEL_ARROW_H
#define TF_MODEL_ARROW_H

#include "model/column.h"
#include "tiffin/arrow.h"

/* ---- Reading ---- */

/* Describes an array; with no `array`, only its type. A type that no feature can have is an error
 * that names the column. */
tiffin_status tf_arrow_column(const struct ArrowSchema *schema, const struct ArrowArray *array,
                              tf_arena *arena, tf_column *out, tiffin_error *error);
/* The same for one column of a record batch. */
tiffin_status tf_arrow_batch_column(const struct ArrowSchema *schema,
                                    const struct ArrowArray *batch, size_t index, tf_arena *arena,
                                    tf_column *out, tiffin_error *error);
/* The name of its extension type, or nothing. */
tiffin_text tf_schema_extension(const struct ArrowSchema *schema);
/* A record batch's column names, lent. NULL if memory runs out. */
const char **tf_arrow_names(const struct ArrowSchema *schema, tf_arena *arena);

/* A stream's calls, with its errors as ours. The schema must be a record batch's. */
tiffin_status tf_stream_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out,
                               tiffin_error *error);
tiffin_status tf_stream_next(struct ArrowArrayStream *stream, struct ArrowArray *out,
                             tiffin_error *error);

/* Releases a schema, array or stream unless it has been released or moved from. */
#define TF_RELEASE(object)                                                                         \
    do {                                                                                           \
        if ((object)->release != NULL)                                                             \
            (object)->release(object);                                                             \
    } while (0)

/* ---- Making. The caller releases `out`, also after a failure. ---- */

/* Its children are left for the caller to fill. */
tiffin_status tf_schema_new(const char *format, const char *name, size_t child_count,
                            struct ArrowSchema *out, tiffin_error *error);
tiffin_status tf_schema_copy(const struct ArrowSchema *from, struct ArrowSchema *out,
                             tiffin_error *error);
tiffin_status tf_schema_of_type(const char *name, const tf_type *type, struct ArrowSchema *out,
                                tiffin_error *error);

/* Memory that several arrays keep alive. Embed it first in the struct that `destroy` frees. */
typedef struct tf_share {
    _Atomic size_t references;
    void (*destroy)(struct tf_share *);
} tf_share;

void tf_share_release(tf_share *share); /* Accepts NULL. */

/* Its buffers and children are left for the caller to fill. It takes a reference to `share`, which
 * holds the buffers, if it has any. */
tiffin_status tf_array_new(size_t length, size_t buffer_count, size_t child_count, tf_share *share,
                           struct ArrowArray *out, tiffin_error *error);
/* Rows of `from`, which `share` keeps alive, without a copy. */
tiffin_status tf_array_slice(const struct ArrowArray *from, size_t first, size_t length,
                             tf_share *share, struct ArrowArray *out, tiffin_error *error);
/* A copy of some rows of any array. It lives in `arena`, which `share` keeps alive along with
 * `array`. */
tiffin_status tf_array_take(const struct ArrowSchema *schema, const struct ArrowArray *array,
                            const size_t *rows, size_t count, tf_arena *arena, tf_share *share,
                            struct ArrowArray *out, tiffin_error *error);
/* Each value is null or of `type`. */
tiffin_status tf_array_of_values(const tiffin_value *values, size_t count, const tf_type *type,
                                 struct ArrowArray *out, tiffin_error *error);

/* A copy of a vector's values, but for the rows that are `hidden`, which may be NULL. */
tiffin_status tf_array_of_vector(const tf_vector *vector, size_t rows, const bool *hidden,
                                 const tf_type *type, tf_arena *scratch, struct ArrowArray *out,
                                 tiffin_error *error);

/* A record batch, and its schema, with a column for each field. */
tiffin_status tf_schema_of_fields(const tf_field *fields, size_t count, struct ArrowSchema *out,
                                  tiffin_error *error);
tiffin_status tf_batch_of_rows(const tf_field *fields, const tiffin_rows *rows,
                               struct ArrowArray *out, tiffin_error *error);

#endif
