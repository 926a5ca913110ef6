/* A thread of low priority that starts the schedules that are due, and sees the server's jobs to
 * their end: it logs how each one went, and removes the upload that it read. */
#ifndef TF_SERVER_SCHEDULER_H
#define TF_SERVER_SCHEDULER_H

#include "server/upload.h"

typedef struct tf_scheduler tf_scheduler;

tiffin_status tf_scheduler_start(tiffin_store *store, tf_scheduler **out, tiffin_error *error);

/* Starts a job that ingests an upload. On success it takes the upload, and sets that to NULL. */
tiffin_status tf_scheduler_ingest(tf_scheduler *self, const tiffin_ingest_options *options,
                                  tf_upload **upload, int64_t *id, tiffin_error *error);

/* No schedule starts from now on. */
void tf_scheduler_halt(tf_scheduler *self);

/* Cancels the jobs, and waits for them. Accepts NULL. */
void tf_scheduler_free(tf_scheduler *self);

#endif
