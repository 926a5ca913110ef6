#include "model/cron.h"

#include <time.h>

#include "base/text.h"
#include "base/time.h"

enum { MINUTE, HOUR, DAY, MONTH, WEEKDAY, FIELD_COUNT };

static const struct {
    const char *noun;
    int least, most;
    const char *names; /* Three letters for each value from the least. */
} fields[FIELD_COUNT] = {{"minute", 0, 59, ""},
                         {"hour", 0, 23, ""},
                         {"day", 1, 31, ""},
                         {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
                         {"weekday", 0, 7, "sunmontuewedthufrisat"}};

/* -1 if there is none. */
static int take_value(const char **at, int field)
{
    int value = tf_is_digit(**at) ? 0 : -1;
    for (; tf_is_digit(**at) && value < 1000; ++*at)
        value = value * 10 + (**at - '0');
    for (const char *name = fields[field].names; value < 0 && *name != '\0'; name += 3) {
        if (strncasecmp(*at, name, 3) == 0) {
            *at += 3;
            return fields[field].least + (int)(name - fields[field].names) / 3;
        }
    }
    return value;
}

static bool take(const char **at, char c)
{
    return **at == c && ++*at;
}

/* A list of ranges, each with an optional step. */
static bool take_field(const char **at, int field, uint64_t *bits)
{
    do {
        int from = fields[field].least, to = fields[field].most, step = 1;
        if (!take(at, '*')) {
            from = take_value(at, field);
            to = take(at, '-') ? take_value(at, field) : **at == '/' ? to : from;
        }
        if (take(at, '/'))
            step = take_value(at, MINUTE);
        if (from < 0 || step < 1)
            return false;
        if (from < fields[field].least || to < from || to > fields[field].most)
            return false;
        for (; from <= to; from += step)
            *bits |= UINT64_C(1) << (field == WEEKDAY ? from % 7 : from);
    } while (take(at, ','));
    return **at == '\0' || **at == ' ' || **at == '\t';
}

static const char *spell_out(const char *expression)
{
    static const char *const words[][2] = {{"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},
                                           {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
                                           {"@monthly", "0 0 1 * *"},  {"@yearly", "0 0 1 1 *"}};
    for (size_t i = 0; i < TF_COUNT(words); i++)
        if (tf_text_is(tf_text(expression), words[i][0]))
            return words[i][1];
    return expression;
}

tiffin_status tf_cron_next(const char *expression, tiffin_time after, tiffin_time *out,
                           tiffin_error *error)
{
    enum { LONGEST_GAP_DAYS = 9 * 366 }; /* Between two leap days. */
    uint64_t bits[FIELD_COUNT] = {0};
    bool either_day = true; /* As in cron, when both the day and the weekday are given. */
    const char *at = spell_out(expression);
    for (int field = 0; field < FIELD_COUNT; field++) {
        at += strspn(at, " \t");
        either_day &= *at != '*' || (field != DAY && field != WEEKDAY);
        if (!take_field(&at, field, &bits[field]))
            return tf_invalid(error,
                              "the cron expression '%.80s' needs a %s from %d to %d; it is five "
                              "fields, as in '30 2 * * mon-fri'",
                              expression, fields[field].noun, fields[field].least,
                              fields[field].most);
    }
    if (at[strspn(at, " \t")] != '\0')
        return tf_invalid(error, "the cron expression '%.80s' has more than five fields",
                          expression);

    time_t minute = (tf_floor_divide(after, 60 * TF_SECOND) + 1) * 60;
    for (time_t end = minute + (time_t)LONGEST_GAP_DAYS * 86400; minute < end;) {
        struct tm t;
        gmtime_r(&minute, &t);
        bool day = bits[DAY] >> t.tm_mday & 1, weekday = bits[WEEKDAY] >> t.tm_wday & 1;
        bool hour = (bits[MONTH] >> (t.tm_mon + 1) & 1) &&
                    (either_day ? day || weekday : day && weekday) && (bits[HOUR] >> t.tm_hour & 1);
        if (hour && (bits[MINUTE] >> t.tm_min & 1) && tf_time_from_ticks(minute, TF_SECOND, out))
            return TIFFIN_OK;
        minute += (time_t)60 * (hour ? 1 : 60 - t.tm_min);
    }
    return tf_invalid(error, "the cron expression '%.80s' names a day that never comes",
                      expression);
}
