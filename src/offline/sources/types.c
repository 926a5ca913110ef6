/* Working out the types and spellings of a source's columns. */
#include <stdio.h>

#include "base/digits.h"
#include "base/text.h"
#include "offline/sources/internal.h"
#include "offline/sources/widen.h"

enum { TOP_ROWS = 2048 };

/* ---- Integers beside fractions ---- */

static bool is_typed(const tf_relation_column *in)
{
    return in->typing == TF_TYPED || in->typing == TF_TEXT_OF_TYPE;
}

/* The type for a column in those files that give it one, or NULL. */
static const tf_type *given_type(const tf_source *source, size_t column)
{
    const tf_type *type = NULL;
    for (size_t i = 0; i < source->relation_count; i++) {
        const tf_relation_column *in = tf_source_column_in(source, &source->relations[i], column);
        if (in != NULL && is_typed(in))
            type = tf_type_wider(type, in->type, &(tf_survey){0}, source->arena);
    }
    return type;
}

/* The type that a column may come to have, if that may put some integer in a Float64. Else NULL. */
static const tf_type *doubted_type(const tf_source *source, size_t column)
{
    const tf_type *type = given_type(source, column);
    bool integers = false, has_text = false;
    for (size_t i = 0; type != NULL && i < source->relation_count; i++) {
        const tf_relation_column *in = tf_source_column_in(source, &source->relations[i], column);
        if (in == NULL)
            continue;
        has_text |= !is_typed(in);
        integers |= source->relations[i].long_integers || !is_typed(in) ||
                    (source->relation_count > 1 && tf_type_holds(in->type, TIFFIN_INT64));
    }
    if (has_text && (type->kind == TIFFIN_INT64 || type->kind == TIFFIN_FLOAT32))
        return tf_type_of(TIFFIN_FLOAT64);
    return integers && tf_type_holds(type, TIFFIN_FLOAT64) ? type : NULL;
}

static bool would_round(tiffin_value value, const tf_type *type)
{
    if (value.kind == TIFFIN_INT64)
        return type->kind == TIFFIN_FLOAT64 && tf_integer_outgrows_double(value.integer);
    if (value.kind == TIFFIN_DECIMAL) /* As an unsigned integer beyond an Int64 is read. */
        return type->kind == TIFFIN_FLOAT64 && tf_number_outgrows_double(value.text);
    for (size_t i = 0; value.kind == TIFFIN_LIST && type->element && i < value.list.count; i++)
        if (would_round(value.list.items[i], type->element))
            return true;
    for (size_t i = 0; value.kind == TIFFIN_MAP && i < value.list.count; i += 2)
        for (size_t j = 0; j < type->member_count; j++)
            if (tf_text_equal(value.list.items[i].text, tf_text(type->members[j].name)) &&
                would_round(value.list.items[i + 1], type->members[j].type))
                return true;
    return false;
}

/* ---- Surveys ---- */

typedef struct {
    const tf_source *source;
    const size_t *columns;
    size_t count;
    tf_survey *surveys; /* For each worker, one for each column. */
} surveying;

static tiffin_status see_integers(tf_survey *survey, tiffin_value value, const tf_type *type,
                                  tf_arena *scratch, tiffin_error *error)
{
    if (value.kind == TIFFIN_STRING && tf_kind_is_nested(type->kind) &&
        !tf_text_means_null(value.text)) {
        json_auto_t *parsed = NULL;
        tiffin_error problem;
        if (tf_json_parse(value.text, &parsed, &problem) == TIFFIN_NOMEM)
            return tf_no_memory(error);
        survey->long_integers |= parsed == NULL; /* It has one that is beyond an Int64. */
        TF_TRY(tf_value_from_json(parsed, scratch, &value, error));
    }
    survey->long_integers |= would_round(value, type);
    return TIFFIN_OK;
}

static tiffin_status see_rows(void *context, const tf_source_rows *rows, tiffin_error *error)
{
    surveying *s = context;
    for (size_t i = 0; i < s->count; i++) {
        const tf_type *doubted = s->source->columns[s->columns[i]].doubted;
        tf_survey *survey = &s->surveys[rows->worker * s->count + i];
        for (size_t row = 0;
             (doubted || rows->columns[i].kind == TIFFIN_STRING) && row < rows->rows; row++) {
            tiffin_value value;
            TF_TRY(tf_column_get(&rows->columns[i], row, rows->scratch, &value, error));
            if (value.kind == TIFFIN_STRING)
                tf_survey_see(survey, value.text);
            if (doubted != NULL)
                TF_TRY(see_integers(survey, value, doubted, rows->scratch, error));
        }
    }
    return TIFFIN_OK;
}

/* The decimal mark that every file shows as a whole. */
static char mark_of_files(const tf_source *source)
{
    char first = source->relations[0].decimal_mark;
    bool agree = true, may_be_comma = false;
    for (size_t i = 0; i < source->relation_count; i++) {
        char mark = source->relations[i].decimal_mark;
        agree &= mark == first;
        may_be_comma |= mark == ',' || mark == TF_MARK_IN_DOUBT;
    }
    return (char)(agree ? first : may_be_comma ? TF_MARK_IN_DOUBT : 0);
}

