#include "model/row.h"

void tf_layout_add(tf_layout *layout, tiffin_kind kind)
{
    size_t width = tf_kind_width(kind);
    size_t offset = layout->count ? layout->fixed_size - tf_row_header_size(layout->count) : 0;
    layout->slots[layout->count] = (tf_slot){kind, (uint32_t)layout->count, (uint32_t)offset};
    layout->count++;
    layout->fixed_size = tf_row_header_size(layout->count) + offset + (width ? width : 8);
    layout->varies |= width == 0;
}

static bool holds(const tf_vector *vector, size_t row)
{
    return vector->data != NULL && tf_vector_has(vector, row);
}

size_t tf_row_size(const tf_layout *layout, const tf_vector *vectors, size_t row)
{
    size_t size = TF_MAX(layout->fixed_size, tf_row_header_size(0));
    for (size_t i = 0; layout->varies && i < layout->count; i++)
        if (tf_kind_width(layout->slots[i].kind) == 0 && holds(&vectors[i], row))
            size += ((const tiffin_text *)vectors[i].data)[row].size;
    return size;
}

void tf_row_encode(const tf_layout *layout, const tf_vector *vectors, size_t row,
                   char *restrict out)
{
    size_t count = layout->count, end = layout->fixed_size;
    char *slots = out + tf_row_header_size(count);
    unsigned present = 0;
    out[0] = (char)(count & 0xFF);
    out[1] = (char)(count >> 8);
    for (size_t i = 0; i < count; i++) {
        const char *data = vectors[i].data;
        char *slot = slots + layout->slots[i].offset;
        size_t width = tf_kind_width(layout->slots[i].kind);
        bool held = holds(&vectors[i], row);
        present = (i % 8 == 0 ? 0 : present) | (unsigned)held << (i % 8);
        out[2 + i / 8] = (char)present;
        if (!held) {
            memset(slot, 0, width ? width : 8);
        } else if (width == 8) {
            memcpy(slot, data + row * 8, 8);
        } else if (width == 4) {
            memcpy(slot, data + row * 4, 4);
        } else if (width == 1) {
            *slot = data[row];
        } else {
            tiffin_text text = ((const tiffin_text *)vectors[i].data)[row];
            memcpy(slot, (uint32_t[]){(uint32_t)end, (uint32_t)text.size}, 8);
            if (text.size > 0)
                memcpy(out + end, text.data, text.size);
            end += text.size;
        }
    }
}

bool tf_rows_are_dense(const tf_layout *layout, const tf_vector *vectors, size_t rows)
{
    uint8_t present = UINT8_MAX;
    for (size_t i = 0; i < layout->count; i++) {
        const uint8_t *validity = vectors[i].validity;
        if (tf_kind_width(layout->slots[i].kind) < 4 || vectors[i].data == NULL)
            return false;
        for (size_t at = 0; validity != NULL && at < rows / 8; at++)
            present &= validity[at];
        if (validity != NULL && rows % 8 != 0)
            present &= (uint8_t)(validity[rows / 8] | UINT8_MAX << rows % 8);
    }
    return present == UINT8_MAX;
}

void tf_row_encode_dense(const tf_layout *layout, const tf_vector *vectors, size_t row,
                         char *restrict out)
{
    size_t count = layout->count;
    *out++ = (char)(count & 0xFF);
    *out++ = (char)(count >> 8);
    for (size_t first = 0; first < count; first += 8)
        *out++ = (char)((1U << TF_MIN(count - first, 8)) - 1);
    for (size_t i = 0; i < count; i++) {
        const char *data = vectors[i].data;
        if (tf_kind_width(layout->slots[i].kind) == 8)
            out = mempcpy(out, data + row * 8, 8);
        else
            out = mempcpy(out, data + row * 4, 4);
    }
}

tiffin_status tf_row_from_values(const tf_layout *layout, const tiffin_value *values,
                                 tf_arena *arena, tiffin_text *out, tiffin_error *error)
{
    tf_vector *vectors = TF_NEW(arena, tf_vector, layout->count);
    tiffin_text *places = TF_UNSET(arena, tiffin_text, layout->count);
    if (vectors == NULL || places == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < layout->count; i++) {
        if (values[i].kind == TIFFIN_NULL)
            continue;
        vectors[i] = (tf_vector){values[i].kind, &places[i]};
        TF_TRY(tf_vector_put(&values[i], &places[i], 0, arena, error));
    }
    out->size = tf_row_size(layout, vectors, 0);
    char *row = tf_arena_alloc(arena, out->size);
    if ((out->data = row) == NULL)
        return tf_no_memory(error);
    tf_row_encode(layout, vectors, 0, row);
    return TIFFIN_OK;
}
