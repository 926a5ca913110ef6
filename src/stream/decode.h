/* Turning a source's messages into tail entries for the views that read it. */
#ifndef TF_STREAM_DECODE_H
#define TF_STREAM_DECODE_H

#include "registry/stream.h"

typedef struct {
    tf_catalog *catalog;
    json_t *source; /* Its definition. */
    int64_t tick;   /* Nanoseconds in one unit of a time that is written as a number. */
    struct tf_decoder_view *views;
    size_t view_count;
    tf_arena arena, scratch;
} tf_decoder;

/* Takes the reference to `catalog`. The caller frees the decoder, also on failure. */
tiffin_status tf_decoder_new(tf_catalog *catalog, const char *source, tf_decoder *out,
                             tiffin_error *error);
void tf_decoder_free(tf_decoder *decoder); /* Accepts a zeroed one. */

/* Adds the batch's entries. A message that any view cannot take gets a reason and goes to none, so
 * that it counts once if it is mended and sent again. Entries and reasons live in `arena`. */
tiffin_status tf_decode(tf_decoder *decoder, tf_stream_batch *batch, tf_arena *arena,
                        tiffin_error *error);

#endif
