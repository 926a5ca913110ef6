#include <math.h>

#include "model/window.h"

static tf_wide normal(tf_wide a)
{
    return isfinite(a.high) ? tf_wide_add((tf_wide){a.high}, (tf_wide){a.low}) : (tf_wide){a.high};
}

tf_wide tf_wide_multiply(tf_wide a, tf_wide b)
{
    a = normal(a);
    b = normal(b);
    double high = a.high * b.high;
    return (tf_wide){high, fma(a.high, b.high, -high) + a.high * b.low + a.low * b.high};
}

static double variance(const tf_tally *tally)
{
    double count = (double)tally->count;
    if (!isfinite(tally->sum.high))
        return NAN;
    if (tally->min == tally->max)
        return 0;
    tf_wide spread =
        tf_wide_add(tf_wide_multiply(tally->squares, (tf_wide){count}),
                    tf_wide_multiply(tally->sum, (tf_wide){-tally->sum.high, -tally->sum.low}));
    double result = normal(spread).high / (count * (count - 1));
    return result < 0 ? 0 : result;
}

static tiffin_value value_of_order(int64_t order, tiffin_kind kind)
{
    return tf_integer_value(kind, tf_kind_is_float(kind) && order < 0 ? order ^ INT64_MAX : order);
}

tiffin_status tf_tally_value(const tf_tally *tally, tf_function function, const tf_feature *output,
                             tiffin_value *out, tiffin_error *error)
{
    tiffin_kind kind = output->type->kind;
    *out = (tiffin_value){0};
    if (function == TF_COUNT_OF) {
        *out = tf_integer_value(kind, (int64_t)tally->count);
    } else if (function == TF_SUM && kind == TIFFIN_INT64) {
        __int128 sum = (__int128)tally->sum.high + (__int128)tally->sum.low;
        if (sum != (int64_t)sum)
            return tf_invalid(error,
                              "the sum '%s' is too large for an Int64; declare its column Float64",
                              output->name);
        *out = tf_integer_value(kind, (int64_t)sum);
    } else if (function == TF_SUM || (function == TF_MEAN && tally->count > 0)) {
        *out = tf_real_value(kind, normal(tally->sum).high /
                                       (function == TF_MEAN ? (double)tally->count : 1));
    } else if ((function == TF_MIN_OF || function == TF_MAX_OF) && tally->count > 0) {
        *out = value_of_order(function == TF_MIN_OF ? tally->min : tally->max, kind);
    } else if ((function == TF_VAR || function == TF_STD) && tally->count > 1) {
        *out = tf_real_value(kind, function == TF_VAR ? variance(tally) : sqrt(variance(tally)));
    }
    return TIFFIN_OK;
}
