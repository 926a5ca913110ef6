/* A file that a client sends as a request's body. Its parameters are in the query, and its format
 * is its Content-Type. The client never chooses its path. */
#ifndef TF_SERVER_UPLOAD_H
#define TF_SERVER_UPLOAD_H

#include "server/http.h"
#include "server/pool.h"
#include "server/spool.h"

typedef struct {
    tf_job removal;
    tf_spool *spool;
    json_t *parameters; /* Typed like the fields of a JSON body. */
    char path[PATH_MAX];
    int file; /* -1 until the first bytes come. */
    uint64_t size;
} tf_upload;

/* For the loop's thread, since it touches no disk. */
tiffin_status tf_upload_begin(tf_spool *spool, const tf_exchange *exchange, tf_upload **out,
                              tiffin_error *error);

/* Each writes `piece` to the file, and empties it. */
tiffin_status tf_upload_append(tf_upload *upload, tiffin_text *piece, tiffin_error *error);
tiffin_status tf_upload_finish(tf_upload *upload, tiffin_text *piece, tiffin_error *error);

/* Removes the file, frees the upload and sets it to NULL, unless it is that already. */
void tf_upload_drop(tf_upload **upload);

/* The same, on one of the pool's threads if it can, since removing a large file takes a while. */
void tf_upload_drop_in(tf_pool *pool, tf_upload *upload);

#endif
