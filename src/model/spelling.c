/* How people and their tools spell nulls, booleans, numbers and decimals. */
#include "base/number.h"
#include "base/text.h"
#include "model/value.h"

static bool is_any(tiffin_text text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tf_text_is(text, words[i]))
            return true;
    return false;
}

bool tf_text_means_null(tiffin_text text)
{
    static const char *const words[] = {"",     "NA",  "N/A",  "#N/A", "NULL",
                                        "None", "\\N", "<NA>", "NaT"};
    text = tf_text_trim(text);
    return (text.size == 0 || !tf_is_digit(text.data[0])) && is_any(text, words, TF_COUNT(words));
}

bool tf_text_is_placeholder(tiffin_text text)
{
    static const char *const marks[] = {"-", "--", "\u2013", "\u2014", "?", ".", ".."};
    return is_any(tf_text_trim(text), marks, TF_COUNT(marks));
}

bool tf_text_read_bool(tiffin_text text, bool *out)
{
    static const char *const yes[] = {"true", "t", "yes", "y", "1"};
    static const char *const no[] = {"false", "f", "no", "n", "0"};
    text = tf_text_trim(text);
    *out = is_any(text, yes, TF_COUNT(yes));
    return *out || is_any(text, no, TF_COUNT(no));
}

static size_t count_digits(const char *at, const char *end)
{
    size_t count = 0;
    while (at + count < end && tf_is_digit(at[count]))
        count++;
    return count;
}

/* Rewrites `text` without its thousands marks. False if they do not stand between threes. */
static bool ungroup(tiffin_text text, char decimal_mark, tf_written_number *out)
{
    const char *end = text.data + text.size;
    char group_mark = decimal_mark == '.' ? ',' : '.';
    bool in_fraction = false;
    const char *first = text.data + (text.data[0] == '-');
    size_t size = 0, leading = count_digits(first, end);
    if (first + leading < end && first[leading] == group_mark && (leading > 3 || *first == '0'))
        return false;
    for (const char *at = text.data; at < end && size < sizeof out->space; at++) {
        if (*at == group_mark) {
            if (in_fraction || at == text.data || !tf_is_digit(at[-1]) ||
                count_digits(at + 1, end) != 3)
                return false;
            continue;
        }
        in_fraction |= *at == decimal_mark;
        out->space[size++] = (char)(*at == decimal_mark ? '.' : *at);
    }
    out->plain = (tiffin_text){out->space, size};
    return size < sizeof out->space;
}

static size_t size_if_at(const char *at, const char *end, const char *symbol)
{
    size_t size = strlen(symbol);
    return (size_t)(end - at) >= size && memcmp(at, symbol, size) == 0 ? size : 0;
}

/* Many locales write a true minus sign, and no-break spaces between thousands. Gives the size of
 * the number in ASCII, or 0 if it has any other character beyond that. */
static size_t to_ascii(tiffin_text text, char *out, size_t room)
{
    const char *end = text.data + text.size, *at = text.data + size_if_at(text.data, end, "\u2212");
    size_t size = 0, run = 0;
    bool whole = true;
    if (at > text.data)
        out[size++] = '-';
    while (at < end && size < room) {
        size_t gap = size_if_at(at, end, "\u00a0") + size_if_at(at, end, "\u202f");
        if (gap > 0 && whole && run > 0 && run <= 3 && count_digits(at + gap, end) == 3) {
            at += gap;
            run = 0;
        } else if (*at & 0x80) {
            return 0;
        }
        run = tf_is_digit(*at) ? run + 1 : 0;
        whole &= *at != '.' && *at != ',';
        out[size++] = *at++;
    }
    return at == end ? size : 0;
}

static void read_beyond_ascii(tiffin_text text, char decimal_mark, tf_written_number *out)
{
    char ascii[sizeof out->space];
    size_t size = to_ascii(text, ascii, sizeof ascii);
    if (size == 0)
        return;
    tf_number_read((tiffin_text){ascii, size}, decimal_mark, out);
    out->plain.data = memmove(out->space, out->plain.data, out->plain.size);
}

