/* Counters for Prometheus. Counting takes no lock, and may be done from any thread. */
#ifndef TF_SERVER_METRICS_H
#define TF_SERVER_METRICS_H

#include <stdio.h>

#include "server/common.h"

typedef struct tf_metrics tf_metrics;
typedef struct tf_view_meter tf_view_meter;

/* Requests are counted under one of `paths`, which must outlive the metrics. NULL without memory.
 */
tf_metrics *tf_metrics_new(const char *const *paths, size_t path_count);
void tf_metrics_free(tf_metrics *metrics); /* Accepts NULL. */

void tf_metrics_count_request(tf_metrics *metrics, size_t path, unsigned status,
                              int64_t nanoseconds);

/* Lasts as long as the metrics. This one takes a lock, so keep it. NULL without memory. */
tf_view_meter *tf_metrics_view(tf_metrics *metrics, const char *view);

/* Counts the values of some columns of one view, and the ages of their rows. */
void tf_view_meter_count(tf_view_meter *meter, const tiffin_output *columns, size_t column_count,
                         size_t row_count, tiffin_time now);

void tf_metrics_write(tf_metrics *metrics, FILE *out);
void tf_metrics_write_gauge(FILE *out, const char *name, const char *help, size_t value);

#endif
