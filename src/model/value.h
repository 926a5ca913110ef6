/* Single values: converting them without loss, and spelling them. */
#ifndef TF_MODEL_VALUE_H
#define TF_MODEL_VALUE_H

#include "base/json.h"
#include "base/time.h"
#include "model/type.h"

/* How a file spells what could be read in two ways. Zeroed, it refuses such text. */
typedef struct {
    tf_date_order date_order;
    char decimal_mark; /* '.', ',', 0 or TF_MARK_IN_DOUBT. */
} tf_style;

/* With no mark, 1,234 is refused and 1.234 has a decimal point. With this, both are refused. */
#define TF_MARK_IN_DOUBT '?'

static inline tiffin_value tf_integer_value(tiffin_kind kind, int64_t integer)
{
    return (tiffin_value){.kind = kind, .integer = integer};
}

static inline tiffin_value tf_real_value(tiffin_kind kind, double real)
{
    return (tiffin_value){.kind = kind, .real = real};
}

static inline tiffin_value tf_text_value(tiffin_kind kind, tiffin_text text)
{
    return (tiffin_value){.kind = kind, .text = text};
}

static inline tiffin_value tf_list_value(tiffin_kind kind, const tiffin_value *items, size_t count)
{
    return (tiffin_value){.kind = kind, .list = {items, count}};
}

/* Types never bend: the result is null or of `type`, and the only loss allowed is the rounding
 * that a float type asks for. `out` may borrow from `value`, and may be the same object. The error
 * shows the value; the caller adds the place. */
tiffin_status tf_value_cast(const tiffin_value *value, const tf_type *type, tf_style style,
                            tf_arena *arena, tiffin_value *out, tiffin_error *error);

/* A copy that borrows nothing. False if memory runs out. */
bool tf_value_copy(const tiffin_value *value, tf_arena *arena, tiffin_value *out);

/* Of a number of any kind. */
double tf_value_real(const tiffin_value *value);
/* Of two numbers, or two values of one kind that is not nested. Neither is null or NaN. */
int tf_value_compare(const tiffin_value *a, const tiffin_value *b);

static inline bool tf_value_is_nan(const tiffin_value *value)
{
    return tf_kind_is_float(value->kind) && value->real != value->real;
}

/* Whether text stands for null where a number, time or boolean is wanted. */
bool tf_text_means_null(tiffin_text text);
/* A dash or the like, which among numbers may stand for null or for zero. */
bool tf_text_is_placeholder(tiffin_text text);
bool tf_text_read_bool(tiffin_text text, bool *out);

enum { TF_PLAIN_NUMBER_SIZE = 400 };

typedef struct {
    tiffin_text plain; /* As C would write it. Borrows from the text or from `space`. */
    char decimal_mark; /* The mark that this spelling proves, if any. */
    bool ambiguous;    /* Such as 1,234 with no mark known. */
    char space[TF_PLAIN_NUMBER_SIZE];
} tf_written_number;

/* Takes the spaces, plus sign and digit grouping off what may be a number. */
void tf_number_read(tiffin_text text, char decimal_mark, tf_written_number *out);

/* A decimal is its digits times 10 to the minus `scale`. */
bool tf_decimal_read(tiffin_text text, int precision, int scale, __int128 *digits);
bool tf_decimal_value(__int128 digits, int scale, tf_arena *arena, tiffin_value *out);

typedef enum {
    TF_JSON_READABLE, /* As tiffin_value_json says. */
    TF_JSON_FEAST,    /* Feast's replies: times in whole seconds, Float32 widened, NaN as null. */
} tf_json_dialect;

void tf_value_write_json(tf_buffer *out, const tiffin_value *value, tf_json_dialect dialect);
/* The value borrows nothing from `json`. */
tiffin_status tf_value_from_json(json_t *json, tf_arena *arena, tiffin_value *out,
                                 tiffin_error *error);
/* Parses JSON for that, so that a number keeps digits that a double would lose. */
tiffin_status tf_json_parse_values(tiffin_text text, json_t **out, tiffin_error *error);

#endif
