/* Choosing rows from an Arrow array of any usual type. */
#include <stdlib.h>

#include "base/text.h"
#include "model/arrow.h"

typedef struct {
    tf_arena *arena;
    tf_share *share;
    tiffin_error *error;
} taker;

/* The width of the values in the second buffer, or 0 if they are not simply laid side by side. */
static size_t fixed_width(const char *format)
{
    static const struct {
        const char *prefix;
        size_t width;
    } widths[] = {{"c", 1},   {"C", 1},   {"s", 2},   {"S", 2},   {"e", 2},    {"i", 4},
                  {"I", 4},   {"f", 4},   {"l", 8},   {"L", 8},   {"g", 8},    {"v", 16},
                  {"tdD", 4}, {"tts", 4}, {"ttm", 4}, {"tiM", 4}, {"tin", 16}, {"t", 8}};
    const char *bits = format[0] == 'd' ? strchr(format, ',') : NULL;
    if (bits != NULL)
        return (bits = strchr(bits + 1, ',')) != NULL ? strtoul(bits + 1, NULL, 10) / 8 : 16;
    for (size_t i = 0; i < TF_COUNT(widths); i++)
        if (tf_starts_with(format, widths[i].prefix))
            return widths[i].width;
    return format[0] == 'w' ? strtoul(format + 2, NULL, 10) : 0;
}

static const void *take_bits(taker t, const uint8_t *bits, const size_t *rows, size_t count)
{
    uint8_t *taken = TF_NEW(t.arena, uint8_t, count / 8 + 1);
    for (size_t i = 0; taken != NULL && i < count; i++)
        if (tf_bit(bits, rows[i]))
            tf_bit_set(taken, i);
    return taken;
}

static const void *take_fixed(taker t, const char *values, size_t width, const size_t *rows,
                              size_t count)
{
    char *taken = tf_arena_array(t.arena, count, width);
    for (size_t i = 0; taken != NULL && i < count; i++)
        memcpy(taken + i * width, values + rows[i] * width, width);
    return taken;
}

static size_t offset_at(const struct ArrowArray *array, size_t width, size_t row)
{
    const char *offset = (const char *)array->buffers[1] + row * width;
    return width == 4 ? tf_load_u32(offset) : tf_load_u64(offset);
}

/* For text and lists. An offset `width` of 0 means runs of `run` items. */
static tiffin_status take_runs(taker t, const struct ArrowSchema *schema,
                               const struct ArrowArray *array, size_t width, size_t run,
                               const size_t *rows, size_t count, struct ArrowArray *out)
{
    tf_buffer taken = {0}, offsets = {0};
    size_t end = 0;
    tf_buffer_add(&offsets, &end, width);
    for (size_t i = 0; i < count; i++) {
        size_t start = width ? offset_at(array, width, rows[i]) : rows[i] * run;
        size_t size = width ? offset_at(array, width, rows[i] + 1) - start : run;
        if (array->n_children == 0 && size > 0)
            tf_buffer_add(&taken, (const char *)array->buffers[2] + start, size);
        for (size_t item = start; array->n_children > 0 && item < start + size; item++)
            TF_PUSH(&taken, item);
        end += size;
        tf_buffer_add(&offsets, &end, width);
    }
    const void *kept_offsets = tf_buffer_to_arena(&offsets, t.arena),
               *kept = tf_buffer_to_arena(&taken, t.arena);
    if (kept_offsets == NULL || kept == NULL)
        return tf_no_memory(t.error);
    if (width != 0)
        out->buffers[1] = kept_offsets;
    if (array->n_children > 0)
        return tf_array_take(schema->children[0], array->children[0], kept, end, t.arena, t.share,
                             out->children[0], t.error);
    out->buffers[2] = kept;
    return TIFFIN_OK;
}

static tiffin_status take_values(taker t, const struct ArrowSchema *schema,
                                 const struct ArrowArray *array, const size_t *rows, size_t count,
                                 struct ArrowArray *out)
{
    const char *format = schema->format, *letter = format + (format[0] == '+');
    size_t width = fixed_width(format);
    if (width != 0 || tf_same(format, "b")) {
        out->buffers[1] = width ? take_fixed(t, array->buffers[1], width, rows, count)
                                : take_bits(t, array->buffers[1], rows, count);
        return out->buffers[1] ? TIFFIN_OK : tf_no_memory(t.error);
    }
    if (tf_same(format, "+s") || tf_same(format, "n")) {
        for (int64_t i = 0; i < array->n_children; i++)
            TF_TRY(tf_array_take(schema->children[i], array->children[i], rows, count, t.arena,
                                 t.share, out->children[i], t.error));
        return TIFFIN_OK;
    }
    if (tf_starts_with(format, "+w:"))
        return take_runs(t, schema, array, 0, strtoul(format + 3, NULL, 10), rows, count, out);
    if (letter[1] == '\0' && strchr("uzlmUZL", *letter) != NULL)
        return take_runs(t, schema, array, *letter >= 'a' ? 4 : 8, 0, rows, count, out);
    return tf_invalid(
        t.error, "rows cannot be filtered out of '%s', of the Arrow type '%s'; convert it first",
        schema->name ? schema->name : "", format);
}

tiffin_status tf_array_take(const struct ArrowSchema *schema, const struct ArrowArray *array,
                            const size_t *rows, size_t count, tf_arena *arena, tf_share *share,
                            struct ArrowArray *out, tiffin_error *error)
{
    taker t = {arena, share, error};
    size_t *places = TF_UNSET(arena, size_t, count);
    /* A slice brings the dictionary and the buffers of views along. */
    TF_TRY(tf_array_slice(array, 0, count, share, out, error));
    if (places == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++)
        places[i] = (size_t)array->offset + rows[i];
    for (int64_t i = 0; i < out->n_children; i++)
        TF_RELEASE(out->children[i]);
    out->offset = 0;
    out->null_count = array->null_count == 0 ? 0 : -1;
    if (array->n_buffers > 0 && array->buffers[0] != NULL &&
        !(out->buffers[0] = take_bits(t, array->buffers[0], places, count)))
        return tf_no_memory(error);
    return take_values(t, schema, array, places, count, out);
}
