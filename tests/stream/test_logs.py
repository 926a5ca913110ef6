"""A log that is no longer the one that was read is never taken for it, nor a sound one refused."""

import signal
import time

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

pytestmark = pytest.mark.kafka

FIRST_STAMP = int(time.time() - 3600) * 1000
REFUSAL = "the topic was made anew or its log was cut back; read it from its start with --rewind"


def send(shop, numbers, partition=0, **options):
    """The same number always makes the same message, with Kafka's timestamp too."""
    for number in numbers:
        stamp = FIRST_STAMP + number
        shop.send(shop.payment(1, number), partition=partition, timestamp=stamp, **options)


def make_anew(shop):
    shop.kafka.admin.delete_topics([shop.topic])[shop.topic].result()
    shop.kafka.create_topic(shop.topic)


def configure(shop, settings):
    entries = [
        ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        for name, value in settings.items()
    ]
    topic = ConfigResource("topic", shop.topic, incremental_configs=entries)
    shop.kafka.admin.incremental_alter_configs([topic])[topic].result()


def delete_before(shop, offset):
    place = TopicPartition(shop.topic, 0, offset)
    for deleted in shop.kafka.admin.delete_records([place]).values():
        deleted.result()


def count(shop):
    return shop.online("activity:count", [1])[0]


@pytest.fixture
def shop(shop, monkeypatch):
    """Has read three messages, which its producer sends without delay."""
    client = {"bootstrap.servers": shop.kafka.address, "linger.ms": 0, "log_level": 0}
    monkeypatch.setattr(shop.kafka, "producer", Producer(client))
    send(shop, range(3), key=b"card")
    shop.catch_up()
    return shop


@pytest.mark.parametrize("length", [1, 3, 5])
def test_a_topic_made_anew_is_refused_until_it_is_rewound(shop, length):
    make_anew(shop)
    send(shop, range(10, 10 + length))
    send(shop, [20], partition=1)
    assert REFUSAL in shop.catch_up(code=1).stderr
    assert count(shop) == 3
    shop.catch_up("payments", "--rewind")
    assert count(shop) == 3 + length + 1


def test_a_log_that_is_cut_back_and_regrows_under_a_running_consumer(shop):
    consumer = shop.consumer("-X", "session.timeout.ms=60000")
    send(shop, [3], key=b"card")
    shop.wait_until(lambda: count(shop) == 4)
    consumer.send_signal(signal.SIGSTOP)
    make_anew(shop)
    send(shop, [0, 1, 2, 13, 14, 15], key=b"card")
    consumer.send_signal(signal.SIGCONT)
    assert consumer.wait(40) == 1
    assert REFUSAL in consumer.log.read_text()
    assert count(shop) == 4
    assert "'activity' would count twice" in shop.catch_up("payments", "--rewind", code=1).stderr
    delete_before(shop, 3)
    shop.catch_up("payments", "--rewind")
    assert count(shop) == 7


def test_a_rewind_reads_a_sound_log_again_only_where_nothing_would_count_twice(shop):
    send(shop, [3])
    shop.catch_up("payments", "--rewind")
    assert count(shop) == 4
    shop.run("purge", "activity", "--yes")
    shop.catch_up("payments", "--rewind")
    assert shop.offline("activity:count", [1]) == [4]


def test_a_new_log_with_a_transactions_marker_where_the_last_message_was(shop):
    make_anew(shop)
    producer = Producer({"bootstrap.servers": shop.kafka.address, "transactional.id": shop.topic})
    producer.init_transactions(30)
    for _ in range(2):
        producer.begin_transaction()
        for _ in range(2):
            producer.produce(shop.topic, '{"card": 1, "at": 1704067200}', partition=0)
        producer.commit_transaction(30)
    assert REFUSAL in shop.catch_up(code=1).stderr


def test_retention_may_take_the_last_message_read(shop):
    send(shop, [3])
    delete_before(shop, 3)
    shop.catch_up()
    assert (count(shop), shop.set_aside()) == (4, [])


def test_compaction_may_take_the_last_message_read(shop):
    send(shop, [3], key=b"kept")
    send(shop, [4], key=b"card")
    shop.catch_up()
    send(shop, [5], key=b"card")
    settings = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "100"}
    configure(shop, settings)
    reader = Consumer({"bootstrap.servers": shop.kafka.address, "group.id": shop.topic})
    later = []

    def is_compacted():
        later.append(1000 * (len(later) + 1))  # Each starts a segment, so that the last is closed.
        send(shop, later[-1:], key=str(later[-1]))
        reader.assign([TopicPartition(shop.topic, 0, 4)])
        return reader.poll(30).offset() > 4

    shop.wait_until(is_compacted)
    reader.close()
    shop.catch_up()
    assert count(shop) == 6 + len(later)


def test_a_damaged_batch_stops_the_stream_after_the_sound_ones(shop):
    send(shop, [3])
    shop.send(shop.payment(1, 4, amount=777), partition=0)
    send(shop, [5])
    [segment] = shop.kafka.log.parent.glob(f"data/{shop.topic}-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(b'"amount": 777'))
        file.write(b'"amount": 999')
    assert f"partition 0 of '{shop.topic}' is damaged at offset 4" in shop.catch_up(code=1).stderr
    delete_before(shop, 5)
    shop.catch_up()
    assert shop.online("activity:spent", [1]) == [5]
    assert [each["offset"] for each in shop.set_aside()] == [4]
