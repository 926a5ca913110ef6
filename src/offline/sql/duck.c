#include "offline/sql/duck.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/plugin.h"
#include "base/text.h"

struct tf_duck duck;

tiffin_status tf_duck_load(tiffin_error *error)
{
#define X(name) {"duckdb_" #name, (void *)&duck.name},
    static const tf_symbol symbols[] = {TF_DUCK_FUNCTIONS(X)};
#undef X
    static tf_library library = {
        .file = "libtiffin_duckdb.so",
        .title = "DuckDB, which reads files",
        .symbols = symbols,
        .symbol_count = TF_COUNT(symbols),
    };
    return tf_library_load(&library, error);
}

void tf_duck_set_error(tiffin_error *error, const char *message)
{
    static const char *const tails[] = {
        "\n\nLINE ",   "Possible fixes",      "Possible Solution",        "The search space",
        "\n  file = ", "Candidate functions", "Try setting 'auto_detect'"};
    message = message ? message : "DuckDB failed";
    size_t size = strlen(message);
    for (size_t i = 0; i < TF_COUNT(tails); i++) {
        const char *tail = strstr(message, tails[i]);
        size = tail ? TF_MIN(size, (size_t)(tail - message)) : size;
    }
    tiffin_text kept = tf_text_trim((tiffin_text){message, size}), rest = {"", 0};
    /* A long line of CSV would crowd out the reason, which comes after it. */
    const char *line = memmem(kept.data, kept.size, "Original Line:", strlen("Original Line:"));
    const char *reason = line ? memrchr(line, '\n', (size_t)(kept.data + kept.size - line)) : NULL;
    if (reason != NULL && reason - line > 100) {
        rest = (tiffin_text){reason, (size_t)(kept.data + kept.size - reason)};
        kept.size = (size_t)(line - kept.data) + 100;
    }
    tf_error_set(error,
                 tf_starts_with(message, "Out of Memory") ? TIFFIN_NOMEM
                 : tf_starts_with(message, "IO Error")    ? TIFFIN_IO
                                                          : TIFFIN_INVALID,
                 "%.*s%.*s", (int)TF_MIN(kept.size, 600), kept.data, (int)rest.size, rest.data);
    for (char *c = error->message; (c = strchr(c, '\n')) != NULL;)
        *c = ' ';
    const char *place = strstr(message, "CSV Error on Line: ");
    if (place != NULL && strstr(message, "Invalid unicode") != NULL)
        tf_error_set(error, TIFFIN_INVALID, "line %ld is not UTF-8; save the file in that encoding",
                     strtol(place + strlen("CSV Error on Line: "), NULL, 10));
    else if (strstr(message, "CSV Error") != NULL || strstr(message, "CSV Parser") != NULL)
        tf_fail_with(error, "; save it as UTF-8, with as many fields in each "
                            "row as in the header, and \"\" for a quote within quotes");
}

/* ---- Vectors ---- */

enum { TYPE_TIMESTAMP_TZ_NS = 42 }; /* New in DuckDB 2.0. */

static const tf_column columns_by_type[] = {
    [DUCKDB_TYPE_BOOLEAN] = {NULL, TF_LAID_SIGNED, TIFFIN_BOOL, 1},
    [DUCKDB_TYPE_TINYINT] = {NULL, TF_LAID_SIGNED, TIFFIN_INT32, 1},
    [DUCKDB_TYPE_SMALLINT] = {NULL, TF_LAID_SIGNED, TIFFIN_INT32, 2},
    [DUCKDB_TYPE_INTEGER] = {NULL, TF_LAID_SIGNED, TIFFIN_INT32, 4},
    [DUCKDB_TYPE_BIGINT] = {NULL, TF_LAID_SIGNED, TIFFIN_INT64, 8},
    [DUCKDB_TYPE_HUGEINT] = {NULL, TF_LAID_SIGNED, TIFFIN_DECIMAL, 16, .precision = 38},
    [DUCKDB_TYPE_UTINYINT] = {NULL, TF_LAID_UNSIGNED, TIFFIN_INT32, 1},
    [DUCKDB_TYPE_USMALLINT] = {NULL, TF_LAID_UNSIGNED, TIFFIN_INT32, 2},
    [DUCKDB_TYPE_UINTEGER] = {NULL, TF_LAID_UNSIGNED, TIFFIN_INT64, 4},
    [DUCKDB_TYPE_UBIGINT] = {NULL, TF_LAID_UNSIGNED, TIFFIN_INT64, 8},
    [DUCKDB_TYPE_FLOAT] = {NULL, TF_LAID_FLOAT, TIFFIN_FLOAT32, 4},
    [DUCKDB_TYPE_DOUBLE] = {NULL, TF_LAID_FLOAT, TIFFIN_FLOAT64, 8},
    [DUCKDB_TYPE_DECIMAL] = {NULL, TF_LAID_SIGNED, TIFFIN_DECIMAL},
    [DUCKDB_TYPE_DATE] = {NULL, TF_LAID_SIGNED, TIFFIN_DATE, 4},
    [DUCKDB_TYPE_TIMESTAMP_S] = {NULL, TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, TF_SECOND},
    [DUCKDB_TYPE_TIMESTAMP_MS] = {NULL, TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1000000},
    [DUCKDB_TYPE_TIMESTAMP] = {NULL, TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1000},
    [DUCKDB_TYPE_TIMESTAMP_TZ] = {NULL, TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1000},
    [DUCKDB_TYPE_TIMESTAMP_NS] = {NULL, TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1},
    [TYPE_TIMESTAMP_TZ_NS] = {NULL, TF_LAID_SIGNED, TIFFIN_TIMESTAMP, 8, 1},
    [DUCKDB_TYPE_VARCHAR] = {NULL, TF_LAID_POINTERS, TIFFIN_STRING},
    [DUCKDB_TYPE_BLOB] = {NULL, TF_LAID_POINTERS, TIFFIN_BYTES},
    [DUCKDB_TYPE_LIST] = {NULL, TF_LAID_SPANS, TIFFIN_LIST},
    [DUCKDB_TYPE_ARRAY] = {NULL, TF_LAID_FIXED, TIFFIN_LIST},
    [DUCKDB_TYPE_MAP] = {NULL, TF_LAID_SPANS, TIFFIN_MAP},
    [DUCKDB_TYPE_STRUCT] = {NULL, TF_LAID_MEMBERS, TIFFIN_MAP},
};

