#include "base/time.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "base/number.h"
#include "base/text.h"

/* The calendar repeats every 400 years. Years start in March here, so a leap day comes last. */
enum { ERA_DAYS = 146097, EPOCH_DAY = 719468 };

static int64_t days_from_civil(int64_t year, int month, int day)
{
    year -= month <= 2;
    int64_t leap_days =
        tf_floor_divide(year, 4) - tf_floor_divide(year, 100) + tf_floor_divide(year, 400);
    return 365 * year + leap_days + (153 * ((month + 9) % 12) + 2) / 5 + day - 1 - EPOCH_DAY;
}

static void civil_from_days(int64_t days, int64_t *year, int *month, int *day)
{
    *year = tf_floor_divide((days + EPOCH_DAY) * 400, ERA_DAYS) + 1;
    while (days_from_civil(*year, 3, 1) > days)
        --*year;
    int in_year = (int)(days - days_from_civil(*year, 3, 1));
    int from_march = (5 * in_year + 2) / 153;
    *day = in_year - (153 * from_march + 2) / 5 + 1;
    *month = (from_march + 2) % 12 + 1;
    *year += *month <= 2;
}

/* ---- Reading ---- */

typedef struct {
    const char *at, *end;
} cursor;

static bool take_any(cursor *c, const char *set)
{
    if (c->at == c->end || *c->at == '\0' || strchr(set, *c->at) == NULL)
        return false;
    c->at++;
    return true;
}

static void skip_any(cursor *c, const char *set)
{
    while (take_any(c, set))
        continue;
}

/* Returns how many digits there were, up to `most`. */
static int take_digits(cursor *c, int most, int *out)
{
    int count = 0;
    for (*out = 0; count < most && c->at < c->end && tf_is_digit(*c->at); count++)
        *out = *out * 10 + (*c->at++ - '0');
    return count;
}

static tiffin_text take_word(cursor *c)
{
    const char *start = c->at;
    while (c->at < c->end && (*c->at | 0x20) >= 'a' && (*c->at | 0x20) <= 'z')
        c->at++;
    return (tiffin_text){start, (size_t)(c->at - start)};
}

/* Takes one of `names`, whole or cut to `shortest` letters or more, and counts from 1; else 0. */
static int take_name(cursor *c, const char *const *names, size_t count, size_t shortest)
{
    cursor after = *c;
    tiffin_text word = take_word(&after);
    for (size_t i = 0; i < count && word.size >= shortest; i++) {
        if (strncasecmp(names[i], word.data, word.size) == 0) {
            *c = after;
            return (int)i + 1;
        }
    }
    return 0;
}

typedef struct {
    int value;
    int digits; /* 0 for a month given by name. */
} date_part;

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};

static void skip_weekday(cursor *c)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    if (take_name(c, weekdays, TF_COUNT(weekdays), 3))
        skip_any(c, ", ");
}

static bool take_date_parts(cursor *c, date_part parts[3])
{
    skip_weekday(c);
    for (int i = 0; i < 3; i++) {
        const char *before = c->at;
        skip_any(c, i > 0 ? "-/., " : "");
        if (i > 0 && c->at == before)
            return false;
        parts[i].digits = take_digits(c, i == 0 ? 8 : 4, &parts[i].value);
        if (parts[i].digits == 8) {
            int packed = parts[0].value;
            parts[0] = (date_part){packed / 10000, 4};
            parts[1] = (date_part){packed / 100 % 100, 2};
            parts[2] = (date_part){packed % 100, 2};
            return true;
        }
        if (parts[i].digits == 0 && !(parts[i].value = take_name(c, months, TF_COUNT(months), 3)))
            return false;
    }
    return true;
}

/* A year has four digits: with two, both the century and the order would be guesses. */
static tf_time_reading take_date(cursor *c, tf_date_order order, tf_written_time *out)
{
    date_part parts[3];
    if (!take_date_parts(c, parts))
        return TF_TIME_MALFORMED;
    date_part year = parts[0], month = parts[1], day = parts[2];
    bool ambiguous = false;
    out->short_year = year.digits <= 2 && day.digits == 2 && (c->at == c->end || *c->at != ':');
    if (year.digits != 4) {
        year = parts[2];
        if (parts[0].digits > 0 && parts[1].digits > 0) {
            out->order = parts[0].value > 12   ? TF_DAY_FIRST
                         : parts[1].value > 12 ? TF_MONTH_FIRST
                                               : TF_ORDER_UNKNOWN;
            order = order != TF_ORDER_UNKNOWN ? order : out->order;
            ambiguous = order == TF_ORDER_UNKNOWN && parts[0].value != parts[1].value;
        } else {
            order = parts[0].digits == 0 ? TF_MONTH_FIRST : TF_DAY_FIRST;
        }
        month = parts[order == TF_MONTH_FIRST ? 0 : 1];
        day = parts[order == TF_MONTH_FIRST ? 1 : 0];
    }
    if (year.digits != 4 || month.digits > 2 || month.value < 1 || month.value > 12 ||
        day.digits == 0 || day.digits > 2 || day.value < 1)
        return TF_TIME_MALFORMED;
    out->days = days_from_civil(year.value, month.value, day.value);
    if (out->days >= days_from_civil(year.value + month.value / 12, month.value % 12 + 1, 1))
        return TF_TIME_MALFORMED;
    return ambiguous ? TF_TIME_AMBIGUOUS : TF_TIME_READ;
}

