#include "offline/sources/survey.h"

#include "base/digits.h"
#include "base/number.h"
#include "base/text.h"

/* Codes such as 007 or +4712345678, and integers too long to hold, are text: as numbers they would
 * lose something. */
static bool see_number(tf_survey *survey, tiffin_text text)
{
    const char *digits = text.data + (text.data[0] == '-'), *end = text.data + text.size;
    bool is_code = (end - digits > 1 && digits[0] == '0' && tf_is_digit(digits[1])) ||
                   (text.data[0] == '+' && text.size > 8 && !memchr(text.data, '.', text.size));
    tf_written_number number;
    tf_number_read(text, 0, &number);
    bool ambiguous = number.ambiguous,
         unproven = !number.decimal_mark && memchr(text.data, '.', text.size);
    if (ambiguous)
        tf_number_read(text, ',', &number);
    int64_t integer;
    double real;
    bool is_integer = tf_parse_integer(number.plain, &integer);
    if (!is_integer && !tf_parse_double(number.plain, &real))
        return false;
    bool only_digits = true;
    end = number.plain.data + number.plain.size;
    for (const char *c = number.plain.data + (number.plain.data[0] == '-'); c < end; c++)
        only_digits &= tf_is_digit(*c);
    survey->integers += is_integer && !is_code;
    survey->long_integers |= is_integer && tf_integer_outgrows_double(integer);
    survey->reals += !is_integer && !is_code && !only_digits && !ambiguous && !unproven;
    survey->pointed += unproven;
    survey->commaed += ambiguous;
    if (survey->style.decimal_mark == 0)
        survey->style.decimal_mark = number.decimal_mark;
    return true;
}

/* A number as an accountant or an East Asian keyboard writes it, such as (17.5) or 17.5-, or the
 * error that a spreadsheet left in the place of one. None of these is read. */
static bool is_number_like(tiffin_text text)
{
    const char *at = text.data, *end = text.data + text.size;
    static const char *const errors[] = {"#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!",   "#NULL!",  "#NAME?"};
    for (size_t i = 0; *at == '#' && i < TF_COUNT(errors); i++)
        if (tf_text_is(text, errors[i]))
            return true;
    bool bracketed = *at == '(' && end[-1] == ')', odd = bracketed || end[-1] == '-', digit = false;
    for (at += bracketed, end -= odd; at < end; at++) {
        /* The full-width forms of , - . / and the digits. */
        bool wide = end - at >= 3 && memcmp(at, "\xef\xbc", 2) == 0 &&
                    (unsigned char)at[2] >= 0x8c && (unsigned char)at[2] <= 0x99;
        if (!wide && !tf_is_digit(*at) && *at != '.' && *at != ',')
            return false;
        digit |= wide || tf_is_digit(*at);
        odd |= wide;
        at += wide ? 2 : 0;
    }
    return odd && digit;
}

void tf_survey_see(tf_survey *survey, tiffin_text text)
{
    text = tf_text_trim(text);
    if (tf_text_means_null(text))
        return;
    survey->values++;
    survey->booleans += tf_text_is(text, "true") || tf_text_is(text, "false");
    tf_written_time time;
    tf_time_reading reading = tf_time_read(text, TF_ORDER_UNKNOWN, &time);
    if (see_number(survey, text))
        return;
    survey->number_like += is_number_like(text);
    survey->placeholders += text.size <= 3 && tf_text_is_placeholder(text);
    survey->date_like += reading != TF_TIME_MALFORMED || tf_looks_like_date(text);
    bool may_be_version = text.size < strlen("2024.01.02") && text.size > 4 && text.data[4] == '.';
    if (reading == TF_TIME_MALFORMED || may_be_version)
        return;
    tiffin_time instant;
    survey->out_of_range |= !tf_time_from_days(time.days, time.nanos, &instant);
    survey->times += time.has_clock;
    survey->dates += !time.has_clock;
    survey->needs_order |= reading == TF_TIME_AMBIGUOUS;
    if (survey->style.date_order == TF_ORDER_UNKNOWN)
        survey->style.date_order = time.order;
}

void tf_survey_merge(tf_survey *survey, const tf_survey *other)
{
    survey->values += other->values;
    survey->integers += other->integers;
    survey->reals += other->reals;
    survey->pointed += other->pointed;
    survey->commaed += other->commaed;
    survey->booleans += other->booleans;
    survey->dates += other->dates;
    survey->times += other->times;
    survey->number_like += other->number_like;
    survey->placeholders += other->placeholders;
    survey->date_like += other->date_like;
    survey->long_integers |= other->long_integers;
    survey->needs_order |= other->needs_order;
    survey->out_of_range |= other->out_of_range;
    if (survey->style.date_order == TF_ORDER_UNKNOWN)
        survey->style.date_order = other->style.date_order;
    if (survey->style.decimal_mark == 0)
        survey->style.decimal_mark = other->style.decimal_mark;
}

tiffin_kind tf_survey_kind(const tf_survey *survey, bool any_kind)
{
    if (survey->values == 0)
        return TIFFIN_STRING;
    if (survey->dates + survey->times == survey->values)
        return survey->times > 0 ? TIFFIN_TIMESTAMP : TIFFIN_DATE;
    size_t marked = survey->pointed + survey->commaed;
    size_t grouped = survey->style.decimal_mark == ','   ? survey->pointed
                     : survey->style.decimal_mark == '.' ? survey->commaed
                                                         : 0;
    if (any_kind && survey->integers + survey->reals + marked == survey->values)
        return survey->reals + marked <= grouped ? TIFFIN_INT64
               : survey->long_integers           ? TIFFIN_STRING
                                                 : TIFFIN_FLOAT64;
    return any_kind && survey->booleans == survey->values ? TIFFIN_BOOL : TIFFIN_STRING;
}

bool tf_survey_is_number_like(const tf_survey *survey)
{
    size_t numbers = survey->integers + survey->reals + survey->pointed + survey->commaed;
    size_t unread = survey->number_like + survey->placeholders;
    return unread > 0 && survey->placeholders < survey->values &&
           numbers + unread == survey->values;
}

bool tf_survey_is_date_like(const tf_survey *survey)
{
    return survey->date_like > 0 && 2 * survey->date_like >= survey->values;
}
