/* Bringing one view's online values up to its history. */
#ifndef TF_OPS_LOAD_H
#define TF_OPS_LOAD_H

#include "offline/engine.h"
#include "ops/store.h"

typedef struct {
    _Atomic uint64_t rows_read, null_keys;
    uint64_t written, skipped, expired, deleted;
} tf_load_counts;

/* The caller holds the view's lease. `*engine` is opened if it is NULL and there is anything to
 * read. */
tiffin_status tf_load_view(tiffin_store *store, const tf_view *view,
                           const tiffin_materialize_options *options, tf_task *task,
                           tf_engine **engine, tf_load_counts *counts, tiffin_error *error);

#endif