static bool take_clock(cursor *c, int64_t *nanos)
{
    static const char *const halves[] = {"am", "pm"};
    int hour, minute, second = 0, fraction = 0;
    if (take_digits(c, 2, &hour) == 0)
        return false;
    bool colons = take_any(c, ":");
    if (take_digits(c, 2, &minute) != 2)
        return false;
    bool has_seconds = colons ? take_any(c, ":") : c->at < c->end && tf_is_digit(*c->at);
    if (has_seconds && take_digits(c, 2, &second) != 2)
        return false;
    if (has_seconds && take_any(c, ".,")) {
        int digits = take_digits(c, 9, &fraction);
        if (digits == 0)
            return false;
        for (; digits < 9; digits++)
            fraction *= 10;
        skip_any(c, "0");
    }
    skip_any(c, " ");
    int half = take_name(c, halves, TF_COUNT(halves), 2);
    if (half != 0 && (hour < 1 || hour > 12))
        return false;
    if (half != 0)
        hour = hour % 12 + (half == 2 ? 12 : 0);
    *nanos = (hour * 3600 + minute * 60 + second) * TF_SECOND + fraction;
    return minute < 60 && second < 60 && *nanos <= TF_DAY;
}

static bool take_zone(cursor *c, int64_t *offset)
{
    static const char *const utc[] = {"utc", "gmt"};
    skip_any(c, " ");
    if (take_any(c, "Zz"))
        return true;
    take_name(c, utc, TF_COUNT(utc), 3);
    if (!take_any(c, "+-"))
        return true;
    int sign = c->at[-1] == '-' ? -1 : 1, hours, minutes = 0;
    if (take_digits(c, 2, &hours) == 0)
        return false;
    if ((take_any(c, ":") || c->at < c->end) && take_digits(c, 2, &minutes) != 2)
        return false;
    *offset = TF_SECOND * sign * (hours * 3600 + minutes * 60);
    return hours < 24 && minutes < 60;
}

tf_time_reading tf_time_read(tiffin_text text, tf_date_order order, tf_written_time *out)
{
    text = tf_text_trim(text);
    cursor c = {text.data, text.data + text.size};
    *out = (tf_written_time){0};
    tf_time_reading reading = take_date(&c, order, out);
    if (reading == TF_TIME_MALFORMED || c.at == c.end)
        return reading;
    int64_t offset = 0;
    out->has_clock = true;
    if (!take_any(&c, "Tt ,"))
        return TF_TIME_MALFORMED;
    skip_any(&c, " ");
    if (!take_clock(&c, &out->nanos) || !take_zone(&c, &offset) || c.at != c.end)
        return TF_TIME_MALFORMED;
    out->nanos -= offset;
    return reading;
}

static bool take_text(cursor *c, const char *text)
{
    size_t size = strlen(text);
    bool found = (size_t)(c->end - c->at) >= size && strncasecmp(c->at, text, size) == 0;
    c->at += found ? size : 0;
    return found;
}

/* In English, or as spreadsheets shorten it in the other languages of western Europe. */
static bool take_any_month(cursor *c)
{
    static const char *const others[] = {
        "janv", "ene", "gen", "févr", "fev", "mars", "mär", "mrz",  "mrt", "abr",
        "avr",  "mai", "mag", "maj",  "mei", "juin", "giu", "juil", "lug", "ago",
        "août", "set", "okt", "ott",  "out", "déc",  "des", "dez",  "dic"};
    bool found = take_name(c, months, TF_COUNT(months), 3) != 0;
    for (size_t i = 0; !found && i < TF_COUNT(others); i++)
        found = take_text(c, others[i]);
    return found;
}

/* A month's name and two numbers, with the name first or second. */
static bool has_named_month(cursor c)
{
    static const char *const ordinals[] = {"st", "nd", "rd", "th"};
    int names = 0, days = 0, value;
    skip_weekday(&c);
    for (int i = 0; i < 3; i++) {
        int digits = take_digits(&c, 5, &value);
        if (digits == 0 ? i == 2 || !take_any_month(&c) : digits == 3 || digits == 5)
            return false;
        names += digits == 0;
        days += digits > 0 && value >= 1 && value <= 31;
        take_name(&c, ordinals, TF_COUNT(ordinals), 2);
        skip_any(&c, i < 2 ? "-/., " : "");
    }
    return names == 1 && days > 0 && (c.at == c.end || take_any(&c, "T ,:_"));
}

