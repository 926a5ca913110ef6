/* Checking definitions as users wrote them, and giving each its normal form. */
#include "base/number.h"
#include "base/text.h"
#include "base/time.h"
#include "model/definition.h"
#include "model/row.h"

enum { NAME_SIZE_MAX = 255, PROPERTIES_MAX = 24 };

typedef struct {
    json_t *objects; /* Takes the sources that are written in place. */
    tiffin_error *error;
} reader;

typedef struct property property;

/* Reads the member `rule->key` of `written`, which is there and not null, into a new `*out`.
 * Leaving
 * `*out` NULL leaves the member out. The caller releases `*out`, also on failure. */
typedef tiffin_status (*read_property)(reader *r, json_t *written, const property *rule,
                                       json_t **out);

struct property {
    const char *key;
    read_property read;
    bool required;
    const char *choices[4];
};

static tiffin_status made(reader *r, json_t *json, json_t **out)
{
    return (*out = json) != NULL ? TIFFIN_OK : tf_no_memory(r->error);
}

static tiffin_status text(reader *r, json_t *written, const property *rule, json_t **out)
{
    const char *string = "";
    TF_TRY(tf_json_read_text(written, rule->key, &string, r->error));
    size_t count = 0;
    while (count < TF_COUNT(rule->choices) && rule->choices[count] != NULL)
        count++;
    if (count > 0 && tf_name_index(string, rule->choices, count) == count) {
        tf_error_set(r->error, TIFFIN_UNSUPPORTED, "%s '%s' is not supported", rule->key, string);
        tf_suggest(r->error, string, rule->choices, count);
        return TIFFIN_UNSUPPORTED;
    }
    return string[0] == '\0' ? TIFFIN_OK : made(r, json_string(string), out);
}

/* A name that may follow or precede the colon of "view:feature". */
static tiffin_status check_name(reader *r, const char *name)
{
    bool plain = name[0] != '\0' && strlen(name) <= NAME_SIZE_MAX;
    for (const char *c = name; plain && *c != '\0'; c++)
        plain = (unsigned char)*c >= 0x20 && *c != 0x7F && *c != ':';
    return plain ? TIFFIN_OK
                 : tf_invalid(r->error,
                              "the name '%.80s' must be 1 to %d bytes, with no ':' or "
                              "control character",
                              name, NAME_SIZE_MAX);
}

static tiffin_status name(reader *r, json_t *written, const property *rule, json_t **out)
{
    TF_TRY(text(r, written, rule, out));
    return check_name(r, *out ? json_string_value(*out) : "");
}

static tiffin_status flag(reader *r, json_t *written, const property *rule, json_t **out)
{
    bool truth = false;
    TF_TRY(tf_json_read_bool(written, rule->key, &truth, r->error));
    return made(r, json_boolean(truth), out);
}

/* YAML reads a bare null, true or false as such, also where text was meant. */
static tiffin_status scalar_as_text(reader *r, json_t *scalar, const char *key, json_t **out)
{
    if (json_is_array(scalar) || json_is_object(scalar))
        return tf_invalid(r->error, "'%s' must hold only text", key);
    char digits[TF_NUMBER_TEXT_SIZE];
    if (json_is_real(scalar)) /* jansson would make 0.10000000000000001 of 0.1. */
        return made(r, json_stringn(digits, tf_format_double(json_real_value(scalar), digits)),
                    out);
    tf_arena arena = {0};
    *out = json_is_string(scalar) ? json_incref(scalar) : json_string(tf_json_text(scalar, &arena));
    tf_arena_free(&arena);
    return made(r, *out, out);
}

static tiffin_status scalar(reader *r, json_t *written, const property *rule, json_t **out)
{
    return scalar_as_text(r, json_object_get(written, rule->key), rule->key, out);
}

static tiffin_status true_flag(reader *r, json_t *written, const property *rule, json_t **out)
{
    TF_TRY(flag(r, written, rule, out));
    *out = json_is_true(*out) ? *out : NULL;
    return TIFFIN_OK;
}

