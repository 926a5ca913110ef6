/* A view's history: the rows of its source, then those pushed to its tail. */
#ifndef TF_OFFLINE_HISTORY_H
#define TF_OFFLINE_HISTORY_H

#include "model/chunk.h"
#include "offline/source.h"
#include "registry/registry.h"

/* It stays as it was when opened: later pushes are left out, and a changed file is an error. */
typedef struct {
    tf_engine *engine;
    tf_registry *registry;
    tf_shape shape;
    tf_files files;
    uint64_t tail_end;

    tf_arena *arena;
    tf_source *source; /* NULL until prepared. */
    size_t *columns;   /* One for each field of the shape, */
    tf_style *styles;  /* as are these. */
} tf_history;

/* Only lists the files. The history lives in `arena`. */
tiffin_status tf_history_open(const tf_config *config, tf_registry *registry, const tf_shape *shape,
                              tf_arena *arena, tf_history *out, tiffin_error *error);
/* Reads the files' headers, and finds the columns. */
tiffin_status tf_history_prepare(tf_history *history, tf_engine *engine, tiffin_error *error);

/* The chunk and `scratch` last for one call. Several calls run at once, each with its own `worker`
 * below the engine's number of threads. */
typedef tiffin_status (*tf_chunk_sink)(void *context, const tf_chunk *chunk, size_t worker,
                                       tf_arena *scratch, tiffin_error *error);

typedef struct {
    const bool *files;   /* Which to read, or NULL for all. */
    uint64_t tail_after; /* Only later arrivals. UINT64_MAX leaves the tail out. */
    /* In a static view, also give each pushed row as valid for all time, ranked below the source's
     * rows and below earlier pushes: a key's first version is always valid. */
    bool backdate;
} tf_history_part;

tiffin_status tf_history_scan(tf_history *history, tf_history_part part, tf_chunk_sink sink,
                              void *context, tiffin_error *error);

/* A chunk as the rows of a tail entry, and back. Columns go by name, so that pushed rows outlive
 * changes to their view. */
tiffin_status tf_tail_encode(const tf_shape *shape, const tf_chunk *chunk, tf_arena *arena,
                             tiffin_text *out, tiffin_error *error);
tiffin_status tf_tail_decode(const tf_shape *shape, const tf_tail_entry *entry, tf_arena *arena,
                             tf_chunk *out, tiffin_error *error);

#endif
