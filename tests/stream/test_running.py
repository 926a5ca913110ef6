"""Settings, metrics, and changes to a running stream."""

import re
import urllib.request

import pytest
from confluent_kafka import Consumer, TopicPartition

pytestmark = pytest.mark.kafka


def test_metrics_and_a_graceful_stop(shop):
    consumer = shop.consumer("--port", "0", "--group", shop.topic)
    url = shop.wait_until(lambda: re.search(r"http://\S+", consumer.log.read_text()))[0]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    shop.send(shop.payment(1, 1), shop.payment(1, 2), "bad", partition=3)
    expected = {
        'tiffin_stream_events_total{source="payments"} 2',
        'tiffin_stream_set_aside_total{source="payments"} 1',
        'tiffin_stream_offset{source="payments",partition="3"} 3',
        'tiffin_stream_lag{source="payments",partition="3"} 0',
    }
    shop.wait_until(lambda: expected <= set(direct.open(url).read().decode().splitlines()))

    consumer.terminate()
    assert consumer.wait(30) == 0
    watcher = Consumer({"bootstrap.servers": shop.kafka.address, "group.id": shop.topic})
    assert watcher.committed([TopicPartition(shop.topic, 3)], 30)[0].offset == 3
    watcher.close()


def test_a_backlog_shows_as_lag(shop):
    shop.send(*["{}"] * 3000, partition=0, key="k" * 1000)
    consumer = shop.consumer(
        "--port", "0", "-X", "max.partition.fetch.bytes=1", "-X", "queued.min.messages=1"
    )
    url = shop.wait_until(lambda: re.search(r"http://\S+", consumer.log.read_text()))[0]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def lag_and_offset():
        page = direct.open(url).read().decode()
        found = [int(each) for each in re.findall(r'partition="0"\} (\d+)', page)]
        return len(found) == 2 and found

    lag, offset = shop.wait_until(lag_and_offset)
    assert lag > 0 and lag + offset == 3000


def test_a_running_stream_follows_apply(shop):
    shop.consumer()
    shop.send(shop.payment(1, 1))
    shop.wait_until(lambda: shop.online("latest:id", [1]) == [1])
    shop.views.append({**shop.views[0], "name": "added"})
    shop.topic = shop.source["topic"] = f"{shop.topic}-moved"
    shop.kafka.create_topic(shop.topic)
    shop.apply()
    shop.send(shop.payment(1, 2))
    shop.wait_until(lambda: shop.online("added:id", [1]) == [2])
    shop.wait_until(lambda: shop.online("activity:count", [1]) == [2])


def test_a_long_tail_is_folded_into_a_commit(shop):
    del shop.views[1]
    shop.apply()
    for _ in range(2):
        shop.send(*(f'{{"card": {card}, "id": 7, "at": 1704067200}}' for card in range(50_000)))
    shop.catch_up()
    shop.catch_up()
    assert len(list((shop.folder / ".tiffin").rglob("*.parquet"))) == 1
    assert shop.offline("latest:id", [49_999, 50_000]) == [7, None]


def test_sasl_with_a_password_from_the_environment(shop):
    shop.source["bootstrap_servers"] = shop.kafka.sasl_address
    shop.source["settings"] = {
        "security.protocol": "sasl_plaintext",
        "sasl.mechanisms": "PLAIN",
        "sasl.username": "reader",
        "sasl.password": "${SHOP_PASSWORD}",
    }
    shop.apply()
    shop.send(shop.payment(1, 1))
    secret = {"SHOP_PASSWORD": shop.kafka.password}
    assert "no variable SHOP_PASSWORD" in shop.catch_up(code=1).stderr
    mistaken = shop.catch_up("-X", "security.protocol=${SHOP_PASSWORD}", env=secret, code=1)
    done = shop.catch_up("-X", "debug=all", env=secret)
    assert "stored 1 event\n" in done.stdout
    assert shop.kafka.password not in mistaken.stderr + done.stderr
    for path in (shop.folder / ".tiffin").rglob("registry*"):
        assert shop.kafka.password.encode() not in path.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paymnets"], "did you mean 'payments'"),
        (["-X", "no.such=1"], "No such configuration property"),
        (["-X", "debug"], "name=value"),
        (["-X", "auto.offset.reset=latest"], "keeps the offsets itself"),
    ],
)
def test_mistakes(shop, arguments, message):
    assert message in shop.catch_up(*arguments, code=1).stderr


def test_a_missing_topic(shop):
    shop.source["topic"] = "absent"
    shop.apply()
    assert "cannot read the topic 'absent'" in shop.catch_up(code=1).stderr