/* Three runs of digits with the same dash or slash between them, the middle one short. */
static bool has_three_numbers(cursor c)
{
    size_t runs[3] = {0}, run = 0;
    char mark = 0;
    for (; c.at < c.end && *c.at != ' ' && *c.at != 'T'; c.at++) {
        if (tf_is_digit(*c.at))
            runs[run]++;
        else if (++run == 3 || (*c.at != '-' && *c.at != '/' && *c.at != '.') ||
                 (mark != 0 && *c.at != mark))
            return false;
        else
            mark = *c.at;
    }
    size_t shortest = mark == '.' ? 2 : 1; /* Or it may be a version number. */
    return runs[0] >= shortest && runs[0] <= 4 && runs[1] >= shortest && runs[1] <= 2 &&
           runs[2] >= shortest && runs[2] <= 4;
}

static bool has_east_asian_marks(cursor c)
{
    static const char *const marks[][2] = {{"年", "년"}, {"月", "월"}, {"日", "일"}};
    int unused;
    for (size_t i = 0; i < TF_COUNT(marks); i++, skip_any(&c, " "))
        if (take_digits(&c, 4, &unused) == 0 ||
            !(take_text(&c, marks[i][0]) || take_text(&c, marks[i][1])))
            return false;
    return true;
}

bool tf_looks_like_date(tiffin_text text)
{
    cursor c = {text.data, text.data + text.size};
    /* It is asked of every word in a file, and most have no digit. */
    cursor digit = {c.at, c.at + TF_MIN(text.size, sizeof "Wednesday, September 1")};
    while (digit.at < digit.end && !tf_is_digit(*digit.at))
        digit.at++;
    return digit.at < digit.end &&
           (has_three_numbers(c) || has_named_month(c) || has_east_asian_marks(c));
}

bool tf_time_from_days(int64_t days, int64_t nanos, tiffin_time *out)
{
    __int128 time = (__int128)days * TF_DAY + nanos;
    *out = (tiffin_time)time;
    return time >= TIFFIN_TIME_MIN && time <= TIFFIN_TIME_MAX;
}

bool tf_duration_read(tiffin_text text, int64_t *out)
{
    static const char *const units[] = {"seconds", "minutes", "hours", "days", "weeks", "ms"};
    static const double unit_nanos[] = {1e9, 60e9, 3600e9, 86400e9, 604800e9, 1e6};
    text = tf_text_trim(text);
    cursor c = {text.data, text.data + text.size};
    long double total = 0;
    double number;
    if (tf_parse_double(text, &number)) {
        total = (long double)number * 1e9L;
        c.at = c.end;
    }
    while (c.at < c.end) {
        const char *start = c.at;
        skip_any(&c, "0123456789.");
        if (!tf_parse_double((tiffin_text){start, (size_t)(c.at - start)}, &number))
            return false;
        skip_any(&c, " ");
        int unit = take_name(&c, units, TF_COUNT(units), 1);
        if (unit == 0 || c.at[-1] == 'M') /* To many, that is a month. */
            return false;
        total += (long double)number * unit_nanos[unit - 1];
        skip_any(&c, " ");
    }
    if (text.size == 0 || !(total >= 0))
        return false;
    *out = total >= (long double)INT64_MAX ? INT64_MAX : llroundl(total);
    return true;
}

/* ---- Writing ---- */

static char *put_digits(char *out, char before, int64_t number, int digits)
{
    if (before != '\0')
        *out++ = before;
    for (int i = digits - 1; i >= 0; i--, number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + digits;
}

size_t tf_date_format(int64_t days, char out[TF_TIME_TEXT_SIZE])
{
    int64_t year;
    int month, day;
    civil_from_days(days, &year, &month, &day);
    char *end = year >= 0 && year <= 9999
                    ? put_digits(out, '\0', year, 4)
                    : out + snprintf(out, TF_TIME_TEXT_SIZE, "%+" PRId64, year);
    end = put_digits(put_digits(end, '-', month, 2), '-', day, 2);
    *end = '\0';
    return (size_t)(end - out);
}

size_t tf_time_format(tiffin_time time, char out[TF_TIME_TEXT_SIZE])
{
    int64_t nanos = time % TF_DAY + (time % TF_DAY < 0 ? TF_DAY : 0);
    int64_t seconds = nanos / TF_SECOND, fraction = nanos % TF_SECOND;
    char *end = out + tf_date_format(tf_floor_divide(time, TF_DAY), out);
    end = put_digits(end, 'T', seconds / 3600, 2);
    end = put_digits(end, ':', seconds / 60 % 60, 2);
    end = put_digits(end, ':', seconds % 60, 2);
    if (fraction != 0) {
        int digits = 9;
        for (; fraction % 1000 == 0; digits -= 3)
            fraction /= 1000;
        end = put_digits(end, '.', fraction, digits);
    }
    *end++ = 'Z';
    *end = '\0';
    return (size_t)(end - out);
}

/* ---- Clocks ---- */

tiffin_time tf_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * TF_SECOND + now.tv_nsec;
}

tiffin_time tf_unique_now(void)
{
    static _Atomic tiffin_time latest;
    tiffin_time now = tf_now(), seen = atomic_load(&latest);
    while (!atomic_compare_exchange_weak(&latest, &seen, TF_MAX(now, seen + 1)))
        continue;
    return TF_MAX(now, seen + 1);
}
