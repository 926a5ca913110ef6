/* Paths and files. */
#ifndef TF_BASE_FILE_H
#define TF_BASE_FILE_H

#include "base/buffer.h"

/* `path` from the absolute folder `base`, without "." and ".." parts. Either may be at s3://, where
 * only slashes at the end are dropped. NULL if memory runs out. */
char *tf_path_join(tf_arena *arena, const char *base, const char *path);
tiffin_status tf_path_absolute(tf_arena *arena, const char *path, char **out, tiffin_error *error);
/* An absolute path with its links resolved, as far as it exists. NULL if memory runs out. */
char *tf_path_real(tf_arena *arena, const char *path);
char *tf_path_parent(tf_arena *arena, const char *path);
/* The rest of `path` if it lies within `folder`, else NULL. */
const char *tf_path_within(const char *path, const char *folder);

bool tf_file_exists(const char *path);
bool tf_is_folder(const char *path);
bool tf_is_regular_file(const char *path);
bool tf_is_same_file(const char *a, const char *b);
/* Durably, also if the folder is there already. */
tiffin_status tf_make_folders(const char *path, tiffin_error *error);

/* Reads to the end; the text has a terminating zero. A missing file is TIFFIN_NOT_FOUND. */
tiffin_status tf_file_read(const char *path, size_t limit, tf_arena *arena, tiffin_text *out,
                           tiffin_error *error);

/* Syncs a file, or the names in a folder. */
tiffin_status tf_file_sync(const char *path, tiffin_error *error);
/* Gives the finished file `draft` its real name, durably. */
tiffin_status tf_file_publish(const char *draft, const char *path, tiffin_error *error);

/* Writes a file whole or not at all, durably. */
tiffin_status tf_file_write(const char *path, tiffin_text bytes, tiffin_error *error);

/* Removes the files in a folder, if there is one, but for those that `keep` wants, durably, and
 * adds to the counts. `keep` may be NULL. */
tiffin_status tf_folder_sweep(const char *path, bool (*keep)(void *context, const char *name),
                              void *context, uint64_t *files, uint64_t *bytes, tiffin_error *error);

/* A number in a small file that every process maps, so that reading it costs no system call. More
 * follow it, for an owner that needs them. Those that the file lacks are 0. */
enum { TF_BEACON_WORDS = 8 };
typedef _Atomic uint64_t tf_beacon;
tiffin_status tf_beacon_open(const char *path, tf_beacon **out, tiffin_error *error);
void tf_beacon_close(tf_beacon *beacon); /* Accepts NULL. */

#endif
