/* A private folder for the files that pass through the server: uploads, and downloads being made.
 *
 *     STATE/spool/XXXXXX/1.csv
 *
 * Each server has its own, and holds a lock on it. One that is not locked was left by a crash, and
 * the next server to start removes it. */
#ifndef TF_SERVER_SPOOL_H
#define TF_SERVER_SPOOL_H

#include <limits.h>

#include "server/common.h"

typedef struct tf_spool tf_spool;

typedef struct {
    const char *name; /* Also the extension. */
    const char *content_type;
} tf_file_format;

/* It ends with a NULL name. A web page can send none of these types without the server's consent.
 */
extern const tf_file_format tf_file_formats[];

/* A server whose state cannot be written still starts, and tf_spool_name says why it has no files.
 */
tiffin_status tf_spool_open(const char *state_path, tf_spool **out, tiffin_error *error);

/* A path that no file has had. */
tiffin_status tf_spool_name(tf_spool *spool, const tf_file_format *format,
                            char path[static PATH_MAX], tiffin_error *error);

/* Counts bytes against the limit on all uploads, or returns false. */
bool tf_spool_reserve(tf_spool *spool, uint64_t bytes);
void tf_spool_release(tf_spool *spool, uint64_t bytes);

/* Removes the folder. Accepts NULL. */
void tf_spool_close(tf_spool *spool);

#endif
