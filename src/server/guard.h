/* Who may make a request: the checks on its headers. */
#ifndef TF_SERVER_GUARD_H
#define TF_SERVER_GUARD_H

#include "server/http.h"
#include "server/tokens.h"

typedef struct {
    bool needs_tokens;
    tf_token_file token_file;
    /* The names by which clients may call a server that needs no tokens, besides its addresses
     * and localhost. */
    const char *listen_host;
    const char *const *allowed_hosts;
    size_t allowed_host_count;
} tf_guard;

/* Each returns true, or else replies and returns false. */

/* Keeps out the pages that a user's browser may be showing. */
bool tf_guard_site(const tf_guard *guard, tf_exchange *exchange);
/* With `always`, a token is needed even where the server asks for none. */
bool tf_guard_role(const tf_guard *guard, tf_keyring *keyring, tf_role needed, bool always,
                   tf_exchange *exchange);
/* A page can post a form or plain text anywhere, but JSON only with the server's consent. */
bool tf_guard_content_type(tf_exchange *exchange);

#endif