/* One text stands for a list of one. */
static tiffin_status texts(reader *r, json_t *written, const property *rule, json_t **out)
{
    json_t *given = json_object_get(written, rule->key);
    size_t count = json_is_array(given) ? json_array_size(given) : 1;
    if (count > 0)
        TF_TRY(made(r, json_array(), out));
    for (size_t i = 0; i < count; i++) {
        json_t *item;
        TF_TRY(scalar_as_text(r, json_is_array(given) ? json_array_get(given, i) : given, rule->key,
                              &item));
        TF_TRY(tf_json_append(*out, item, r->error));
    }
    return TIFFIN_OK;
}

static tiffin_status mapping(reader *r, json_t *written, const property *rule, json_t **out)
{
    json_t *given = json_object_get(written, rule->key), *value;
    if (!json_is_object(given))
        return tf_invalid(r->error, "'%s' must map text to text", rule->key);
    if (json_object_size(given) > 0)
        TF_TRY(made(r, json_object(), out));
    const char *key;
    json_object_foreach (given, key, value) {
        TF_TRY(scalar_as_text(r, value, rule->key, &value));
        TF_TRY(tf_json_set(*out, key, value, r->error));
    }
    return TIFFIN_OK;
}

static tiffin_status tags(reader *r, json_t *written, const property *rule, json_t **out)
{
    return (json_is_object(json_object_get(written, rule->key)) ? mapping : texts)(r, written, rule,
                                                                                   out);
}

static tiffin_status anything(reader *r, json_t *written, const property *rule, json_t **out)
{
    return made(r, json_deep_copy(json_object_get(written, rule->key)), out);
}

/* What apply works out, and so takes no notice of when a described object is applied again. */
static tiffin_status derived(reader *r, json_t *written, const property *rule, json_t **out)
{
    (void)r, (void)written, (void)rule, (void)out;
    return TIFFIN_OK;
}

static tiffin_status dtype(reader *r, json_t *written, const property *rule, json_t **out)
{
    const char *given = "";
    TF_TRY(tf_json_read_text(written, rule->key, &given, r->error));
    tf_arena arena = {0};
    const tf_type *type;
    tiffin_status status = tf_type_parse(given, &arena, &type, r->error);
    if (status == TIFFIN_OK)
        status = made(r, json_string(tf_type_name(type, &arena)), out);
    tf_arena_free(&arena);
    return status;
}

static tiffin_status duration(reader *r, json_t *written, const property *rule, json_t **out)
{
    int64_t nanos = 0;
    TF_TRY(tf_json_read_duration(written, rule->key, &nanos, r->error));
    if (nanos == 0)
        return TIFFIN_OK;
    return made(r,
                nanos % TF_SECOND == 0 ? json_integer(nanos / TF_SECOND)
                                       : json_real((double)nanos / (double)TF_SECOND),
                out);
}

static tiffin_status fraction(reader *r, json_t *written, const property *rule, json_t **out)
{
    double number = 1;
    TF_TRY(tf_json_read_number(written, rule->key, 0, 1, &number, r->error));
    return made(r, json_real(number), out);
}

static tiffin_status local_path(reader *r, json_t *written, const property *rule, json_t **out)
{
    const char *path = "";
    TF_TRY(tf_json_read_text(written, rule->key, &path, r->error));
    path += tf_starts_with(path, "file://") ? strlen("file://") : 0;
    const char *scheme_end = strstr(path, "://");
    if (scheme_end != NULL)
        return tf_fail(r->error, TIFFIN_UNSUPPORTED,
                       "a path at %.*s:// is not supported; copy or "
                       "mount the files, and give a local path",
                       (int)(scheme_end - path), path);
    return path[0] == '\0' ? TIFFIN_OK : made(r, json_string(path), out);
}

