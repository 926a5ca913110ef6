/* Forgetting how far a source has been read, so that no event counts twice. */
#ifndef TF_STREAM_REWIND_H
#define TF_STREAM_REWIND_H

#include "stream/consumer.h"

/* Forgets every offset, unless a window view would count again what is read again. Then it forgets
 * only those of the logs that were replaced, and none if one of these may still have a message that
 * was stored. */
tiffin_status tf_rewind(tf_consumer *consumer, const tf_catalog *catalog, int32_t partition_count,
                        tiffin_error *error);

#endif
