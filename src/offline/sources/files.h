/* The files that a path stands for. */
#ifndef TF_OFFLINE_SOURCES_FILES_H
#define TF_OFFLINE_SOURCES_FILES_H

#include "offline/storage.h"

enum { TF_FILES_MAX = 1000000 };

typedef enum { TF_NO_FORMAT, TF_PARQUET, TF_CSV, TF_JSON_LINES } tf_format;

/* By the name's extension. */
tf_format tf_format_of(const char *path);

/* Whether a new file at `path` would be in the folder `source`, or match it as a glob. Both are
 * absolute. */
bool tf_path_covers(const char *source, const char *path);

typedef struct {
    const char *path;
    const char *folders; /* The end of the path, where name=value folders count as columns. */
    tf_format format;
    uint64_t size;
    uint64_t fingerprint;       /* Changes whenever the file is written or replaced. */
    const tf_s3_access *access; /* Of a file at s3://, */
    const char *etag;           /* and where it is known, the contents that it must still have. */
    const struct tf_deletion_vector *deletions; /* NULL unless a table has deleted some rows. */
    bool immutable;
    tiffin_time written;  /* 0 if it is not known. */
    const char *stand_in; /* NULL until one is made: see offline/sources/stand_in.h. */
    uint64_t absent;      /* How many bytes at the stand-in's start are there only when fetched. */
    const char *mended;   /* NULL unless it is read from a copy: see offline/proofread.h. */
    size_t lines_proofread;
    /* NULL, or once it is proofread to its end, a line for how each of its last rows starts. */
    const char *foot;
} tf_file;

static inline const char *tf_file_on_disk(const tf_file *file)
{
    return file->mended ? file->mended : file->stand_in ? file->stand_in : file->path;
}

typedef struct {
    const tf_file *files; /* In name order and never empty, unless they are a table's. */
    size_t count;
    const struct tf_delta_table *table; /* NULL unless they are a Delta table's. */
    uint64_t version;                   /* The table's. */
} tf_files;

/* The source's path is a file, a folder, a Delta table or a glob, from the absolute folder `base`.
 * Finding no file is TIFFIN_NOT_FOUND. The files borrow from `config`. */
tiffin_status tf_files_list(const tf_config *config, const tf_file_source *source, const char *base,
                            tf_arena *arena, tf_files *out, tiffin_error *error);

/* The same for a source that is a table, as it was in an earlier version. */
tiffin_status tf_files_of_version(const tf_config *config, const tf_file_source *source,
                                  const char *base, uint64_t version, tf_arena *arena,
                                  tf_files *out, tiffin_error *error);

/* Fails if the file is no longer the one that was listed. */
tiffin_status tf_file_check_unchanged(const tf_file *file, tiffin_error *error);

#endif
