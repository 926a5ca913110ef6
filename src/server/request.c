#include "server/request.h"

#include <string.h>

void tf_reply_json(tf_request *request, const char *json)
{
    tf_http_reply(request->exchange, 200, TF_JSON_TYPE, (tiffin_text){json, strlen(json)});
}

tiffin_status tf_submit(tf_server *server, tf_lane lane, tf_job *job, tiffin_error *error)
{
    static const char *const work[TF_LANE_COUNT] = {
        [TF_LANE_READ] = "reads",
        [TF_LANE_FUNCTION] = "reads that call Python",
        [TF_LANE_WRITE] = "writes",
        [TF_LANE_MATERIALIZE] = "materialize runs",
    };
    if (tf_pool_submit(server->lanes[lane], job))
        return TIFFIN_OK;
    if (server->stopping)
        return tf_server_fail(error, TIFFIN_UNAVAILABLE, "the server is stopping; try again");
    return tf_server_fail(error, TIFFIN_UNAVAILABLE, "too many %s are waiting; try again",
                          work[lane]);
}

static bool keep_going(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)done, (void)total;
    const tf_server *server = context;
    return !server->stopping;
}

tiffin_progress tf_until_stopping(tf_server *server)
{
    return (tiffin_progress){keep_going, server};
}
