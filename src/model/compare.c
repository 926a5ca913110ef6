/* The order of values. */
#include "base/number.h"
#include "base/text.h"
#include "model/value.h"

double tf_value_real(const tiffin_value *value)
{
    double real = 0;
    if (value->kind == TIFFIN_DECIMAL)
        tf_parse_double(value->text, &real);
    return value->kind == TIFFIN_DECIMAL   ? real
           : tf_kind_is_float(value->kind) ? value->real
                                           : (double)value->integer;
}

static size_t scale_of(tiffin_text digits)
{
    const char *point = memchr(digits.data, '.', digits.size);
    return point ? digits.size - (size_t)(point - digits.data) : 0;
}

static int compare_digits(tiffin_text a, tiffin_text b)
{
    bool negative = a.data[0] == '-';
    if (negative != (b.data[0] == '-'))
        return negative ? -1 : 1;
    int order = a.size != b.size ? (a.size > b.size ? 1 : -1) : tf_text_compare(a, b);
    return negative ? -order : order;
}

int tf_value_compare(const tiffin_value *a, const tiffin_value *b)
{
    if (a->kind == TIFFIN_DECIMAL && b->kind == TIFFIN_DECIMAL &&
        scale_of(a->text) == scale_of(b->text))
        return compare_digits(a->text, b->text);
    if (tf_kind_is_float(a->kind) || tf_kind_is_float(b->kind) || a->kind == TIFFIN_DECIMAL ||
        b->kind == TIFFIN_DECIMAL) {
        long double left = tf_kind_is_integer(a->kind) ? (long double)a->integer : tf_value_real(a);
        long double right =
            tf_kind_is_integer(b->kind) ? (long double)b->integer : tf_value_real(b);
        return (left > right) - (left < right);
    }
    return tf_kind_width(a->kind) != 0 ? (a->integer > b->integer) - (a->integer < b->integer)
                                       : tf_text_compare(a->text, b->text);
}
