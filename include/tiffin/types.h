/* The vocabulary of libtiffin: errors, times, values and progress. Include <tiffin.h>. */
#ifndef TIFFIN_TYPES_H
#define TIFFIN_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIFFIN_API __attribute__((visibility("default")))

/* Code branches on the status; the message is for a person. */
typedef enum {
    TIFFIN_OK,
    TIFFIN_INVALID,     /* The request, a definition or the data is wrong. */
    TIFFIN_NOT_FOUND,   /* No object or file has that name. */
    TIFFIN_UNSUPPORTED, /* Well formed, but not something Tiffin does. */
    TIFFIN_IO,          /* The operating system refused. */
    TIFFIN_CORRUPT,     /* Stored bytes are damaged, or come from a later release. */
    TIFFIN_UNAVAILABLE, /* A store is down, slow or busy. Trying again may work. */
    TIFFIN_FUNCTION,    /* An on-demand view failed, or gave the wrong shape. */
    TIFFIN_CANCELLED,   /* The progress callback asked to stop. */
    TIFFIN_NOMEM,
} tiffin_status;

/* The caller owns it, and a failing call fills it. The message is UTF-8. */
typedef struct {
    tiffin_status status;
    char message[1024];
} tiffin_error;

/* An instant, in nanoseconds since 1970-01-01T00:00:00Z. */
typedef int64_t tiffin_time;

#define TIFFIN_NO_TIME INT64_MIN
#define TIFFIN_TIME_MIN (INT64_MIN + 3) /* 1677-09-21 */
#define TIFFIN_TIME_MAX (INT64_MAX - 1) /* 2262-04-11 */

/* These numbers are stored, so they never change. */
typedef enum {
    TIFFIN_NULL = 0,
    TIFFIN_BOOL = 1,      /* .integer is 0 or 1 */
    TIFFIN_INT32 = 2,     /* .integer */
    TIFFIN_INT64 = 3,     /* .integer */
    TIFFIN_FLOAT32 = 4,   /* .real */
    TIFFIN_FLOAT64 = 5,   /* .real */
    TIFFIN_TIMESTAMP = 6, /* .integer is a tiffin_time */
    TIFFIN_DATE = 7,      /* .integer counts days since 1970-01-01 */
    TIFFIN_STRING = 8,    /* .text is UTF-8 */
    TIFFIN_BYTES = 9,     /* .text */
    TIFFIN_DECIMAL = 10,  /* .text is digits, such as "-12.50" */
    TIFFIN_JSON = 11,     /* .text is a JSON document */
    TIFFIN_LIST = 12,     /* .list */
    TIFFIN_MAP = 13,      /* .list alternates string keys and values; a Struct's value too */
} tiffin_kind;

/* Bytes that belong to someone else. No terminating zero is promised or needed. */
typedef struct {
    const char *data;
    size_t size;
} tiffin_text;

/* A value that is passed in may be of any kind that converts to the declared type without loss:
 * "1001" and 1001.0 both name the integer key 1001, and 1001.9 is an error. A value that comes
 * out is null, or of the declared kind. A zeroed value is null. */
typedef struct tiffin_value {
    tiffin_kind kind;
    union {
        int64_t integer;
        double real;
        tiffin_text text;
        struct {
            const struct tiffin_value *items;
            size_t count;
        } list;
    };
} tiffin_value;

typedef struct {
    const char *name;
    const tiffin_value *values; /* One for each row. */
} tiffin_column;

/* A small table. Large ones travel as Arrow. */
typedef struct {
    const tiffin_column *columns;
    size_t column_count;
    size_t row_count;
} tiffin_rows;

/* Long calls report to `report` about ten times a second, on the thread that called them.
 * `stage` is a phrase such as "Reading driver_stats"; `total` is 0 when it is not known. Returning
 * false stops the work with TIFFIN_CANCELLED. A zeroed tiffin_progress reports nothing. */
typedef struct {
    bool (*report)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
} tiffin_progress;

#endif