static tiffin_status take_child(duckdb_logical_type type, duckdb_vector vector, tf_laying laying,
                                size_t index, tf_arena *arena, tf_column *out, tiffin_error *error)
{
    duckdb_logical_type child_type = laying == TF_LAID_MEMBERS
                                         ? duck.struct_type_child_type(type, index)
                                     : laying == TF_LAID_FIXED ? duck.array_type_child_type(type)
                                                               : duck.list_type_child_type(type);
    duckdb_vector child = vector == NULL              ? NULL
                          : laying == TF_LAID_MEMBERS ? duck.struct_vector_get_child(vector, index)
                          : laying == TF_LAID_FIXED   ? duck.array_vector_get_child(vector)
                                                      : duck.list_vector_get_child(vector);
    tiffin_status status = tf_duck_column(child_type, child, arena, out, error);
    duck.destroy_logical_type(&child_type);
    if (status != TIFFIN_OK || laying != TF_LAID_MEMBERS)
        return status;
    char *name = duck.struct_type_child_name(type, index);
    out->name = name ? tf_arena_string(arena, name) : NULL;
    duck.free(name);
    return out->name ? TIFFIN_OK : tf_no_memory(error);
}

tiffin_status tf_duck_column(duckdb_logical_type type, duckdb_vector vector, tf_arena *arena,
                             tf_column *out, tiffin_error *error)
{
    size_t id = duck.get_type_id(type);
    *out = id < TF_COUNT(columns_by_type) ? columns_by_type[id] : (tf_column){0};
    if (out->laying == TF_LAID_NULL)
        return id == DUCKDB_TYPE_SQLNULL ? TIFFIN_OK
                                         : tf_fail(error, TIFFIN_UNSUPPORTED,
                                                   "a column has a type that no feature can "
                                                   "have; cast it to text or a number");
    if (id == DUCKDB_TYPE_DECIMAL) {
        out->width = columns_by_type[duck.decimal_internal_type(type)].width;
        out->precision = duck.decimal_width(type);
        out->scale = duck.decimal_scale(type);
    } else if (id == DUCKDB_TYPE_ARRAY) {
        out->width = duck.array_type_array_size(type);
    } else if (id == DUCKDB_TYPE_VARCHAR && vector == NULL) {
        char *alias = duck.logical_type_get_alias(type);
        out->kind = tf_same(alias, "JSON") ? TIFFIN_JSON : TIFFIN_STRING;
        duck.free(alias);
    }
    if (vector != NULL) {
        bool has_data = out->laying != TF_LAID_MEMBERS && out->laying != TF_LAID_FIXED;
        out->data = has_data ? duck.vector_get_data(vector) : NULL;
        out->validity = (const uint8_t *)duck.vector_get_validity(vector);
    }
    if (!tf_kind_is_nested(out->kind))
        return TIFFIN_OK;
    out->child_count = out->laying == TF_LAID_MEMBERS ? duck.struct_type_child_count(type) : 1;
    tf_column *children = TF_NEW(arena, tf_column, out->child_count);
    if ((out->children = children) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < out->child_count; i++)
        TF_TRY(take_child(type, vector, out->laying, i, arena, &children[i], error));
    return TIFFIN_OK;
}

tiffin_status tf_duck_columns(duckdb_data_chunk chunk, tf_arena *arena, tf_column **out,
                              tiffin_error *error)
{
    size_t count = duck.data_chunk_get_column_count(chunk);
    if ((*out = TF_UNSET(arena, tf_column, count)) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        duckdb_vector vector = duck.data_chunk_get_vector(chunk, i);
        duckdb_logical_type type = duck.vector_get_column_type(vector);
        tiffin_status status = tf_duck_column(type, vector, arena, &(*out)[i], error);
        duck.destroy_logical_type(&type);
        TF_TRY(status);
    }
    return TIFFIN_OK;
}

