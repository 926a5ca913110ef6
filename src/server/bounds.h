/* The server's limits. docs/server.md states each of them. */
#ifndef TF_SERVER_BOUNDS_H
#define TF_SERVER_BOUNDS_H

enum {
    TF_HEADER_BYTES_MAX = 16 << 10,
    TF_BODY_BYTES_MAX = 16 << 20,
    TF_ALL_BODIES_BYTES_MAX = 512 << 20, /* Of all the requests under way. */
    TF_SMALL_BODY_BYTES = 64 << 10,      /* Large bodies never crowd out one of this size. */
    TF_BODY_SECONDS_MAX = 120,           /* From the headers to the body's last byte. */

    TF_UPLOAD_BYTES_MAX = 1 << 30,
    TF_ALL_UPLOADS_GIB_MAX = 8, /* On disk at once. */
    TF_UPLOAD_SECONDS_MAX = 3600,
    TF_UPLOAD_JOBS_MAX = 8, /* Uploads being ingested in the background. */

    TF_ROWS_MAX = 100000,     /* In one read or write. */
    TF_VALUES_MAX = 2000000,  /* Rows times features, in one read. */
    TF_FEATURES_MAX = 10000,  /* Named by one read. */
    TF_STOP_SECONDS_MAX = 20, /* For the requests under way, after a signal. */
};

#endif