void tf_number_read(tiffin_text text, char decimal_mark, tf_written_number *out)
{
    text = tf_text_trim(text);
    if (text.size > 1 && text.data[0] == '+' && text.data[1] != '-')
        text = (tiffin_text){text.data + 1, text.size - 1};
    out->plain = text;
    out->decimal_mark = 0;
    out->ambiguous = false;

    const char *last = NULL;
    size_t commas = 0, dots = 0;
    for (const char *at = text.data; at < text.data + text.size; at++) {
        if (*at & 0x80) {
            read_beyond_ascii(text, decimal_mark, out);
            return;
        }
        commas += *at == ',';
        dots += *at == '.';
        last = *at == ',' || *at == '.' ? at : last;
    }
    if (last == NULL)
        return;
    const char *first_digit = text.data + (text.data[0] == '-'), *end = text.data + text.size;
    bool could_group = last > first_digit && last - first_digit <= 3 && *first_digit != '0' &&
                       end - last == 4 && count_digits(last + 1, end) == 3;
    if (commas + dots > 1 && (commas == 0 || dots == 0))
        out->decimal_mark = *last == ',' ? '.' : ',';
    else if (commas + dots > 1 || !could_group)
        out->decimal_mark = *last;

    bool in_doubt = decimal_mark == TF_MARK_IN_DOUBT;
    if (decimal_mark == 0 || in_doubt)
        decimal_mark = out->decimal_mark;
    out->ambiguous = decimal_mark == 0 && (commas > 0 || in_doubt);
    if (decimal_mark != 0 && (commas > 0 || decimal_mark == ',') &&
        !ungroup(text, decimal_mark, out))
        out->plain.size = 0;
}

bool tf_decimal_read(tiffin_text text, int precision, int scale, __int128 *digits)
{
    const char *at = text.data, *end = text.data + text.size;
    bool negative = at < end && *at == '-', seen_point = false, seen_digit = false;
    /* The number is `*digits` followed by `zeros` zeros, times ten to `exponent`. */
    int64_t exponent = 0, zeros = 0, length = 0;
    *digits = 0;
    for (at += negative; at < end && (tf_is_digit(*at) || (*at == '.' && !seen_point)); at++) {
        if (*at == '.') {
            seen_point = true;
            continue;
        }
        seen_digit = true;
        exponent -= seen_point;
        if (*at == '0') {
            zeros += length > 0;
            continue;
        }
        if ((length += zeros + 1) > precision)
            return false;
        for (; zeros > 0; zeros--)
            *digits *= 10;
        *digits = *digits * 10 + (*at - '0');
    }
    int64_t written_exponent = 0;
    if (at < end) {
        if (*at != 'e' && *at != 'E')
            return false;
        at += 1 + (end - at > 1 && at[1] == '+');
        if (!tf_parse_integer((tiffin_text){at, (size_t)(end - at)}, &written_exponent) ||
            written_exponent < -10000 || written_exponent > 10000)
            return false;
    }
    int64_t shift = length == 0 ? 0 : zeros + exponent + written_exponent + scale;
    if (!seen_digit || shift < 0 || length + shift > precision)
        return false;
    for (; shift > 0; shift--)
        *digits *= 10;
    *digits = negative ? -*digits : *digits;
    return true;
}

bool tf_decimal_value(__int128 digits, int scale, tf_arena *arena, tiffin_value *out)
{
    char space[2 * TF_DECIMAL_DIGITS_MAX], *end = space + sizeof space, *at = end;
    unsigned __int128 rest = digits < 0 ? -(unsigned __int128)digits : (unsigned __int128)digits;
    for (int place = 0; rest > 0 || place <= scale; place++, rest /= 10) {
        if (place == scale && scale > 0)
            *--at = '.';
        *--at = (char)('0' + (int)(rest % 10));
    }
    if (digits < 0)
        *--at = '-';
    size_t size = (size_t)(end - at);
    *out = tf_text_value(TIFFIN_DECIMAL, (tiffin_text){tf_arena_copy(arena, at, size), size});
    return out->text.data != NULL;
}
