#include "server/tls.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <string.h>

static tiffin_status load(const char *path, char **text, gnutls_datum_t *datum, tiffin_error *error)
{
    if (gnutls_load_file(path, datum) < 0)
        return tf_server_fail(error, TIFFIN_IO, "cannot read %s: %s", path, strerror(errno));
    *text = (char *)datum->data; /* GnuTLS ends it with a zero byte. */
    return TIFFIN_OK;
}

tiffin_status tf_identity_load(const char *certificate_path, const char *key_path, tf_identity *out,
                               tiffin_error *error)
{
    gnutls_datum_t certificate, key;
    TF_CHECK(load(certificate_path, &out->certificate, &certificate, error));
    TF_CHECK(load(key_path, &out->key, &key, error));

    gnutls_certificate_credentials_t trial;
    if (gnutls_certificate_allocate_credentials(&trial) < 0)
        return tf_server_no_memory(error);
    int code = gnutls_certificate_set_x509_key_mem(trial, &certificate, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(trial);
    if (code < 0)
        return tf_server_invalid(error,
                                 "cannot use the certificate %s with the key %s: %s Both must be "
                                 "PEM files, and the key must have no password",
                                 certificate_path, key_path, gnutls_strerror(code));
    return TIFFIN_OK;
}

void tf_identity_free(tf_identity *identity)
{
    gnutls_free(identity->certificate);
    gnutls_free(identity->key);
    *identity = (tf_identity){0};
}
