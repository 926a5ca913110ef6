/* Statistics of each feature of some rows, gathered on all threads. */
#ifndef TF_OFFLINE_STATISTICS_H
#define TF_OFFLINE_STATISTICS_H

#include "offline/cursor.h"

typedef struct tf_statistics tf_statistics;

/* They live in `arena`. NULL if memory runs out. */
tf_statistics *tf_statistics_new(const tf_shape *shape, tf_arena *arena);
/* A tf_chunk_sink. */
tiffin_status tf_statistics_see(void *statistics, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                                tiffin_error *error);
/* {feature: {"nulls"}}, and for numbers "nans", "min", "max", "mean" and the sample's "stddev", of
 * the finite values. NULL if memory runs out. */
json_t *tf_statistics_json(const tf_statistics *statistics);

#endif
