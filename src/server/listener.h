/* The listening socket, which shares its connections out among the event loops. */
#ifndef TF_SERVER_LISTENER_H
#define TF_SERVER_LISTENER_H

#include <sys/socket.h>

#include "server/http.h"

typedef struct {
    struct sockaddr_storage socket;
    socklen_t size;
    bool loopback;
} tf_address;

tiffin_status tf_address_resolve(const char *host, unsigned port, tf_address *out,
                                 tiffin_error *error);

typedef struct {
    int socket;
    bool tls;
    size_t connections_max;
    char url[128]; /* With the port that was really given. */
} tf_listener;

/* Set `tls` and `connections_max` first. The latter falls to what the system allows. */
tiffin_status tf_listener_open(tf_listener *listener, const tf_address *address,
                               tiffin_error *error);

/* Accepts connections until the descriptor `stop` can be read. */
void tf_listener_run(const tf_listener *listener, tf_http_loop *const *loops, size_t loop_count,
                     int stop);

void tf_listener_close(tf_listener *listener);

#endif
