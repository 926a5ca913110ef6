"""The running system: Tiffin's server, and the two ways for a payment to reach the store."""

import http.client
import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

Payment = dict[str, Any]
Recorder = Callable[[Payment], None]


def wait_for(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.002)


@contextmanager
def running(folder: Path, *arguments: str) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-m", "tiffin", *arguments], cwd=folder) as process:
        try:
            yield
        finally:
            process.terminate()


def _columns(row: Payment) -> dict[str, list[Any]]:
    return {name: [value] for name, value in row.items()}


class Client:
    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def connects(self) -> bool:
        try:
            self._connection.connect()
        except ConnectionRefusedError:
            return False
        return True

    def close(self) -> None:
        self._connection.close()

    def post(self, path: str, **body: object) -> bytes:
        headers = {"Content-Type": "application/json"}
        self._connection.request("POST", path, json.dumps(body).encode(), headers)
        reply = self._connection.getresponse()
        if reply.status != 200:
            sys.exit(f"{path} gave {reply.status}: {reply.read().decode()}")
        return reply.read()

    def vector(self, entry: Payment, at: str) -> dict[str, Any]:
        entities = _columns(entry)
        text = self.post("/get-online-features", feature_service="fraud", entities=entities, at=at)
        reply = json.loads(text)
        values = (result["values"][0] for result in reply["results"])
        return dict(zip(reply["metadata"]["feature_names"], values, strict=True))

    def push(self, payment: Payment) -> None:
        self.post(
            "/push", push_source_name="payments", df=_columns(payment), to="online_and_offline"
        )


@contextmanager
def serving(folder: Path) -> Iterator[Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running(folder, "serve", "--port", str(port)), closing(Client(port)) as client:
        wait_for("the server", client.connects)
        yield client


@contextmanager
def streaming(folder: Path, broker: str, topic: str) -> Iterator[Recorder]:
    """Makes the topic, has `tiffin stream` read it, and deletes it at the end."""
    from confluent_kafka import Producer
    from confluent_kafka.admin import AdminClient
    from confluent_kafka.cimpl import NewTopic

    admin = AdminClient({"bootstrap.servers": broker})
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    producer = Producer({"bootstrap.servers": broker, "linger.ms": 0})

    def produce(payment: Payment) -> None:
        producer.produce(topic, json.dumps(payment), payment["cc_num"])
        producer.flush(60)

    try:
        with running(folder, "stream"):
            yield produce
    finally:
        admin.delete_topics([topic])[topic].result()
