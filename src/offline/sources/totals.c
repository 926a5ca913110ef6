/* Telling a spreadsheet's row of totals from the rows above it.
 *
 * Read as data, it would be an entity, and its label would turn a column of numbers into text. The
 * label alone proves nothing, since a firm may be called Total, so the values must bear it out.
 * With no label, the row must start with an empty cell and hold nothing but sums. Only other
 * such rows, and notes of one cell, may follow it. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/digits.h"
#include "base/number.h"
#include "base/text.h"
#include "offline/sources/internal.h"
#include "offline/sql/stream.h"

typedef struct {
    tf_survey survey;
    size_t numbers;
    double sum, last; /* `last` is 0 unless the latest row has a number. */
    bool ends_empty;
} column_sum;

typedef struct {
    column_sum *columns;
    size_t width;
    int64_t found;  /* 1 + the row of totals, or 0. */
    char shown[32]; /* Its first value. */
} file_sums;

static bool starts_with_label(tiffin_text text)
{
    static const char *const labels[] = {"total",       "totals",  "grand total",    "subtotal",
                                         "sum",         "average", "mean",           "all",
                                         "totale",      "totaal",  "totalt",         "summe",
                                         "gesamtsumme", "gesamt",  "gesamtergebnis", "somme",
                                         "suma",        "Итого",   "合计",           "总计",
                                         "合計"};
    for (size_t i = 0; i < TF_COUNT(labels); i++) {
        size_t size = strlen(labels[i]);
        if (text.size >= size && strncasecmp(text.data, labels[i], size) == 0 &&
            (text.size == size ||
             !(isalnum((unsigned char)text.data[size]) || text.data[size] == '_')))
            return true;
    }
    return false;
}

static void add_value(column_sum *column, tiffin_text text, char decimal_mark)
{
    tf_written_number number;
    double real;
    tf_survey_see(&column->survey, text);
    tf_number_read(text, decimal_mark == ',' ? ',' : '.', &number);
    bool is_number = tf_parse_double(number.plain, &real);
    column->ends_empty = text.size == 0 || tf_text_is_placeholder(text);
    column->numbers += is_number;
    column->sum += column->last = is_number ? real : 0;
}

/* A spreadsheet may have rounded them all. */
static bool ends_with_sum(const column_sum *c)
{
    return c->numbers > 2 && fabs(c->sum - 2 * c->last) < 1e-3 * fabs(c->last);
}

/* Whether the label is the only word among numbers or times, or a number is the sum of those above.
 */
static bool ends_with_totals(const file_sums *sums, const column_sum *labelled)
{
    size_t typed = TF_MAX(labelled->numbers, labelled->survey.date_like);
    if (typed > 0 && typed + 1 == labelled->survey.values)
        return true;
    for (const column_sum *c = sums->columns; c < sums->columns + sums->width; c++)
        if (ends_with_sum(c))
            return true;
    return false;
}

/* Of three numbers at least, since 1, 2 and 3 are too common. */
static bool ends_with_only_sums(const file_sums *sums, const column_sum *first)
{
    for (const column_sum *c = first; c < sums->columns + sums->width; c++)
        if (!c->ends_empty && !ends_with_sum(c))
            return false;
    return first > sums->columns && first->numbers > 3;
}

static tiffin_status add_row(const tf_relation *relation, const tf_column *columns, size_t row,
                             file_sums *sums, tf_arena *scratch, tiffin_error *error)
{
    const column_sum *first = NULL;
    tiffin_text first_text = {0};
    size_t filled = 0;
    for (size_t i = 0; i < sums->width; i++) {
        tiffin_value value;
        TF_TRY(tf_column_get(&columns[i + 1], row, scratch, &value, error));
        tiffin_text text = value.kind == TIFFIN_NULL ? tf_text("") : tf_text_trim(value.text);
        add_value(&sums->columns[i], text, relation->decimal_mark);
        if (!sums->columns[i].ends_empty && filled++ == 0) {
            first = &sums->columns[i];
            first_text = text;
        }
    }
    if (first == NULL)
        return TIFFIN_OK;
    bool has_label = starts_with_label(first_text);
    if (sums->found > 0) {
        sums->found = has_label || filled == 1 || first > sums->columns ? sums->found : 0;
    } else if ((has_label ? ends_with_totals : ends_with_only_sums)(sums, first)) {
        sums->found = ((const int64_t *)columns[0].data)[row] + 1;
        size_t size =
            tf_utf8_prefix(first_text.data, TF_MIN(first_text.size, sizeof sums->shown - 1));
        snprintf(sums->shown, sizeof sums->shown, "%.*s", (int)size, first_text.data);
    }
    return TIFFIN_OK;
}

static tiffin_status add_chunk(const tf_relation *relation, duckdb_data_chunk chunk,
                               file_sums *sums, tf_arena *scratch, tiffin_error *error)
{
    tf_column *columns;
    TF_TRY(tf_duck_columns(chunk, scratch, &columns, error));
    for (size_t row = 0, rows = duck.data_chunk_get_size(chunk); row < rows; row++)
        TF_TRY(add_row(relation, columns, row, sums, scratch, error));
    return TIFFIN_OK;
}

static tiffin_status add_up(tf_engine *engine, const tf_relation *relation, file_sums *sums,
                            tiffin_error *error)
{
    tf_buffer sql = {0};
    tf_query_stream stream = {0};
    tf_buffer_text(&sql, "SELECT tiffin_row");
    for (size_t i = 0; i < relation->csv_width; i++)
        tf_buffer_printf(&sql, ", c%zu", i);
    tf_buffer_text(&sql, " FROM ");
    tf_relation_from(relation, &(tf_portion){relation->files, 1}, &sql);
    tiffin_status status = tf_query_stream_open(engine, tf_buffer_string(&sql), &stream, error);
    while (status == TIFFIN_OK && (status = tf_query_stream_next(&stream, error)) == TIFFIN_OK &&
           stream.chunk != NULL) {
        tf_arena scratch = {0};
        status = add_chunk(relation, stream.chunk, sums, &scratch, error);
        tf_arena_free(&scratch);
    }
    tf_query_stream_close(&stream);
    tf_buffer_free(&sql);
    return status;
}

/* Whether a row of a file's foot starts with a label, or with an empty cell and a number. */
static bool may_have_totals(const char *foot)
{
    for (const char *at = foot, *end; (end = strchr(at, '\n')) != NULL; at = end + 1) {
        bool is_indented = *at == ',';
        at += is_indented;
        if (starts_with_label((tiffin_text){at, (size_t)(end - at)}) ||
            (is_indented && tf_is_digit(at[*at == '-'])))
            return true;
    }
    return false;
}

tiffin_status tf_source_refuse_totals(tf_source *source, const tf_relation *relation,
                                      tiffin_error *error)
{
    tf_file *file = &source->own_files[relation->files[0]];
    if (file->foot == NULL || !may_have_totals(file->foot))
        return TIFFIN_OK;
    file_sums sums = {TF_NEW(source->arena, column_sum, relation->csv_width), relation->csv_width};
    if (sums.columns == NULL)
        return tf_no_memory(error);
    if (add_up(source->engine, relation, &sums, error) != TIFFIN_OK)
        return tf_fail_at(error, "cannot read %s", file->path);
    if (sums.found > 0)
        return tf_invalid(error,
                          "%s, row %" PRId64 ": '%s' starts a row that sums up the others; delete "
                          "it, or if it is data, move it up",
                          file->path, sums.found, sums.shown);
    file->foot = NULL;
    return TIFFIN_OK;
}
