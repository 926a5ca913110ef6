#include "ops/resolve.h"

#include "base/text.h"
#include "offline/source.h"

typedef struct {
    tf_file_source definition;
    tf_files files;
    tf_source *source;
} opened_source;

typedef struct {
    tf_resolver *resolver;
    json_t *view; /* The copy that is being completed. */
    json_t *schema, *source_definition;
    tf_source *source; /* NULL if it need not be opened. */
    tiffin_error *error;
} resolving;

void tf_resolver_free(tf_resolver *resolver)
{
    tf_engine_close(resolver->engine);
    tf_arena_free(&resolver->arena);
    tf_buffer_free(&resolver->opened);
}

static tiffin_status open_source(resolving *v)
{
    tf_resolver *r = v->resolver;
    for (size_t i = 0; i < TF_LENGTH(&r->opened, opened_source *); i++) {
        const opened_source *earlier = TF_ITEMS(&r->opened, opened_source *)[i];
        if (tf_same(earlier->definition.name, tf_json_string(v->source_definition, "name"))) {
            v->source = earlier->source;
            return TIFFIN_OK;
        }
    }
    opened_source *o = TF_NEW(&r->arena, opened_source, 1);
    if (o == NULL)
        return tf_no_memory(v->error);
    tf_file_source_parse(v->source_definition, &o->definition);
    tf_task_stage(r->task, 0, "Checking %s", o->definition.path);
    TF_TRY(tf_files_list(r->config->repo_path, o->definition.path, o->definition.format, &r->arena,
                         &o->files, v->error));
    if (r->engine == NULL)
        TF_TRY(tf_engine_open(r->config, r->task, &r->engine, v->error));
    TF_TRY(tf_source_open(r->engine, &o->definition, &o->files, &r->arena, &o->source, v->error));
    v->source = o->source;
    tf_buffer_add(&r->opened, (const void *)&o, sizeof(opened_source *));
    return tf_buffer_status(&r->opened, v->error);
}

/* ---- Keys ---- */

static tiffin_status add_key(resolving *v, json_t *name, json_t *value_type)
{
    json_t *keys = json_object_get(v->view, "join_keys");
    if (tf_is_join_key(v->view, json_string_value(name)))
        return TIFFIN_OK;
    if (json_array_size(keys) == TF_KEYS_MAX)
        return tf_invalid(v->error, "a view may have at most %d join keys", TF_KEYS_MAX);
    json_t *field = tf_schema_field(v->view, json_string_value(name));
    if (field == NULL) {
        field = json_pack("{s:O}", "name", name);
        if (json_array_insert_new(v->schema, json_array_size(keys), field) != 0)
            return tf_no_memory(v->error);
    }
    if (value_type != NULL && json_object_get(field, "dtype") == NULL)
        TF_TRY(tf_json_set(field, "dtype", json_incref(value_type), v->error));
    return tf_json_append(keys, json_incref(name), v->error);
}

static tiffin_status take_keys(resolving *v)
{
    TF_TRY(tf_json_set(v->view, "join_keys", json_array(), v->error));
    size_t i, j;
    json_t *name, *entity, *key;
    json_array_foreach (json_object_get(v->view, "entities"), i, name) {
        TF_TRY(tf_objects_need(v->resolver->objects, TF_ENTITIES, json_string_value(name), &entity,
                               v->error));
        json_array_foreach (json_object_get(entity, "join_keys"), j, key)
            TF_TRY(add_key(v, key, json_object_get(entity, "value_type")));
    }
    return TIFFIN_OK;
}

static tiffin_status check_key_types(resolving *v)
{
    size_t i;
    json_t *key;
    json_array_foreach (json_object_get(v->view, "join_keys"), i, key) {
        const char *dtype =
            tf_json_string(tf_schema_field(v->view, json_string_value(key)), "dtype");
        const tf_type *type;
        TF_TRY(tf_type_parse(dtype, &v->resolver->arena, &type, v->error));
        if (!tf_kind_is_key(type->kind))
            return tf_invalid(v->error,
                              "the key '%s' cannot have the type %s; make it an Int64 or a "
                              "String",
                              json_string_value(key), dtype);
    }
    return TIFFIN_OK;
}

/* ---- Columns ---- */

static bool lists_features(const resolving *v)
{
    return json_array_size(v->schema) > json_array_size(json_object_get(v->view, "join_keys"));
}

