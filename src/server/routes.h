/* The server's paths, and the way from a request's headers to its handler. */
#ifndef TF_SERVER_ROUTES_H
#define TF_SERVER_ROUTES_H

#include "server/request.h"

/* What one event loop keeps for itself. */
typedef struct {
    tf_server *server;
    tf_lookups lookups;
    tf_keyring keyring;
} tf_loop_context;

/* Its context is a tf_loop_context. */
extern const tf_http_handler tf_routes;

/* Metrics that know these paths. NULL without memory. */
tf_metrics *tf_routes_new_metrics(void);

#endif
