#include "cli/stream_metrics.h"

#include "cli/report.h"
#include "server/listener.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *member, *help;
} metric;

static const metric counters[] = {
    {"events", "Messages that were stored as events."},
    {"set_aside", "Messages that were set aside."},
    {"batches", "Transactions that stored messages."},
    {"conflicts", "Batches that another consumer had stored first."},
    {"online_failures", "Failed attempts to put stored events online."},
};

static const metric gauges[] = {
    {"lag", "Messages that the broker has and history does not."},
    {"offset", "The offset of the next message to store."},
};

static void write_source_label(FILE *out, const json_t *report)
{
    fputs("{source=\"", out);
    for (const char *c = tf_member_text(report, "source"); *c; c++)
        fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    putc('"', out);
}

static void write_counter(FILE *out, metric m, const json_t *reports)
{
    size_t i;
    const json_t *report;
    fprintf(out, "# HELP tiffin_stream_%s_total %s\n# TYPE tiffin_stream_%s_total counter\n",
            m.member, m.help, m.member);
    json_array_foreach (reports, i, report) {
        fprintf(out, "tiffin_stream_%s_total", m.member);
        write_source_label(out, report);
        fprintf(out, "} %lld\n", tf_member_count(report, m.member));
    }
}

static void write_gauge(FILE *out, metric m, const json_t *reports)
{
    size_t i, j;
    const json_t *report, *partition;
    fprintf(out, "# HELP tiffin_stream_%s %s\n# TYPE tiffin_stream_%s gauge\n", m.member, m.help,
            m.member);
    json_array_foreach (reports, i, report) {
        json_array_foreach (json_object_get(report, "partitions"), j, partition) {
            if (!json_is_integer(json_object_get(partition, m.member)))
                continue;
            fprintf(out, "tiffin_stream_%s", m.member);
            write_source_label(out, report);
            fprintf(out, ",partition=\"%lld\"} %lld\n", tf_member_count(partition, "partition"),
                    tf_member_count(partition, m.member));
        }
    }
}

static void write_metrics(FILE *out, const tf_stream_metrics *metrics)
{
    json_auto_t *reports = tf_must(json_array());
    for (size_t i = 0; i < metrics->count; i++) {
        char *report;
        if (tiffin_stream_report(metrics->streams[i], &report, &(tiffin_error){0}) == TIFFIN_OK)
            json_array_append_new(reports, tf_json_take(report));
    }
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        write_counter(out, counters[i], reports);
    for (size_t i = 0; i < sizeof gauges / sizeof *gauges; i++)
        write_gauge(out, gauges[i], reports);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **state)
{
    (void)version, (void)body, (void)state;
    bool found = strcmp(path, "/metrics") == 0 && strcmp(method, "GET") == 0;
    char *text;
    size_t size;
    FILE *out = tf_must(open_memstream(&text, &size));
    *body_size = 0;
    if (found)
        write_metrics(out, context);
    else
        fputs("There is only GET /metrics.\n", out);
    fclose(out);
    struct MHD_Response *response =
        tf_must(MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result =
        MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return result;
}

tiffin_status tf_stream_metrics_start(tf_stream_metrics *metrics, const char *host, unsigned port,
                                      tiffin_error *error)
{
    enum { CONNECTIONS_MAX = 64, IDLE_SECONDS = 10 };
    tf_address address;
    tf_listener listener = {0};
    if (tf_address_resolve(host, port, &address, error) != TIFFIN_OK ||
        tf_listener_open(&listener, &address, error) != TIFFIN_OK)
        return error->status;
    metrics->daemon = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                       answer, metrics, MHD_OPTION_LISTEN_SOCKET, listener.socket,
                                       MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
                                       MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!metrics->daemon)
        return tf_cli_fail(error, TIFFIN_IO, "cannot serve metrics on %s", listener.url);
    printf("Metrics are at %s/metrics\n", listener.url);
    return TIFFIN_OK;
}

void tf_stream_metrics_stop(tf_stream_metrics *metrics)
{
    if (metrics->daemon)
        MHD_stop_daemon(metrics->daemon);
}
