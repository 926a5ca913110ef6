/* A bare consume-and-parse loop, with the libraries that Tiffin uses. It stores nothing.
 * Usage: bench_consume_topic BROKER TOPIC COUNT [SETTING VALUE]... */
#include <jansson.h>
#include <librdkafka/rdkafka.h>
#include <stdlib.h>

#include "watch.h"

static void need(int done, const char *problem)
{
    if (!done) {
        fprintf(stderr, "%s\n", problem);
        exit(1);
    }
}

static void set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char problem[512];
    need(rd_kafka_conf_set(conf, name, value, problem, sizeof problem) == RD_KAFKA_CONF_OK,
         problem);
}

int main(int argc, char **argv)
{
    char problem[512];
    need(argc >= 4, "give a broker, a topic and a count");
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set(conf, "bootstrap.servers", argv[1]);
    set(conf, "group.id", "bare");
    set(conf, "enable.auto.commit", "false");
    set(conf, "enable.auto.offset.store", "false");
    set(conf, "auto.offset.reset", "earliest");
    for (int i = 4; i + 1 < argc; i += 2)
        set(conf, argv[i], argv[i + 1]);
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, problem, sizeof problem);
    need(client != NULL, problem);
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, argv[2], RD_KAFKA_PARTITION_UA);
    rd_kafka_poll_set_consumer(client);
    rd_kafka_subscribe(client, topics);
    rd_kafka_topic_partition_list_destroy(topics);

    watch start = watch_start();
    double total = 0;
    for (long taken = 0, count = strtol(argv[3], NULL, 10); taken < count; taken++) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(client, 60000);
        need(message != NULL && message->err == 0, "no message came");
        if (taken == 0)
            start = watch_start();
        json_t *event = json_loadb(message->payload, message->len, 0, NULL);
        total += json_number_value(json_object_get(event, "amount"));
        json_decref(event);
        rd_kafka_message_destroy(message);
    }
    watch_report(start, 1, total);
    rd_kafka_consumer_close(client);
    rd_kafka_destroy(client);
    return 0;
}
