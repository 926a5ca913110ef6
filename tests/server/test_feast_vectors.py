"""Replays the exchanges that were recorded from Feast's own server."""

import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def refusal(status, *words):
    return lambda reply: reply.refuses(status, *words)


def answer(statuses=None, **columns):
    def check(reply):
        assert reply.columns() == columns
        for name, expected in (statuses or {}).items():
            assert reply.columns("statuses")[name] == expected

    return check


# Tiffin's answer to each exchange where it differs on purpose. Three more differences run through
# them all: features come in the order asked for, an event time keeps its fraction of a second on
# every store, and an error's body is {"detail": one message}.
DIFFERENCES = {
    # Feast gives a wrong value, or none.
    "key as fraction": refusal(422, "driver_id", "1001.9"),
    "on-demand only, full names": answer(driver_id=[1001], plus__trips_plus=[137]),
    "after older push": answer(driver_id=[1001], trips=[200]),
    # Bytes are base64, as in later releases of Feast.
    "bytes, valid UTF-8": answer(user=["alice"], raw=["YWJj"]),
    "bytes, not UTF-8": answer(user=["bob"], raw=["AP8="]),
    # Feast fails with 500 on a request that has an answer.
    "null key": answer({"trips": ["NOT_FOUND"]}, driver_id=[None], trips=[None]),
    "no entity rows": answer(driver_id=[], trips=[]),
    # Feast calls a client's mistake its own, with 500.
    "name collision": refusal(422, "trips", "full_feature_names"),
    "key not a number": refusal(422, "driver_id", "abc"),
    "missing join key": refusal(422, "driver_id"),
    "no features": refusal(422, "features"),
    "uneven columns": refusal(422, "driver_id", "user"),
    "unknown feature": refusal(404, "nope"),
    "push missing column": refusal(422, "city"),
    "push wrong type": refusal(422, "trips", "many"),
    "push bad target": refusal(422, "online_and_offline"),
    "materialize without bounds": refusal(422, "start_ts"),
    "materialize start after end": refusal(422, "start_ts", "end_ts"),
    # Feast says 404, though nothing that was named is unknown.
    "missing request field": refusal(422, "bonus"),
    "reference without colon": refusal(422, "view:feature"),
}

DEFINITIONS = """
from datetime import timedelta

from tiffin import (
    Entity, FeatureService, FeatureView, Field, FileSource, PushSource, RequestSource, ValueType
)
from tiffin.on_demand_feature_view import on_demand_feature_view
from tiffin.types import Array, Bool, Bytes, Float32, Float64, Int32, Int64, String, UnixTimestamp

def fields(**dtypes):
    return [Field(name=name, dtype=dtype) for name, dtype in dtypes.items()]

driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
user = Entity(name="user", join_keys=["user"], value_type=ValueType.STRING)

stats_source = FileSource(
    name="stats_source", path="stats_source.parquet",
    timestamp_field="event_timestamp", created_timestamp_column="created",
)
kinds_source = FileSource(
    name="kinds_source", path="kinds_source.parquet", timestamp_field="event_timestamp"
)

stats = FeatureView(
    name="stats", entities=[driver], ttl=timedelta(days=1),
    source=PushSource(name="stats_push", batch_source=stats_source),
    schema=fields(rating=Float32, trips=Int64, city=String),
)
fresh = FeatureView(
    name="fresh", entities=[driver], source=stats_source, schema=fields(trips=Int64)
)
kinds = FeatureView(
    name="kinds", entities=[user], source=kinds_source,
    schema=fields(
        i32=Int32, i64=Int64, f32=Float32, f64=Float64, flag=Bool, text=String, raw=Bytes,
        at=UnixTimestamp, ints=Array(Int64), floats=Array(Float32), texts=Array(String),
        flags=Array(Bool),
    ),
)

@on_demand_feature_view(
    sources=[stats, RequestSource(name="offer", schema=fields(bonus=Int64))],
    schema=fields(trips_plus=Int64),
    mode="python",
)
def plus(inputs):
    pairs = zip(inputs["trips"], inputs["bonus"])
    return {"trips_plus": [None if trips is None else trips + bonus for trips, bonus in pairs]}

svc = FeatureService(name="svc", features=[stats[["trips", "rating"]]])
svc_plus = FeatureService(name="svc_plus", features=[stats[["rating"]], plus])
svc_pair = FeatureService(
    name="svc_pair",
    features=[
        stats[["trips"]].with_name(name).with_join_key_map({"driver_id": f"{name}_id"})
        for name in ("first", "second")
    ],
)
"""


