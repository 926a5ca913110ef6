/* A materialize gets only the CPU time that nothing else wants, and at times it holds the store's
 * write lock. Reads that left no time over would so hold up writes for as long as they kept coming.
 * Once writes are seen to be stuck, the event loops therefore leave a little time over. */
#ifndef TF_SERVER_COURTESY_H
#define TF_SERVER_COURTESY_H

#include <stdatomic.h>
#include <stdint.h>

/* A zeroed one is ready to use. */
typedef struct {
    atomic_uint materializing; /* Raise it for the length of each run. */
    atomic_uint writing;
    _Atomic int64_t last_progress;
} tf_courtesy;

void tf_courtesy_write_begins(tf_courtesy *courtesy);
void tf_courtesy_write_ends(tf_courtesy *courtesy);

/* An event loop calls this for each request. */
void tf_courtesy_give_way(const tf_courtesy *courtesy);

#endif