/* Reads a mapping by its rules, which end with an empty one. The caller releases `*out`. */
static tiffin_status read_mapping(reader *r, json_t *written, const property *rules, json_t **out)
{
    const char *known[PROPERTIES_MAX] = {0};
    for (size_t i = 0; rules[i].key != NULL; i++)
        known[i] = rules[i].key;
    TF_TRY(tf_json_check_keys(written, known, r->error));
    TF_TRY(made(r, json_object(), out));
    for (const property *rule = rules; rule->key != NULL; rule++) {
        json_auto_t *value = NULL;
        if (tf_json_get(written, rule->key) != NULL)
            TF_TRY(rule->read(r, written, rule, &value));
        if (value != NULL)
            TF_TRY(tf_json_set(*out, rule->key, json_incref(value), r->error));
        else if (rule->required)
            return tf_invalid(r->error, "'%s' is missing or empty; add it", rule->key);
    }
    return TIFFIN_OK;
}

static tiffin_status set_default(reader *r, json_t *object, const char *key, json_t *value)
{
    if (json_object_get(object, key) == NULL)
        return tf_json_set(object, key, value, r->error);
    json_decref(value);
    return TIFFIN_OK;
}

#define DESCRIBED                                                                                  \
    {"description", text}, {"owner", text}, {"tags", tags},                                        \
    {                                                                                              \
        "attrs", mapping                                                                           \
    }

/* ---- Parts of definitions ---- */

/* Columns are matched in any letter case, so two fields must differ by more than that. */
static tiffin_status claim_field_name(reader *r, json_t *taken, const char *field)
{
    char folded[NAME_SIZE_MAX + 1];
    size_t size = strlen(field);
    for (size_t i = 0; i <= size; i++)
        folded[i] = (char)(field[i] >= 'A' && field[i] <= 'Z' ? field[i] | 0x20 : field[i]);
    const char *other = tf_json_string(taken, folded);
    if (other != NULL)
        return tf_invalid(r->error, "the fields '%s' and '%s' have one name; rename or remove one",
                          other, field);
    return tf_json_set(taken, folded, json_string(field), r->error);
}

/* A field may be just its name. A required schema has every type. */
static tiffin_status schema(reader *r, json_t *written, const property *rule, json_t **out)
{
    const property rules[] = {{"name", name, true},
                              {"dtype", dtype, rule->required},
                              {"not_null", true_flag},
                              {"min", scalar},
                              {"max", scalar},
                              {"values", texts},
                              DESCRIBED,
                              {0}};
    json_t *given = json_object_get(written, rule->key), *entry;
    if (!json_is_array(given) || json_array_size(given) > TF_SLOTS_MAX)
        return tf_invalid(r->error,
                          "'schema' must be a list of up to %d fields, such as "
                          "{name: rating, dtype: Float32}",
                          TF_SLOTS_MAX);
    if (json_array_size(given) > 0)
        TF_TRY(made(r, json_array(), out));
    json_auto_t *taken = json_object();
    size_t i;
    json_array_foreach (given, i, entry) {
        json_auto_t *full =
            json_is_string(entry) ? json_pack("{s:O}", "name", entry) : json_incref(entry);
        json_auto_t *field = NULL;
        const char *label = tf_json_string(full, "name");
        if (read_mapping(r, full, rules, &field) != TIFFIN_OK)
            return label ? tf_fail_at(r->error, "field '%s'", label)
                         : tf_fail_at(r->error, "field %zu", i + 1);
        TF_TRY(claim_field_name(r, taken, label));
        TF_TRY(tf_json_append(*out, json_incref(field), r->error));
    }
    return TIFFIN_OK;
}

static tiffin_status add_object(reader *r, tf_object_kind kind, json_t *written,
                                const char **name_out);

static tiffin_status source(reader *r, json_t *written, const property *rule, json_t **out)
{
    json_t *given = json_object_get(written, rule->key);
    if (!json_is_object(given))
        return text(r, written, rule, out);
    const char *added;
    TF_TRY(add_object(r, TF_SOURCES, given, &added));
    return made(r, json_string(added), out);
}

