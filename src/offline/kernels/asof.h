/* The as-of kernel: for each entity row, the winning row of one view's history.
 *
 * History streams past once, in any order and on all threads. Each row competes for a single stop
 * of the spine, the first from which it can be seen, and is copied there if it is the best so far.
 * A last sweep carries winners forward over the stops that have none. So memory follows the entity
 * rows, however long the history. */
#ifndef TF_OFFLINE_KERNELS_ASOF_H
#define TF_OFFLINE_KERNELS_ASOF_H

#include "offline/history.h"
#include "offline/kernels/spine.h"
#include "tiffin/arrow.h"

typedef struct {
    tf_spine *spine; /* Left as it was found, unless the join fails or gives up. */
    const tf_morsel *morsels;
    tf_history *history;
    bool filter_by_created;
    size_t varying_budget; /* Bytes for text and lists, past which the join gives up. */
} tf_asof;

/* What the join and its result take for each entity row, text and lists apart. */
size_t tf_asof_bytes_per_row(const tf_shape *shape);

/* Fills `out` with an array for each feature of the first morsel, then of the second and so on. It
 * must be zeroed, and the caller releases its arrays, also on failure. */
tiffin_status tf_asof_join(const tf_asof *join, struct ArrowArray *out, bool *gave_up,
                           tiffin_error *error);

/* The keys and times of the rows that some entity row can see, if it looks back by at most `reach`;
 * 0 is for ever. NULL if the history has no use for them. */
const tf_bounds *tf_asof_bounds(const tf_asof *join, int64_t reach,
                                tf_bounds space[TF_KEYS_MAX + 1]);

/* ---- For both kernels ---- */

/* What a join holds of its `varying_budget`, on all threads. */
typedef struct {
    atomic_size_t bytes;
    atomic_bool gave_up;
} tf_spending;

static inline tiffin_status tf_spend(const tf_asof *join, tf_spending *spending, size_t bytes,
                                     tiffin_error *error)
{
    if (bytes == 0 || atomic_fetch_add(&spending->bytes, bytes) + bytes <= join->varying_budget)
        return TIFFIN_OK;
    spending->gave_up = true;
    return tf_over_budget(error);
}

/* Where each entity row's winner is. */
typedef struct {
    const tf_shape *shape;
    const tf_layout *layout;
    const uint32_t *matches; /* For each entity row, its winner's stop plus one, or 0. */
    /* A stop's row is at rows + stop * stride; or, if the layout varies, a tf_kept_row is. */
    const char *rows;
    size_t stride;
} tf_matches;

typedef struct {
    char *data;
    uint32_t size, capacity;
} tf_kept_row;

tiffin_status tf_gather(const tf_matches *matches, const tf_morsel *morsels, size_t count,
                        size_t threads, struct ArrowArray *out, tiffin_error *error);

#endif
