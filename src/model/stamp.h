/* The rule of one winner. */
#ifndef TF_MODEL_STAMP_H
#define TF_MODEL_STAMP_H

#include "tiffin/types.h"

/* Two event times from before every real one: that of a static source's rows, and below it that of
 * the rows that a static view owns, when they stand in as a key's first version. */
#define TF_ALWAYS (INT64_MIN + 2)
#define TF_BACKDATED (INT64_MIN + 1)

/* These numbers are stored. */
typedef enum {
    TF_FROM_SOURCE = 0,
    TF_FROM_PUSH = 1,   /* In history too. */
    TF_FROM_ONLINE = 2, /* Written to the online store alone. */
} tf_origin;

/* Where a row stands among those of its key. */
typedef struct {
    tiffin_time event;
    tiffin_time created; /* TIFFIN_NO_TIME, the lowest, for null. */
    /* For a push or an online write, its arrival in nanoseconds. For a source's row, its place in
     * one scan, which is below any arrival; it is stored as 0, as it means nothing to later scans.
     */
    uint64_t sequence;
} tf_rank;

#define TF_FIRST_ARRIVAL (UINT64_C(1) << 60) /* In 2006. */

static inline int tf_rank_compare(const tf_rank *a, const tf_rank *b)
{
    if (a->event != b->event)
        return a->event < b->event ? -1 : 1;
    if (a->created != b->created)
        return a->created < b->created ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

typedef struct {
    tf_rank rank;
    tf_origin origin;
    uint64_t generation; /* Of the view, when the row was written. */
} tf_stamp;

static inline bool tf_stamp_equal(const tf_stamp *a, const tf_stamp *b)
{
    return tf_rank_compare(&a->rank, &b->rank) == 0 && a->origin == b->origin &&
           a->generation == b->generation;
}

/* Whether a row that is being written takes the place of a stored one of the same generation. An
 * equal rank does, which is how a corrected file or a new feature gets in. An online write is
 * arriving now, so it wins a tie of times whatever the writers' clocks say. */
static inline bool tf_stamp_replaces(const tf_stamp *incoming, const tf_stamp *stored)
{
    tf_rank rank = incoming->rank;
    if (incoming->origin == TF_FROM_ONLINE)
        rank.sequence = UINT64_MAX;
    return tf_rank_compare(&rank, &stored->rank) >= 0;
}

/* Whether an event is too old to be seen at `now`. A TTL of 0 never expires. */
static inline bool tf_expired(tiffin_time event, int64_t ttl, tiffin_time now)
{
    return ttl != 0 && event > TF_ALWAYS && event < now &&
           (uint64_t)now - (uint64_t)event > (uint64_t)ttl;
}

#endif
