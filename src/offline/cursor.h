/* Rows of one shape, pulled in order. */
#ifndef TF_OFFLINE_CURSOR_H
#define TF_OFFLINE_CURSOR_H

#include "model/chunk.h"

typedef struct tf_cursor {
    /* The chunk lives in `scratch`, until the next call. At the end it has no rows. */
    tiffin_status (*next)(struct tf_cursor *self, tf_arena *scratch, tf_chunk *out,
                          tiffin_error *error);
    void (*close)(struct tf_cursor *self); /* May be NULL. */
} tf_cursor;

static inline void tf_cursor_close(tf_cursor *cursor)
{
    if (cursor != NULL && cursor->close != NULL)
        cursor->close(cursor);
}

/* Rows pushed from several threads at once, in no order. The chunk and `scratch` last for one call,
 * and each call under way has its own `worker` below the engine's number of threads. */
typedef tiffin_status (*tf_chunk_sink)(void *context, tf_chunk *chunk, size_t worker,
                                       tf_arena *scratch, tiffin_error *error);

#endif
