#include "cli/hint.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_WORD = 63 };

/* How many letters must be added, dropped, changed or swapped to turn `a` into `b`. */
static size_t edits(const char *a, size_t a_size, const char *b, size_t b_size)
{
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= a_size; i++)
        for (size_t j = 0; j <= b_size; j++) {
            int least = (int)(i + j);
            if (i > 0 && j > 0)
                least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                            cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)least;
        }
    return cost[a_size][b_size];
}

void tf_hint_offer(tf_hint *hint, const char *candidate)
{
    size_t size = strnlen(hint->word, LONGEST_WORD);
    size_t distance = edits(hint->word, size, candidate, strnlen(candidate, LONGEST_WORD));
    int near = distance <= MAX(1, size / 3) || (size > 2 && strstr(candidate, hint->word));
    if (near && (!hint->best || distance < hint->distance)) {
        hint->best = candidate;
        hint->distance = distance;
    }
}

const char *tf_hint_phrase(tf_hint *hint, const char *prefix)
{
    if (hint->best)
        snprintf(hint->phrase, sizeof hint->phrase, "; did you mean %s%s?", prefix, hint->best);
    return hint->phrase;
}
