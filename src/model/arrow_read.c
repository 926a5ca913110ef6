#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "model/arrow.h"

/* A format that ends with ':' is a prefix. */
static const struct {
    const char *format;
    tf_laying laying;
    tiffin_kind kind;
    size_t width;
    int64_t tick;
} formats[] = {
    {"n", TF_LAID_NULL, TIFFIN_NULL},
    {"b", TF_LAID_BITS, TIFFIN_BOOL},
    {"c", TF_LAID_SIGNED, TIFFIN_INT32, 1},
    {"s", TF_LAID_SIGNED, TIFFIN_INT32, 2},
    {"i", TF_LAID_SIGNED, TIFFIN_INT32, 4},
    {"l", TF_LAID_SIGNED, TIFFIN_INT64, 8},
    {"C", TF_LAID_UNSIGNED, TIFFIN_INT32, 1},
    {"S", TF_LAID_UNSIGNED, TIFFIN_INT32, 2},
    {"I", TF_LAID_UNSIGNED, TIFFIN_INT64, 4},
    {"L", TF_LAID_UNSIGNED, TIFFIN_INT64, 8},
    {"e", TF_LAID_FLOAT, TIFFIN_FLOAT32, 2},
    {"f", TF_LAID_FLOAT, TIFFIN_FLOAT32, 4},
    {"g", TF_LAID_FLOAT, TIFFIN_FLOAT64, 8},
    {"u", TF_LAID_OFFSETS, TIFFIN_STRING, 4},
    {"U", TF_LAID_OFFSETS, TIFFIN_STRING, 8},
    {"vu", TF_LAID_VIEWS, TIFFIN_STRING},
    {"z", TF_LAID_OFFSETS, TIFFIN_BYTES, 4},
    {"Z", TF_LAID_OFFSETS, TIFFIN_BYTES, 8},
    {"vz", TF_LAID_VIEWS, TIFFIN_BYTES},
    {"w:", TF_LAID_FIXED, TIFFIN_BYTES},
    {"d:", TF_LAID_SIGNED, TIFFIN_DECIMAL, 16},
    {"tdD", TF_LAID_SIGNED, TIFFIN_DATE, 4},
    {"tdm", TF_LAID_SIGNED, TIFFIN_DATE, 8, 1000000},
    {"tss:", TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, TF_SECOND},
    {"tsm:", TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1000000},
    {"tsu:", TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1000},
    {"tsn:", TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1},
    {"+l", TF_LAID_OFFSETS, TIFFIN_LIST, 4},
    {"+L", TF_LAID_OFFSETS, TIFFIN_LIST, 8},
    {"+w:", TF_LAID_FIXED, TIFFIN_LIST},
    {"+m", TF_LAID_OFFSETS, TIFFIN_MAP, 4},
    {"+s", TF_LAID_MEMBERS, TIFFIN_MAP},
};

static bool read_format(const char *format, tf_column *out)
{
    size_t i = 0;
    while (i < TF_COUNT(formats) &&
           (strchr(formats[i].format, ':') != NULL ? !tf_starts_with(format, formats[i].format)
                                                   : strcmp(format, formats[i].format) != 0))
        i++;
    if (i == TF_COUNT(formats))
        return false;
    *out = (tf_column){.laying = formats[i].laying,
                       .kind = formats[i].kind,
                       .width = formats[i].width,
                       .tick = formats[i].tick};
    char *rest = (char *)format + strlen(formats[i].format);
    if (out->laying == TF_LAID_FIXED)
        out->width = strtoul(rest, NULL, 10);
    if (out->kind != TIFFIN_DECIMAL)
        return true;
    out->precision = (int)strtol(rest, &rest, 10);
    out->scale = *rest == ',' ? (int)strtol(rest + 1, &rest, 10) : -1;
    if (*rest == ',')
        out->width = strtoul(rest + 1, NULL, 10) / 8;
    return out->width <= 16 && out->scale >= 0 && out->scale <= TF_DECIMAL_DIGITS_MAX;
}

