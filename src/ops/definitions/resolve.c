#include "ops/definitions/resolve.h"

#include "base/text.h"
#include "offline/sources/source.h"
#include "offline/sql/derive.h"
#include "ops/definitions/event_time.h"
#include "ops/stages/request.h"

/* A Spark source has typed columns, so a few rows do to judge it by. */
enum { SPARK_SAMPLE_ROWS = 1000 };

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
    tf_spark_forget(&resolver->copies);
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
    o->definition.types_only = true;
    tf_task_stage(r->task, 0, "Checking %s", o->definition.path);
    if (o->definition.spark != NULL)
        TF_TRY(tf_spark_copy(r->store, r->task, SPARK_SAMPLE_ROWS, &r->arena, &o->definition,
                             &r->copies, v->error));
    TF_TRY(tf_files_list(r->config, &o->definition, r->config->repo_path, &r->arena, &o->files,
                         v->error));
    if (r->engine == NULL)
        TF_TRY(tf_engine_open(r->config, r->task, &r->engine, v->error));
    TF_TRY(tf_source_open(r->engine, &o->definition, &o->files, &r->arena, &o->source, v->error));
    v->source = o->source;
    tf_buffer_add(&r->opened, (const void *)&o, sizeof(opened_source *));
    return tf_buffer_status(&r->opened, v->error);
}

/* ---- Keys ---- */

/* The schema's own spelling of a name. */
static json_t *spelled(const resolving *v, json_t *name)
{
    size_t i;
    json_t *field;
    json_array_foreach (v->schema, i, field)
        if (tf_text_is(tf_text(tf_json_string(field, "name")), json_string_value(name)))
            return json_object_get(field, "name");
    return name;
}

static tiffin_status add_key(resolving *v, json_t *name, json_t *value_type)
{
    json_t *keys = json_object_get(v->view, "join_keys");
    name = spelled(v, name);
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
    json_array_foreach (json_object_get(v->view, "primary_key"), i, key)
        TF_TRY(add_key(v, key, NULL));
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
    return json_object_get(v->view, "aggregations") != NULL ||
           json_array_size(v->schema) > json_array_size(json_object_get(v->view, "join_keys"));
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

/* The columns that are neither keys nor known times. */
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
        if (!taken[i] && tf_is_data_column(names[i]))
            (*out)[(*count)++] = i;
    return TIFFIN_OK;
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
    tf_time_choice choice = {0};
    for (size_t i = 0; i < count; i++)
        tf_time_consider(&choice, names[columns[i]], inferred[i]);
    TF_TRY(tf_time_choose(&choice, v->view, v->error));
    json_t *keys = json_object_get(v->view, "join_keys");
    return has_event_time(v) || json_array_size(keys) == 0
               ? TIFFIN_OK
               : tf_refuse_repeated_keys(v->source, keys, &v->resolver->arena, v->error);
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
    /* One (17.5) or #DIV/0! among numbers is named when it is read, and makes no column text. */
    for (i = 0; i < field_count; i++) {
        bool numbers =
            inferred[i].number_like && !tf_is_join_key(v->view, tf_json_string(fields[i], "name"));
        TF_TRY(set_type(v, fields[i], numbers ? tf_type_of(TIFFIN_FLOAT64) : inferred[i].type));
    }
    return TIFFIN_OK;
}

static bool is_pushed_to(const resolving *v)
{
    return !tf_same(tf_json_string(v->view, "source"),
                    tf_json_string(v->source_definition, "name"));
}

static tiffin_status see_rows(void *context, const tf_source_rows *rows, tiffin_error *error)
{
    (void)error;
    if (rows->rows > 0)
        *(atomic_bool *)context = true;
    return TIFFIN_OK;
}

/* A window view that is pushed to needs no materialize first if its files have no rows. */
static tiffin_status note_if_empty(resolving *v)
{
    atomic_bool has_rows = false;
    if (json_object_get(v->view, "aggregations") == NULL || !is_pushed_to(v))
        return TIFFIN_OK;
    if (v->source != NULL)
        TF_TRY(tf_source_read(v->source, &(tf_source_scan){.limit = 1}, see_rows, &has_rows,
                              v->error));
    return has_rows ? TIFFIN_OK : tf_json_set(v->view, "empty_batch_source", json_true(), v->error);
}

