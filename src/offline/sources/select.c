/* A source as one query, with each column in its inferred type: how a file of entity rows is read.
 */
#include "base/text.h"
#include "offline/sources/internal.h"
#include "offline/sources/widen.h"

/* A column that is only passed through stays text rather than fail for being ambiguous, or for
 * a time such as 9999-12-31 00:00. */
static bool stays_text(const tf_source *source, size_t column, const char *const *as_text,
                       size_t count)
{
    const tf_survey *survey = &source->columns[column].survey;
    return tf_column_index(source->names[column], as_text, count) < count ||
           (survey->out_of_range && survey->times > 0) ||
           (survey->needs_order && !survey->style.date_order) ||
           (survey->commaed > 0 && !survey->style.decimal_mark) ||
           (survey->commaed + survey->pointed > 0 &&
            survey->style.decimal_mark == TF_MARK_IN_DOUBT);
}

/* Whether a Float32 stands where `common` has a Float64. */
static bool widens_floats(const tf_type *type, const tf_type *common)
{
    for (size_t i = 0; i < type->member_count; i++) {
        const tf_field *m = &type->members[i];
        size_t at = tf_field_index(common->members, common->member_count, m->name);
        if (at < common->member_count && widens_floats(m->type, common->members[at].type))
            return true;
    }
    return type->element && common->element
               ? widens_floats(type->element, common->element)
               : type->kind == TIFFIN_FLOAT32 && common->kind == TIFFIN_FLOAT64;
}

/* Left to itself, DuckDB would make Float32s of the other files' integers. */
static void widen_floats(const tf_source *source, const tf_relation_column *in, size_t column,
                         tf_buffer *sql)
{
    const tf_type *common = NULL;
    for (size_t i = 0; tf_type_holds(in->type, TIFFIN_FLOAT32) && i < source->relation_count; i++) {
        const tf_relation_column *other =
            tf_source_column_in(source, &source->relations[i], column);
        if (other != NULL)
            common = tf_type_wider(common, tf_source_type_in(source, other, column),
                                   &source->columns[column].survey, source->arena);
    }
    if (common != NULL && widens_floats(in->type, common)) {
        tf_buffer_text(sql, "::");
        tf_sql_type(sql, common, false);
    }
}

static bool holds_bare_map(const tf_type *type)
{
    for (size_t i = 0; i < type->member_count; i++)
        if (holds_bare_map(type->members[i].type))
            return true;
    return type->element ? holds_bare_map(type->element)
                         : type->kind == TIFFIN_MAP && type->members == NULL;
}

/* How many of them a type has, as DuckDB writes it. */
static size_t floats_in(const char *type)
{
    size_t count = 0;
    for (; *type != '\0'; type++)
        count += tf_starts_with(type, "DOUBLE") || tf_starts_with(type, "FLOAT");
    return count;
}

/* Our types say nothing of a Map's values, to which DuckDB would give one type in all files. */
static tiffin_status refuse_unlike_maps(tf_source *source, size_t column, tiffin_error *error)
{
    const char *first = NULL, *first_path = NULL;
    for (size_t i = 0; source->relation_count > 1 && i < source->relation_count; i++) {
        const tf_relation *relation = &source->relations[i];
        const tf_relation_column *in = tf_source_column_in(source, relation, column);
        if (in == NULL || in->typing != TF_TYPED || !holds_bare_map(in->type))
            continue;
        tf_buffer sql = {0};
        tiffin_rows found;
        tf_buffer_printf(&sql, "SELECT typeof(first(tiffin_%zu)) FROM (FROM ", column);
        tf_source_from(source, relation, &(tf_portion){relation->files, 1}, false, &sql);
        tf_buffer_text(&sql, " LIMIT 0)");
        TF_TRY(tf_query_rows(source->engine, &sql, source->arena, &found, error));
        const char *type = found.columns[0].values[0].text.data;
        const char *path = source->files->files[relation->files[0]].path;
        if (first == NULL) {
            first = type;
            first_path = path;
        } else if (floats_in(first) != floats_in(type)) {
            return tf_invalid(error,
                              "column '%s' is %s in %s, and %s in %s; give it one type, so that no "
                              "number is rounded",
                              source->names[column], first, first_path, type, path);
        }
    }
    return TIFFIN_OK;
}

static void select_files(const tf_source *source, const tf_relation *relation, const size_t *files,
                         size_t file_count, const char *const *as_text, size_t count,
                         tf_buffer *sql)
{
    for (size_t i = 0; i < source->column_count; i++) {
        const tf_relation_column *in = tf_source_column_in(source, relation, i);
        bool rounded = tf_source_is_rounded(source, i);
        bool as_it_is = in == NULL || rounded || in->typing == TF_TYPED ||
                        stays_text(source, i, as_text, count);
        tf_buffer_text(sql, i == 0 ? "SELECT " : ", ");
        if (as_it_is)
            tf_buffer_printf(sql, "tiffin_%zu", i);
        else
            tf_source_typed(source, relation, i, sql);
        bool has_type = in != NULL && in->typing == TF_TYPED;
        if (rounded)
            tf_buffer_text(sql, has_type && tf_kind_is_nested(in->type->kind) ? "::JSON::VARCHAR"
                                                                              : "::VARCHAR");
        else if (has_type)
            widen_floats(source, in, i, sql);
        if (!as_it_is && tf_source_type_in(source, in, i)->kind == TIFFIN_TIMESTAMP)
            tf_buffer_text(sql, "::TIMESTAMPTZ_NS");
        tf_buffer_text(sql, " AS ");
        tf_sql_name(sql, source->names[i]);
    }
    tf_buffer_text(sql, " FROM ");
    tf_source_from(source, relation, &(tf_portion){files, file_count}, false, sql);
}

/* Files that are neighbours in name order, and in one relation. */
typedef struct {
    const tf_relation *relation;
    const size_t *files;
    size_t count;
} run;

tiffin_status tf_source_select(tf_source *source, const char *const *as_text, size_t count,
                               tf_buffer *sql, tiffin_error *error)
{
    run *runs = TF_NEW(source->arena, run, source->files->count); /* By their first files. */
    if (runs == NULL)
        return tf_no_memory(error);
    TF_TRY(tf_source_survey_all(source, error));
    TF_TRY(tf_source_proofread(source, &(tf_source_scan){0}, error));
    TF_TRY(
        tf_stand_ins_fill_whole(source->engine, source->files->files, source->files->count, error));
    for (size_t i = 0; i < source->column_count; i++)
        TF_TRY(refuse_unlike_maps(source, i, error));

    for (size_t i = 0; i < source->relation_count; i++) {
        const tf_relation *relation = &source->relations[i];
        for (size_t j = 0, first = 0; j < relation->file_count; j++) {
            first = j > 0 && relation->files[j] == relation->files[j - 1] + 1 ? first : j;
            runs[relation->files[first]] = (run){relation, relation->files + first, j - first + 1};
        }
    }
    const char *joint = "";
    for (const run *r = runs; r < runs + source->files->count; r++) {
        if (r->count == 0)
            continue;
        tf_buffer_text(sql, joint);
        select_files(source, r->relation, r->files, r->count, as_text, count, sql);
        joint = " UNION ALL ";
    }
    return TIFFIN_OK;
}
