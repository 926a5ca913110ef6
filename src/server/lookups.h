/* One thread's compiled lookups, by selection. The one used longest ago makes way for a new one. */
#ifndef TF_SERVER_LOOKUPS_H
#define TF_SERVER_LOOKUPS_H

#include "server/metrics.h"

typedef struct tf_kept_lookup {
    tiffin_lookup *lookup;
    size_t weight; /* The most bytes that it has replied with: a measure of the memory it keeps. */

    /* The meter of each column's view, as of one revision of the lookup. */
    tf_view_meter **meters;
    uint64_t revision;

    struct tf_kept_lookup *older;
    bool is_service, full_feature_names;
    size_t name_count;
    char names[]; /* The service or the features, each ending with a zero byte. */
} tf_kept_lookup;

/* A zeroed one is ready to use. */
typedef struct {
    tf_kept_lookup *newest;
    size_t count, weight;
} tf_lookups;

/* `out` is lent until tf_lookups_trim. */
tiffin_status tf_lookups_get(tf_lookups *lookups, tiffin_store *store,
                             const tiffin_selection *selection, tf_kept_lookup **out,
                             tiffin_error *error);

/* Notes the size of the last lookup's reply, and frees lookups until the rest are within bounds. */
void tf_lookups_trim(tf_lookups *lookups, size_t reply_size);

void tf_lookups_free(tf_lookups *lookups);

/* Counts a result of this lookup in the metrics of its views. */
void tf_kept_lookup_count(tf_kept_lookup *kept, tf_metrics *metrics, const tiffin_vectors *vectors);

#endif
