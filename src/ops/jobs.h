/* Work that runs on a thread of its own, and is recorded as a job. */
#ifndef TF_OPS_JOBS_H
#define TF_OPS_JOBS_H

#include "ops/store.h"

typedef struct tf_jobs {
    _Atomic unsigned epoch; /* The counts are of this process only while it is the fork epoch. */
    atomic_size_t running;
    atomic_bool cancelling;
    _Atomic tiffin_time tails_checked;
} tf_jobs;

/* Starts an ingest or a materialize for a task, which it keeps a reference to. */
tiffin_status tf_job_start_task(tiffin_store *store, json_t *task, int64_t *id,
                                tiffin_error *error);

/* Counts the failures of a schedule. */
void tf_task_note_outcome(tiffin_store *store, const char *name, bool failed);

#endif
