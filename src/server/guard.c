#include "server/guard.h"

#include <string.h>
#include <strings.h>

static bool spells(const char *text, size_t size, const char *word)
{
    return strlen(word) == size && strncasecmp(text, word, size) == 0;
}

/* DNS rebinding points a name that a stranger owns at this server, and so makes the stranger's
 * page count as ours. It cannot be done with an address, and browsers take digits for one. */
static bool is_our_host(const tf_guard *guard, const char *host)
{
    size_t size = strcspn(host, ":");
    if (host[0] == '[' || strspn(host, "0123456789.") == size || spells(host, size, "localhost") ||
        spells(host, size, guard->listen_host))
        return true;
    for (size_t i = 0; i < guard->allowed_host_count; i++)
        if (spells(host, size, guard->allowed_hosts[i]))
            return true;
    return false;
}

static bool is_same_origin(const tf_exchange *exchange)
{
    const char *authority = strstr(exchange->origin, "://");
    return authority && exchange->host && strcasecmp(authority + 3, exchange->host) == 0;
}

bool tf_guard_site(const tf_guard *guard, tf_exchange *exchange)
{
    const char *host = exchange->host;
    if (exchange->origin && !is_same_origin(exchange))
        tf_http_refuse(exchange, 403, "web pages may not call this server (Origin: %.200s)",
                       exchange->origin);
    else if (!guard->needs_tokens && host && !is_our_host(guard, host))
        tf_http_refuse(exchange, 403,
                       "this server does not go by the name in the Host header, '%.200s'; call it "
                       "by its address, or start it with --allowed-host NAME",
                       host);
    return !exchange->status;
}

static const char *bearer_token(const char *authorization)
{
    const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return NULL;
    const char *token = authorization + strlen(scheme);
    return token + strspn(token, " ");
}

bool tf_guard_role(const tf_guard *guard, tf_keyring *keyring, tf_role needed, bool always,
                   tf_exchange *exchange)
{
    if (!(guard->needs_tokens || always) || needed == TF_ROLE_NONE)
        return true;
    const char *token = bearer_token(exchange->authorization);
    tf_role role = TF_ROLE_NONE;
    tiffin_error error;
    if (token && tf_keyring_check(keyring, &guard->token_file, token, &role, &error) != TIFFIN_OK) {
        tf_server_log("error: %s", error.message);
        tf_http_refuse(exchange, 500, "the server cannot read its tokens; its log says why");
    } else if (role == TF_ROLE_NONE) {
        tf_http_refuse(exchange, 401, "%s%s; `tiffin tokens create NAME --role %s` makes one",
                       always ? "what destroys or reverts always needs an admin token: " : "",
                       token ? "the token is unknown or revoked"
                             : "send a token, as the header 'Authorization: Bearer TOKEN'",
                       tf_role_name(needed));
        tf_http_add_header(exchange, "WWW-Authenticate", "Bearer");
    } else if (role < needed) {
        tf_http_refuse(exchange, 403, "%s needs a token with the role %s, and this one has %s",
                       exchange->path, tf_role_name(needed), tf_role_name(role));
    }
    return !exchange->status;
}

bool tf_guard_content_type(tf_exchange *exchange)
{
    const char *type = exchange->content_type;
    if (type && spells(type, strcspn(type, "; \t"), TF_JSON_TYPE))
        return true;
    /* Feast answers 422, not 415. */
    tf_http_refuse(exchange, 422, "send the body as JSON, with the header 'Content-Type: %s'",
                   TF_JSON_TYPE);
    return false;
}
