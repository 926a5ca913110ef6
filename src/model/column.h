/* A column in someone else's memory: Arrow's, DuckDB's, or an array of values. Describing them all
 * in one way lets one piece of code read and convert them, and lets a column that already has its
 * declared type be used where it lies. */
#ifndef TF_MODEL_COLUMN_H
#define TF_MODEL_COLUMN_H

#include "model/vector.h"

typedef enum {
    TF_LAID_NULL,       /* All null. */
    TF_LAID_VALUES,     /* tiffin_values. */
    TF_LAID_BITS,       /* Booleans, packed. */
    TF_LAID_SIGNED,     /* Integers of `width` bytes. */
    TF_LAID_UNSIGNED,   /* Likewise. */
    TF_LAID_FLOAT,      /* Floats of `width` bytes. */
    TF_LAID_FIXED,      /* Runs of `width` bytes, or of `width` items of the child. */
    TF_LAID_OFFSETS,    /* Offsets of `width` bytes, into `extra` or the child. */
    TF_LAID_VIEWS,      /* Arrow's 16-byte views, into the buffers that `extra` lists. */
    TF_LAID_POINTERS,   /* 16 bytes: a u32 size, then 12 bytes or a prefix and a pointer. */
    TF_LAID_SPANS,      /* A u64 start and a u64 length, in the child. */
    TF_LAID_MEMBERS,    /* One child for each member. */
    TF_LAID_DICTIONARY, /* Indexes of `width` bytes, into the child. */
} tf_laying;

typedef struct tf_column {
    const char *name;
    tf_laying laying;
    tiffin_kind kind; /* What the values mean. A Map's child has the members key and value. */
    size_t width;
    int64_t tick;         /* Nanoseconds in one unit of a timestamp, or of a date not in days. */
    int precision, scale; /* Of a decimal. */
    const void *data;
    const void *extra;
    const uint8_t *validity;
    size_t offset; /* Added to every row number. */
    const struct tf_column *children;
    size_t child_count;
} tf_column;

static inline tf_column tf_column_of_values(const tiffin_column *values)
{
    return (tf_column){.name = values->name, .laying = TF_LAID_VALUES, .data = values->values};
}

/* The type that holds the column's values. NULL if memory runs out. */
const tf_type *tf_column_type(const tf_column *column, tf_arena *arena);

tiffin_status tf_column_get(const tf_column *column, size_t row, tf_arena *arena, tiffin_value *out,
                            tiffin_error *error);

/* Converts `count` rows from `first` to `type`, by the rules of tf_value_cast. The vector may
 * borrow from the column. On failure, `bad_row` is the row to blame, counted from `first`. */
tiffin_status tf_column_convert(const tf_column *column, size_t first, size_t count,
                                const tf_type *type, tf_style style, tf_arena *arena,
                                tf_vector *out, size_t *bad_row, tiffin_error *error);

#endif
