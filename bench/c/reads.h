/* Times reads of random ids. Every program that uses this draws the same ones. */
#ifndef BENCH_READS_H
#define BENCH_READS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "watch.h"

/* Gives the last feature of one entity. */
typedef double (*reader)(void *context, int64_t id);

static inline void need(bool done, const char *problem)
{
    if (!done) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static inline void measure(reader read, void *context, uint64_t entities, uint64_t reads)
{
    for (uint64_t id = 0; id < entities; id++) /* Maps every page. */
        read(context, (int64_t)id);
    uint64_t state = 1;
    double sum = 0;
    watch start = watch_start();
    for (uint64_t i = 0; i < reads; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        sum += read(context, (int64_t)((state >> 32) * entities >> 32));
    }
    watch_report(start, (double)reads, sum);
}

#endif