/* Whether a decimal comma that one file shows might not hold for another. */
static bool doubts_comma(const tf_source *source, const tf_survey *seen)
{
    bool one_csv_file = source->relation_count == 1 && source->relations->csv_width > 0;
    return seen->style.decimal_mark == ',' && source->definition->style.decimal_mark == 0 &&
           !one_csv_file && mark_of_files(source) != ',';
}

/* Given all of a column. Rather than take 1.234 for over a thousand, it has 1,5 refused. */
static void settle_mark(const tf_source *source, tf_survey *seen)
{
    if (seen->style.decimal_mark == 0)
        seen->style.decimal_mark = mark_of_files(source);
    else if (seen->pointed > 0 && doubts_comma(source, seen))
        seen->style.decimal_mark = '.';
}

/* Surveys each column to the depth that `wanted` gives for it, unless that has been done. */
static tiffin_status survey(tf_source *source, const tf_survey_depth *wanted, tiffin_error *error)
{
    size_t *columns = TF_NEW(source->arena, size_t, source->column_count);
    size_t workers = source->engine->allowance.threads;
    for (tf_survey_depth depth = TF_SURVEYED_TOP; depth <= TF_SURVEYED_ALL; depth++) {
        surveying s = {source, columns};
        for (size_t i = 0; columns != NULL && i < source->column_count; i++)
            if (wanted[i] == depth && source->columns[i].depth < depth)
                columns[s.count++] = i;
        if (columns == NULL || !(s.surveys = TF_NEW(source->arena, tf_survey, workers * s.count)))
            return tf_no_memory(error);
        for (size_t i = 0; i < s.count; i++)
            source->columns[columns[i]].doubted = doubted_type(source, columns[i]);
        tf_source_scan scan = {columns, s.count, .limit = depth == TF_SURVEYED_TOP ? TOP_ROWS : 0};
        if (s.count > 0)
            TF_TRY(tf_source_read(source, &scan, see_rows, &s, error));
        for (size_t i = 0; i < s.count; i++) {
            tf_source_column *column = &source->columns[columns[i]];
            column->depth = depth;
            column->survey = (tf_survey){.style = source->definition->style};
            for (size_t worker = 0; worker < workers; worker++)
                tf_survey_merge(&column->survey, &s.surveys[worker * s.count + i]);
            if (depth == TF_SURVEYED_ALL)
                settle_mark(source, &column->survey);
        }
    }
    return TIFFIN_OK;
}

/* All of it where some file leaves the type to the values, the top where it is only ever a string,
 * and none where it is never text. */
static tf_survey_depth depth_for_text(const tf_source *source, size_t column)
{
    tf_survey_depth depth = TF_UNSURVEYED;
    for (size_t i = 0; i < source->relation_count; i++) {
        const tf_relation_column *in = tf_source_column_in(source, &source->relations[i], column);
        if (in != NULL && (in->typing == TF_TEXT || in->typing == TF_TEXT_OR_TIMES))
            return TF_SURVEYED_ALL;
        if (in != NULL && in->type->kind == TIFFIN_STRING)
            depth = TF_SURVEYED_TOP;
    }
    return depth;
}

static tf_survey_depth depth_for_type(const tf_source *source, size_t column)
{
    return doubted_type(source, column) ? TF_SURVEYED_ALL : depth_for_text(source, column);
}

tiffin_status tf_source_survey_operands(tf_source *source, tiffin_error *error)
{
    tf_survey_depth *wanted = TF_NEW(source->arena, tf_survey_depth, source->column_count);
    if (wanted == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < source->column_count; i++)
        if (source->columns[i].is_operand && depth_for_type(source, i) == TF_SURVEYED_ALL)
            wanted[i] = TF_SURVEYED_ALL;
    return survey(source, wanted, error);
}

tiffin_status tf_source_survey_all(tf_source *source, tiffin_error *error)
{
    tf_survey_depth *wanted = TF_NEW(source->arena, tf_survey_depth, source->column_count);
    if (wanted == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < source->column_count; i++)
        wanted[i] = depth_for_type(source, i) == TF_SURVEYED_ALL ? TF_SURVEYED_ALL : TF_UNSURVEYED;
    return survey(source, wanted, error);
}

tiffin_status tf_source_styles(tf_source *source, const size_t *columns, const tf_field *fields,
                               size_t count, tf_style *out, tiffin_error *error)
{
    tf_survey_depth *wanted = TF_NEW(source->arena, tf_survey_depth, source->column_count);
    if (wanted == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        tiffin_kind kind = fields[i].type->kind;
        bool spelled = (tf_kind_width(kind) != 0 && kind != TIFFIN_BOOL) || kind == TIFFIN_DECIMAL;
        if (spelled && depth_for_text(source, columns[i]) != TF_UNSURVEYED)
            wanted[columns[i]] = TF_SURVEYED_TOP;
    }
    TF_TRY(survey(source, wanted, error));
    for (size_t i = 0; i < source->column_count; i++) {
        const tf_survey *top = &source->columns[i].survey;
        if (wanted[i] &&
            ((top->needs_order && !top->style.date_order) || doubts_comma(source, top) ||
             (top->pointed + top->commaed > 0 && !top->style.decimal_mark)))
            wanted[i] = TF_SURVEYED_ALL;
    }
    TF_TRY(survey(source, wanted, error));
    for (size_t i = 0; i < count; i++)
        out[i] = wanted[columns[i]] ? source->columns[columns[i]].survey.style
                                    : source->definition->style;
    return TIFFIN_OK;
}

