/* Instants, days and durations, to and from text. */
#ifndef TF_BASE_TIME_H
#define TF_BASE_TIME_H

#include "base/error.h"

#define TF_SECOND INT64_C(1000000000)
#define TF_DAY (86400 * TF_SECOND)
#define TF_TIME_RANGE "1677-09-21 to 2262-04-11"

typedef enum { TF_ORDER_UNKNOWN, TF_DAY_FIRST, TF_MONTH_FIRST } tf_date_order;

typedef enum { TF_TIME_READ, TF_TIME_MALFORMED, TF_TIME_AMBIGUOUS } tf_time_reading;

/* A time as written, which may lie beyond what a tiffin_time holds. */
typedef struct {
    int64_t days;        /* The written date, since 1970-01-01. */
    int64_t nanos;       /* From that date's midnight in UTC; a zone can take it past either end. */
    bool has_clock;      /* More than a date was written. */
    bool short_year;     /* It is malformed for having a year of two digits. */
    tf_date_order order; /* The only order in which the date makes sense, if it shows one. */
} tf_written_time;

tf_time_reading tf_time_read(tiffin_text text, tf_date_order order, tf_written_time *out);
/* Whether trimmed text is plainly meant as a date, such as 01-Jun-24, though it may not be read. */
bool tf_looks_like_date(tiffin_text text);

/* Each is false if the result is not between TIFFIN_TIME_MIN and TIFFIN_TIME_MAX. */
bool tf_time_from_days(int64_t days, int64_t nanos, tiffin_time *out);

static inline bool tf_time_from_ticks(int64_t ticks, int64_t nanos_per_tick, tiffin_time *out)
{
    return !__builtin_mul_overflow(ticks, nanos_per_tick, out) && *out >= TIFFIN_TIME_MIN &&
           *out <= TIFFIN_TIME_MAX;
}

static inline int64_t tf_floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

enum { TF_TIME_TEXT_SIZE = 32 };

/* Each writes a terminating zero, and returns the length. */
size_t tf_time_format(tiffin_time time, char out[TF_TIME_TEXT_SIZE]);
size_t tf_date_format(int64_t days, char out[TF_TIME_TEXT_SIZE]);

/* Reads seconds ("90", "0.5") or units ("1d12h", "15 minutes") into nanoseconds. A duration too
 * long to hold becomes the longest one. */
bool tf_duration_read(tiffin_text text, int64_t *out);

tiffin_time tf_now(void);
/* Later than any that this process was given before, even if the clock steps back. */
tiffin_time tf_unique_now(void);

#endif
