/* An HTTP/1.1 event loop: one thread, serving the sockets that it is given. Only http.c knows
 * libmicrohttpd. */
#ifndef TF_SERVER_HTTP_H
#define TF_SERVER_HTTP_H

#include "server/common.h"

#define TF_JSON_TYPE "application/json"

typedef struct tf_http_loop tf_http_loop;

/* One request and its reply. Its texts last as long as it does. */
typedef struct {
    const char *method;
    const char *path;
    const char *host, *origin, *content_type, *authorization; /* NULL where absent. */
    const char *tiffin_values;
    tiffin_text body;
    bool streams;    /* Set by `admit`: the body is an upload, which comes in pieces. */
    int64_t arrived; /* On the clock of tf_ticks. */
    unsigned status; /* 0 until there is a reply. */
    void *state;     /* The handler's own: `state_size` zeroed bytes. */
} tf_exchange;

/* Called on the loop's thread, with the loop's `context`. */
typedef struct {
    size_t state_size;
    /* The headers are in. A reply made here ends the request, and its body is not kept. */
    void (*admit)(void *context, tf_exchange *exchange);
    /* `body` is a piece of an upload, and more follows. Sets its size to 0 or replies, on this
     * thread or another, as `answer` does. The last piece goes to `answer`. */
    bool (*take_piece)(void *context, tf_exchange *exchange);
    /* The body is in. Replies and returns true; or returns false, and some other thread later
     * replies and calls tf_http_resume. */
    bool (*answer)(void *context, tf_exchange *exchange);
    /* The reply is about to be sent, whoever made it. */
    void (*replied)(void *context, const tf_exchange *exchange);
    /* The exchange is about to be freed, with or without a reply. */
    void (*ended)(void *context, tf_exchange *exchange);
} tf_http_handler;

typedef struct {
    const tf_http_handler *handler;
    void *context;
    unsigned idle_seconds;
    const char *certificate, *key; /* PEM text that outlives the loop, or NULL for no TLS. */
} tf_http_options;

tiffin_status tf_http_start(const tf_http_options *options, tf_http_loop **out,
                            tiffin_error *error);

/* These four may be called from any thread. */
void tf_http_adopt(tf_http_loop *loop, int socket);
size_t tf_http_connections(const tf_http_loop *loop);
size_t tf_http_exchanges(const tf_http_loop *loop); /* Those begun and not yet sent in full. */
void tf_http_drain(tf_http_loop *loop); /* From now on, each reply closes its connection. */

/* Closes every connection, and frees the loops once none of them runs, since their handlers may
 * look at one another. No exchange may still await tf_http_resume. */
void tf_http_stop_all(tf_http_loop *const *loops, size_t count);

/* The value of `?name=`, or NULL. For the loop's thread. */
const char *tf_http_query(const tf_exchange *exchange, const char *name);

/* Shows `visit` each `?name=value` until it returns false. For the loop's thread. */
typedef bool tf_query_visitor(void *context, tiffin_text name, tiffin_text value);
void tf_http_each_query(const tf_exchange *exchange, tf_query_visitor *visit, void *context);

/* Replies 200 with the first `size` bytes of a file, which it closes. */
void tf_http_reply_file(tf_exchange *exchange, const char *content_type, int file, uint64_t size);

/* Copies `body`. `content_type` may be NULL. */
void tf_http_reply(tf_exchange *exchange, unsigned status, const char *content_type,
                   tiffin_text body);

/* Replies with {"detail": message}. */
__attribute__((format(printf, 3, 4))) void tf_http_refuse(tf_exchange *exchange, unsigned status,
                                                          const char *format, ...);

/* Adds a header to the reply that has been made. */
void tf_http_add_header(tf_exchange *exchange, const char *name, const char *value);

/* Gives the exchange back to its loop, which may free it at once. */
void tf_http_resume(tf_exchange *exchange);

#endif