static tiffin_status read_projection(reader *r, json_t *written, json_t **out)
{
    static const property view_rules[] = {
        {"view", name, true}, {"features", texts}, {"alias", name}, {"join_key_map", mapping}, {0}};
    static const property request_rules[] = {{"request_source", source, true}, {0}};
    if (!json_is_string(written)) {
        if (json_is_array(json_object_get(written, "features")) &&
            json_array_size(json_object_get(written, "features")) == 0)
            return tf_invalid(r->error, "'features' is empty; list some, or leave it out for all");
        return read_mapping(
            r, written, tf_json_get(written, "request_source") ? request_rules : view_rules, out);
    }
    const char *reference = json_string_value(written), *colon = strchr(reference, ':');
    if (colon == NULL)
        return made(r, json_pack("{s:s}", "view", reference), out);
    return made(r,
                json_pack("{s:s%,s:[s]}", "view", reference, (size_t)(colon - reference),
                          "features", colon + 1),
                out);
}

static tiffin_status projections(reader *r, json_t *written, const property *rule, json_t **out)
{
    json_t *given = json_object_get(written, rule->key), *entry;
    if (!json_is_array(given))
        return tf_invalid(r->error, "'%s' must be a list, such as [\"view:feature\"]", rule->key);
    if (json_array_size(given) > 0)
        TF_TRY(made(r, json_array(), out));
    size_t i;
    json_array_foreach (given, i, entry) {
        json_auto_t *projection = NULL;
        if (read_projection(r, entry, &projection) != TIFFIN_OK)
            return tf_fail_at(r->error, "entry %zu of '%s'", i + 1, rule->key);
        TF_TRY(tf_json_append(*out, json_incref(projection), r->error));
    }
    return TIFFIN_OK;
}

static tiffin_status logging(reader *r, json_t *written, const property *rule, json_t **out)
{
    static const property rules[] = {{"path", local_path, true}, {"sample_rate", fraction}, {0}};
    if (read_mapping(r, json_object_get(written, rule->key), rules, out) != TIFFIN_OK)
        return tf_fail_at(r->error, "logging");
    return set_default(r, *out, "sample_rate", json_real(1));
}

/* ---- Objects ---- */

static tiffin_status read_entity(reader *r, json_t *written, json_t **out)
{
    static const property rules[] = {
        {"name", name, true}, {"join_keys", texts}, {"value_type", dtype}, DESCRIBED, {0}};
    TF_TRY(read_mapping(r, written, rules, out));
    TF_TRY(set_default(r, *out, "join_keys", json_pack("[O]", json_object_get(*out, "name"))));
    size_t i;
    json_t *key;
    json_array_foreach (json_object_get(*out, "join_keys"), i, key)
        TF_TRY(check_name(r, json_string_value(key)));
    return TIFFIN_OK;
}

static tiffin_status read_source(reader *r, json_t *written, json_t **out)
{
    static const property file_rules[] = {
        {"name", text},
        {"type", text, .choices = {"file", "push", "request"}},
        {"path", local_path, true},
        {"file_format", text, .choices = {"parquet", "csv", "jsonl"}},
        {"timestamp_field", text},
        {"created_timestamp_column", text},
        {"static", true_flag},
        {"field_mapping", mapping},
        {"columns", mapping},
        {"null_values", texts},
        {"date_order", text, .choices = {"day_first", "month_first"}},
        {"decimal_mark", text, .choices = {".", ","}},
        DESCRIBED,
        {0}};
    static const property push_rules[] = {
        {"name", text, true}, {"type", text}, {"batch_source", source, true}, DESCRIBED, {0}};
    static const property request_rules[] = {
        {"name", text, true}, {"type", text}, {"schema", schema, true}, DESCRIBED, {0}};
    const char *type = tf_json_string(written, "type");
    if (tf_same(type, "push") || tf_same(type, "request"))
        return read_mapping(r, written, tf_same(type, "push") ? push_rules : request_rules, out);

    /* An unknown type explains unknown keys, so it is reported first. */
    json_auto_t *checked = NULL;
    if (type != NULL)
        TF_TRY(text(r, written, &file_rules[1], &checked));
    TF_TRY(read_mapping(r, written, file_rules, out));
    if (json_object_get(*out, "static") != NULL && json_object_get(*out, "timestamp_field") != NULL)
        return tf_invalid(r->error,
                          "a static source has no timestamp_field; remove one of the two");
    TF_TRY(set_default(r, *out, "name", json_incref(json_object_get(*out, "path"))));
    return set_default(r, *out, "type", json_string("file"));
}

