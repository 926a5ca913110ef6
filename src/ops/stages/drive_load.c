/* The driver's side of a materialize. Every row has been read and checked before the stage that
 * writes can start, so a bad one stops all writing. */
#include "ops/stages/verbs.h"

static tiffin_status open_request(const tf_spread_load *l, tf_request *out, tiffin_error *error)
{
    tiffin_store *store = l->reader->store;
    uint64_t identity;
    TF_TRY(tf_request_open(l->reader, l->history->shape.view->catalog, out, error));
    if (!out->one_machine && tf_online_is_embedded(&store->config))
        return tf_fail(error, TIFFIN_UNSUPPORTED,
                       "the embedded online store is a file on this machine, which a cluster's "
                       "executors cannot write; use an online store on the network, such as Redis");
    TF_TRY(store->online->ops->identity(store->online, &identity, error));
    TF_TRY(tf_json_set(out->json, "identity", json_integer((json_int_t)identity), error));
    TF_TRY(tf_json_set(out->json, "now", json_integer(l->now), error));
    TF_TRY(tf_json_set(json_object_get(out->json, "settings"), "online_store",
                       json_incref(store->config.online_store), error));
    tf_task_stage(l->reader->task, 0, "Loading %s on Spark", l->history->shape.view->name);
    return tf_request_history(out, l->history, error);
}

static tiffin_status add_reading(const tf_spread_load *l, tf_request *request, const char *by,
                                 json_t *places, tiffin_error *error)
{
    json_auto_t *how = json_pack("{s:b,s:I,s:I,s:s*}", "survey", true, "start",
                                 (json_int_t)l->start, "end", (json_int_t)l->end, "by", by);
    return tf_request_read(request, 0, l->history, l->part, how, places, error);
}

static tiffin_status add_stamps(tf_request *request, bool ids, json_t *places, tiffin_error *error)
{
    return tf_request_add(request,
                          json_pack("{s:s,s:i,s:b}", "run", "stamps", "tasks", 1, "ids", ids),
                          places, error);
}

static tiffin_status add_survey(const tf_spread_load *l, tf_request *request, tiffin_error *error)
{
    json_auto_t *places = json_array();
    TF_TRY(add_reading(l, request, NULL, places, error));
    return json_array_size(places) > 1
               ? tf_request_shuffle(request, json_object(), 1, places, error)
               : TIFFIN_OK;
}

static tiffin_status add_writing(const tf_spread_load *l, tf_request *request, tiffin_error *error)
{
    const tf_windows *windows = l->history->shape.view->windows;
    bool has_ids = windows != NULL && windows->event_id != NULL;
    json_auto_t *places = json_array();
    TF_TRY(add_reading(l, request, has_ids ? "id" : "key", places, error));
    if (has_ids) {
        TF_TRY(add_stamps(request, true, places, error));
        TF_TRY(tf_request_shuffle(
            request, json_pack("{s:s,s:s,s:b}", "run", "ids", "by", "key", "writes", true),
            request->partitions, places, error));
    }
    if (windows != NULL || l->mirror != TF_KEEP_STALE)
        TF_TRY(add_stamps(request, false, places, error));
    return tf_request_shuffle(request,
                              json_pack("{s:s,s:i}", "run", "load", "mirror", (int)l->mirror),
                              request->partitions, places, error);
}

static void take_report(tf_spread_load *l, const json_t *report)
{
    l->counts->rows_read += (uint64_t)tf_json_number(report, "rows_read");
    l->counts->null_keys += (uint64_t)tf_json_number(report, "null_keys");
    l->counts->written += (uint64_t)tf_json_number(report, "written");
    l->counts->skipped += (uint64_t)tf_json_number(report, "skipped");
    l->counts->expired += (uint64_t)tf_json_number(report, "expired");
    l->counts->deleted += (uint64_t)tf_json_number(report, "deleted");
    json_t *spans = json_object_get(report, "spans"), *span;
    if (spans == NULL)
        return;
    l->newest = TF_MAX(l->newest, tf_json_number(report, "newest"));
    l->newest_dropped = TF_MAX(l->newest_dropped, tf_json_number(report, "newest_dropped"));
    size_t i;
    json_array_foreach (spans, i, span)
        tf_span_merge(&l->seen[tf_json_number_at(span, 0)],
                      (tf_span){tf_json_number_at(span, 1), tf_json_number_at(span, 2),
                                tf_json_number_at(span, 3)});
}

static tiffin_status run(tf_spread_load *l, bool writes, tiffin_error *error)
{
    tf_request request;
    json_auto_t *reports = NULL;
    tiffin_status status = open_request(l, &request, error);
    if (status == TIFFIN_OK)
        status = (writes ? add_writing : add_survey)(l, &request, error);
    if (status == TIFFIN_OK)
        status = tf_request_reports(&request, &reports, error);
    tf_request_close(&request);
    l->counts->rows_read = l->counts->null_keys = 0;
    l->newest = l->newest_dropped = TIFFIN_NO_TIME;
    for (size_t i = 0; i < json_array_size(reports); i++)
        take_report(l, json_array_get(reports, i));
    return status;
}

tiffin_status tf_spread_survey(tf_spread_load *load, tiffin_error *error)
{
    return run(load, false, error);
}

tiffin_status tf_spread_write(tf_spread_load *load, tiffin_error *error)
{
    TF_TRY(tf_task_check_to_write(load->reader->task, error));
    return run(load, true, error);
}
