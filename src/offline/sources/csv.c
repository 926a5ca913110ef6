/* Finding the separator and the header of a CSV file.
 *
 * DuckDB's own guess skips the top of a file, or takes another separator, to make a ragged row fit.
 * Here the header settles the shape, so that such a row is refused by its line. */
#include "base/text.h"
#include "offline/proofread.h"
#include "offline/sources/relation.h"
#include "offline/sources/survey.h"

enum { TOP_ROWS = 50 };

typedef struct {
    size_t cells, filled;
    bool has_number;
} line_shape;

typedef struct {
    char separator;
    size_t header; /* How many rows lie above it. */
    size_t width;
    size_t fitting; /* Rows of the top that have that width. */
} dialect;

static tiffin_status read_top(tf_engine *engine, const char *path, const char *options,
                              tf_arena *arena, tiffin_rows *out, tiffin_error *error)
{
    tf_buffer sql = {0};
    tf_buffer_text(&sql, "FROM read_csv(");
    tf_sql_path(&sql, path);
    tf_buffer_printf(&sql, ", hive_partitioning=false, parallel=false, %s) LIMIT %d", options,
                     TOP_ROWS);
    return tf_query_rows(engine, &sql, arena, out, error);
}

static tiffin_text cell(const tiffin_rows *rows, size_t column, size_t row)
{
    const tiffin_value *value = &rows->columns[column].values[row];
    return value->kind == TIFFIN_NULL ? tf_text("") : value->text;
}

/* ---- The dialect ---- */

static void count_cell(line_shape *shape, tiffin_text text)
{
    tf_survey survey = {0};
    tf_survey_see(&survey, text);
    text = tf_text_trim(text);
    shape->cells++;
    shape->filled += text.size > 0 && !tf_text_is(text, "\"\"");
    shape->has_number |= tf_survey_kind(&survey, true) != TIFFIN_STRING;
}

/* Measures each row, which quotes can carry over several lines. Returns how many there are. */
static size_t measure(const tiffin_rows *lines, char separator, line_shape out[TOP_ROWS])
{
    size_t count = 0;
    bool quoted = false, began_quoted = false;
    for (size_t i = 0; i < lines->row_count; i++) {
        tiffin_text line = cell(lines, 0, i);
        const char *start = line.data, *end = line.data + line.size;
        for (const char *at = start; at <= end; at++) {
            if (!quoted && (at == end || *at == separator)) {
                count_cell(&out[count], (tiffin_text){start, (size_t)(at - start)});
                start = at + 1;
                began_quoted = false;
            } else if (at < end && *at == '"') {
                /* Elsewhere than at the start of a field, it is an inch or a second. */
                began_quoted |= tf_text_trim((tiffin_text){start, (size_t)(at - start)}).size == 0;
                quoted = began_quoted && !quoted;
            }
        }
        count += !quoted;
    }
    return count;
}

/* Whether the row is a title of several fields: a fuller row of words follows, and then data. */
static bool is_title(const line_shape *row, const line_shape *end)
{
    const line_shape *next = row + 1;
    while (next < end && next->filled == 0)
        next++;
    if (end - next < 2 || next->filled <= row->filled || next->filled < next->cells)
        return false;
    bool stands_apart = next->cells > row->cells || next > row + 1 || row->has_number;
    return stands_apart && !next->has_number && next[1].cells == next->cells && next[1].has_number;
}

/* A title and the empty rows under it may be padded to the table's width. So the header is the
 * first row that is more than half as full as the fullest, unless that row is plainly data. */
static size_t find_header(const line_shape *rows, size_t count)
{
    size_t fullest = 0, first = 0, header = 0;
    for (size_t i = 0; i < count; i++)
        fullest = TF_MAX(fullest, rows[i].filled);
    while (first < count && rows[first].filled == 0)
        first++;
    while (header < count &&
           (2 * rows[header].filled <= fullest || is_title(&rows[header], rows + count)))
        header++;
    return header < count && rows[header].has_number ? first : header;
}

/* The separator that the most rows fit. The width is 0 for a file with nothing in it. */
static dialect find_dialect(const tiffin_rows *lines)
{
    dialect best = {0};
    for (const char *separator = "\t;,|"; *separator != '\0'; separator++) {
        line_shape rows[TOP_ROWS] = {0};
        size_t count = measure(lines, *separator, rows), header = find_header(rows, count);
        dialect tried = {*separator, header, header < count ? rows[header].cells : 0};
        for (size_t i = header; i < count && tried.width > 1; i++)
            tried.fitting += rows[i].cells == tried.width;
        if (tried.fitting > best.fitting || (best.fitting == 0 && *separator == ','))
            best = tried;
    }
    return best;
}

/* Quoting is never guessed, nor are comments, since a wrong guess would drop or change rows. */
#define FIXED_OPTIONS "auto_detect=false, header=false, comment='', max_line_size=16000000"

static const char *options_of(dialect found, tf_arena *arena)
{
    tf_buffer options = {0};
    tf_buffer_printf(&options,
                     FIXED_OPTIONS ", quote='\"', escape='\"', allow_quoted_nulls=false, "
                                   "delim='%c', skip=%zu, columns={",
                     found.separator, found.header);
    for (size_t i = 0; i < found.width; i++)
        tf_buffer_printf(&options, "c%zu: 'VARCHAR'%s", i, i + 1 < found.width ? ", " : "}");
    return tf_buffer_to_arena(&options, arena);
}

/* ---- The columns ---- */

