/* From a view's fields in a hash to its compartment. */
#ifndef TF_ONLINE_REDIS_COMPARTMENT_H
#define TF_ONLINE_REDIS_COMPARTMENT_H

#include "online/online.h"
#include "online/redis/protocol.h"

/* A view's fields are asked for in this order: its time, its mark, then the features wanted. */
enum { TF_TIME_AT, TF_MARK_AT, TF_FEATURES_AT };

/* Fills in their names. False if memory runs out. */
bool tf_compartment_fields(const tf_read *read, tf_arena *arena, tiffin_text *names);

/* `out` must be zeroed. Its row goes in `arena`. */
tiffin_status tf_compartment_decode(const tf_read *read, const tf_reply *fields, tf_arena *scratch,
                                    tf_arena *arena, tf_compartment *out, tiffin_error *error);

#endif
