/* The types of features. */
#ifndef TF_MODEL_TYPE_H
#define TF_MODEL_TYPE_H

#include "base/buffer.h"

enum { TF_DECIMAL_DIGITS_MAX = 38, TF_NESTING_MAX = 32 };

typedef struct tf_field tf_field;

typedef struct tf_type {
    tiffin_kind kind;              /* TIFFIN_NULL while it is still to be inferred. */
    int precision, scale;          /* Of a decimal. Precision 0 is a bare "Decimal". */
    const struct tf_type *element; /* Of a list. */
    const tf_field *members;       /* A Struct is a TIFFIN_MAP with members. */
    size_t member_count;
} tf_type;

struct tf_field {
    const char *name;
    const tf_type *type;
};

/* The type of that kind with no parameters. */
const tf_type *tf_type_of(tiffin_kind kind);

/* Reads a name such as "Array(Int64)". */
tiffin_status tf_type_parse(const char *text, tf_arena *arena, const tf_type **out,
                            tiffin_error *error);
/* Its one spelling, so equal types have equal names. NULL if memory runs out. */
const char *tf_type_name(const tf_type *type, tf_arena *arena);
const char *tf_kind_name(tiffin_kind kind);

/* Bytes in a value of that kind, or 0 if they vary. */
static inline size_t tf_kind_width(tiffin_kind kind)
{
    static const uint8_t widths[TIFFIN_MAP + 1] = {
        [TIFFIN_BOOL] = 1,    [TIFFIN_INT32] = 4,     [TIFFIN_INT64] = 8, [TIFFIN_FLOAT32] = 4,
        [TIFFIN_FLOAT64] = 8, [TIFFIN_TIMESTAMP] = 8, [TIFFIN_DATE] = 4};
    return widths[kind];
}

static inline bool tf_kind_is_integer(tiffin_kind kind)
{
    return kind == TIFFIN_INT32 || kind == TIFFIN_INT64;
}

static inline bool tf_kind_is_float(tiffin_kind kind)
{
    return kind == TIFFIN_FLOAT32 || kind == TIFFIN_FLOAT64;
}

static inline bool tf_kind_is_nested(tiffin_kind kind)
{
    return kind == TIFFIN_LIST || kind == TIFFIN_MAP;
}

bool tf_kind_is_key(tiffin_kind kind);

/* The place of the field with exactly that name, or `count`. */
size_t tf_field_index(const tf_field *fields, size_t count, const char *name);

#endif
