/* One entity that is being erased. */
#ifndef TF_OPS_HISTORY_ERASE_H
#define TF_OPS_HISTORY_ERASE_H

#include "ops/history/keeper.h"

typedef struct {
    tf_task task;
    tf_reader reader;
    tf_catalog *catalog;
    const char *const *keys; /* As the user gave them. */
    tf_graves graves; /* Its tombstones alone: one for each way in which a view spells its key. */
    uint64_t history_rows, online_values, log_rows;
    json_t *still_in;
} tf_erasure;

/* Rewrites the request logs without it. */
tiffin_status tf_erase_from_logs(tf_erasure *erasure, tiffin_error *error);
/* Adds the files that hold it to `still_in`: those of a source, or at a path that Tiffin once read
 * or wrote. */
tiffin_status tf_erase_name_files(tf_erasure *erasure, const tf_file_source *source,
                                  const char *kind, tiffin_error *error);
/* The same for an embedded online store that the settings no longer name. */
tiffin_status tf_erase_name_old_store(tf_erasure *erasure, tiffin_error *error);
/* The same for the last build of each dataset. Those that are no longer defined are exports. */
tiffin_status tf_erase_name_datasets(tf_erasure *erasure, tiffin_error *error);

/* Removes the values of every entity that has ever been erased. The view has no windows. */
tiffin_status tf_erase_online_again(tf_reader *reader, const tf_view *view, tiffin_error *error);
/* Does that for every view, if the online store may not be the one that was last erased from. */
tiffin_status tf_erase_from_new_store(tf_reader *reader, const tf_catalog *catalog,
                                      tiffin_error *error);

#endif
