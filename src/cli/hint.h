/* Picks what a misspelt word was meant to be. Offer each candidate, then take the phrase. */
#ifndef TF_CLI_HINT_H
#define TF_CLI_HINT_H

#include <stddef.h>

typedef struct {
    const char *word; /* Set this, and zero the rest. */
    const char *best;
    size_t distance;
    char phrase[128];
} tf_hint;

void tf_hint_offer(tf_hint *hint, const char *candidate);

/* "; did you mean <prefix><best>?", or "" when nothing offered was near. */
const char *tf_hint_phrase(tf_hint *hint, const char *prefix);

#endif
