#include "model/schema.h"

#include "base/text.h"
#include "model/catalog.h"

static const char *const time_keys[] = {"timestamp_field", "created_timestamp_column"};

tiffin_status tf_view_columns(const json_t *view, tf_arena *arena, tf_field **out, size_t *count,
                              tiffin_error *error)
{
    json_t *schema = json_object_get(view, "schema");
    size_t listed = json_array_size(schema), keys = 0;
    tf_feature *fields;
    TF_TRY(tf_features_parse(schema, arena, &fields, error));
    if ((*out = TF_NEW(arena, tf_field, listed + TF_COUNT(time_keys))) == NULL)
        return tf_no_memory(error);
    while (keys < listed && tf_is_join_key(view, fields[keys].name))
        keys++;
    *count = 0;
    for (size_t i = 0; i <= listed; i++) {
        for (size_t j = 0; i == keys && j < TF_COUNT(time_keys); j++) {
            const char *name = tf_json_string(view, time_keys[j]);
            if (name != NULL && tf_schema_field(view, name) == NULL)
                (*out)[(*count)++] = (tf_field){name, tf_type_of(TIFFIN_TIMESTAMP)};
        }
        if (i == listed)
            break;
        bool is_time =
            !tf_is_feature(view, fields[i].name) && !tf_is_join_key(view, fields[i].name);
        (*out)[(*count)++] =
            (tf_field){fields[i].name, is_time ? tf_type_of(TIFFIN_TIMESTAMP) : fields[i].type};
    }
    return TIFFIN_OK;
}

json_t *tf_view_identity(const json_t *view)
{
    json_auto_t *fields = json_object();
    size_t i;
    json_t *field;
    json_array_foreach (json_object_get(view, "schema"), i, field) {
        const char *name = tf_json_string(field, "name");
        if (json_object_set_new(
                fields, name,
                json_pack("[sb]", tf_json_string(field, "dtype"), tf_is_join_key(view, name))) != 0)
            return NULL;
    }
    return json_pack("[Os?s?s?]", fields, tf_json_string(view, time_keys[0]),
                     tf_json_string(view, time_keys[1]), tf_json_string(view, "sql"));
}

static bool members_carry_over(const tf_type *from, const tf_type *to)
{
    for (size_t i = 0; to->members != NULL && i < from->member_count; i++) {
        size_t j = tf_field_index(to->members, to->member_count, from->members[i].name);
        if (j == to->member_count ||
            !tf_type_carries_over(from->members[i].type, to->members[j].type))
            return false;
    }
    return (from->members == NULL) == (to->members == NULL);
}

bool tf_type_carries_over(const tf_type *from, const tf_type *to)
{
    if (from->kind != to->kind)
        return (tf_kind_is_integer(from->kind) &&
                (to->kind == TIFFIN_INT64 || to->kind == TIFFIN_FLOAT64 ||
                 to->kind == TIFFIN_STRING)) ||
               (from->kind == TIFFIN_FLOAT32 && to->kind == TIFFIN_FLOAT64) ||
               (from->kind == TIFFIN_DATE && to->kind == TIFFIN_TIMESTAMP);
    if (from->element != NULL)
        return tf_type_carries_over(from->element, to->element);
    return from->scale <= to->scale && from->precision - from->scale <= to->precision - to->scale &&
           members_carry_over(from, to);
}

static json_t *namesake(json_t *schema, const json_t *field)
{
    size_t i;
    json_t *other;
    json_array_foreach (schema, i, other)
        if (tf_text_is(tf_text(tf_json_string(other, "name")), tf_json_string(field, "name")))
            return other;
    return NULL;
}

json_t *tf_schema_compare(json_t *current, json_t *next, bool compare_types)
{
    json_auto_t *differences = json_array(), *patched = json_array();
    size_t i;
    json_t *field;
    int failed = 0;
    json_array_foreach (next, i, field) {
        const char *name = tf_json_string(field, "name"), *dtype = tf_json_string(field, "dtype");
        json_t *old = namesake(current, field), *kept = json_copy(old ? old : field);
        failed |= json_array_append_new(patched, kept);
        if (old == NULL) {
            failed |= json_array_append_new(differences, json_sprintf("'%s' is new", name));
        } else if (!failed && compare_types && !tf_same(dtype, tf_json_string(old, "dtype"))) {
            failed |= json_array_append_new(
                differences,
                json_sprintf("'%s' was %s and is %s", name, tf_json_string(old, "dtype"), dtype));
            failed |= json_object_set_new(kept, "dtype", json_string(dtype));
        }
    }
    json_array_foreach (current, i, field)
        if (namesake(next, field) == NULL)
            failed |= json_array_append_new(
                differences, json_sprintf("'%s' is gone", tf_json_string(field, "name")));
    return failed ? NULL
                  : json_pack("{s:b,s:O,s:O}", "compatible", json_array_size(differences) == 0,
                              "differences", differences, "patched", patched);
}
