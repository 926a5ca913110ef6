/* Finding the separator and the header of a CSV file. */
#include "base/text.h"
#include "offline/relation.h"

/* Quoting is never guessed, nor are comments, since a wrong guess would drop or change rows. */
#define FIXED_OPTIONS "header=false, quote='\"', escape='\"', comment='', max_line_size=16000000"

enum { HEADER_SEARCH_ROWS = 50 };

static tiffin_status sniff(tf_engine *engine, const char *path, tf_arena *arena,
                           tf_relation *relation, tiffin_error *error)
{
    tf_buffer sql = {0};
    tiffin_rows found;
    tf_buffer_text(&sql, "SELECT Delimiter, SkipRows::INT, len(Columns) FROM sniff_csv(");
    tf_sql_path(&sql, path);
    tf_buffer_text(&sql, ", all_varchar=true, sample_size=2048, " FIXED_OPTIONS ")");
    if (tf_query_rows(engine, &sql, arena, &found, error) != TIFFIN_OK)
        return tf_fail_with(error,
                            " Save it as UTF-8, with as many fields in each row as in the header");

    tf_buffer options = {0};
    tf_buffer_text(&options,
                   "auto_detect=false, allow_quoted_nulls=false, " FIXED_OPTIONS ", delim=");
    tf_sql_string(&options, found.columns[0].values[0].text.data);
    tf_buffer_printf(&options, ", skip=%d, columns={", (int)found.columns[1].values[0].integer);
    size_t count = (size_t)found.columns[2].values[0].integer;
    for (size_t i = 0; i < count; i++)
        tf_buffer_printf(&options, "c%zu: 'VARCHAR'%s", i, i + 1 < count ? ", " : "}");
    relation->options = tf_buffer_to_arena(&options, arena);
    return relation->options ? tf_relation_set_columns(relation, count, arena, error)
                             : tf_no_memory(error);
}

static tiffin_text cell(const tiffin_rows *rows, size_t column, size_t row)
{
    const tiffin_value *value = &rows->columns[column].values[row];
    return value->kind == TIFFIN_NULL ? tf_text("") : tf_text_trim(value->text);
}

static size_t filled_cells(const tiffin_rows *rows, size_t row)
{
    size_t count = 0;
    for (size_t i = 0; i < rows->column_count; i++)
        count += cell(rows, i, row).size > 0;
    return count;
}

/* A spreadsheet pads a title and the empty rows under it to the table's width. The header is the
 * first row that is more than half as full as the fullest. */
static size_t find_header(const tiffin_rows *rows)
{
    size_t fullest = 0, header = 0;
    for (size_t row = 0; row < rows->row_count; row++) {
        size_t filled = filled_cells(rows, row);
        fullest = TF_MAX(fullest, filled);
    }
    while (header < rows->row_count && 2 * filled_cells(rows, header) <= fullest)
        header++;
    return header;
}

tiffin_status tf_csv_open(tf_engine *engine, const char *path, tf_arena *arena,
                          tf_relation *relation, tiffin_error *error)
{
    TF_TRY(sniff(engine, path, arena, relation, error));
    tf_buffer sql = {0};
    tiffin_rows top;
    tf_buffer_text(&sql, "FROM read_csv(");
    tf_sql_path(&sql, path);
    tf_buffer_printf(&sql, ", hive_partitioning=false, %s) LIMIT %d", relation->options,
                     HEADER_SEARCH_ROWS);
    TF_TRY(tf_query_rows(engine, &sql, arena, &top, error));
    size_t header = find_header(&top), kept = 0;
    relation->header_rows = header + 1;
    for (size_t i = 0; header < top.row_count && i < top.column_count; i++) {
        /* A column with no name is a data frame's index, or what a trailing separator leaves. */
        tiffin_text name = cell(&top, i, header);
        if (name.size == 0)
            continue;
        relation->names[kept] = tf_arena_copy(arena, name.data, name.size);
        relation->columns[kept] = (tf_relation_column){tf_arena_printf(arena, "c%zu", i),
                                                       tf_type_of(TIFFIN_STRING), TF_TEXT};
        if (relation->names[kept] == NULL || relation->columns[kept].sql == NULL)
            return tf_no_memory(error);
        if (tf_name_index(relation->names[kept], relation->names, kept) < kept)
            return tf_invalid(error, "two columns are named '%s'; rename one",
                              relation->names[kept]);
        kept++;
    }
    relation->column_count = kept;
    return TIFFIN_OK;
}
