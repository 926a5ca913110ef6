/* A stopwatch that reports as bench/worker.py does. */
#ifndef BENCH_WATCH_H
#define BENCH_WATCH_H

#include <stdio.h>
#include <time.h>

typedef struct {
    double wall, cpu;
} watch;

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline watch watch_start(void)
{
    return (watch){seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_PROCESS_CPUTIME_ID)};
}

static inline void watch_report(watch start, double calls, double answer)
{
    watch end = watch_start();
    printf("{\"wall\": %g, \"cpu\": %g, \"answer\": %.17g}\n", (end.wall - start.wall) / calls,
           (end.cpu - start.cpu) / calls, answer);
}

#endif
