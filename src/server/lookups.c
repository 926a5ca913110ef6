#include "server/lookups.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT_MAX = 128, WEIGHT_MAX = 16 << 20 };

typedef struct {
    const char *const *items;
    size_t count;
} names;

static names names_of(const tiffin_selection *selection)
{
    return selection->service ? (names){&selection->service, 1}
                              : (names){selection->features, selection->feature_count};
}

static bool matches(const tf_kept_lookup *kept, const tiffin_selection *selection)
{
    names wanted = names_of(selection);
    if (kept->name_count != wanted.count || kept->is_service != (selection->service != NULL) ||
        kept->full_feature_names != selection->full_feature_names)
        return false;
    const char *name = kept->names;
    for (size_t i = 0; i < wanted.count; name += strlen(name) + 1, i++)
        if (strcmp(name, wanted.items[i]) != 0)
            return false;
    return true;
}

static tiffin_status compile(tiffin_store *store, const tiffin_selection *selection,
                             tf_kept_lookup **out, tiffin_error *error)
{
    names wanted = names_of(selection);
    size_t size = 0;
    for (size_t i = 0; i < wanted.count; i++)
        size += strlen(wanted.items[i]) + 1;
    tf_kept_lookup *kept = calloc(1, sizeof *kept + size);
    if (!kept)
        return tf_server_no_memory(error);
    kept->is_service = selection->service != NULL;
    kept->full_feature_names = selection->full_feature_names;
    kept->name_count = wanted.count;
    char *end = kept->names;
    for (size_t i = 0; i < wanted.count; i++)
        end = stpcpy(end, wanted.items[i]) + 1;

    tiffin_status status = tiffin_lookup_new(store, selection, &kept->lookup, error);
    if (status == TIFFIN_OK)
        *out = kept;
    else
        free(kept);
    return status;
}

tiffin_status tf_lookups_get(tf_lookups *lookups, tiffin_store *store,
                             const tiffin_selection *selection, tf_kept_lookup **out,
                             tiffin_error *error)
{
    tf_kept_lookup **link = &lookups->newest;
    while (*link && !matches(*link, selection))
        link = &(*link)->older;
    tf_kept_lookup *kept = *link;
    if (kept) {
        *link = kept->older;
    } else {
        TF_CHECK(compile(store, selection, &kept, error));
        lookups->count++;
    }
    kept->older = lookups->newest;
    *out = lookups->newest = kept;
    return TIFFIN_OK;
}

static void drop(tf_lookups *lookups, tf_kept_lookup **link)
{
    tf_kept_lookup *kept = *link;
    *link = kept->older;
    lookups->count--;
    lookups->weight -= kept->weight;
    tiffin_lookup_free(kept->lookup);
    free(kept->meters);
    free(kept);
}

void tf_lookups_trim(tf_lookups *lookups, size_t reply_size)
{
    tf_kept_lookup *last = lookups->newest;
    if (reply_size > last->weight) {
        lookups->weight += reply_size - last->weight;
        last->weight = reply_size;
    }
    if (last->weight > WEIGHT_MAX)
        drop(lookups, &lookups->newest);
    while (lookups->newest && (lookups->count > COUNT_MAX || lookups->weight > WEIGHT_MAX)) {
        tf_kept_lookup **oldest = &lookups->newest;
        while ((*oldest)->older)
            oldest = &(*oldest)->older;
        drop(lookups, oldest);
    }
}

void tf_lookups_free(tf_lookups *lookups)
{
    while (lookups->newest)
        drop(lookups, &lookups->newest);
}

static void find_meters(tf_kept_lookup *kept, tf_metrics *metrics, const tiffin_vectors *vectors)
{
    free(kept->meters);
    kept->meters = calloc(vectors->column_count, sizeof(tf_view_meter *));
    kept->revision = vectors->revision;
    for (size_t i = vectors->key_count; kept->meters && i < vectors->column_count; i++)
        kept->meters[i] = tf_metrics_view(metrics, vectors->columns[i].view);
}

void tf_kept_lookup_count(tf_kept_lookup *kept, tf_metrics *metrics, const tiffin_vectors *vectors)
{
    if (!kept->meters || kept->revision != vectors->revision)
        find_meters(kept, metrics, vectors);
    if (!kept->meters)
        return;
    tiffin_time now = tiffin_now();
    for (size_t first = vectors->key_count, end; first < vectors->column_count; first = end) {
        tf_view_meter *meter = kept->meters[first];
        for (end = first + 1; end < vectors->column_count && kept->meters[end] == meter;)
            end++;
        if (meter)
            tf_view_meter_count(meter, vectors->columns + first, end - first, vectors->row_count,
                                now);
    }
}
