#include "model/key.h"

tiffin_text tf_key_encode(const tiffin_value *values, size_t count, tf_arena *arena)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += tf_kind_width(values[i].kind) ? 8 : values[i].text.size + (i + 1 < count ? 4 : 0);
    char *key = tf_arena_alloc(arena, size), *at = key;
    for (size_t i = 0; key != NULL && i < count; i++) {
        if (tf_kind_width(values[i].kind)) {
            at = mempcpy(at, &(uint64_t){tf_key_word(values[i].integer)}, 8);
            continue;
        }
        if (i + 1 < count)
            at = mempcpy(at, &(uint32_t){__builtin_bswap32((uint32_t)values[i].text.size)}, 4);
        if (values[i].text.size > 0)
            at = mempcpy(at, values[i].text.data, values[i].text.size);
    }
    return (tiffin_text){key, size};
}

/* One column is the usual case, and needs no copy or only a swap of bytes. */
static bool encode_single(const tf_vector *vector, size_t rows, tf_arena *arena, tiffin_text *keys)
{
    size_t width = tf_kind_width(vector->kind);
    uint64_t *words = TF_UNSET(arena, uint64_t, width ? rows : 0);
    for (size_t row = 0; words != NULL && row < rows; row++) {
        if (!tf_vector_has(vector, row)) {
            keys[row] = (tiffin_text){0};
        } else if (width == 0) {
            tiffin_text text = ((const tiffin_text *)vector->data)[row];
            keys[row] = (tiffin_text){text.size > 0 ? text.data : "", text.size};
        } else {
            const char *bytes = (const char *)vector->data + row * width;
            words[row] = tf_key_word(width == 8 ? (int64_t)tf_load_u64(bytes)
                                                : tf_fixed_load(vector->kind, bytes).integer);
            keys[row] = (tiffin_text){(const char *)&words[row], 8};
        }
    }
    return words != NULL;
}

tiffin_text *tf_keys_encode(const tf_vector *vectors, size_t count, size_t rows, tf_arena *arena)
{
    tiffin_text *keys = TF_UNSET(arena, tiffin_text, rows);
    if (keys == NULL || count == 1)
        return keys != NULL && encode_single(vectors, rows, arena, keys) ? keys : NULL;
    for (size_t row = 0; row < rows; row++) {
        tiffin_value parts[TF_KEYS_MAX + 1];
        tiffin_error never; /* Only lists and maps can fail to load. */
        bool whole = true;
        for (size_t i = 0; i < count; i++) {
            tf_vector_get(&vectors[i], row, arena, &parts[i], &never);
            whole &= parts[i].kind != TIFFIN_NULL;
        }
        keys[row] = whole ? tf_key_encode(parts, count, arena) : (tiffin_text){0};
        if (whole && keys[row].data == NULL)
            return NULL;
    }
    return keys;
}

bool tf_key_decode(tiffin_text key, const tf_field *fields, size_t count, tiffin_value *out)
{
    for (size_t i = 0; i < count; i++) {
        tiffin_kind kind = fields[i].type->kind;
        size_t prefix = tf_kind_width(kind) == 0 && i + 1 < count ? 4 : 0;
        if (key.size < prefix)
            return false;
        size_t size = tf_kind_width(kind) ? 8
                      : prefix            ? __builtin_bswap32(tf_load_u32(key.data))
                                          : key.size;
        if (key.size - prefix < size)
            return false;
        out[i] = tf_text_value(kind, (tiffin_text){key.data + prefix, size});
        if (tf_kind_width(kind)) {
            uint64_t word = __builtin_bswap64(tf_load_u64(key.data));
            out[i] = tf_integer_value(kind, (int64_t)(word ^ (UINT64_C(1) << 63)));
        }
        key = (tiffin_text){key.data + prefix + size, key.size - prefix - size};
    }
    return key.size == 0;
}
