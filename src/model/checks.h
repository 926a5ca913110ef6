/* What a view's fields declare about their values: not_null, min, max and values. */
#ifndef TF_MODEL_CHECKS_H
#define TF_MODEL_CHECKS_H

#include "model/chunk.h"

typedef struct {
    const tf_shape *shape;
    struct tf_check *checks;
    size_t count;
} tf_checks;

/* With `keys`, the view's keys and event time may not be null either. `shape` must outlive them. */
tiffin_status tf_checks_new(const tf_shape *shape, bool keys, tf_arena *arena, tf_checks *out,
                            tiffin_error *error);

/* The first row from `from` on that breaks one, with the reason in `error`; or the number of rows.
 * Hidden rows break none. */
size_t tf_checks_find(const tf_checks *checks, const tf_chunk *chunk, size_t from, tf_arena *arena,
                      tiffin_error *error);

#endif
