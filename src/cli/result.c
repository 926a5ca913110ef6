#include "cli/result.h"

#include "cli/print.h"
#include "cli/progress.h"
#include "cli/table.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { ROWS_SHOWN = 20 };

/* A name with no known extension gets Parquet, which must not pass for another format. */
static bool names_other_format(const char *path)
{
    static const char *const others[] = {".xlsx", ".xls",  ".ods", ".feather", ".arrow",
                                         ".orc",  ".avro", ".pkl", ".h5"};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension != NULL && i < sizeof others / sizeof *others; i++)
        if (strcasecmp(extension, others[i]) == 0)
            return true;
    return false;
}

static tiffin_status write_file(tiffin_training *training, const char *path, bool as_json,
                                tiffin_error *error)
{
    uint64_t count;
    if (names_other_format(path))
        return tf_cli_fail(error, TIFFIN_UNSUPPORTED,
                           "-o cannot write %s files; end the name in .parquet, .csv or .jsonl",
                           strrchr(path, '.'));
    if (tiffin_training_write(training, path, &count, error) != TIFFIN_OK)
        return error->status;
    tf_progress_erase();
    if (as_json) {
        printf("{\"row_count\": %" PRIu64 "}\n", count);
    } else {
        printf("Wrote %" PRIu64 " %s to ", count, count == 1 ? "row" : "rows");
        tf_print_text(stdout, path);
        putchar('\n');
    }
    return TIFFIN_OK;
}

static void print_records(const json_t *columns, const json_t *rows)
{
    size_t i, j;
    json_t *row, *value;
    putchar('[');
    json_array_foreach (rows, i, row) {
        fputs(i > 0 ? ",\n {" : "{", stdout);
        json_array_foreach (row, j, value) {
            fputs(j > 0 ? ", " : "", stdout);
            tf_print_json(stdout, json_array_get(columns, j));
            fputs(": ", stdout);
            tf_print_json(stdout, value);
        }
        putchar('}');
    }
    puts("]");
}

static void add_row(tf_table *table, const json_t *row)
{
    size_t i;
    json_t *value;
    json_array_foreach (row, i, value) {
        tf_print_cell(table->rows, value);
        putc(i + 1 < json_array_size(row) ? '\t' : '\n', table->rows);
    }
}

static void print_table(const json_t *columns, const json_t *rows, json_int_t total)
{
    tf_table table;
    tf_table_begin(&table, NULL);
    add_row(&table, columns);
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row)
        add_row(&table, row);
    tf_table_print(&table);
    if ((size_t)total > json_array_size(rows))
        printf("\nThe first %zu of %lld rows. -o FILE writes them all.\n", json_array_size(rows),
               total);
}

static tiffin_status show(tiffin_training *training, bool as_json, tiffin_error *error)
{
    char *reply;
    if (tiffin_training_json(training, as_json ? SIZE_MAX : ROWS_SHOWN, &reply, error) != TIFFIN_OK)
        return error->status;
    tf_progress_erase();

    json_t *result = tf_json_take(reply);
    const json_t *columns = json_object_get(result, "columns");
    const json_t *rows = json_object_get(result, "rows");
    if (as_json)
        print_records(columns, rows);
    else
        print_table(columns, rows, json_integer_value(json_object_get(result, "row_count")));
    json_decref(result);
    return TIFFIN_OK;
}

tiffin_status tf_result_deliver(const tf_call *call, tiffin_training *training, bool as_json,
                                tiffin_error *error)
{
    const char *output = tf_flag_value(call, "output");
    return output ? write_file(training, output, as_json, error) : show(training, as_json, error);
}
