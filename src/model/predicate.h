/* Conditions on one row, in a small part of SQL. Serving cannot wait for a SQL engine, so training
 * uses this too, and the two cannot disagree. */
#ifndef TF_MODEL_PREDICATE_H
#define TF_MODEL_PREDICATE_H

#include "model/value.h"

enum { TF_OPERANDS_MAX = 32 };

typedef struct {
    const struct tf_condition *root;
    const char *names[TF_OPERANDS_MAX]; /* The columns that it uses. */
    size_t name_count;
} tf_predicate;

/* Gives a column's own spelling and its type, or fails. */
typedef tiffin_status (*tf_column_finder)(const void *context, const char *name, tf_field *out,
                                          tiffin_error *error);

/* With no `find`, the result is good only for its names. */
tiffin_status tf_predicate_new(const char *text, tf_column_finder find, const void *context,
                               tf_arena *arena, const tf_predicate **out, tiffin_error *error);

/* `values` has one for each name. Unknown, as SQL has it for nulls, is false. */
bool tf_predicate_holds(const tf_predicate *predicate, const tiffin_value *values);

#endif