def write_source(source, folder):
    def cell(name, value):
        if name in ("event_timestamp", "created", "at"):
            return datetime.fromisoformat(value.replace("Z", "+00:00"))
        return bytes.fromhex(value) if name == "raw" else value

    rows = [{name: cell(name, value) for name, value in row.items()} for row in source["rows"]]
    pq.write_table(pa.Table.from_pylist(rows), folder / f"{source['name']}.parquet")


def by_name(response):
    return dict(zip(response["metadata"]["feature_names"], response["results"], strict=True))


def check_vectors(reply, exchange):
    expected, got = by_name(exchange["response"]), by_name(reply.json)
    # Of Feast's two stores, only Redis keeps fractions of a second.
    on_redis = by_name(exchange.get("with_redis", exchange)["response"])
    for name, column in expected.items():
        column["event_timestamps"] = on_redis[name]["event_timestamps"]
    # As text, since 2 equals 2.0 and 1 equals True in Python.
    assert json.dumps(got, sort_keys=True) == json.dumps(expected, sort_keys=True)

    request = exchange["request"]
    if "feature_service" in request:
        assert list(got) == list(expected)
    else:
        full = request.get("full_feature_names")
        asked = [
            ref.replace(":", "__") if full else ref.split(":")[1] for ref in request["features"]
        ]
        assert list(got)[-len(asked) :] == asked


def check(reply, exchange):
    if exchange["name"] in DIFFERENCES:
        DIFFERENCES[exchange["name"]](reply)
    elif exchange["status"] != 200:
        reply.refuses(exchange["status"])
    elif exchange["path"] == "/get-online-features":
        assert reply.status == 200, reply.text
        check_vectors(reply, exchange)
    else:
        assert (reply.status, reply.text) == (200, exchange.get("response_text", "null"))


@pytest.fixture(params=["lmdb", pytest.param("redis", marks=pytest.mark.redis)])
def online_store(request):
    if request.param == "lmdb":
        return {"type": "lmdb"}
    port = request.getfixturevalue("redis").port
    return {"type": "redis", "connection_string": f"127.0.0.1:{port}"}


def test_replay(shared, online_store, tmp_path, run_tiffin, serve):
    recording = json.loads((shared / "feast-vectors" / "http.json").read_text(encoding="utf-8"))
    assert set(DIFFERENCES) < {exchange["name"] for exchange in recording["exchanges"]}
    for source in recording["setup"]["sources"]:
        write_source(source, tmp_path)
    config = {"project": "demo", "online_store": {**online_store, "serve_expired": True}}
    (tmp_path / "feature_store.yaml").write_text(json.dumps(config))
    (tmp_path / "features.py").write_text(DEFINITIONS)
    run_tiffin("apply", cwd=tmp_path)
    server = serve(tmp_path)

    failures = {}
    for exchange in recording["exchanges"]:
        text = exchange.get("request_text")
        reply = server.call(
            exchange["method"],
            exchange["path"],
            text.encode() if text else exchange.get("request"),
            {"Content-Type": exchange.get("content_type", "application/json")},
        )
        try:
            check(reply, exchange)
        except AssertionError as failure:
            failures[exchange["name"]] = f"{reply.status} {reply.text}\n{failure}"
    assert not failures, "\n\n".join(f"{name}: {why}" for name, why in failures.items())
