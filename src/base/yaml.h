#ifndef TF_BASE_YAML_H
#define TF_BASE_YAML_H

#include "base/json.h"

/* Reads one YAML document. Unquoted null, true and false become those values and every other
 * scalar stays text, so that 007 keeps its zeros. With `expand`, ${NAME} and $NAME in a scalar
 * become that environment variable; it is an error if the first form names none. */
tiffin_status tf_yaml_parse(tiffin_text text, bool expand, json_t **out, tiffin_error *error);

#endif
