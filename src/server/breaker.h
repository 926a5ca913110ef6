/* A circuit breaker. While the online store does not answer, requests are refused at once instead
 * of each waiting for a time-out, and one thread keeps asking until the store is back. */
#ifndef TF_SERVER_BREAKER_H
#define TF_SERVER_BREAKER_H

#include "server/common.h"

typedef struct tf_breaker tf_breaker;

tiffin_status tf_breaker_start(tiffin_store *store, tf_breaker **out, tiffin_error *error);

/* Takes the outcome of a call to the store, and returns it. TIFFIN_UNAVAILABLE trips the breaker,
 * but if the store turns out to be well, no request is refused for it. */
tiffin_status tf_breaker_note(tf_breaker *breaker, tiffin_status status, const tiffin_error *error);

/* TIFFIN_UNAVAILABLE while the store is down. */
tiffin_status tf_breaker_check(tf_breaker *breaker, tiffin_error *error);

bool tf_breaker_tripped(const tf_breaker *breaker);

void tf_breaker_free(tf_breaker *breaker); /* Accepts NULL. */

#endif
