/* The files that a path stands for. */
#ifndef TF_OFFLINE_FILES_H
#define TF_OFFLINE_FILES_H

#include "base/arena.h"

enum { TF_FILES_MAX = 1000000 };

typedef enum { TF_NO_FORMAT, TF_PARQUET, TF_CSV, TF_JSON_LINES } tf_format;

/* By the name's extension. */
tf_format tf_format_of(const char *path);

typedef struct {
    const char *path;
    const char *folders; /* The end of the path, where name=value folders count as columns. */
    tf_format format;
    uint64_t size;
    uint64_t fingerprint; /* Changes whenever the file is written or replaced. */
} tf_file;

typedef struct {
    const tf_file *files; /* In name order. Never empty. */
    size_t count;
} tf_files;

/* `path` is a file, a folder or a glob, from the absolute folder `base`, and `format` is the name
 * of one or NULL. Finding no file is TIFFIN_NOT_FOUND. */
tiffin_status tf_files_list(const char *base, const char *path, const char *format, tf_arena *arena,
                            tf_files *out, tiffin_error *error);

/* Fails if the file is no longer the one that was listed. */
tiffin_status tf_file_check_unchanged(const tf_file *file, tiffin_error *error);

#endif
