"""/push and /write-to-online-store."""

import csv
import http.client
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

WRITE = "/write-to-online-store"
EXACT = {"Tiffin-Values": "exact"}


def write(server, rows, view="stats", **options):
    return server.post(WRITE, {"feature_view_name": view, "df": rows}, **options)


def test_integers_keep_every_digit(server):
    for key, trips in [(2**63 - 1, -(2**63)), (2**53 + 1, 2**63 - 1)]:
        assert server.push(key, trips).status == 200
        assert server.read(key, key - 1).columns() == {
            "driver_id": [key, key - 1],
            "trips": [trips, None],
        }


def test_columns_may_take_the_shapes_that_pandas_takes(server, ago):
    rows = {"driver_id": {"0": 20, "1": 21}, "trips": {"1": 6, "0": 5}, "city": "Rome", "at": ago()}
    assert write(server, rows).status == 200
    assert server.read(20, 21, features=["stats:trips", "stats:city"]).columns() == {
        "driver_id": [20, 21],
        "trips": [5, 6],
        "city": ["Rome", "Rome"],
    }
    write(server, {**rows, "trips": {"0": 5, "2": 6}}).refuses(422, "trips", "labels")


def test_one_bad_row_refuses_them_all(server, ago):
    rows = {"driver_id": [30, 31], "trips": [1, 1.9], "city": "Rome", "at": ago()}
    write(server, rows).refuses(422, "trips", "1.9")
    write(server, {**rows, "trips": 1, "at": [ago(), ago(days=-2)]}).refuses(422)
    assert server.read(30).columns("statuses")["trips"] == ["NOT_FOUND"]


def test_a_misspelt_field_writes_nothing(server, ago):
    rows = {"driver_id": [40], "trips": 1, "city": "Rome", "at": ago()}
    body = {"push_source_name": "stats_push", "df": rows, "too": "offline"}
    server.post("/push", body).refuses(422, "'too'")
    server.post("/push", {"df": rows}).refuses(422, "push_source_name")
    server.post("/push", {"push_source_name": "stats_push"}).refuses(422, "'df'")
    assert server.read(40).columns("statuses")["trips"] == ["NOT_FOUND"]


def test_an_offline_push_is_online_after_a_materialize(server):
    assert server.push(50, 5, to="offline").status == 200
    assert server.read(50).columns()["trips"] == [None]
    assert server.post("/materialize-incremental", {"end_ts": "now"}).status == 200
    assert server.read(50).columns()["trips"] == [5]


def test_nested_and_binary_values_come_back(make_repo, serve, ago):
    definitions = """
    entities: [{name: id, value_type: Bytes}]
    feature_views:
      - name: kinds
        entities: [id]
        source: {path: kinds.csv, timestamp_field: at}
        schema:
          - {name: text, dtype: String}
          - {name: raw, dtype: Bytes}
          - {name: grid, dtype: Array(Array(Int64))}
          - {name: map, dtype: Map}
          - {name: real, dtype: Float64}
          - {name: seen, dtype: UnixTimestamp}
    """
    server = serve(
        make_repo({"k.yaml": definitions, "kinds.csv": "id,at,text,raw,grid,map,real,seen\n"})
    )
    plain = {
        "text": ['a\0é"\n'],
        "grid": [[[1, None], [], [2**60]]],
        "map": [{"a": [1, {"b": True}], "": None}],
        "real": ["NaN"],
        "seen": ["2024-01-01T00:00:00.000000001Z"],
    }
    key = {"id": [{"$base64": "AP8="}]}
    rows = {**plain, **key, "raw": [{"$base64": "/wD+"}], "at": ago()}
    assert write(server, rows, "kinds", headers=EXACT).status == 200

    body = {"features": [f"kinds:{name}" for name in [*plain, "raw"]], "entities": key}
    reply = server.post("/get-online-features", body, headers=EXACT)
    assert reply.columns() == {**plain, "id": ["AP8="], "raw": ["/wD+"]}
    bad = {**rows, "raw": [{"$base64": "!"}]}
    write(server, bad, "kinds", headers=EXACT).refuses(422, "raw", "base64")


def history(run_tiffin, repo):
    flags = ["--start-date", "2000-01-01", "--end-date", "now", "-o", "history.csv"]
    run_tiffin("get-historical-features", "-f", "stats:trips", *flags, cwd=repo)
    with (repo / "history.csv").open() as file:
        return {int(row["driver_id"]): int(row["trips"]) for row in csv.DictReader(file)}


@pytest.mark.parametrize("to", ["online", "offline", "online_and_offline"])
def test_a_killed_server_has_lost_no_acknowledged_write(
    stats_repo, serve, run_tiffin, eventually, to
):
    server = serve(stats_repo())
    keys, acknowledged = count(100), []

    def client():
        link = server.connect()
        try:
            for key in keys:
                assert server.push(key, -key, to, connection=link).status == 200
                acknowledged.append(key)
        except (OSError, http.client.HTTPException):
            link.close()

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client) for _ in range(8)]
        try:
            eventually(lambda: len(acknowledged) > 300)
        finally:
            server.stop(signal.SIGKILL)
        for each in clients:
            each.result()

    server = serve(server.repo)
    sent = range(100, next(keys))
    values = server.read(*sent).columns()["trips"]
    online = {key: value for key, value in zip(sent, values, strict=True) if value is not None}
    offline = {k: v for k, v in history(run_tiffin, server.repo).items() if k in sent}
    for name, found in {"online": online, "offline": offline}.items():
        if name in to:
            assert found.items() >= {key: -key for key in acknowledged}.items()
        else:
            assert not found
    if to == "online_and_offline":
        assert online == offline, "a write that was cut short reached only one store"