/* ---- Types ---- */

bool tf_source_is_rounded(const tf_source *source, size_t column)
{
    return source->columns[column].doubted != NULL &&
           source->columns[column].survey.long_integers &&
           given_type(source, column)->kind != TIFFIN_INT64;
}

const tf_type *tf_source_type_in(const tf_source *source, const tf_relation_column *in,
                                 size_t column)
{
    if (tf_kind_is_nested(in->type->kind) && tf_source_is_rounded(source, column))
        return tf_type_of(TIFFIN_JSON);
    if (is_typed(in))
        return in->type;
    return tf_type_of(tf_survey_kind(&source->columns[column].survey, in->typing == TF_TEXT));
}

static tiffin_status infer_computed(tf_source *source, size_t column, const tf_type **out,
                                    tiffin_error *error)
{
    TF_TRY(tf_source_survey_operands(source, error));
    tf_buffer sql = {0};
    tf_field *fields;
    size_t count;
    tf_buffer_printf(&sql, "SELECT tiffin_%zu FROM ", column);
    tf_source_from(source, source->relations, &(tf_portion){source->relations->files, 1}, true,
                   &sql);
    /* In a filter, SQL allows only what depends on one row. */
    tf_buffer_text(&sql, " WHERE ");
    tf_sql_expression(&sql, source->columns[column].expression);
    tf_buffer_text(&sql, " IS NULL");
    if (tf_query_fields(source->engine, &sql, source->arena, &fields, &count, error) != TIFFIN_OK)
        return tf_fail_at(error, "computed column '%s'", source->columns[column].original);
    if ((*out = fields[0].type) == NULL)
        return tf_invalid(error,
                          "computed column '%s' has a type that no feature can have; cast it",
                          source->columns[column].original);
    return TIFFIN_OK;
}

tiffin_status tf_source_infer(tf_source *source, const size_t *columns, size_t count,
                              tf_inferred *out, tiffin_error *error)
{
    tf_survey_depth *wanted = TF_NEW(source->arena, tf_survey_depth, source->column_count);
    if (wanted == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < count; i++)
        wanted[columns[i]] = depth_for_type(source, columns[i]);
    TF_TRY(survey(source, wanted, error));
    for (size_t i = 0; i < count; i++) {
        const tf_source_column *column = &source->columns[columns[i]];
        out[i] = (tf_inferred){NULL, tf_survey_is_date_like(&column->survey)};
        if (column->expression != NULL)
            TF_TRY(infer_computed(source, columns[i], &out[i].type, error));
        bool has_integers = false;
        for (size_t j = 0; j < source->relation_count; j++) {
            const tf_relation_column *in =
                tf_source_column_in(source, &source->relations[j], columns[i]);
            out[i].number_like |=
                in != NULL && in->typing == TF_TEXT && tf_survey_is_number_like(&column->survey);
            if (in == NULL)
                continue;
            const tf_type *type = tf_source_type_in(source, in, columns[i]);
            has_integers |= type->kind == TIFFIN_INT64;
            out[i].type = tf_type_wider(out[i].type, type, &column->survey, source->arena);
        }
        if (has_integers && out[i].type != NULL && out[i].type->kind == TIFFIN_FLOAT64 &&
            column->survey.long_integers)
            return tf_invalid(
                error,
                "column '%s' has fractions in some files, and in others integers that a "
                "Float64 would round; declare its type, such as Decimal(38,9)",
                source->names[columns[i]]);
    }
    return TIFFIN_OK;
}

void tf_source_typed(const tf_source *source, const tf_relation *relation, size_t column,
                     tf_buffer *sql)
{
    const tf_relation_column *in = tf_source_column_in(source, relation, column);
    const tf_type *type =
        in && in->typing != TF_TYPED ? tf_source_type_in(source, in, column) : NULL;
    char name[32];
    snprintf(name, sizeof name, "tiffin_%zu", column);
    if (type != NULL && in->typing != TF_TEXT_OF_TYPE && type->kind != TIFFIN_STRING) {
        tf_sql_read_as(sql, name, source->columns[column].original, type->kind,
                       source->columns[column].survey.style);
        return;
    }
    /* The type was found from these very values. A strict cast would refuse an absent member. */
    if (type != NULL && tf_kind_is_nested(type->kind)) {
        tf_buffer_printf(sql, "TRY_CAST(%s::JSON AS ", name);
        tf_sql_type(sql, type, true);
        tf_buffer_char(sql, ')');
        return;
    }
    tf_buffer_text(sql, name);
    if (type != NULL)
        tf_sql_from_carrier(sql, type);
}