static tiffin_status read_view(reader *r, json_t *written, json_t **out)
{
    static const property rules[] = {{"name", name, true},
                                     {"entities", texts},
                                     {"primary_key", texts},
                                     {"source", source},
                                     {"sql", text},
                                     {"inputs", texts},
                                     {"schema", schema},
                                     {"ttl", duration},
                                     {"online", flag},
                                     {"offline", flag},
                                     {"version", text, .choices = {"latest"}},
                                     {"enable_validation", flag},
                                     {"label_view", anything},
                                     {"join_keys", derived},
                                     {"timestamp_field", text},
                                     {"created_timestamp_column", text},
                                     {"static", true_flag},
                                     DESCRIBED,
                                     {0}};
    TF_TRY(read_mapping(r, written, rules, out));
    bool timed = json_object_get(*out, "timestamp_field") ||
                 json_object_get(*out, "created_timestamp_column");
    bool described = tf_json_get(written, "join_keys") != NULL;
    if (json_object_get(*out, "source") != NULL &&
        ((timed && !described) || json_object_get(*out, "static") || json_object_get(*out, "sql")))
        return tf_invalid(r->error,
                          "a view with a source takes its time columns from it, and has no sql");
    if (timed && json_object_get(*out, "static") != NULL)
        return tf_invalid(r->error, "a static view has no time columns; remove one or the other");
    if ((json_object_get(*out, "sql") == NULL) != (json_object_get(*out, "inputs") == NULL))
        return tf_invalid(r->error,
                          "a derived view needs both its 'sql' and the 'inputs' that it reads");
    TF_TRY(set_default(r, *out, "entities", json_array()));
    TF_TRY(set_default(r, *out, "schema", json_array()));
    return set_default(r, *out, "online", json_true());
}

static tiffin_status read_on_demand_view(reader *r, json_t *written, json_t **out)
{
    static const property rules[] = {{"name", name, true},
                                     {"sources", projections, true},
                                     {"schema", schema, true},
                                     {"mode", text, .choices = {"sql", "pandas", "python"}},
                                     {"expressions", mapping},
                                     {"function", anything},
                                     {"singleton", flag},
                                     {"entities", texts},
                                     DESCRIBED,
                                     {0}};
    TF_TRY(read_mapping(r, written, rules, out));
    json_t *expressions = json_object_get(*out, "expressions"), *entry;
    TF_TRY(set_default(r, *out, "mode", json_string(expressions ? "sql" : "pandas")));
    bool sql = tf_same(tf_json_string(*out, "mode"), "sql");
    if (sql != (expressions != NULL) || sql == json_is_object(json_object_get(*out, "function")))
        return tf_invalid(r->error, "mode 'sql' takes 'expressions', and the others a 'function'");
    const char *output;
    json_object_foreach (expressions, output, entry)
        if (tf_schema_field(*out, output) == NULL)
            return tf_invalid(r->error, "the expression '%s' is not in the schema; add it", output);
    size_t i;
    json_array_foreach (json_object_get(*out, "schema"), i, entry)
        if (sql && json_object_get(expressions, tf_json_string(entry, "name")) == NULL)
            return tf_invalid(r->error, "'%s' has no expression; add one",
                              tf_json_string(entry, "name"));
    return TIFFIN_OK;
}

