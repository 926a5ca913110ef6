#include "base/text.h"

static char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static bool equal_but_for_case(tiffin_text a, tiffin_text b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (lower(a.data[i]) != lower(b.data[i]))
            return false;
    return true;
}

int tf_text_compare(tiffin_text a, tiffin_text b)
{
    size_t shared = TF_MIN(a.size, b.size);
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

tiffin_text tf_text_trim(tiffin_text text)
{
    for (; text.size > 0 && is_space(text.data[0]); text.size--)
        text.data++;
    while (text.size > 0 && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool tf_text_is(tiffin_text text, const char *word)
{
    return equal_but_for_case(text, tf_text(word));
}

bool tf_same(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

bool tf_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool tf_ends_with(const char *string, const char *suffix)
{
    size_t size = strlen(string), tail = strlen(suffix);
    return size >= tail && tf_text_is(tf_text(string + size - tail), suffix);
}

size_t tf_utf8_prefix(const char *data, size_t size)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)data;
    size_t at = 0;
    while (at < size) {
        if (bytes[at] < 0x80) {
            at++;
            continue;
        }
        size_t more = bytes[at] >= 0xF0 ? 3 : bytes[at] >= 0xE0 ? 2 : 1;
        if (bytes[at] < 0xC0 || bytes[at] > 0xF4 || more >= size - at)
            return at;
        uint32_t code = bytes[at] & (0x3FU >> more);
        for (size_t i = 1; i <= more; i++) {
            if ((bytes[at + i] & 0xC0) != 0x80)
                return at;
            code = code << 6 | (bytes[at + i] & 0x3F);
        }
        if (code < smallest[more] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
            return at;
        at += more + 1;
    }
    return at;
}

size_t tf_name_index(const char *name, const char *const *names, size_t count)
{
    size_t i = 0;
    while (i < count && strcmp(names[i], name) != 0)
        i++;
    return i;
}

size_t tf_column_index(const char *name, const char *const *names, size_t count)
{
    size_t found = tf_name_index(name, names, count);
    if (found < count)
        return found;
    for (size_t i = 0; i < count; i++) {
        if (!equal_but_for_case(tf_text_trim(tf_text(names[i])), tf_text_trim(tf_text(name))))
            continue;
        if (found < count)
            return count;
        found = i;
    }
    return found;
}

size_t tf_edit_distance(const char *a, const char *b)
{
    enum { COMPARED_MAX = 64 };
    size_t a_size = strnlen(a, COMPARED_MAX), b_size = strnlen(b, COMPARED_MAX);
    size_t row[COMPARED_MAX + 1];
    for (size_t j = 0; j <= COMPARED_MAX; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_size; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_size; j++) {
            size_t replaced = diagonal + (lower(a[i - 1]) != lower(b[j - 1]));
            diagonal = row[j];
            row[j] = TF_MIN(replaced, TF_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_size];
}

void tf_nearest_offer(tf_nearest *nearest, const char *name)
{
    size_t distance = tf_edit_distance(nearest->wanted, name);
    size_t at = TF_MIN(nearest->offered, TF_COUNT(nearest->names));
    nearest->offered++;
    for (; at > 0 && nearest->distances[at - 1] > distance; at--) {
        if (at < TF_COUNT(nearest->names)) {
            nearest->names[at] = nearest->names[at - 1];
            nearest->distances[at] = nearest->distances[at - 1];
        }
    }
    if (at < TF_COUNT(nearest->names)) {
        nearest->names[at] = name;
        nearest->distances[at] = distance;
    }
}

void tf_nearest_tell(const tf_nearest *nearest, tiffin_error *error)
{
    size_t kept = TF_MIN(nearest->offered, TF_COUNT(nearest->names));
    size_t close = 0;
    while (close < TF_MIN(kept, 3) && nearest->distances[close] <= strlen(nearest->wanted) / 3 + 1)
        close++;
    for (size_t i = 0; i < close; i++)
        tf_error_append(error, "%s'%s'%s", i == 0 ? "; did you mean " : " or ", nearest->names[i],
                        i + 1 == close ? "?" : "");
    if (close > 0)
        return;
    for (size_t i = 0; i < kept; i++)
        tf_error_append(error, "%s'%s'", i == 0 ? "; there is " : ", ", nearest->names[i]);
    if (nearest->offered > kept)
        tf_error_append(error, " and %zu more", nearest->offered - kept);
}

void tf_suggest(tiffin_error *error, const char *wanted, const char *const *names, size_t count)
{
    tf_nearest nearest = {.wanted = wanted};
    for (size_t i = 0; i < count; i++)
        tf_nearest_offer(&nearest, names[i]);
    tf_nearest_tell(&nearest, error);
}
