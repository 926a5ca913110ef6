#include "base/number.h"

#include <charconv>

namespace
{

template <typename Number> size_t format(Number number, char *out)
{
    return static_cast<size_t>(std::to_chars(out, out + TF_NUMBER_TEXT_SIZE, number).ptr - out);
}

template <typename Number> bool parse(tiffin_text text, Number *out)
{
    const char *end = text.data + text.size;
    const std::from_chars_result result = std::from_chars(text.data, end, *out);
    return result.ec == std::errc() && result.ptr == end;
}

} // namespace

size_t tf_format_integer(int64_t number, char out[TF_NUMBER_TEXT_SIZE])
{
    return format(number, out);
}

size_t tf_format_double(double number, char out[TF_NUMBER_TEXT_SIZE])
{
    return format(number, out);
}

size_t tf_format_float(float number, char out[TF_NUMBER_TEXT_SIZE])
{
    return format(number, out);
}

bool tf_parse_integer(tiffin_text text, int64_t *out)
{
    return parse(text, out);
}

bool tf_parse_double(tiffin_text text, double *out)
{
    return parse(text, out);
}