static bool has_event_time(const resolving *v)
{
    return json_object_get(v->view, "timestamp_field") != NULL ||
           json_is_true(json_object_get(v->source_definition, "static"));
}

static bool is_complete(const resolving *v)
{
    size_t i;
    json_t *field;
    json_array_foreach (v->schema, i, field)
        if (json_object_get(field, "dtype") == NULL)
            return false;
    return lists_features(v) && has_event_time(v);
}

static tiffin_status mark_taken(resolving *v, const json_t *name, bool *taken)
{
    size_t column;
    if (name == NULL)
        return TIFFIN_OK;
    TF_TRY(tf_source_find(v->source, json_string_value(name), &column, v->error));
    taken[column] = true;
    return TIFFIN_OK;
}

/* The columns that are neither keys nor known times, nor a data frame's __index_level_0__. */
static tiffin_status other_columns(resolving *v, size_t **out, size_t *count)
{
    size_t total, i;
    const char *const *names = tf_source_names(v->source, &total);
    bool *taken = TF_NEW(&v->resolver->arena, bool, total);
    if (taken == NULL || (*out = TF_NEW(&v->resolver->arena, size_t, total)) == NULL)
        return tf_no_memory(v->error);
    json_t *key;
    json_array_foreach (json_object_get(v->view, "join_keys"), i, key)
        TF_TRY(mark_taken(v, key, taken));
    TF_TRY(mark_taken(v, json_object_get(v->view, "timestamp_field"), taken));
    TF_TRY(mark_taken(v, json_object_get(v->view, "created_timestamp_column"), taken));
    for (i = 0, *count = 0; i < total; i++)
        if (!taken[i] && names[i][0] != '\0' &&
            !(tf_starts_with(names[i], "__") && tf_ends_with(names[i], "__")))
            (*out)[(*count)++] = i;
    return TIFFIN_OK;
}

/* Taking a timed table for a static one would leak the future into every training row. So where
 * there is no timestamp, a date counts; and failing that, whatever looks like a time is tried as
 * one, and is refused by name when it is read if it is none. */
static int likeness_to_event_time(const char *name, tf_inferred inferred)
{
    static const char *const names[] = {"event_timestamp", "event_time", "timestamp", "ts",
                                        "datetime",        "event_date", "date",      "dt"};
    if (inferred.type->kind == TIFFIN_TIMESTAMP)
        return 3;
    if (inferred.type->kind == TIFFIN_DATE || inferred.date_like)
        return 2;
    return tf_column_index(name, names, TF_COUNT(names)) < TF_COUNT(names);
}

static tiffin_status infer_event_time(resolving *v)
{
    size_t *columns, count, total;
    const char *const *names = tf_source_names(v->source, &total);
    TF_TRY(other_columns(v, &columns, &count));
    tf_inferred *inferred = TF_NEW(&v->resolver->arena, tf_inferred, count);
    if (inferred == NULL)
        return tf_no_memory(v->error);
    TF_TRY(tf_source_infer(v->source, columns, count, inferred, v->error));
    const char *best = NULL, *rival = NULL;
    int best_likeness = 0;
    for (size_t i = 0; i < count; i++) {
        int likeness = likeness_to_event_time(names[columns[i]], inferred[i]);
        if (likeness > best_likeness) {
            best_likeness = likeness;
            best = names[columns[i]];
            rival = NULL;
        } else if (likeness == best_likeness && best != NULL) {
            rival = names[columns[i]];
        }
    }
    if (rival != NULL)
        return tf_invalid(v->error,
                          "its source has several time columns, such as '%s' and '%s'; name "
                          "the event time in timestamp_field, or set static if none is",
                          best, rival);
    return best ? tf_json_set(v->view, "timestamp_field", json_string(best), v->error) : TIFFIN_OK;
}

static tiffin_status infer_features(resolving *v)
{
    size_t *columns, count, total;
    const char *const *names = tf_source_names(v->source, &total);
    TF_TRY(other_columns(v, &columns, &count));
    for (size_t i = 0; i < count; i++)
        TF_TRY(tf_json_append(v->schema, json_pack("{s:s}", "name", names[columns[i]]), v->error));
    if (count == 0)
        return tf_invalid(v->error, "its source has no column but keys and times; add a feature");
    return TIFFIN_OK;
}

