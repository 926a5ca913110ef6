/* The paths that define views and tell of their versions.
 *
 * A client may set only the keys listed here. None of them names a file or a variable, or holds
 * code, and a key that definitions gain stays out until it is added. */
#include <string.h>

#include "server/body.h"
#include "server/request.h"

#define NOTES "description", "owner", "tags", "attrs"
#define DEFINITION_FIELDS                                                                          \
    "schema", "primary_key", "entities", "timestamp_field", "created_timestamp_column", "static",  \
        "ttl", "online", NOTES

static tiffin_status check_fields(const json_t *schema, tiffin_error *error)
{
    static const char *const known[] = {"name", "dtype",  "not_null", "min",
                                        "max",  "values", NOTES,      NULL};
    size_t i;
    json_t *field;
    if (schema && !json_is_array(schema))
        return tf_server_invalid(error, "'schema' must be a list of fields");
    json_array_foreach (schema, i, field)
        TF_CHECK(tf_body_allow_only(field, known, error));
    return TIFFIN_OK;
}

/* The body's fields that are not null, but for those that are no part of a definition. */
static json_t *definition_in(json_t *body)
{
    json_t *definition = json_object(), *value;
    const char *key;
    json_object_foreach (body, key, value)
        if (!json_is_null(value) && strcmp(key, "view") != 0 && strcmp(key, "reason") != 0 &&
            json_object_set(definition, key, value) != 0) {
            json_decref(definition);
            return NULL;
        }
    return definition;
}

/* Registering needs no admin, so it must not switch a view off, drop its checks or its source. */
static tiffin_status refuse_change(tf_request *request, json_t *view, tiffin_error *error)
{
    json_auto_t *document = json_pack("{s[O]}", "feature_views", view), *changes = NULL;
    tiffin_apply_options options = {.dry_run = true, .skip_source_validation = true};
    char *text;
    TF_CHECK(tf_request_text(request, document, &options.definitions, error));
    TF_CHECK(tiffin_apply(request->server->store, &options, &text, error));
    TF_CHECK(tf_take_json(text, &changes, error));
    size_t i;
    json_t *change;
    json_array_foreach (changes, i, change)
        if (strcmp(json_string_value(json_object_get(change, "action")), "created") != 0)
            return tf_server_invalid(error,
                                     "view '%s' exists, with another definition; choose another "
                                     "name, or use /views/new-version",
                                     json_string_value(json_object_get(view, "name")));
    return TIFFIN_OK;
}

tiffin_status tf_handle_register(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"view", DEFINITION_FIELDS, NULL};
    tf_server *server = request->server;
    const char *name, *text;
    char *described;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "view", &name, error));
    if (!tf_body_field(body, "schema"))
        return tf_server_invalid(error, "'schema' is missing; /schemas/extract gives a file's");
    TF_CHECK(check_fields(tf_body_field(body, "schema"), error));

    json_auto_t *view = definition_in(body);
    if (json_object_set_new(view, "name", json_string(name)) != 0)
        return tf_server_no_memory(error);
    TF_CHECK(refuse_change(request, view, error));
    TF_CHECK(tf_request_text(request, view, &text, error));
    TF_CHECK(tiffin_register(server->store, text, tf_until_stopping(server), &described, error));
    return tf_reply_taking(request, described);
}

/* Another schema would have the server read columns that the view's owner left out. */
static tiffin_status need_own_rows(tiffin_store *store, const char *name, tiffin_error *error)
{
    char *text;
    json_auto_t *view = NULL;
    TF_CHECK(tiffin_describe(store, "feature_views", name, &text, error));
    TF_CHECK(tf_take_json(text, &view, error));
    if (tf_body_field(view, "source") || tf_body_field(view, "sql"))
        return tf_server_invalid(error,
                                 "view '%s' reads a source or other views; change its definition "
                                 "in the repository, and run `tiffin apply`",
                                 name);
    return TIFFIN_OK;
}

tiffin_status tf_handle_new_version(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"view", "reason", DEFINITION_FIELDS, NULL};
    tf_server *server = request->server;
    const char *view, *reason = NULL, *text;
    char *commit;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "view", &view, error));
    TF_CHECK(tf_body_name(body, "reason", &reason, error));
    TF_CHECK(check_fields(tf_body_field(body, "schema"), error));
    TF_CHECK(need_own_rows(server->store, view, error));

    json_auto_t *changes = definition_in(body);
    TF_CHECK(tf_request_text(request, changes, &text, error));
    TF_CHECK(tiffin_new_version(server->store, view, text, reason, tf_until_stopping(server),
                                &commit, error));
    return tf_reply_taking(request, commit);
}

tiffin_status tf_handle_describe(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"view", "version", NULL};
    const char *view, *version = NULL;
    char *described;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "view", &view, error));
    TF_CHECK(tf_body_name(body, "version", &version, error));
    TF_CHECK(tiffin_view_version(request->server->store, view, version, &described, error));
    return tf_reply_taking(request, described);
}

tiffin_status tf_handle_log(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"view", NULL};
    const char *view;
    char *commits;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(tf_body_need_name(body, "view", &view, error));
    TF_CHECK(tiffin_log(request->server->store, view, &commits, error));
    return tf_reply_taking(request, commits);
}

static tiffin_status read_schema(tf_request *request, const json_t *body, const char *field,
                                 const char **out, tiffin_error *error)
{
    const json_t *schema = json_object_get(body, field);
    if (!json_is_array(schema))
        return tf_server_invalid(error, "'%s' must be a schema: a list of fields", field);
    return tf_request_text(request, schema, out, error);
}

tiffin_status tf_handle_compare(tf_request *request, json_t *body, tiffin_error *error)
{
    static const char *const fields[] = {"current", "next", "compare_types", NULL};
    const char *current, *next;
    bool types = true;
    char *result;
    TF_CHECK(tf_body_allow_only(body, fields, error));
    TF_CHECK(read_schema(request, body, "current", &current, error));
    TF_CHECK(read_schema(request, body, "next", &next, error));
    TF_CHECK(tf_body_flag(body, "compare_types", &types, error));
    TF_CHECK(tiffin_schema_compare(current, next, types, &result, error));
    return tf_reply_taking(request, result);
}
