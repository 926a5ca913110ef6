/* The paths that take rows back: /views/revert, /views/purge, /erase and /gc. */
#include <stdlib.h>

#include "server/body.h"
#include "server/request.h"

tiffin_status tf_handle_revert(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"view", "version", NULL};
    tf_server *server = request->server;
    const char *view, *version;
    char *commit;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "view", &view, error));
    TF_CHECK(tf_body_need_name(body, "version", &version, error));
    TF_CHECK(
        tiffin_revert(server->store, view, version, tf_until_stopping(server), &commit, error));
    return tf_reply_taking(request, commit);
}

tiffin_status tf_handle_purge(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"view", NULL};
    tf_server *server = request->server;
    const char *view;
    char *report;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "view", &view, error));
    TF_CHECK(tiffin_purge(server->store, view, tf_until_stopping(server), &report, error));
    return tf_reply_taking(request, report);
}

tiffin_status tf_handle_erase(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"entity", "keys", NULL};
    tf_server *server = request->server;
    const char *entity;
    char *report = NULL;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "entity", &entity, error));

    tf_names keys = {0};
    tiffin_status status = tf_body_names(body, "keys", &keys, error);
    if (status == TIFFIN_OK && keys.count == 0)
        status = tf_server_invalid(error, "'keys' needs a value for each of the entity's keys");
    if (status == TIFFIN_OK)
        status = tiffin_erase(server->store, entity, keys.items, keys.count,
                              tf_until_stopping(server), &report, error);
    free(keys.items);
    return status == TIFFIN_OK ? tf_reply_taking(request, report) : status;
}

tiffin_status tf_handle_gc(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {NULL};
    tf_server *server = request->server;
    char *report;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tiffin_gc(server->store, tf_until_stopping(server), &report, error));
    return tf_reply_taking(request, report);
}
