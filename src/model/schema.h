/* Schemas as lists of fields in JSON, and how one follows from another. */
#ifndef TF_MODEL_SCHEMA_H
#define TF_MODEL_SCHEMA_H

#include "model/definition.h"
#include "model/type.h"

/* The columns of a resolved view's rows as they are retrieved: its schema, with the time columns
 * that it does not list put after the keys. */
tiffin_status tf_view_columns(const json_t *view, tf_arena *arena, tf_field **out, size_t *count,
                              tiffin_error *error);

/* What makes a major version of a resolved view. NULL if memory runs out. */
json_t *tf_view_identity(const json_t *view);

/* Whether values stored as one type are still a feature's when it has the other: the same, or
 * wider. */
bool tf_type_carries_over(const tf_type *from, const tf_type *to);

/* As tiffin_schema_compare gives it, from two schemas in normal form. NULL if memory runs out. */
json_t *tf_schema_compare(json_t *current, json_t *next, bool compare_types);

#endif
