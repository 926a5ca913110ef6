#ifndef TF_OFFLINE_SOURCES_INTERNAL_H
#define TF_OFFLINE_SOURCES_INTERNAL_H

#include "offline/sources/relation.h"
#include "offline/sources/source.h"
#include "offline/sources/survey.h"

typedef enum { TF_UNSURVEYED, TF_SURVEYED_TOP, TF_SURVEYED_ALL } tf_survey_depth;

typedef struct {
    const char *original;   /* Its name in the files, or among the computed columns. */
    const char *expression; /* Of a computed column. */
    bool is_operand;        /* Some expression uses it. */
    bool is_hidden;         /* Another column has taken its name. */
    tf_survey_depth depth;
    tf_survey survey;
    const tf_type
        *doubted; /* NULL, or the type with floats that the survey held its integers to. */
} tf_source_column;

struct tf_source {
    tf_engine *engine;
    const tf_file_source *definition;
    const tf_files *files;
    tf_arena *arena;
    tf_file *own_files; /* Those of `files`, to note their stand-ins and copies in. */
    tf_relation *relations;
    size_t relation_count;

    /* The files' columns, then the computed ones. A hidden column's name is empty. */
    tf_source_column *columns;
    const char **names;
    size_t column_count;
};

/* A column's place in a relation, or NULL if those files lack it. */
const tf_relation_column *tf_source_column_in(const tf_source *source, const tf_relation *relation,
                                              size_t column);

/* Adds a FROM clause in which column N is tiffin_N, null if the files lack it. With `operands`, it
 * also has the computed columns, which needs tf_source_survey_operands first. */
void tf_source_from(const tf_source *source, const tf_relation *relation, const tf_portion *portion,
                    bool operands, tf_buffer *sql);
tiffin_status tf_source_survey_operands(tf_source *source, tiffin_error *error);

/* The steps that every way of reading shares. The arguments are the file, the row, then the scan's
 * columns. */
tiffin_status tf_source_prepare_scan(tf_source *source, const tf_source_scan *scan, bool *operands,
                                     tiffin_error *error);
tiffin_status tf_source_check_required(const tf_source *source, const tf_relation *relation,
                                       const tf_source_scan *scan, size_t file,
                                       tiffin_error *error);
/* Comes before any query for the rows of `scan`. */
tiffin_status tf_source_proofread(tf_source *source, const tf_source_scan *scan,
                                  tiffin_error *error);
/* For a CSV file that has been proofread. */
tiffin_status tf_source_refuse_totals(tf_source *source, const tf_relation *relation,
                                      tiffin_error *error);
void tf_source_arguments(const tf_source_scan *scan, tf_buffer *sql);

/* Opens a haul of `files`, from which it first drops the partitions that the bounds rule out. */
tiffin_status tf_source_haul(const tf_source *source, const tf_relation *relation,
                             const tf_source_scan *scan, bool operands, size_t *files, size_t count,
                             tf_haul *out, tiffin_error *error);

/* Whether its values are in the bounds' order. `column` may be NULL. */
bool tf_column_is_bounded(const tf_relation_column *column, const tf_bounds *bounds);

/* Adds a WHERE clause of the scan's bounds, if the files' statistics show that it would skip much.
 */
tiffin_status tf_source_narrow(const tf_source *source, const tf_relation *relation,
                               const tf_source_scan *scan, const tf_portion *portion,
                               tf_buffer *sql, tiffin_error *error);

/* Surveys each column whose type depends on all its values. The three calls below need a survey. */
tiffin_status tf_source_survey_all(tf_source *source, tiffin_error *error);
/* Whether the type that its files give it would lose digits. */
bool tf_source_is_rounded(const tf_source *source, size_t column);
/* The inferred type of `in`, which is that column in some relation. */
const tf_type *tf_source_type_in(const tf_source *source, const tf_relation_column *in,
                                 size_t column);
/* Adds tiffin_N, read as its inferred type if it is text in this relation. */
void tf_source_typed(const tf_source *source, const tf_relation *relation, size_t column,
                     tf_buffer *sql);

#endif
