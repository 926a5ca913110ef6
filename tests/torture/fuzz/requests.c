/* The target for requests: the first byte chooses a handler, and the rest is the body. The handlers
 * are those that the event loops and the writers run; test_openapi.py reaches the others. */
#include "fuzz.h"

/* The server has its own, since it sees nothing of the library but its public header. */
#undef TF_LENGTH
#undef TF_SECOND

#include "server/body.h"
#include "server/request.h"

void tf_http_reply(tf_exchange *exchange, unsigned status, const char *content_type,
                   tiffin_text body)
{
    exchange->status = status;
    if (content_type != NULL)
        expect_json(body);
}

/* The server's own messages may quote part of a character, which tf_http_refuse then replaces. */
static bool is_served(tiffin_status status)
{
    expect(status == TIFFIN_OK || (status != TIFFIN_NOMEM && last_error.message[0] != '\0'));
    return status == TIFFIN_OK;
}

static void requests(tiffin_text input)
{
    static tf_handler *const handlers[] = {tf_handle_read, tf_handle_write, tf_handle_push,
                                           tf_handle_ingest_online};
    static tf_server server;
    static tf_lookups lookups;
    if (server.store == NULL) {
        server = (tf_server){store, .metrics = tf_metrics_new(NULL, 0)};
        expect(succeeds(tf_breaker_start(store, &server.breaker, &last_error)));
        expect(succeeds(tiffin_ingest_online(store, "every", sample_row, &last_error)));
    }
    json_auto_t *body = NULL;
    if (input.size == 0 || !is_served(tf_body_parse((tiffin_text){input.data + 1, input.size - 1},
                                                    &body, &last_error)))
        return;
    size_t choice = (uint8_t)input.data[0];
    tf_exchange exchange = {0};
    tf_request request = {.server = &server,
                          .exchange = &exchange,
                          .lane = TF_LANE_READ,
                          .lookups = &lookups,
                          .exact = choice / TF_COUNT(handlers) % 2};
    tiffin_status status = handlers[choice % TF_COUNT(handlers)](&request, body, &last_error);
    /* Any other status would be a 5xx. */
    expect(is_served(status) ? exchange.status == 200
                             : status == TIFFIN_INVALID || status == TIFFIN_NOT_FOUND ||
                                   status == TIFFIN_UNSUPPORTED);
    json_decref(request.texts);
}

const fuzz_target request_targets[] = {{"requests", requests}, {0}};
