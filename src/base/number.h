/* Numbers to and from text, exactly and whatever the locale, through C++'s <charconv>. */
#ifndef TF_BASE_NUMBER_H
#define TF_BASE_NUMBER_H

#include "tiffin/types.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TF_NUMBER_TEXT_SIZE = 32 };

/* Each writes the shortest text that reads back the same, with no terminating zero, and returns
 * its length. */
size_t tf_format_integer(int64_t number, char out[TF_NUMBER_TEXT_SIZE]);
size_t tf_format_double(double number, char out[TF_NUMBER_TEXT_SIZE]);
size_t tf_format_float(float number, char out[TF_NUMBER_TEXT_SIZE]);

/* Each is false unless the whole text is one number within range. */
bool tf_parse_integer(tiffin_text text, int64_t *out);
bool tf_parse_double(tiffin_text text, double *out);

#ifdef __cplusplus
}
#endif
#endif
