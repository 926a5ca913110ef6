/* A project's definitions at one revision, as plain structs. A catalog never changes, and is
 * shared between threads by counting references. */
#ifndef TF_MODEL_CATALOG_H
#define TF_MODEL_CATALOG_H

#include <stdatomic.h>

#include "model/definition.h"
#include "model/key.h"
#include "model/ledger.h"
#include "model/row.h"
#include "model/tombstone.h"

enum { TF_MEANING_BITS = 0xFFFF }; /* Of a view's generation. */

typedef struct {
    const char *name;
    const char *path;                              /* As written. */
    const char *format;                            /* NULL to go by each file's extension. */
    json_t *field_mapping, *columns, *null_values; /* Each may be NULL. */
    tf_style style;
    const char *s3_endpoint; /* May be NULL, as may the next. */
    json_t *credentials;
    json_t *spark; /* The definition, if only Spark can read it; `path` is then its name. */
    bool
        types_only; /* The caller wants only the columns' types, so a database need send no rows. */
} tf_file_source;

typedef struct {
    const char *name;
    const tf_type *type;
    const char *dtype;  /* The type's name. */
    const char *entity; /* Of a key: the entity that has no other, if there is one. */
    tf_slot slot;       /* Of a view's feature. */
} tf_feature;

typedef struct tf_view {
    const char *name;
    const tf_feature *keys;     /* In name order. */
    const tf_field *key_fields; /* The same. */
    size_t key_count;
    const tf_feature *features;
    size_t feature_count;
    const char *timestamp_field; /* NULL if the view is static. */
    const char *created_field;   /* May be NULL. */
    int64_t ttl;                 /* Nanoseconds; 0 for none. */
    bool online;
    bool has_checks;
    json_t *definition;
    const struct tf_catalog *catalog; /* The one that it is in. */

    tf_file_source source;   /* Its path is NULL if there is none. */
    const char *push_source; /* The name of its push or Kafka source. May be NULL. */
    json_t *stream;          /* The definition of its Kafka source. May be NULL. */
    /* Of a view that serves aggregates; its features are then the columns of its events. */
    const struct tf_windows *windows;
    bool feeds_windows;         /* Rows written to it are the events of some online window view. */
    const struct tf_view *over; /* The view whose rows are its events. May be NULL. */
    const char *sql;            /* Of a derived view. */
    bool keyless;               /* It has neither a source nor a key, so it is only a table. */
    /* Whose history it reads, and up to which arrival. They are its own and now, unless it is
     * pinned or is over another view. */
    const char *history;
    uint64_t as_of;
    const tf_tombstones *tombstones; /* May be NULL. */

    tf_layout layout; /* With the slots of removed features, which are written as null. */
    /* The time of the apply that last changed what stored rows mean, but for its TF_MEANING_BITS,
     * which are a hash of that meaning. A row of this registry's other generations is never served.
     */
    uint64_t generation;
    /* Whether this registry has known an earlier generation under this name. */
    bool has_past;
    uint64_t last_alike;           /* The latest of those that has the same hash, or 0. */
    const uint16_t *past_meanings; /* The hashes of the others. */
    size_t past_meaning_count;
    bool is_opaque; /* Its rows are not features by name, so no other definition can read them. */
    uint64_t id;    /* A hash of the name. */
    uint64_t
        keyspace; /* A hash of the keys' names and types: equal for views that share records. */
} tf_view;

typedef struct {
    const char *name;
    const char *mode;
    const tf_feature *features; /* The outputs. */
    size_t feature_count;
    json_t *definition;
} tf_on_demand_view;

typedef struct tf_catalog {
    atomic_size_t references;
    uint64_t revision;
    tf_arena arena;
    json_t *objects; /* Kind, then name, to definition. */
    json_t *states;
    json_t *buried;       /* The tombstones as stored. May be NULL. */
    const tf_view *views; /* In name order, as are the next. */
    size_t view_count;
    const tf_on_demand_view *on_demand_views;
    size_t on_demand_count;
    tf_tombstones tombstones;
} tf_catalog;

/* `objects` maps kind, then name, to a resolved definition, and `states` maps a view's name to its
 * state. The catalog keeps a reference to each. */
tiffin_status tf_catalog_new(json_t *objects, json_t *states, uint64_t revision, tf_catalog **out,
                             tiffin_error *error);
/* Adds the stored tombstones, before the catalog is shared. */
tiffin_status tf_catalog_bury(tf_catalog *catalog, json_t *tombstones, const char *project,
                              tiffin_error *error);
tf_catalog *tf_catalog_retain(tf_catalog *catalog);
void tf_catalog_release(tf_catalog *catalog); /* Accepts NULL. */

/* NULL if there is none. */
const tf_view *tf_catalog_view(const tf_catalog *catalog, const char *name);
const tf_on_demand_view *tf_catalog_on_demand_view(const tf_catalog *catalog, const char *name);
/* Fails with the nearest names. */
tiffin_status tf_catalog_need_view(const tf_catalog *catalog, const char *name, const tf_view **out,
                                   tiffin_error *error);

/* Whether the rows written to `target` go straight into the online windows of `view`. Without ids,
 * those of another view might be duplicates, and wait for a materialize. */
bool tf_view_feeds(const tf_view *target, const tf_view *view);

/* Fails if the view is derived, or is a window view that could not tell such rows from its other
 * events. */
tiffin_status tf_view_takes_rows(const tf_view *view, tiffin_error *error);

/* Reads a definition's "schema". */
tiffin_status tf_features_parse(json_t *schema, tf_arena *arena, tf_feature **out,
                                tiffin_error *error);
void tf_file_source_parse(json_t *definition, tf_file_source *out);

#endif