static const struct {
    duckdb_type carrier;
    const char *name;
} duck_types[] = {
    [TIFFIN_BOOL] = {DUCKDB_TYPE_BOOLEAN, "BOOLEAN"},
    [TIFFIN_INT32] = {DUCKDB_TYPE_INTEGER, "INTEGER"},
    [TIFFIN_INT64] = {DUCKDB_TYPE_BIGINT, "BIGINT"},
    [TIFFIN_FLOAT32] = {DUCKDB_TYPE_FLOAT, "FLOAT"},
    [TIFFIN_FLOAT64] = {DUCKDB_TYPE_DOUBLE, "DOUBLE"},
    [TIFFIN_TIMESTAMP] = {DUCKDB_TYPE_TIMESTAMP_NS, "TIMESTAMP_NS"},
    [TIFFIN_DATE] = {DUCKDB_TYPE_DATE, "DATE"},
    [TIFFIN_STRING] = {DUCKDB_TYPE_VARCHAR, "VARCHAR"},
    [TIFFIN_BYTES] = {DUCKDB_TYPE_BLOB, "BLOB"},
    [TIFFIN_DECIMAL] = {DUCKDB_TYPE_VARCHAR, "DECIMAL"},
    [TIFFIN_JSON] = {DUCKDB_TYPE_VARCHAR, "JSON"},
    [TIFFIN_LIST] = {DUCKDB_TYPE_VARCHAR, "JSON"},
    [TIFFIN_MAP] = {DUCKDB_TYPE_VARCHAR, "JSON"},
};

duckdb_logical_type tf_duck_carrier(tiffin_kind kind)
{
    return duck.create_logical_type(duck_types[kind].carrier);
}

bool tf_duck_store(duckdb_vector vector, size_t row, const tiffin_value *value)
{
    size_t width = tf_kind_width(value->kind);
    tf_buffer json = {0};
    if (value->kind == TIFFIN_NULL) {
        duck.vector_ensure_validity_writable(vector);
        duck.vector_get_validity(vector)[row / 64] &= ~(UINT64_C(1) << (row % 64));
    } else if (width != 0) {
        tf_fixed_store(value, (char *)duck.vector_get_data(vector) + row * width);
    } else if (!tf_kind_is_nested(value->kind)) {
        duck.vector_assign_string_element_len(vector, row, value->text.data, value->text.size);
    } else {
        tf_value_write_json(&json, value, TF_JSON_READABLE);
        duck.vector_assign_string_element_len(vector, row, json.data, json.size);
    }
    bool stored = !json.failed;
    tf_buffer_free(&json);
    return stored;
}

/* ---- SQL ---- */

static void add_quoted(tf_buffer *sql, const char *text, char quote, const char *wildcards)
{
    tf_buffer_char(sql, quote);
    for (; *text != '\0'; text++) {
        if (*text == quote)
            tf_buffer_char(sql, quote);
        if (strchr(wildcards, *text) != NULL)
            tf_buffer_printf(sql, "[%c]", *text);
        else
            tf_buffer_char(sql, *text);
    }
    tf_buffer_char(sql, quote);
}

void tf_sql_name(tf_buffer *sql, const char *name)
{
    add_quoted(sql, name, '"', "");
}

void tf_sql_string(tf_buffer *sql, const char *text)
{
    add_quoted(sql, text, '\'', "");
}

void tf_sql_path(tf_buffer *sql, const char *path)
{
    add_quoted(sql, path, '\'', "*?[");
}

void tf_sql_type(tf_buffer *sql, const tf_type *type, bool zoned)
{
    if (type->element != NULL) {
        tf_sql_type(sql, type->element, zoned);
        tf_buffer_text(sql, "[]");
    } else if (type->members != NULL) {
        for (size_t i = 0; i < type->member_count; i++) {
            tf_buffer_text(sql, i == 0 ? "STRUCT(" : ", ");
            tf_sql_name(sql, type->members[i].name);
            tf_buffer_char(sql, ' ');
            tf_sql_type(sql, type->members[i].type, zoned);
        }
        tf_buffer_char(sql, ')');
    } else if (type->kind == TIFFIN_TIMESTAMP && zoned) {
        tf_buffer_text(sql, "TIMESTAMPTZ_NS");
    } else {
        tf_buffer_text(sql, duck_types[type->kind].name);
        if (type->kind == TIFFIN_DECIMAL)
            tf_buffer_printf(sql, "(%d,%d)", type->precision, type->scale);
    }
}

void tf_sql_from_carrier(tf_buffer *sql, const tf_type *type)
{
    tf_buffer_text(sql, tf_kind_is_nested(type->kind) ? "::JSON::" : "::");
    tf_sql_type(sql, type, false);
}
