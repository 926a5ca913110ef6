/* The rows of a request: {"column": [values]} as tiffin_rows. Values keep the kinds that JSON gave
 * them, and the library converts them to the declared types. */
#ifndef TF_SERVER_COLUMNS_H
#define TF_SERVER_COLUMNS_H

#include "server/common.h"

/* With `exact`, {"$base64": text} stands for bytes, and is decoded in place. `out` borrows from
 * `body`; free it on failure too. */
tiffin_status tf_columns_read(json_t *body, const char *field, bool exact, tiffin_rows *out,
                              tiffin_error *error);

/* Feast gives the `df` of a write to pandas, which also takes a column as {"label": value}, or as
 * one value for every row. This rewrites such columns as lists. */
tiffin_status tf_columns_flatten(json_t *body, const char *field, tiffin_error *error);

void tf_columns_free(tiffin_rows *rows);

#endif