static tiffin_status read_source(resolving *v)
{
    bool complete = is_complete(v);
    json_object_del(v->view, "empty_batch_source");
    if (complete && v->resolver->skip_validation)
        return TIFFIN_OK;
    tiffin_status status = open_source(v);
    if (status == TIFFIN_NOT_FOUND && complete) {
        /* A view that is only ever pushed to has no need of its batch source's file. */
        return is_pushed_to(v) ? note_if_empty(v)
                               : tf_fail_with(v->error, ", or apply with --skip-source-validation");
    }
    TF_TRY(status);
    size_t *columns, count;
    TF_TRY(other_columns(v, &columns, &count));
    if (!has_event_time(v))
        TF_TRY(infer_event_time(v));
    if (!lists_features(v))
        TF_TRY(infer_features(v));
    TF_TRY(note_if_empty(v));
    return infer_types(v);
}

/* ---- Views with no source ---- */

static tiffin_status take_derived_columns(resolving *v, const struct ArrowSchema *result)
{
    tf_arena *arena = &v->resolver->arena;
    const char **names = tf_arrow_names(result, arena);
    size_t count = (size_t)result->n_children, i;
    bool listed = lists_features(v);
    if (names == NULL)
        return tf_no_memory(v->error);
    for (i = 0; i < count; i++) {
        json_auto_t *name = json_string(names[i]);
        bool is_time = tf_same(names[i], tf_json_string(v->view, "timestamp_field"));
        if (name != NULL && (!listed || is_time) && spelled(v, name) == name)
            TF_TRY(tf_json_append(v->schema, json_pack("{s:O}", "name", name), v->error));
    }
    json_t *field;
    json_array_foreach (v->schema, i, field) {
        tf_column column;
        size_t at = tf_column_index(tf_json_string(field, "name"), names, count);
        if (at == count) {
            tf_error_set(v->error, TIFFIN_INVALID, "its SQL gives no column '%s'",
                         tf_json_string(field, "name"));
            tf_suggest(v->error, tf_json_string(field, "name"), names, count);
            return TIFFIN_INVALID;
        }
        TF_TRY(tf_arrow_column(result->children[at], NULL, arena, &column, v->error));
        /* That is how a sum of integers comes. */
        bool is_sum = column.kind == TIFFIN_DECIMAL && column.precision == TF_DECIMAL_DIGITS_MAX &&
                      column.scale == 0;
        const tf_type *type = is_sum ? tf_type_of(TIFFIN_INT64) : tf_column_type(&column, arena);
        TF_TRY(type ? set_type(v, field, type) : tf_no_memory(v->error));
    }
    return TIFFIN_OK;
}

/* Runs a derived view's SQL over empty inputs, which have been resolved. */
static tiffin_status try_sql(resolving *v)
{
    tf_resolver *r = v->resolver;
    tf_derivation *derivation;
    tf_batches *result = NULL;
    json_t *inputs = json_object_get(v->view, "inputs"), *input;
    tiffin_status status = tf_derivation_new(r->config, r->task, &derivation, v->error);
    for (size_t i = 0; status == TIFFIN_OK && i < json_array_size(inputs); i++)
        if ((status =
                 tf_objects_need(r->objects, TF_VIEWS, json_string_value(json_array_get(inputs, i)),
                                 &input, v->error)) == TIFFIN_OK)
            status = tf_derivation_add(derivation, input, NULL, &r->arena, v->error);
    if (status == TIFFIN_OK)
        status = tf_derivation_run(derivation, tf_json_string(v->view, "sql"), &result, v->error);
    if (status == TIFFIN_OK)
        status = take_derived_columns(v, &result->schema);
    tf_batches_close(result);
    tf_derivation_free(derivation);
    return status;
}

static tiffin_status choose_own_time(resolving *v)
{
    tf_time_choice choice = {0};
    size_t i;
    json_t *field;
    json_array_foreach (v->schema, i, field) {
        tf_inferred inferred = {0};
        TF_TRY(tf_type_parse(tf_json_string(field, "dtype"), &v->resolver->arena, &inferred.type,
                             v->error));
        if (tf_is_feature(v->view, tf_json_string(field, "name")))
            tf_time_consider(&choice, tf_json_string(field, "name"), inferred);
    }
    /* Nothing is ever joined to a view with no key, so a doubt there can do no harm. */
    if (!tf_is_keyless(v->view) || tf_time_is_plain(&choice))
        TF_TRY(tf_time_choose(&choice, v->view, v->error));
    /* Having none is settled too, so that a later version's new date column is not taken for one.
     */
    return json_object_get(v->view, "timestamp_field")
               ? TIFFIN_OK
               : tf_json_set(v->view, "static", json_true(), v->error);
}

