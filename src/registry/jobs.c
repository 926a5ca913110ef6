/* A running job keeps a file locked, so that anyone can tell when its process has died. The file
 * holds its progress, which changes too often for the registry, and a second file asks it to stop.
 */
#include "registry/jobs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "registry/database.h"

enum { JOBS_KEPT = 1000 };

typedef struct {
    uint64_t done, total;
    char stage[320];
} shared_progress;

static char *job_path(const tf_registry *registry, int64_t id, const char *ending,
                      char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%s/job.%" PRId64 "%s", registry->lease_folder, id, ending);
    return out;
}

static void remove_files(const tf_registry *registry, int64_t id)
{
    char path[PATH_MAX];
    unlink(job_path(registry, id, "", path));
    unlink(job_path(registry, id, ".stop", path));
}

tiffin_status tf_job_begin(tf_registry *registry, json_t *job, int64_t *id, tf_lease *life,
                           tiffin_error *error)
{
    char path[PATH_MAX];
    tf_transaction t = tf_transaction_begin(registry, TF_TO_WRITE, error);
    tf_query(&t, "SELECT coalesce(max(id), 0) + 1 FROM jobs", "");
    *id = tf_query_row(&t) ? tf_query_integer(&t, 0) : 0;
    remove_files(registry, *id);
    if (t.status == TIFFIN_OK)
        t.status = tf_lease_file(job_path(registry, *id, "", path), NULL, life, error);
    if (t.status == TIFFIN_OK)
        t.status = tf_json_set(job, "id", json_integer(*id), error);
    tf_execute(&t, "INSERT INTO jobs VALUES (?1, ?2, 1, ?3)", "ij", *id, job);
    tf_execute(&t,
               "DELETE FROM jobs WHERE project = ?1 AND NOT running AND id <= (SELECT id FROM jobs "
               "WHERE project = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
               "i", (int64_t)JOBS_KEPT);
    if (tf_transaction_end(&t) != TIFFIN_OK)
        tf_lease_release(life);
    return t.status;
}

bool tf_job_report(tf_registry *registry, int64_t id, const tf_lease *life, const char *stage,
                   uint64_t done, uint64_t total)
{
    char path[PATH_MAX];
    shared_progress progress = {done, total};
    snprintf(progress.stage, sizeof progress.stage, "%s", stage);
    ssize_t written = pwrite(life->file, &progress, sizeof progress, 0);
    (void)written; /* Progress is only for show. */
    return !tf_file_exists(job_path(registry, id, ".stop", path));
}

static json_t *stored_job(tf_transaction *t, int64_t id, bool *running)
{
    tf_query(t, "SELECT record, running FROM jobs WHERE project = ?1 AND id = ?2", "i", id);
    json_t *job = tf_query_row(t) ? tf_query_json(t, 0) : NULL;
    *running = job != NULL && tf_query_integer(t, 1) != 0;
    if (job == NULL && t->status == TIFFIN_OK)
        t->status = tf_fail(t->error, TIFFIN_NOT_FOUND,
                            "there is no job %" PRId64 "; 'tiffin jobs' lists them", id);
    return job;
}

/* A job ends once. `outcome` may be NULL after running out of memory. */
static tiffin_status record_end(tf_registry *registry, int64_t id, json_t *outcome,
                                tiffin_error *error)
{
    bool running;
    tf_transaction t = tf_transaction_begin(registry, TF_TO_WRITE, error);
    json_auto_t *job = stored_job(&t, id, &running);
    if (running && json_object_update(job, outcome) != 0)
        t.status = tf_no_memory(error);
    if (running)
        tf_execute(&t, "UPDATE jobs SET running = 0, record = ?3 WHERE project = ?1 AND id = ?2",
                   "ij", id, job);
    TF_TRY(tf_transaction_end(&t));
    remove_files(registry, id);
    return TIFFIN_OK;
}

tiffin_status tf_job_end(tf_registry *registry, int64_t id, json_t *outcome, tf_lease *life,
                         tiffin_error *error)
{
    tiffin_status status = record_end(registry, id, outcome, error);
    tf_lease_release(life);
    return status;
}

