#include "server/request.h"

#include <stdlib.h>
#include <string.h>

tiffin_status tf_request_text(tf_request *request, const json_t *value, const char **out,
                              tiffin_error *error)
{
    if (!request->texts)
        request->texts = json_array();
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_t *kept = json_string_nocheck(text);
    free(text);
    *out = json_string_value(kept);
    return json_array_append_new(request->texts, kept) == 0 ? TIFFIN_OK
                                                            : tf_server_no_memory(error);
}

tiffin_status tf_reply_taking(tf_request *request, char *json)
{
    tf_reply_json(request, json);
    tiffin_free(json);
    return TIFFIN_OK;
}

void tf_reply_json(tf_request *request, const char *json)
{
    tf_http_reply(request->exchange, 200, TF_JSON_TYPE, (tiffin_text){json, strlen(json)});
}

tiffin_status tf_submit(tf_server *server, tf_lane lane, tf_job *job, tiffin_error *error)
{
    static const char *const work[TF_LANE_COUNT] = {
        [TF_LANE_READ] = "reads",    [TF_LANE_FUNCTION] = "reads that call Python",
        [TF_LANE_WRITE] = "writes",  [TF_LANE_MATERIALIZE] = "materialize runs",
        [TF_LANE_SPOOL] = "uploads", [TF_LANE_HISTORY] = "requests for history",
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
