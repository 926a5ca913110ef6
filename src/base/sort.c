#include "base/sort.h"

#include <stdbool.h>
#include <string.h>

enum { INSERTION_MAX = 24 };

static void insertion_sort(tf_pair *pairs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        tf_pair moving = pairs[i];
        size_t at = i;
        for (; at > 0 && pairs[at - 1].key > moving.key; at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = moving;
    }
}

void tf_sort_pairs(tf_pair *pairs, size_t count, tf_pair *spare)
{
    if (count <= INSERTION_MAX) {
        insertion_sort(pairs, count);
        return;
    }
    size_t half = count / 2;
    tf_sort_pairs(pairs, half, spare);
    tf_sort_pairs(pairs + half, count - half, spare);
    if (pairs[half - 1].key <= pairs[half].key)
        return;
    memcpy(spare, pairs, half * sizeof *pairs);
    const tf_pair *left = spare, *right = pairs + half;
    tf_pair *out = pairs;
    while (left < spare + half && right < pairs + count) {
        bool from_right = right->key < left->key; /* Unpredictable, so not a branch. */
        *out++ = *(from_right ? right : left);
        right += from_right;
        left += !from_right;
    }
    memcpy(out, left, (size_t)(spare + half - left) * sizeof *pairs);
}
