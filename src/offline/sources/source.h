/* A file source as one table: its files' columns under their mapped names, with its computed
 * columns and its spellings of null. */
#ifndef TF_OFFLINE_SOURCES_SOURCE_H
#define TF_OFFLINE_SOURCES_SOURCE_H

#include "model/catalog.h"
#include "model/column.h"
#include "offline/sources/files.h"
#include "offline/sql/engine.h"

typedef struct tf_source tf_source;

/* Reads the files' headers. The source lives in `arena`, and borrows its other arguments. */
tiffin_status tf_source_open(tf_engine *engine, const tf_file_source *definition,
                             const tf_files *files, tf_arena *arena, tf_source **out,
                             tiffin_error *error);

const char *const *tf_source_names(const tf_source *source, size_t *count);

/* Whether a computed column uses it. */
bool tf_source_is_operand(const tf_source *source, size_t column);

/* A mapped column also answers to its old name. Fails with the nearest names. */
tiffin_status tf_source_find(const tf_source *source, const char *name, size_t *out,
                             tiffin_error *error);

typedef struct {
    const tf_type *type;
    bool date_like;   /* It is text, but most of it looks like dates. */
    bool number_like; /* Its text is all meant as numbers, though some cannot be read. */
} tf_inferred;

/* Works out the types of some columns. For text, that means reading all of it. */
tiffin_status tf_source_infer(tf_source *source, const size_t *columns, size_t count,
                              tf_inferred *out, tiffin_error *error);

/* Works out how some columns that are to be read as `fields` spell dates and numbers. */
tiffin_status tf_source_styles(tf_source *source, const size_t *columns, const tf_field *fields,
                               size_t count, tf_style *out, tiffin_error *error);

typedef struct {
    const tf_column *columns; /* Those asked for. */
    size_t rows;
    size_t file;                /* Its place in name order. */
    const int64_t *row_numbers; /* Within the file, from 0. */
    size_t worker; /* Below the engine's threads, and not shared with a call under way. */
    tf_arena *scratch;
} tf_source_rows;

typedef tiffin_status (*tf_source_sink)(void *context, const tf_source_rows *rows,
                                        tiffin_error *error);

/* Both ends are included, and are integers, text or times. They are null if any value is wanted. */
typedef struct {
    tiffin_value low, high;
} tf_bounds;

/* Whether all values from `least` to `most` lie outside. Both are text, or null if unknown. */
bool tf_bounds_exclude(const tf_bounds *bounds, const tiffin_value *least, const tiffin_value *most,
                       tf_arena *arena);

/* Whether any of the files is of a kind and a size that bounds can help with. */
bool tf_source_can_skip(const tf_source *source);

typedef struct {
    const size_t *columns;
    size_t count;
    size_t
        required; /* Every file must have this many of the first columns. The rest may be null. */
    const bool *files; /* Which to read, or NULL for all. */
    size_t limit;      /* If not 0, only this many rows of each schema. */
    /* NULL, or one for each required column. Rows outside them may be left out. */
    const tf_bounds *bounds;
} tf_source_scan;

/* Calls `sink` from several threads at once, with rows in no order. */
tiffin_status tf_source_read(tf_source *source, const tf_source_scan *scan, tf_source_sink sink,
                             void *context, tiffin_error *error);

/* The same rows one chunk after another, in order. It lives in the source's arena, and gives no
 * rows at the end. */
typedef struct tf_source_cursor tf_source_cursor;
tiffin_status tf_source_cursor_open(tf_source *source, const tf_source_scan *scan,
                                    tf_source_cursor **out, tiffin_error *error);
tiffin_status tf_source_cursor_next(tf_source_cursor *cursor, tf_arena *scratch,
                                    tf_source_rows *out, tiffin_error *error);
void tf_source_cursor_close(tf_source_cursor *cursor); /* Accepts NULL. */

/* Adds a query for all rows in order, with text given its types but for the columns in `as_text`.
 */
tiffin_status tf_source_select(tf_source *source, const char *const *as_text, size_t count,
                               tf_buffer *sql, tiffin_error *error);

#endif
