/* Small jobs on text. None depends on the process's locale. */
#ifndef TF_BASE_TEXT_H
#define TF_BASE_TEXT_H

#include <string.h>

#include "base/error.h"

static inline tiffin_text tf_text(const char *string)
{
    return (tiffin_text){string, strlen(string)};
}

static inline bool tf_text_equal(tiffin_text a, tiffin_text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool tf_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* For "%.*s" in a message, which a long value must not fill. */
#define TF_SHOW(text) (int)TF_MIN((text).size, 80), (text).data

int tf_text_compare(tiffin_text a, tiffin_text b);
tiffin_text tf_text_trim(tiffin_text text);
/* Whether `text` is `word` in any letter case. */
bool tf_text_is(tiffin_text text, const char *word);
/* Equal strings, or both NULL. */
bool tf_same(const char *a, const char *b);
bool tf_starts_with(const char *string, const char *prefix);
bool tf_ends_with(const char *string, const char *suffix); /* In any letter case. */
/* How many leading bytes are valid UTF-8. */
size_t tf_utf8_prefix(const char *data, size_t size);

/* The place of `name` among `names`, or `count`. */
size_t tf_name_index(const char *name, const char *const *names, size_t count);
/* The same for a user's column: failing the exact name, the only one that matches but for letter
 * case and surrounding space. */
size_t tf_column_index(const char *name, const char *const *names, size_t count);

size_t tf_edit_distance(const char *a, const char *b);

/* Collects the names nearest to a misspelt one. Set `wanted`, then offer each name. */
typedef struct {
    const char *wanted;
    const char *names[8];
    size_t distances[8];
    size_t offered;
} tf_nearest;

void tf_nearest_offer(tf_nearest *nearest, const char *name);
/* Ends the message with "; did you mean 'a' or 'b'?" or with what there is. */
void tf_nearest_tell(const tf_nearest *nearest, tiffin_error *error);
void tf_suggest(tiffin_error *error, const char *wanted, const char *const *names, size_t count);

#endif
