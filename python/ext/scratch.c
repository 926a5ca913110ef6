/* Memory for the arguments of one call. */
#include "native.h"

#include <stdalign.h>
#include <stdlib.h>

enum { FIRST_BLOCK_BYTES = 1024, KEPT_BLOCK_BYTES_MAX = 64 * 1024 };

struct tf_block {
    tf_block *older;
    size_t capacity;
    size_t used;
    alignas(tiffin_value) char bytes[];
};

void *tf_scratch_take(tf_scratch *scratch, size_t count, size_t size)
{
    size_t needed;
    if (__builtin_mul_overflow(count, size, &needed) || needed > PY_SSIZE_T_MAX / 2)
        return PyErr_NoMemory();
    needed += -needed % alignof(tiffin_value);

    tf_block *block = scratch->newest;
    if (block == NULL || needed > block->capacity - block->used) {
        size_t capacity = block == NULL ? FIRST_BLOCK_BYTES : block->capacity * 2;
        if (capacity < needed)
            capacity = needed;
        block = malloc(sizeof *block + capacity);
        if (block == NULL)
            return PyErr_NoMemory();
        *block = (tf_block){.older = scratch->newest, .capacity = capacity};
        scratch->newest = block;
    }
    block->used += needed;
    return block->bytes + block->used - needed;
}

void tf_scratch_reset(tf_scratch *scratch)
{
    tf_block *kept = scratch->newest;
    if (kept == NULL || kept->capacity > KEPT_BLOCK_BYTES_MAX) {
        tf_scratch_free(scratch);
        return;
    }
    tf_scratch_free(&(tf_scratch){.newest = kept->older});
    kept->older = NULL;
    kept->used = 0;
}

void tf_scratch_free(tf_scratch *scratch)
{
    while (scratch->newest != NULL) {
        tf_block *block = scratch->newest;
        scratch->newest = block->older;
        free(block);
    }
}
