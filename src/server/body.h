/* The JSON body of a request, and its fields. A field that is null counts as absent. */
#ifndef TF_SERVER_BODY_H
#define TF_SERVER_BODY_H

#include "server/common.h"

/* The caller owns `out`, which is an object. */
tiffin_status tf_body_parse(tiffin_text text, json_t **out, tiffin_error *error);

/* Refuses a field that is not among `known`, which ends with NULL. */
tiffin_status tf_body_allow_only(json_t *body, const char *const *known, tiffin_error *error);

/* NULL where it is absent. */
json_t *tf_body_field(const json_t *body, const char *field);

/* Where the field is absent, each of these leaves `out` as it is. Texts are lent by `body`. */
tiffin_status tf_body_flag(const json_t *body, const char *field, bool *out, tiffin_error *error);
tiffin_status tf_body_name(const json_t *body, const char *field, const char **out,
                           tiffin_error *error);
tiffin_status tf_body_time(const json_t *body, const char *field, tiffin_time *out,
                           tiffin_error *error);

/* These two refuse a field that is absent. */
tiffin_status tf_body_need_name(const json_t *body, const char *field, const char **out,
                                tiffin_error *error);
tiffin_status tf_body_need_count(const json_t *body, const char *field, int64_t *out,
                                 tiffin_error *error);

/* "start" and "end". Each points at its storage, or is NULL. */
typedef struct {
    const tiffin_time *start, *end;
    tiffin_time storage[2];
} tf_range;

tiffin_status tf_body_range(const json_t *body, tf_range *out, tiffin_error *error);

typedef struct {
    const char **items; /* The caller frees it, on failure too. */
    size_t count;
} tf_names;

tiffin_status tf_body_names(const json_t *body, const char *field, tf_names *out,
                            tiffin_error *error);

#endif