/* Adds the progress of a job that is recorded as running; false if it is not running after all. */
static bool add_progress(const tf_registry *registry, json_t *job)
{
    char path[PATH_MAX];
    int file = open(job_path(registry, json_integer_value(json_object_get(job, "id")), "", path),
                    O_RDONLY | O_CLOEXEC);
    shared_progress progress = {0};
    bool alive = file >= 0 && tf_file_is_leased(file);
    if (alive && read(file, &progress, sizeof progress) >= 0) {
        size_t size =
            tf_utf8_prefix(progress.stage, strnlen(progress.stage, sizeof progress.stage));
        json_object_update_new(job, json_pack("{s:s%,s:I,s:I}", "stage", progress.stage, size,
                                              "done", (json_int_t)progress.done, "total",
                                              (json_int_t)progress.total));
    }
    if (file >= 0)
        close(file);
    return alive;
}

tiffin_status tf_job_read(tf_registry *registry, int64_t id, json_t **out, tiffin_error *error)
{
    bool running;
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    json_auto_t *job = stored_job(&t, id, &running);
    TF_TRY(tf_transaction_end(&t));
    if (!running || add_progress(registry, job)) {
        *out = json_incref(job);
        return TIFFIN_OK;
    }
    json_auto_t *death = json_pack("{s:s,s:s}", "status", "failed", "error",
                                   "its process ended before it did; run it again");
    TF_TRY(record_end(registry, id, death, error));
    return tf_job_read(registry, id, out, error);
}

tiffin_status tf_jobs_read(tf_registry *registry, json_t **out, tiffin_error *error)
{
    json_auto_t *jobs = NULL;
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    tf_query(&t, "SELECT record FROM jobs WHERE project = ?1 ORDER BY id DESC", "");
    TF_TRY(tf_transaction_end_with_list(&t, true, &jobs));
    size_t i;
    json_t *job;
    json_array_foreach (jobs, i, job) {
        if (!tf_same(tf_json_string(job, "status"), "running"))
            continue;
        TF_TRY(tf_job_read(registry, json_integer_value(json_object_get(job, "id")), &job, error));
        json_array_set_new(jobs, i, job);
    }
    *out = json_incref(jobs);
    return TIFFIN_OK;
}

tiffin_status tf_job_ask_to_stop(tf_registry *registry, int64_t id, tiffin_error *error)
{
    char path[PATH_MAX];
    json_auto_t *job = NULL;
    TF_TRY(tf_job_read(registry, id, &job, error));
    if (!tf_same(tf_json_string(job, "status"), "running"))
        return TIFFIN_OK;
    int file = open(job_path(registry, id, ".stop", path), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return tf_fail_errno(error, "cannot write %s", path);
    close(file);
    return TIFFIN_OK;
}

tiffin_status tf_jobs_forget(tf_registry *registry, const char *text, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_FORGET, error);
    tf_execute(&t,
               "UPDATE jobs SET record = json_set(record, '$.error', "
               "'its error was removed, since it may have quoted an erased key') "
               "WHERE project = ?1 AND instr(json_extract(record, '$.error'), ?2)",
               "s", text);
    return tf_transaction_end(&t);
}

/* ---- Tasks ---- */

tiffin_status tf_tasks_read(tf_registry *registry, const char *name, json_t **out,
                            tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    tf_query(
        &t,
        "SELECT record FROM tasks WHERE project = ?1 AND name = coalesce(?2, name) ORDER BY name",
        "s", name);
    return tf_transaction_end_with_list(&t, true, out);
}

tiffin_status tf_task_store(tf_registry *registry, const char *name, const json_t *task,
                            const json_t *expected, bool *stored, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_WRITE, error);
    tf_query(&t, "SELECT record FROM tasks WHERE project = ?1 AND name = ?2", "s", name);
    json_auto_t *current = tf_query_row(&t) ? tf_query_json(&t, 0) : NULL;
    *stored = expected == NULL || json_equal(current, expected);
    if (*stored && task != NULL)
        tf_execute(&t, "REPLACE INTO tasks VALUES (?1, ?2, ?3)", "sj", name, task);
    else if (*stored)
        tf_execute(&t, "DELETE FROM tasks WHERE project = ?1 AND name = ?2", "s", name);
    return tf_transaction_end(&t);
}
