#include "base/fork.h"

unsigned tf_fork_epoch = 1;

/* Writers go first, or busy threads could put a fork off for ever. That rules out taking the lock
 * twice, hence the count. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local unsigned holds;

void tf_fork_hold(void)
{
    if (holds++ == 0)
        pthread_rwlock_rdlock(&gate);
}

void tf_fork_release(void)
{
    if (--holds == 0)
        pthread_rwlock_unlock(&gate);
}

static void before_fork(void)
{
    pthread_rwlock_wrlock(&gate);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&gate);
}

static void in_child(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    tf_fork_epoch++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
