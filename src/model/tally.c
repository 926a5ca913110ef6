#include "model/window.h"

tf_wide tf_wide_multiply(tf_wide a, tf_wide b)
{
    a = tf_wide_normal(a);
    b = tf_wide_normal(b);
    double high = a.high * b.high;
    return (tf_wide){high, fma(a.high, b.high, -high) + a.high * b.low + a.low * b.high};
}

double tf_tally_variance(const tf_tally *tally)
{
    double count = (double)tally->count;
    if (!isfinite(tally->sum.high))
        return NAN;
    if (tally->min == tally->max)
        return 0;
    tf_wide spread =
        tf_wide_add(tf_wide_multiply(tally->squares, (tf_wide){count}),
                    tf_wide_multiply(tally->sum, (tf_wide){-tally->sum.high, -tally->sum.low}));
    double result = tf_wide_normal(spread).high / (count * (count - 1));
    return result < 0 ? 0 : result;
}
