/* One type for a column that has several, in several files. */
#ifndef TF_OFFLINE_SOURCES_WIDEN_H
#define TF_OFFLINE_SOURCES_WIDEN_H

#include "offline/sources/survey.h"

/* Where no type holds both, the first stands, and the values that do not fit it are named when they
 * are read. `a` may be NULL. `text` is what the column has in the files where it is text. */
const tf_type *tf_type_wider(const tf_type *a, const tf_type *b, const tf_survey *text,
                             tf_arena *arena);

/* Whether the type, or any within it, is of that kind. */
bool tf_type_holds(const tf_type *type, tiffin_kind kind);

#endif
