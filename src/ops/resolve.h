/* Completing the definitions of feature views from their entities and their sources' files. */
#ifndef TF_OPS_RESOLVE_H
#define TF_OPS_RESOLVE_H

#include "offline/engine.h"

/* Set the first four members and zero the rest. It opens each source once. */
typedef struct {
    const tf_config *config;
    tf_task *task;
    const json_t *objects;
    bool skip_validation;

    tf_engine *engine;
    tf_arena arena;
    tf_buffer opened;
} tf_resolver;

/* Gives the view its join keys, its time columns, and a type for each key and feature. */
tiffin_status tf_resolve_view(tf_resolver *resolver, json_t *view, json_t **out,
                              tiffin_error *error);
void tf_resolver_free(tf_resolver *resolver);

#endif
