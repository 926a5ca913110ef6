/* A consumer's librdkafka settings: Tiffin's, then the source's, then the caller's. */
#ifndef TF_STREAM_SETTINGS_H
#define TF_STREAM_SETTINGS_H

#include "base/json.h"
#include "stream/rdkafka.h"
#include "tiffin.h"

/* `secrets` is a list, which gains each value that a setting took from the environment. The caller
 * destroys `out`, also on failure. */
tiffin_status tf_kafka_settings(json_t *source, const tiffin_stream_options *options,
                                const char *default_group, json_t *secrets, rd_kafka_conf_t **out,
                                tiffin_error *error);

/* Overwrites them with stars wherever they are in `text`. */
void tf_hide_secrets(const json_t *secrets, char *text);

#endif
