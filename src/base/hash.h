#ifndef TF_BASE_HASH_H
#define TF_BASE_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

/* XXH3 is frozen, so these values may be stored. */
static inline uint64_t tf_hash(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

#endif