static tiffin_status set_type(resolving *v, json_t *field, const tf_type *type)
{
    const char *declared = tf_json_string(field, "dtype");
    if (declared != NULL && !(tf_same(declared, "Decimal") && type->kind == TIFFIN_DECIMAL))
        return TIFFIN_OK;
    /* A data frame turns integers into floats as soon as one is missing. */
    if (tf_is_join_key(v->view, tf_json_string(field, "name")) &&
        (tf_kind_is_float(type->kind) || type->kind == TIFFIN_DECIMAL))
        type = tf_type_of(TIFFIN_INT64);
    return tf_json_set(field, "dtype", json_string(tf_type_name(type, &v->resolver->arena)),
                       v->error);
}

/* Also checks that each field has a column, and that each computed column makes sense. */
static tiffin_status infer_types(resolving *v)
{
    tf_arena *arena = &v->resolver->arena;
    json_t *computed = json_object_get(v->source_definition, "columns"), *field;
    size_t most = json_array_size(v->schema) + json_object_size(computed), count = 0, i;
    size_t *columns = TF_NEW(arena, size_t, most);
    json_t **fields = TF_NEW(arena, json_t *, most);
    tf_inferred *inferred = TF_NEW(arena, tf_inferred, most);
    if (columns == NULL || fields == NULL || inferred == NULL)
        return tf_no_memory(v->error);
    json_array_foreach (v->schema, i, field) {
        TF_TRY(tf_source_find(v->source, tf_json_string(field, "name"), &columns[count], v->error));
        if (json_object_get(field, "dtype") == NULL ||
            tf_same(tf_json_string(field, "dtype"), "Decimal"))
            fields[count++] = field;
    }
    size_t field_count = count;
    const char *name;
    json_object_foreach (computed, name, field)
        TF_TRY(tf_source_find(v->source, name, &columns[count++], v->error));
    TF_TRY(tf_source_infer(v->source, columns, count, inferred, v->error));
    for (i = 0; i < field_count; i++)
        TF_TRY(set_type(v, fields[i], inferred[i].type));
    return TIFFIN_OK;
}

static tiffin_status read_source(resolving *v)
{
    bool complete = is_complete(v);
    if (complete && v->resolver->skip_validation)
        return TIFFIN_OK;
    tiffin_status status = open_source(v);
    if (status == TIFFIN_NOT_FOUND && complete) {
        /* A view that is only ever pushed to has no need of its batch source's file. */
        bool pushed = !tf_same(tf_json_string(v->view, "source"),
                               tf_json_string(v->source_definition, "name"));
        return pushed ? TIFFIN_OK
                      : tf_fail_with(v->error, ", or apply with --skip-source-validation");
    }
    TF_TRY(status);
    size_t *columns, count;
    TF_TRY(other_columns(v, &columns, &count));
    if (!has_event_time(v))
        TF_TRY(infer_event_time(v));
    if (!lists_features(v))
        TF_TRY(infer_features(v));
    return infer_types(v);
}

/* Names that came from a file have to pass the same checks as written ones. */
static tiffin_status check_names(resolving *v)
{
    json_auto_t *document = json_pack("{s:[O]}", tf_kind_keys[TF_VIEWS], v->view);
    json_auto_t *scratch = tf_objects_new();
    return document && scratch ? tf_document_read(document, scratch, v->error)
                               : tf_no_memory(v->error);
}

static tiffin_status complete(resolving *v)
{
    static const char *const times[] = {"timestamp_field", "created_timestamp_column"};
    TF_TRY(tf_view_file_source(v->resolver->objects, v->view, &v->source_definition, v->error));
    TF_TRY(take_keys(v));
    for (size_t i = 0; i < TF_COUNT(times); i++) {
        json_t *name = json_object_get(v->source_definition, times[i]);
        json_object_del(v->view, times[i]);
        if (name != NULL)
            TF_TRY(tf_json_set(v->view, times[i], json_incref(name), v->error));
    }
    TF_TRY(read_source(v));
    return check_key_types(v);
}

tiffin_status tf_resolve_view(tf_resolver *resolver, json_t *view, json_t **out,
                              tiffin_error *error)
{
    json_auto_t *copy = json_deep_copy(view);
    resolving v = {resolver, copy, json_object_get(copy, "schema"), .error = error};
    if (copy == NULL)
        return tf_no_memory(error);
    if (complete(&v) != TIFFIN_OK)
        return tf_fail_at(error, "feature view '%s'", tf_json_string(view, "name"));
    TF_TRY(check_names(&v));
    *out = json_incref(copy);
    return TIFFIN_OK;
}
