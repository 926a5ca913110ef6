#include "ops/history/input.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"

/* The caller releases `definition`, also on failure. */
static tiffin_status read_options(json_t *options, const char *path, bool task, json_t **definition,
                                  bool *ignore_extra, tiffin_error *error)
{
    static const char *const keys[] = {
        "file_format",  "field_mapping",        "columns",     "null_values",          "date_order",
        "decimal_mark", "ignore_extra_columns", "credentials", "s3_endpoint_override", NULL};
    TF_TRY(tf_json_check_keys(options, keys, error));
    TF_TRY(tf_json_read_bool(options, "ignore_extra_columns", ignore_extra, error));
    TF_TRY(tf_credentials_check(tf_json_get(options, "credentials"), task, error));
    json_auto_t *written = json_copy(options);
    json_object_del(written, "ignore_extra_columns");
    json_object_del(written, "credentials");
    const char *key;
    json_t *value;
    json_object_foreach (written, key, value)
        if (path == NULL && !json_is_null(value))
            return tf_invalid(error, "'%s' is for files; make the rows right before passing them",
                              key);
    TF_TRY(tf_json_set(written, "path", json_string(path ? path : "-"), error));
    return tf_file_source_read(written, definition, error);
}

tiffin_status tf_input_check_options(json_t *options, bool task, tiffin_error *error)
{
    json_auto_t *definition = NULL;
    bool unused;
    return read_options(options, "-", task, &definition, &unused, error);
}

tiffin_status tf_input_open(const tiffin_input *given, tf_arena *arena, tf_input *out,
                            tiffin_error *error)
{
    json_auto_t *options = NULL;
    *out = (tf_input){.given = given};
    if ((given->path != NULL) + (given->stream != NULL) + (given->json != NULL) != 1)
        return tf_invalid(error, "give exactly one of a path, a table and JSON rows");
    if (tf_json_parse(tf_text(given->options ? given->options : "{}"), &options, error) !=
        TIFFIN_OK)
        return tf_invalid(error, "the options are not valid JSON");
    const char *frame = given->stream ? tf_json_string(options, "frame") : NULL;
    if (frame != NULL && ((out->frame = tf_arena_string(arena, frame)) == NULL ||
                          json_object_del(options, "frame") != 0))
        return tf_no_memory(error);
    TF_TRY(read_options(options, given->path, false, &out->definition, &out->ignore_extra_columns,
                        error));
    tf_file_source_parse(out->definition, &out->source);
    out->source.credentials = json_incref(tf_json_get(options, "credentials"));
    if (given->path != NULL)
        return tf_path_absolute(arena, ".", &out->here, error);
    if (given->json != NULL)
        TF_TRY(tf_rows_from_json(given->json, arena, &out->json_rows, error));
    return tf_table_open(given->json ? &out->json_rows : NULL, given->stream, arena, &out->table,
                         error);
}

void tf_input_close(tf_input *input)
{
    tf_cursor_close(input->file_rows);
    tf_table_close(&input->table);
    json_decref(input->definition);
    json_decref(input->source.credentials);
    *input = (tf_input){0};
}

void tf_input_relabel(const tiffin_input *given, tiffin_error *error)
{
    if (given->label == NULL || given->path == NULL || given->path[0] != '/')
        return;
    const tiffin_error plain = *error;
    const char *rest = plain.message;
    error->message[0] = '\0';
    for (const char *at; (at = strstr(rest, given->path)) != NULL; rest = at + strlen(given->path))
        tf_error_append(error, "%.*s%s", (int)(at - rest), rest, given->label);
    tf_error_append(error, "%s", rest);
}

/* ---- Its schema ---- */

static tiffin_status add_field(json_t *schema, const char *name, const tf_type *type,
                               tf_arena *arena, tiffin_error *error)
{
    if (!tf_is_data_column(name))
        return TIFFIN_OK;
    return tf_json_append(
        schema,
        json_pack("{s:s,s:s}", "name", name, "dtype", type ? tf_type_name(type, arena) : NULL),
        error);
}

/* Text that is meant as times or numbers is given as such, so that what is wrong with it gets
 * named, and the view is not stuck with a column of text. Where the event time is plain, what only
 * looks like dates is as likely to be codes. */
static const tf_type *type_meant(tf_inferred inferred, bool has_time)
{
    inferred.date_like &= !has_time;
    if (!(inferred.date_like || inferred.number_like) || inferred.type->kind != TIFFIN_STRING)
        return inferred.type;
    return tf_type_of(inferred.date_like ? TIFFIN_TIMESTAMP : TIFFIN_FLOAT64);
}