/* The decimal mark that the numbers at the top show, if they agree on one. Between commas, "1,2" is
 * more likely a list than a number. Semicolons are how spreadsheets save where 1.234 is over a
 * thousand. */
static char find_decimal_mark(const tiffin_rows *top, char separator)
{
    bool point = false, comma = false;
    for (size_t i = 0; i < top->column_count; i++) {
        tf_survey survey = {0};
        for (size_t row = 1; row < top->row_count; row++)
            tf_survey_see(&survey, cell(top, i, row));
        bool numbers = tf_survey_kind(&survey, true) == TIFFIN_FLOAT64;
        point |= numbers && survey.style.decimal_mark == '.';
        comma |= numbers && survey.style.decimal_mark == ',';
    }
    if (!point && !comma && separator == ';')
        return TF_MARK_IN_DOUBT;
    return (char)(point == comma || (comma && separator == ',') ? 0 : point ? '.' : ',');
}

/* Whether the header is written "a, b, c", so that those spaces are no part of any value. */
static bool is_spaced(const tiffin_rows *top)
{
    for (size_t i = 1; i < top->column_count; i++)
        if (cell(top, i, 0).size == 0 || cell(top, i, 0).data[0] != ' ')
            return false;
    return true;
}

/* Whether the first row is such as ",,km,kg", which would make its columns text: all that it has
 * are words above numbers or times. One such word may be data, if it is in the first column. */
static bool has_units(const tiffin_rows *top)
{
    size_t units = 0;
    for (size_t i = 0; i < top->column_count && top->row_count > 3; i++) {
        tf_survey first = {0}, rest = {0};
        tf_survey_see(&first, cell(top, i, 1));
        if (first.values == 0)
            continue;
        if (tf_survey_kind(&first, true) != TIFFIN_STRING || first.date_like || first.number_like ||
            tf_is_digit(tf_text_trim(cell(top, i, 1)).data[0]))
            return false;
        for (size_t row = 2; row < top->row_count; row++)
            tf_survey_see(&rest, cell(top, i, row));
        if (tf_survey_kind(&rest, true) == TIFFIN_STRING)
            return false;
        units += i > 0;
    }
    return units > 0;
}

/* A column with no name is a data frame's index, or what a trailing separator leaves, unless it is
 * not the first and has values. Empty for those that are left out. */
static const char *name_of(const tiffin_rows *top, size_t column, tf_arena *arena)
{
    tiffin_text name = tf_text_trim(cell(top, column, 0));
    for (size_t row = 1; name.size == 0 && column > 0 && row < top->row_count; row++)
        if (tf_text_trim(cell(top, column, row)).size > 0)
            return tf_arena_printf(arena, "column_%zu", column + 1);
    return tf_arena_copy(arena, name.data, name.size);
}

static tiffin_status take_columns(const tiffin_rows *top, tf_arena *arena, tf_relation *relation,
                                  tiffin_error *error)
{
    TF_TRY(tf_relation_set_columns(relation, top->column_count, arena, error));
    size_t kept = 0;
    bool spaced = is_spaced(top);
    for (size_t i = 0; i < top->column_count; i++) {
        const char *name = relation->names[kept] = name_of(top, i, arena);
        const char *sql = spaced && i > 0 ? tf_arena_printf(arena, "ltrim(nullif(c%zu, ' '))", i)
                                          : tf_arena_printf(arena, "c%zu", i);
        if (name == NULL || sql == NULL)
            return tf_no_memory(error);
        if (tf_name_index(name, relation->names, kept) < kept)
            return tf_invalid(error, "two columns are named '%s'; rename one", name);
        relation->columns[kept] = (tf_relation_column){sql, tf_type_of(TIFFIN_STRING), TF_TEXT};
        kept += name[0] != '\0';
    }
    relation->column_count = kept;
    return TIFFIN_OK;
}

tiffin_status tf_csv_open(tf_engine *engine, tf_file *file, tf_arena *arena, tf_relation *relation,
                          tiffin_error *error)
{
    static const char whole_lines[] = FIXED_OPTIONS ", quote='', escape='', delim=chr(31), "
                                                    "strict_mode=false, columns={line: 'VARCHAR'}";
    TF_TRY(tf_proofread_csv(engine, file, TOP_ROWS, arena, error));
    const char *path = tf_file_on_disk(file);
    tiffin_rows top;
    TF_TRY(read_top(engine, path, whole_lines, arena, &top, error));
    dialect found = find_dialect(&top);
    if (found.width == 0) {
        for (size_t i = 0; i < top.row_count; i++)
            if (memchr(cell(&top, 0, i).data, '"', cell(&top, 0, i).size) != NULL)
                return tf_invalid(error, "line %zu: the header's quote is never closed", i + 1);
        return TIFFIN_OK;
    }
    TF_TRY(tf_relation_check_width(found.width, error));
    if ((relation->options = options_of(found, arena)) == NULL)
        return tf_no_memory(error);
    TF_TRY(read_top(engine, path, relation->options, arena, &top, error));
    if (top.row_count == 0)
        return tf_invalid(error, "its header cannot be found; remove the lines above it");
    if (has_units(&top))
        return tf_invalid(error, "row 1 has only words, such as units, where the other rows have "
                                 "numbers; delete it, or if it is the header, the lines above it, "
                                 "or if it is data, move it down");
    relation->csv_width = found.width;
    relation->decimal_mark = find_decimal_mark(&top, found.separator);
    return take_columns(&top, arena, relation, error);
}
