#include "model/type.h"

#include "base/json.h"
#include "base/number.h"
#include "base/text.h"

static const char *const kind_names[] = {"null",    "Bool",          "Int32", "Int64",  "Float32",
                                         "Float64", "UnixTimestamp", "Date",  "String", "Bytes",
                                         "Decimal", "Json",          "Array", "Map"};

const char *tf_kind_name(tiffin_kind kind)
{
    return (size_t)kind < TF_COUNT(kind_names) ? kind_names[kind] : "unknown kind";
}

const tf_type *tf_type_of(tiffin_kind kind)
{
    static const tf_type types[] = {
        {TIFFIN_NULL},    {TIFFIN_BOOL},      {TIFFIN_INT32}, {TIFFIN_INT64},  {TIFFIN_FLOAT32},
        {TIFFIN_FLOAT64}, {TIFFIN_TIMESTAMP}, {TIFFIN_DATE},  {TIFFIN_STRING}, {TIFFIN_BYTES},
        {TIFFIN_DECIMAL}, {TIFFIN_JSON},      {TIFFIN_LIST},  {TIFFIN_MAP}};
    return &types[kind];
}

bool tf_kind_is_key(tiffin_kind kind)
{
    return (tf_kind_width(kind) != 0 && !tf_kind_is_float(kind)) || kind == TIFFIN_STRING ||
           kind == TIFFIN_BYTES;
}

static tiffin_status parse(tiffin_text text, int depth, tf_arena *arena, const tf_type **out,
                           tiffin_error *error);

static tiffin_status parse_decimal(tiffin_text inner, tf_type *type, tiffin_error *error)
{
    const char *comma = memchr(inner.data, ',', inner.size);
    size_t first = comma ? (size_t)(comma - inner.data) : inner.size;
    int64_t precision, scale = 0;
    if (!tf_parse_integer(tf_text_trim((tiffin_text){inner.data, first}), &precision) ||
        (comma && !tf_parse_integer(tf_text_trim((tiffin_text){comma + 1, inner.size - first - 1}),
                                    &scale)) ||
        precision < 1 || precision > TF_DECIMAL_DIGITS_MAX || scale < 0 || scale > precision)
        return tf_invalid(error,
                          "Decimal(%.*s) must give 1 to %d digits, then how many of them "
                          "follow the point",
                          TF_SHOW(inner), TF_DECIMAL_DIGITS_MAX);
    *type = (tf_type){TIFFIN_DECIMAL, .precision = (int)precision, .scale = (int)scale};
    return TIFFIN_OK;
}

static tiffin_status parse_struct(tiffin_text inner, int depth, tf_arena *arena, tf_type *type,
                                  tiffin_error *error)
{
    json_auto_t *written = tf_json_load(inner, 0, NULL);
    if (json_object_size(written) == 0)
        return tf_invalid(error,
                          "a Struct lists its members, as in Struct({\"name\": \"String\"})");
    tf_field *members = TF_NEW(arena, tf_field, json_object_size(written));
    if (members == NULL)
        return tf_no_memory(error);
    *type = (tf_type){TIFFIN_MAP, .members = members};
    const char *name;
    json_t *dtype;
    json_object_foreach (written, name, dtype) {
        tf_field *member = &members[type->member_count++];
        if ((member->name = tf_arena_string(arena, name)) == NULL)
            return tf_no_memory(error);
        TF_TRY(parse(tf_text(json_is_string(dtype) ? json_string_value(dtype) : ""), depth + 1,
                     arena, &member->type, error));
    }
    return TIFFIN_OK;
}

static tiffin_status parse(tiffin_text text, int depth, tf_arena *arena, const tf_type **out,
                           tiffin_error *error)
{
    if (depth > TF_NESTING_MAX / 2)
        return tf_invalid(error, "types nest at most %d deep", TF_NESTING_MAX / 2);
    text = tf_text_trim(text);
    for (tiffin_kind kind = TIFFIN_BOOL; kind <= TIFFIN_MAP; kind++) {
        if (kind == TIFFIN_LIST || !tf_text_is(text, kind_names[kind]))
            continue;
        static const tf_type widest = {TIFFIN_DECIMAL, TF_DECIMAL_DIGITS_MAX, 9};
        *out = kind == TIFFIN_DECIMAL && depth > 0 ? &widest : tf_type_of(kind);
        return TIFFIN_OK;
    }
    tf_type *type = TF_NEW(arena, tf_type, 1);
    if ((*out = type) == NULL)
        return tf_no_memory(error);
    const char *open = memchr(text.data, '(', text.size);
    if (open != NULL && text.data[text.size - 1] == ')') {
        tiffin_text name = {text.data, (size_t)(open - text.data)};
        tiffin_text inner = {open + 1, text.size - name.size - 2};
        type->kind = TIFFIN_LIST;
        if (tf_text_is(name, "Array"))
            return parse(inner, depth + 1, arena, &type->element, error);
        if (tf_text_is(name, "Decimal"))
            return parse_decimal(inner, type, error);
        if (tf_text_is(name, "Struct"))
            return parse_struct(inner, depth, arena, type, error);
    }
    return tf_invalid(error,
                      "unknown type '%.*s'; use Bool, Int32, Int64, Float32, Float64, String, "
                      "Bytes, UnixTimestamp, Date, Decimal(p,s), Json, Map, Struct({...}) or "
                      "Array(type)",
                      TF_SHOW(text));
}

tiffin_status tf_type_parse(const char *text, tf_arena *arena, const tf_type **out,
                            tiffin_error *error)
{
    return parse(tf_text(text), 0, arena, out, error);
}

static const char *struct_name(const tf_type *type, tf_arena *arena)
{
    tf_buffer name = {0};
    for (size_t i = 0; i < type->member_count; i++) {
        const char *dtype = tf_type_name(type->members[i].type, arena);
        name.failed |= dtype == NULL;
        tf_buffer_text(&name, i == 0 ? "Struct({" : ", ");
        tf_json_write_string(&name, tf_text(type->members[i].name));
        tf_buffer_text(&name, ": ");
        tf_json_write_string(&name, tf_text(dtype ? dtype : ""));
    }
    tf_buffer_text(&name, "})");
    return tf_buffer_to_arena(&name, arena);
}

const char *tf_type_name(const tf_type *type, tf_arena *arena)
{
    if (type->element != NULL) {
        const char *element = tf_type_name(type->element, arena);
        return element ? tf_arena_printf(arena, "Array(%s)", element) : NULL;
    }
    if (type->member_count > 0)
        return struct_name(type, arena);
    if (type->precision > 0)
        return tf_arena_printf(arena, "Decimal(%d,%d)", type->precision, type->scale);
    return kind_names[type->kind];
}

size_t tf_field_index(const tf_field *fields, size_t count, const char *name)
{
    size_t at = 0;
    while (at < count && !tf_same(fields[at].name, name))
        at++;
    return at;
}
