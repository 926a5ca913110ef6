/* Erased entities. A tombstone is a hash of the project, the key columns' names and their values as
 * text, so that it recognises the entity in any view and does not spell it out. */
#ifndef TF_MODEL_TOMBSTONE_H
#define TF_MODEL_TOMBSTONE_H

#include "model/vector.h"

enum { TF_TOMBSTONE_SIZE = 33 }; /* In hexadecimal, with a terminating zero. */

/* The tombstones for one list of key columns. */
typedef struct {
    const char *project;
    const char **names;
    size_t name_count;
    char (*hashes)[TF_TOMBSTONE_SIZE]; /* Sorted. */
    size_t count;
} tf_graves;

typedef struct {
    const tf_graves *lists;
    size_t count;
} tf_tombstones;

/* `values` has one for each name, none null. False if memory runs out. */
bool tf_tombstone_of(const tf_graves *graves, const tiffin_value *values,
                     char out[TF_TOMBSTONE_SIZE]);

/* `stored` maps the names, joined by ':', to a sorted list of tombstones. */
tiffin_status tf_graves_parse(json_t *stored, const char *project, tf_arena *arena, tf_graves **out,
                              size_t *count, tiffin_error *error);

int tf_tombstone_compare(const void *a, const void *b);

/* `values` has one for each name. */
tiffin_status tf_graves_hold(const tf_graves *graves, const tiffin_value *values, bool *out,
                             tiffin_error *error);

/* Whether some tombstones, which may be NULL, go by columns that are all among a view's keys. */
bool tf_keys_may_be_erased(const tf_tombstones *tombstones, const tf_field *keys, size_t count);
/* The same for one key, in the form of model/key.h. */
tiffin_status tf_key_is_erased(const tf_tombstones *tombstones, const tf_field *keys, size_t count,
                               tiffin_text key, bool *out, tiffin_error *error);

#endif