static void take_buffers(const struct ArrowArray *array, tf_column *out)
{
    out->offset = (size_t)array->offset;
    out->validity = array->n_buffers > 0 && array->null_count != 0 ? array->buffers[0] : NULL;
    out->data = array->n_buffers > 1 ? array->buffers[1] : NULL;
    if (out->laying == TF_LAID_VIEWS)
        out->extra = (const void *)(array->buffers + 2);
    else
        out->extra = array->n_buffers > 2 ? array->buffers[2] : out->data;
}

static tiffin_status refuse_format(const char *name, const char *format, tiffin_error *error)
{
    if (tf_starts_with(format, "tD") || tf_starts_with(format, "ti"))
        return tf_invalid(error, "column '%s' holds durations; convert it to a number of seconds",
                          name);
    if (tf_starts_with(format, "tt"))
        return tf_invalid(error, "column '%s' holds times of day; convert it to text or a number",
                          name);
    return tf_invalid(error,
                      "column '%s' has the Arrow type '%s', which no key, time or feature can "
                      "have; convert it first",
                      name, format);
}

tiffin_status tf_arrow_column(const struct ArrowSchema *schema, const struct ArrowArray *array,
                              tf_arena *arena, tf_column *out, tiffin_error *error)
{
    const char *name = schema->name ? schema->name : "";
    if (!read_format(schema->format, out))
        return refuse_format(name, schema->format, error);
    /* They are stored as bare counts since 1970, and would pass for numbers. */
    if (tf_text_equal(tf_schema_extension(schema), tf_text("pandas.period")))
        return tf_invalid(error,
                          "column '%s' holds periods; convert it with .dt.to_timestamp() or "
                          ".astype(str)",
                          name);
    out->name = name;
    if (schema->dictionary != NULL)
        out->laying = TF_LAID_DICTIONARY;
    if (array != NULL)
        take_buffers(array, out);
    out->child_count = schema->dictionary ? 1 : (size_t)schema->n_children;
    tf_column *children = TF_NEW(arena, tf_column, out->child_count);
    if ((out->children = children) == NULL)
        return tf_no_memory(error);
    if (schema->dictionary != NULL) {
        TF_TRY(tf_arrow_column(schema->dictionary, array ? array->dictionary : NULL, arena,
                               children, error));
        out->kind = children->kind;
    }
    for (int64_t i = 0; i < schema->n_children; i++)
        TF_TRY(tf_arrow_column(schema->children[i], array ? array->children[i] : NULL, arena,
                               &children[i], error));
    return TIFFIN_OK;
}

tiffin_status tf_arrow_batch_column(const struct ArrowSchema *schema,
                                    const struct ArrowArray *batch, size_t index, tf_arena *arena,
                                    tf_column *out, tiffin_error *error)
{
    TF_TRY(tf_arrow_column(schema->children[index], batch->children[index], arena, out, error));
    out->offset += (size_t)batch->offset;
    return TIFFIN_OK;
}

const char **tf_arrow_names(const struct ArrowSchema *schema, tf_arena *arena)
{
    const char **names = TF_NEW(arena, const char *, (size_t)schema->n_children);
    for (int64_t i = 0; names != NULL && i < schema->n_children; i++)
        names[i] = schema->children[i]->name ? schema->children[i]->name : "";
    return names;
}

static tiffin_status stream_status(struct ArrowArrayStream *stream, int code, tiffin_error *error)
{
    if (code == 0)
        return TIFFIN_OK;
    const char *reason = stream->get_last_error(stream);
    return tf_fail(error, code == ENOMEM ? TIFFIN_NOMEM : TIFFIN_INVALID,
                   "cannot read the table that was passed in: %s",
                   reason ? reason : "no reason given");
}

tiffin_status tf_stream_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out,
                               tiffin_error *error)
{
    out->release = NULL;
    if (stream->release == NULL)
        return tf_invalid(error, "the Arrow stream has been read already; pass a new one");
    TF_TRY(stream_status(stream, stream->get_schema(stream, out), error));
    if (strcmp(out->format, "+s") != 0)
        return tf_invalid(error, "expected a table, but got a single column");
    return TIFFIN_OK;
}

tiffin_status tf_stream_next(struct ArrowArrayStream *stream, struct ArrowArray *out,
                             tiffin_error *error)
{
    out->release = NULL;
    return stream_status(stream, stream->get_next(stream, out), error);
}