static tiffin_status read_service(reader *r, json_t *written, json_t **out)
{
    static const property rules[] = {{"name", text, true},
                                     {"features", projections, true},
                                     {"logging", logging},
                                     DESCRIBED,
                                     {0}};
    TF_TRY(read_mapping(r, written, rules, out));
    size_t i;
    json_t *projection;
    json_array_foreach (json_object_get(*out, "features"), i, projection)
        if (json_object_get(projection, "view") == NULL)
            return tf_invalid(r->error, "a request source belongs to an on-demand view's sources");
    return TIFFIN_OK;
}

static tiffin_status add_object(reader *r, tf_object_kind kind, json_t *written,
                                const char **name_out)
{
    static tiffin_status (*const readers[])(reader *, json_t *, json_t **) = {
        read_entity, read_source, read_view, read_on_demand_view, read_service};
    json_auto_t *object = NULL;
    const char *label = tf_json_string(written, "name");
    /* A name that is a URL may hold a password. */
    if (readers[kind](r, written, &object) != TIFFIN_OK)
        return label && !strstr(label, "://")
                   ? tf_fail_at(r->error, "%s '%s'", tf_kind_nouns[kind], label)
                   : tf_fail_at(r->error, "a %s", tf_kind_nouns[kind]);
    label = tf_json_string(object, "name");
    json_t *all = tf_objects_of(r->objects, kind), *earlier = json_object_get(all, label);
    if (earlier != NULL && !json_equal(earlier, object))
        return tf_invalid(r->error,
                          "%s '%s' is defined twice, in different ways; give each its own "
                          "name",
                          tf_kind_nouns[kind], label);
    *name_out = earlier ? tf_json_string(earlier, "name") : label;
    return earlier ? TIFFIN_OK : tf_json_set(all, label, json_incref(object), r->error);
}

tiffin_status tf_document_read(json_t *document, json_t *objects, tiffin_error *error)
{
    const char *known[TF_KIND_COUNT + 1] = {0};
    memcpy((void *)known, (const void *)tf_kind_keys, sizeof tf_kind_keys);
    TF_TRY(tf_json_check_keys(document, known, error));
    reader r = {objects, error};
    for (tf_object_kind kind = 0; kind < TF_KIND_COUNT; kind++) {
        json_t *section = tf_json_get(document, tf_kind_keys[kind]), *written;
        if (section != NULL && !json_is_array(section))
            return tf_invalid(error, "'%s' must be a list; start each entry with '- name:'",
                              tf_kind_keys[kind]);
        size_t i;
        const char *added;
        json_array_foreach (section, i, written)
            TF_TRY(add_object(&r, kind, written, &added));
    }
    return TIFFIN_OK;
}

tiffin_status tf_service_read(json_t *written, json_t **out, tiffin_error *error)
{
    json_auto_t *objects = tf_objects_new(), *service = NULL;
    if (objects == NULL)
        return tf_no_memory(error);
    TF_TRY(read_service(&(reader){objects, error}, written, &service));
    *out = json_incref(service);
    return TIFFIN_OK;
}

tiffin_status tf_schema_read(json_t *written, json_t **out, tiffin_error *error)
{
    json_auto_t *holder = json_pack("{s:O}", "schema", written), *fields = NULL;
    TF_TRY(schema(&(reader){NULL, error}, holder, &(property){"schema", schema, true}, &fields));
    *out = fields ? json_incref(fields) : json_array();
    return TIFFIN_OK;
}

tiffin_status tf_file_source_read(json_t *written, json_t **out, tiffin_error *error)
{
    json_auto_t *definition = NULL;
    TF_TRY(read_source(&(reader){NULL, error}, written, &definition));
    *out = json_incref(definition);
    return TIFFIN_OK;
}
