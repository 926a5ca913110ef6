/* The server's certificate and key. */
#ifndef TF_SERVER_TLS_H
#define TF_SERVER_TLS_H

#include "server/common.h"

typedef struct {
    char *certificate, *key; /* PEM text. */
} tf_identity;

/* Reads both files, and checks that they belong together. Free `out` on failure too. */
tiffin_status tf_identity_load(const char *certificate_path, const char *key_path, tf_identity *out,
                               tiffin_error *error);
void tf_identity_free(tf_identity *identity);

#endif
