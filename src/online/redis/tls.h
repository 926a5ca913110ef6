/* TLS from bytes to bytes, with no socket of its own, so that it can neither block nor raise
 * SIGPIPE. OpenSSL is loaded on first use, and costs other programs nothing at start. */
#ifndef TF_ONLINE_REDIS_TLS_H
#define TF_ONLINE_REDIS_TLS_H

#include "online/redis/settings.h"

typedef struct ssl_ctx_st tf_tls_context;
typedef struct ssl_st tf_tls;

/* Reads the certificates and the key. */
tiffin_status tf_tls_context_new(const tf_redis_settings *settings, tf_tls_context **out,
                                 tiffin_error *error);
void tf_tls_context_free(tf_tls_context *context); /* Accepts NULL. */

tiffin_status tf_tls_new(tf_tls_context *context, const tf_redis_settings *settings, tf_tls **out,
                         tiffin_error *error);
void tf_tls_free(tf_tls *tls); /* Accepts NULL. */

/* Takes the handshake as far as the bytes `received` allow, and adds any answer to `to_send`. */
tiffin_status tf_tls_handshake(tf_tls *tls, tiffin_text received, tf_buffer *to_send, bool *done,
                               tiffin_error *error);
/* Each adds to `out`. */
tiffin_status tf_tls_encrypt(tf_tls *tls, tiffin_text plain, tf_buffer *out, tiffin_error *error);
tiffin_status tf_tls_decrypt(tf_tls *tls, tiffin_text received, tf_buffer *out,
                             tiffin_error *error);

#endif
