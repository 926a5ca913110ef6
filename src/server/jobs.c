/* The paths under /jobs and /schedules. A client says when a task runs, never what it reads. */
#include "server/body.h"
#include "server/request.h"

static const char *const no_fields[] = {NULL};

/* ---- Jobs ---------------------------------------------------------------------------------- */

tiffin_status tf_handle_jobs(tf_request *request, json_t *body, tiffin_error *error)
{
    char *jobs;
    TF_CHECK(tf_body_allow_only(body, no_fields, error));
    TF_CHECK(tiffin_jobs(request->server->store, &jobs, error));
    return tf_reply_taking(request, jobs);
}

static tiffin_status show_job(tf_request *request, json_t *body, bool cancel, tiffin_error *error)
{
    static const char *const fields[] = {"id", NULL};
    tiffin_store *store = request->server->store;
    int64_t id;
    char *job;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_count(body, "id", &id, error));
    if (cancel)
        TF_CHECK(tiffin_job_cancel(store, id, error));
    TF_CHECK(tiffin_job_wait(store, id, 0, (tiffin_progress){0}, &job, error));
    return tf_reply_taking(request, job);
}

tiffin_status tf_handle_job(tf_request *request, json_t *body, tiffin_error *error)
{
    return show_job(request, body, false, error);
}

tiffin_status tf_handle_cancel(tf_request *request, json_t *body, tiffin_error *error)
{
    return show_job(request, body, true, error);
}

/* ---- Schedules ----------------------------------------------------------------------------- */

tiffin_status tf_handle_schedules(tf_request *request, json_t *body, tiffin_error *error)
{
    char *tasks;
    TF_CHECK(tf_body_allow_only(body, no_fields, error));
    TF_CHECK(tiffin_tasks(request->server->store, &tasks, error));
    return tf_reply_taking(request, tasks);
}

static tiffin_status save(tf_request *request, json_t *task, bool edit, tiffin_error *error)
{
    const char *key, *text;
    json_t *value;
    void *next;
    char *stored;
    json_object_foreach_safe(task, next, key, value)
    {
        if (json_is_null(value))
            json_object_del(task, key);
    }
    TF_CHECK(tf_request_text(request, task, &text, error));
    TF_CHECK(tiffin_task_save(request->server->store, text, edit, &stored, error));
    return tf_reply_taking(request, stored);
}

/* Saving over a task would destroy it, with no admin's token. */
static tiffin_status need_free_name(tiffin_store *store, const json_t *name, tiffin_error *error)
{
    char *text;
    json_auto_t *tasks = NULL;
    TF_CHECK(tiffin_tasks(store, &text, error));
    TF_CHECK(tf_take_json(text, &tasks, error));
    for (size_t i = 0; i < json_array_size(tasks); i++)
        if (json_equal(json_object_get(json_array_get(tasks, i), "name"), name))
            return tf_server_invalid(
                error, "there is a task '%s' already; edit it, or choose another name",
                json_string_value(name));
    return TIFFIN_OK;
}

tiffin_status tf_handle_add_schedule(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"name", "cron", "view", "allowed_failures", NULL};
    const char *text;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "name", &text, error));
    TF_CHECK(tf_body_need_name(body, "cron", &text, error));
    TF_CHECK(need_free_name(request->server->store, json_object_get(body, "name"), error));
    if (json_object_set_new(body, "kind", json_string("materialize")) != 0)
        return tf_server_no_memory(error);
    return save(request, body, false, error);
}

tiffin_status tf_handle_edit_schedule(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"name", "cron", "allowed_failures", NULL};
    const char *name;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "name", &name, error));
    return save(request, body, true, error);
}

tiffin_status tf_handle_delete_schedule(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"name", NULL};
    const char *name;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "name", &name, error));
    TF_CHECK(tiffin_task_delete(request->server->store, name, error));
    tf_reply_json(request, "null");
    return TIFFIN_OK;
}