/* A time column is listed in the schema, as a date or a timestamp. */
static tiffin_status list_own_time(resolving *v, const char *key)
{
    json_t *name = json_object_get(v->view, key);
    if (name == NULL)
        return TIFFIN_OK;
    TF_TRY(tf_json_set(v->view, key, json_incref(spelled(v, name)), v->error));
    json_t *field = tf_schema_field(v->view, tf_json_string(v->view, key));
    if (field == NULL)
        TF_TRY(tf_json_append(v->schema,
                              field = json_pack("{s:O}", "name", json_object_get(v->view, key)),
                              v->error));
    if (tf_is_join_key(v->view, tf_json_string(field, "name")))
        return tf_invalid(v->error, "'%s' is both a key and a time; take it out of the key",
                          tf_json_string(field, "name"));
    return tf_same(tf_json_string(field, "dtype"), "Date")
               ? TIFFIN_OK
               : tf_json_set(field, "dtype", json_string("UnixTimestamp"), v->error);
}

static tiffin_status check_own_types(resolving *v)
{
    size_t i, j;
    json_t *field, *other;
    json_array_foreach (v->schema, i, field) {
        const char *name = tf_json_string(field, "name");
        if (json_object_get(field, "dtype") != NULL)
            continue;
        tf_nearest nearest = {.wanted = name};
        json_array_foreach (v->schema, j, other)
            if (json_object_get(other, "dtype") != NULL)
                tf_nearest_offer(&nearest, tf_json_string(other, "name"));
        tf_error_set(v->error, TIFFIN_INVALID,
                     "with no source to infer from, the schema must list '%s' with its dtype",
                     name);
        tf_nearest_tell(&nearest, v->error);
        return TIFFIN_INVALID;
    }
    return json_array_size(v->schema) > 0 ? TIFFIN_OK
                                          : tf_invalid(v->error, "it needs a source or a schema");
}

/* With no file to look into, types come from a Kafka source's schema, or from the view that this
 * one is over. */
static tiffin_status borrow_types(resolving *v, const json_t *from)
{
    size_t i;
    json_t *field;
    bool listed = lists_features(v);
    json_array_foreach (json_object_get(from, "schema"), i, field) {
        json_t *name = json_object_get(field, "name"),
               *mapped =
                   json_object_get(json_object_get(from, "field_mapping"), json_string_value(name));
        name = mapped ? mapped : name;
        json_t *own = tf_schema_field(v->view, json_string_value(spelled(v, name))),
               *dtype = json_object_get(field, "dtype");
        if (own == NULL && !listed &&
            !json_equal(name, json_object_get(v->view, "timestamp_field")) &&
            !json_equal(name, json_object_get(v->view, "created_timestamp_column")))
            TF_TRY(tf_json_append(v->schema, own = json_pack("{s:O}", "name", name), v->error));
        if (own != NULL && dtype != NULL && json_object_get(own, "dtype") == NULL)
            TF_TRY(tf_json_set(own, "dtype", json_incref(dtype), v->error));
    }
    return check_own_types(v);
}

static tiffin_status complete_own(resolving *v)
{
    if (json_object_get(v->view, "sql") != NULL)
        TF_TRY(try_sql(v));
    TF_TRY(check_own_types(v));
    if (json_object_get(v->view, "timestamp_field") == NULL &&
        json_object_get(v->view, "static") == NULL)
        TF_TRY(choose_own_time(v));
    if (json_object_get(v->view, "timestamp_field") == NULL &&
        json_object_get(v->view, "created_timestamp_column") != NULL)
        return tf_invalid(
            v->error,
            "a created time only breaks ties of an event time; name that in timestamp_field");
    TF_TRY(list_own_time(v, "timestamp_field"));
    TF_TRY(list_own_time(v, "created_timestamp_column"));
    return tf_is_keyless(v->view) ? tf_json_set(v->view, "online", json_false(), v->error)
                                  : TIFFIN_OK;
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
    json_t *parent = NULL;
    if (json_object_get(v->view, "over") != NULL)
        TF_TRY(tf_objects_need(v->resolver->objects, TF_VIEWS, tf_json_string(v->view, "over"),
                               &parent, v->error));
    TF_TRY(tf_view_file_source(v->resolver->objects, v->view, &v->source_definition, v->error));
    TF_TRY(take_keys(v));
    const json_t *origin = parent ? parent : v->source_definition;
    for (size_t i = 0; origin != NULL && i < TF_COUNT(times); i++) {
        json_t *name = json_object_get(origin, times[i]);
        json_object_del(v->view, times[i]);
        if (name != NULL)
            TF_TRY(tf_json_set(v->view, times[i], json_incref(name), v->error));
    }
    TF_TRY(tf_windows_list_columns(v->view, parent, &v->resolver->arena, v->error));
    if (origin == NULL)
        TF_TRY(complete_own(v));
    else
        TF_TRY(json_object_get(origin, "path") || tf_same(tf_json_string(origin, "type"), "spark")
                   ? read_source(v)
                   : borrow_types(v, origin));
    TF_TRY(
        tf_windows_complete(v->view, parent, v->resolver->objects, &v->resolver->arena, v->error));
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
