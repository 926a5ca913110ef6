/* Surviving fork(). The child has only the forking thread, and shares its descriptors and mapped
 * files with its parent. */
#ifndef TF_BASE_FORK_H
#define TF_BASE_FORK_H

#include <pthread.h>

/* Differs between a parent and its child. What was made under another epoch (connections, threads,
 * LMDB environments) belongs to the parent: make it again, and do not use or close the old. */
extern unsigned tf_fork_epoch;

/* No fork happens between these two, so that no child inherits a held lock or a half-made change.
 * They nest, and many threads may be between them. */
void tf_fork_hold(void);
void tf_fork_release(void);

/* A mutex that is never inherited locked. */
static inline void tf_lock(pthread_mutex_t *mutex)
{
    tf_fork_hold();
    pthread_mutex_lock(mutex);
}

static inline void tf_unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    tf_fork_release();
}

#endif
