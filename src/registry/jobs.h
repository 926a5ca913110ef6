/* Jobs and tasks in the registry, each as the JSON that the public API shows. */
#ifndef TF_REGISTRY_JOBS_H
#define TF_REGISTRY_JOBS_H

#include "registry/registry.h"

/* Records a running job, which lives for as long as the caller holds `life`. */
tiffin_status tf_job_begin(tf_registry *registry, json_t *job, int64_t *id, tf_lease *life,
                           tiffin_error *error);
/* Shares the job's progress with other processes. False if one has asked it to stop. */
bool tf_job_report(tf_registry *registry, int64_t id, const tf_lease *life, const char *stage,
                   uint64_t done, uint64_t total);
/* Adds the members of `outcome` to the record, and gives up `life`. */
tiffin_status tf_job_end(tf_registry *registry, int64_t id, json_t *outcome, tf_lease *life,
                         tiffin_error *error);

tiffin_status tf_job_read(tf_registry *registry, int64_t id, json_t **out, tiffin_error *error);
tiffin_status tf_jobs_read(tf_registry *registry, json_t **out, tiffin_error *error);
tiffin_status tf_job_ask_to_stop(tf_registry *registry, int64_t id, tiffin_error *error);
/* Destroys the errors that quote `text`. */
tiffin_status tf_jobs_forget(tf_registry *registry, const char *text, tiffin_error *error);

/* A list of every task, or of the one of that name if there is one. */
tiffin_status tf_tasks_read(tf_registry *registry, const char *name, json_t **out,
                            tiffin_error *error);
/* Stores a task, or with NULL deletes it. With `expected`, only if that is what is stored. */
tiffin_status tf_task_store(tf_registry *registry, const char *name, const json_t *task,
                            const json_t *expected, bool *stored, tiffin_error *error);

#endif
