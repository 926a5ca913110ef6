/* Bringing one view's online values up to its history. */
#ifndef TF_OPS_LOAD_H
#define TF_OPS_LOAD_H

#include "offline/latest.h"
#include "ops/reading.h"

typedef struct {
    _Atomic uint64_t rows_read, null_keys;
    uint64_t written, skipped, expired, deleted;
} tf_load_counts;

/* The caller holds the view's lease. */
tiffin_status tf_load_view(tf_reader *reader, const tf_view *view,
                           const tiffin_materialize_options *options, tf_load_counts *counts,
                           tiffin_error *error);

/* Replaces a stored value by a winner, or with none removes it, if its stamp is still `stored`. */
tf_write tf_write_in_place_of(const tf_view *view, tiffin_text key, const tf_stamp *stored,
                              const tf_winner *winner);
/* Adds such a write to `writes`, with copies of the key and the stamp. */
tiffin_status tf_note_write_in_place_of(const tf_view *view, tiffin_text key,
                                        const tf_stamp *stored, const tf_winner *winner,
                                        tf_arena *arena, tf_buffer *writes, tiffin_error *error);
/* Sends any number of tf_writes, in batches, and counts what came of them. */
tiffin_status tf_send_writes(tf_online *online, const tf_buffer *writes, tf_task *task,
                             tf_load_counts *counts, tiffin_error *error);

#endif
