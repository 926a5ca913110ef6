"""A write that reaches the online store after its lease, or its rows, have been taken away."""

import json
import signal
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

import tiffin

from .test_shared_registry import DEFINITIONS, SCHEMA, fleet, spawn  # noqa: F401

pytestmark = [pytest.mark.postgres, pytest.mark.redis]

WINDOWS = """
  - name: rides
    entities: [driver]
    online: false
    timestamp_field: at
    schema:
      - {name: driver_id, dtype: Int64}
      - {name: at, dtype: UnixTimestamp}
      - {name: trips, dtype: Int64}
      - {name: city, dtype: String}
  - name: totals
    entities: [driver]
    over: rides
    event_id: trips
    aggregations:
      - {column: trips, function: sum, time_window: 1d, name: total}
      - {column: city, function: last, time_window: 1d, name: last_city}
"""


class Delay(socketserver.BaseRequestHandler):
    """Passes all on to Redis, but keeps back the first write that has Bern in it."""

    def handle(self):
        with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
            threading.Thread(target=self.pass_down, args=[upstream], daemon=True).start()
            while data := self.request.recv(1 << 20):
                if b"Bern" in data and not self.server.caught.is_set():
                    self.server.caught.set()
                    self.server.let_go.wait()
                upstream.sendall(data)

    def pass_down(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(1 << 20):
                if self.server.let_go.is_set():
                    self.server.landed.set()
                self.request.sendall(data)


@pytest.fixture
def relay(redis):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Delay) as relay:
        host, port = redis.address.split(":")
        relay.daemon_threads, relay.upstream = True, (host, int(port))
        relay.caught, relay.let_go, relay.landed = (threading.Event() for _ in range(3))
        relay.store = {"type": "redis", "connection_string": f"127.0.0.1:{relay.server_address[1]}"}
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        yield relay
        relay.let_go.set()
        relay.shutdown()


def land(relay):
    relay.let_go.set()
    assert relay.landed.wait(60)


@pytest.fixture
def overtaken(fleet, relay, spawn):  # noqa: F811
    """Freezes a command in mid-write, and ends its leases."""

    def start(*command):
        holder = spawn(fleet.machine("slow", online_store=relay.store), *command)
        assert relay.caught.wait(60)
        # The lock shows that it has no transaction open, which would hold up the others.
        fleet.postgres.sql(
            f"""BEGIN; LOCK {SCHEMA}.leases;
            \\! kill -STOP {holder.pid}
            DELETE FROM {SCHEMA}.leases; END"""
        )
        return holder

    return start


def wake(holder):
    holder.send_signal(signal.SIGCONT)
    return holder.communicate(timeout=60)[0]


def test_what_was_erased_or_reverted_meanwhile_goes_again(fleet, overtaken, relay):  # noqa: F811
    (repo,) = fleet.start("a")
    for number in (2, 3, 4):
        fleet.ingest(repo, number, number * 10)
    holder = overtaken("materialize-incremental", "now")
    fleet.run("erase", "driver", 2, "--yes", cwd=repo)
    fleet.run("revert", "stats", "1.2", cwd=repo)
    land(relay)
    assert [fleet.served(repo, number) for number in (2, 3, 4)] == [20, 30, 40]
    assert "has taken over" in wake(holder)
    assert [fleet.served(repo, number) for number in (2, 3, 4)] == [None, None, 40]


@pytest.mark.parametrize("registry", ["sqlite", "postgres"])
@pytest.mark.parametrize("change", ["erase", "revert", "purge"])
def test_a_push_that_is_passed_on_its_way_goes_again(fleet, relay, spawn, registry, change):  # noqa: F811
    local = {"registry": "registry.db", "offline_store": {}} if registry == "sqlite" else {}
    (repo,) = fleet.start("a", **local)
    slow = fleet.settings | local | {"online_store": relay.store}
    (repo / "slow.yaml").write_text(json.dumps(slow))
    row = json.dumps({"driver_id": 1, "at": "2024-03-01", "trips": 20, "city": "Bern"})
    pusher = spawn(repo, "-f", "slow.yaml", "ingest", "stats", "--online", row)
    assert relay.caught.wait(60)
    pusher.send_signal(signal.SIGSTOP)
    fleet.run("gc", cwd=repo)  # It makes a commit of the push.
    command = {
        "erase": ("erase", "driver", 1, "--yes"),
        "revert": ("revert", "stats", "1.1"),
        "purge": ("purge", "stats", "--yes"),
    }
    fleet.run(*command[change], cwd=repo)
    land(relay)
    assert fleet.served(repo, 1) == 20
    wake(pusher)
    assert (pusher.returncode, fleet.served(repo, 1)) == (0, None if change == "erase" else 10)


def test_an_online_only_write_that_an_erase_passes_goes_again(fleet, relay):  # noqa: F811
    local = {"registry": "registry.db", "offline_store": {}}
    (repo,) = fleet.start("a", **local)
    (repo / "slow.yaml").write_text(
        json.dumps(fleet.settings | local | {"online_store": relay.store})
    )
    slow = tiffin.FeatureStore(repo, fs_yaml_file=repo / "slow.yaml")
    rows = {"driver_id": [1, 2], "at": ["2024-03-01"] * 2, "trips": [20, 30], "city": ["Bern"] * 2}
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(slow.write_to_online_store, "stats", inputs=rows)
        assert relay.caught.wait(60)
        fleet.run("erase", "driver", 1, "--yes", cwd=repo)
        land(relay)
        writing.result(60)
    assert [fleet.served(repo, number) for number in (1, 2)] == [None, 30]


def test_events_that_came_meanwhile_count_again(fleet, overtaken, relay):  # noqa: F811
    def rows(minutes, trips, city):
        at = datetime.now(UTC) - timedelta(minutes=minutes)
        return json.dumps({"driver_id": 1, "at": at.isoformat(), "trips": trips, "city": city})

    def total():
        found = tiffin.FeatureStore(repo).get_online_features(["totals:total"], [{"driver_id": 1}])
        return found.to_dict()["total"][0]

    repo = fleet.machine("a")
    (repo / "features.yaml").write_text(DEFINITIONS + WINDOWS)
    fleet.run("apply", cwd=repo)
    fleet.run("materialize-incremental", "now", cwd=repo)
    command = "ingest", "rides", "--online"
    holder = overtaken(*command, rows(20, 1, "Bern"))
    fleet.run(*command, rows(10, 2, "Rome"), cwd=repo)
    assert total() == 3
    land(relay)
    assert total() == 1
    wake(holder)
    assert total() == 3
    assert fleet.postgres.sql(f"SELECT name FROM {SCHEMA}.facts WHERE name LIKE 'late:%'") == []


def test_a_build_that_lost_its_lease_leaves_the_draft_to_its_successor(fleet):  # noqa: F811
    repo = fleet.machine("a")
    dataset = "datasets: [{name: all, entity: driver, location: built/all}]\n"
    (repo / "features.yaml").write_text(DEFINITIONS + dataset)
    fleet.run("apply", cwd=repo)
    fleet.postgres.sql(
        f"""CREATE FUNCTION {SCHEMA}.take() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.token = 0; RETURN NEW; END';
        CREATE TRIGGER take BEFORE INSERT ON {SCHEMA}.leases FOR EACH ROW
            WHEN (NEW.name LIKE 'turn:dataset:%') EXECUTE FUNCTION {SCHEMA}.take()"""
    )
    failure = fleet.run("datasets", "materialize", "all", cwd=repo, code=1)
    assert "has taken over" in failure.stderr
    (draft,) = (repo / "built").iterdir()
    assert draft.name != "all"
