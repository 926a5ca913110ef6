#include "server/courtesy.h"

#include <time.h>

#include "server/common.h"

/* Longer than a materialize holds the lock when it has a core. */
#define STUCK_AFTER (250 * TF_MILLISECOND)
#define WORK_BETWEEN_PAUSES (TF_MILLISECOND / 2)
#define PAUSE (TF_MILLISECOND / 4)

void tf_courtesy_write_begins(tf_courtesy *courtesy)
{
    if (courtesy->writing == 0)
        courtesy->last_progress = tf_ticks();
    courtesy->writing++;
}

void tf_courtesy_write_ends(tf_courtesy *courtesy)
{
    courtesy->last_progress = tf_ticks();
    courtesy->writing--;
}

void tf_courtesy_give_way(const tf_courtesy *courtesy)
{
    static _Thread_local int64_t last_pause;
    if (courtesy->materializing == 0 || courtesy->writing == 0)
        return;
    int64_t now = tf_ticks();
    if (now - courtesy->last_progress > STUCK_AFTER && now - last_pause > WORK_BETWEEN_PAUSES) {
        nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
        last_pause = tf_ticks();
    }
}