static tiffin_status schema_of_files(tf_input *input, tf_reader *reader, json_t *schema,
                                     tiffin_error *error)
{
    tf_arena *arena = &reader->arena;
    tf_files files;
    tf_source *source;
    size_t count;
    TF_TRY(
        tf_files_list(&reader->store->config, &input->source, input->here, arena, &files, error));
    TF_TRY(tf_reader_engine(reader, error));
    tf_file_source definition = input->source;
    definition.types_only = true;
    TF_TRY(tf_source_open(reader->engine, &definition, &files, arena, &source, error));
    const char *const *names = tf_source_names(source, &count);
    size_t *columns = TF_NEW(arena, size_t, count);
    tf_inferred *inferred = TF_NEW(arena, tf_inferred, count);
    if (columns == NULL || inferred == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++)
        columns[i] = i;
    TF_TRY(tf_source_infer(source, columns, count, inferred, error));
    bool has_time = false;
    for (size_t i = 0; i < count; i++)
        has_time |= tf_names_event_time(names[i]) && (inferred[i].type->kind == TIFFIN_TIMESTAMP ||
                                                      inferred[i].type->kind == TIFFIN_DATE);
    for (size_t i = 0; i < count; i++)
        TF_TRY(add_field(schema, names[i], type_meant(inferred[i], has_time), arena, error));
    return TIFFIN_OK;
}

tiffin_status tf_input_schema(tf_input *input, tf_reader *reader, json_t **out, tiffin_error *error)
{
    json_auto_t *schema = json_array();
    if (input->given->json != NULL)
        return tf_invalid(
            error, "no schema can be read from plain rows, or from a frame with a column of mixed "
                   "objects; give a file, or a table whose columns each have one type");
    if (input->given->path != NULL)
        TF_TRY(schema_of_files(input, reader, schema, error));
    for (size_t i = 0; i < input->table.column_count; i++) {
        tf_column column;
        TF_TRY(
            tf_arrow_column(input->table.schema.children[i], NULL, &reader->arena, &column, error));
        TF_TRY(add_field(schema, column.name, tf_column_type(&column, &reader->arena),
                         &reader->arena, error));
    }
    return tf_schema_read(schema, out, error);
}

/* ---- Its rows ---- */

static tiffin_status next_of_input(tf_cursor *base, tf_arena *scratch, tf_chunk *out,
                                   tiffin_error *error)
{
    tf_input *input = (tf_input *)base;
    if (input->file_rows != NULL)
        return input->file_rows->next(input->file_rows, scratch, out, error);
    *out = (tf_chunk){0};
    if (input->next_row == input->table.row_count) {
        TF_TRY(tf_table_next(&input->table, error));
        input->next_row = 0;
    }
    if (input->table.row_count > 0)
        TF_TRY(tf_table_chunk(&input->table, input->shape, input->next_row, scratch, out, error));
    input->chunk_start = input->table.first_row + input->next_row;
    input->next_row += out->rows;
    tf_task_advance(input->task, out->rows);
    return TIFFIN_OK;
}

static tiffin_status start_files(tf_input *input, tf_reader *reader, tiffin_error *error)
{
    const tf_shape *shape = input->shape;
    tf_history *files = &input->files;
    size_t count;
    TF_TRY(tf_history_open(&reader->store->config, NULL, shape, &input->source, input->here,
                           &reader->arena, files, error));
    files->label = input->given->label;
    TF_TRY(tf_reader_prepare(reader, files, error));
    if (files->source == NULL) /* A table with no rows. */
        return tf_history_cursor(files, INT64_MIN, INT64_MAX, &input->file_rows, error);
    const char *const *all = tf_source_names(files->source, &count);
    const char **unused = TF_NEW(&reader->arena, const char *, count);
    if (unused == NULL)
        return tf_no_memory(error);
    /* What only feeds a computed column is not lost. */
    for (size_t i = 0; i < count; i++)
        unused[i] = tf_source_is_operand(files->source, i) ? "" : all[i];
    for (size_t i = 0; i < shape->count; i++)
        unused[files->columns[i]] = "";
    if (!input->ignore_extra_columns)
        TF_TRY(tf_shape_refuse_extra(shape, unused, count, error));
    return tf_history_cursor(files, INT64_MIN, INT64_MAX, &input->file_rows, error);
}

tiffin_status tf_input_start(tf_input *input, tf_reader *reader, const tf_shape *shape,
                             tiffin_error *error)
{
    input->base.next = next_of_input;
    input->shape = shape;
    input->task = reader->task;
    if (input->given->path != NULL)
        return start_files(input, reader, error);
    return input->ignore_extra_columns
               ? TIFFIN_OK
               : tf_shape_refuse_extra(shape, input->table.names, input->table.column_count, error);
}

void tf_input_tell_place(const tf_input *input, const tf_chunk *chunk, size_t row,
                         tiffin_error *error)
{
    if (input->file_rows != NULL)
        tf_error_append(error, "%s, row %" PRId64, tf_history_file_name(&input->files, chunk->file),
                        chunk->row_numbers[row] + 1);
    else
        tf_error_append(error, "row %zu", input->chunk_start + row + 1);
}
