#ifndef TF_MODEL_CRON_H
#define TF_MODEL_CRON_H

#include "base/error.h"

/* The first minute after `after` that a cron expression names, in UTC. */
tiffin_status tf_cron_next(const char *expression, tiffin_time after, tiffin_time *out,
                           tiffin_error *error);

#endif
