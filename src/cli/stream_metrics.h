/* The metrics of `tiffin stream`, served to Prometheus. */
#ifndef TF_CLI_STREAM_METRICS_H
#define TF_CLI_STREAM_METRICS_H

#include <tiffin.h>

typedef struct {
    tiffin_stream *const *streams;
    size_t count;
    struct MHD_Daemon *daemon;
} tf_stream_metrics;

/* Set the first two members first. It prints the address. */
tiffin_status tf_stream_metrics_start(tf_stream_metrics *metrics, const char *host, unsigned port,
                                      tiffin_error *error);
void tf_stream_metrics_stop(tf_stream_metrics *metrics); /* Accepts one that was not started. */

#endif
