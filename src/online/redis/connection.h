/* One connection to a server. Errors here do not name it. */
#ifndef TF_ONLINE_REDIS_CONNECTION_H
#define TF_ONLINE_REDIS_CONNECTION_H

#include "online/redis/protocol.h"
#include "online/redis/tls.h"

typedef struct tf_connection {
    int socket;
    unsigned epoch;
    tf_tls *tls;      /* May be NULL. */
    tf_buffer sealed; /* What TLS has made for sending. */
    redisReader *reader;
    tf_arena *arena; /* Of the exchange under way. */
    bool timed_out;
    struct tf_connection *next; /* In the pool. */
} tf_connection;

/* `context` is NULL for no TLS. The caller closes `*out` even if this fails. */
tiffin_status tf_connection_open(const tf_redis_settings *settings, tf_tls_context *context,
                                 tf_connection **out, tiffin_error *error);
void tf_connection_close(tf_connection *connection); /* Accepts NULL. */

/* Sends the commands and fills in a reply for each. After a failure, the connection is only good
 * for closing. */
tiffin_status tf_connection_exchange(tf_connection *connection, const tf_commands *commands,
                                     int timeout_ms, tf_arena *arena, tf_reply *replies,
                                     tiffin_error *error);

#endif
