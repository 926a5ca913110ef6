/* Join keys as bytes. A view's keys come in name order. Every fixed-width key takes 8 bytes,
 * big-endian with the sign flipped, so integer widths agree and bytes sort as numbers do. Text is
 * itself, after a big-endian u32 size unless it comes last. */
#ifndef TF_MODEL_KEY_H
#define TF_MODEL_KEY_H

#include "model/vector.h"

enum { TF_KEYS_MAX = 16 };

static inline uint64_t tf_key_word(int64_t integer)
{
    return __builtin_bswap64((uint64_t)integer ^ (UINT64_C(1) << 63));
}

/* No value may be null. `data` is NULL if memory runs out. */
tiffin_text tf_key_encode(const tiffin_value *values, size_t count, tf_arena *arena);

/* One key for each row of `vectors`; `data` is NULL where any part is null. The keys may borrow
 * from the vectors. NULL if memory runs out. */
tiffin_text *tf_keys_encode(const tf_vector *vectors, size_t count, size_t rows, tf_arena *arena);

/* False if the bytes are not a key of those fields. The values borrow from `key`. */
bool tf_key_decode(tiffin_text key, const tf_field *fields, size_t count, tiffin_value *out);

#endif
