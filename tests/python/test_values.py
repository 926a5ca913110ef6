"""A value of each type is written from Python, and is the same in every kind of result."""

import math
import uuid
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tiffin import (
    Entity,
    FeatureView,
    Field,
    FileSource,
    PushMode,
    PushSource,
    RequestSource,
    errors,
    types,
)
from tiffin.on_demand_feature_view import on_demand_feature_view

UTC = timezone.utc
BIG = 2**53 + 1
FINE = pd.Timestamp("1969-12-31 23:59:59.999999999", tz="UTC")
PERSON = types.Struct({"age": types.Int64, "extra": types.Map})

# The type, what is written, and what comes back.
CASES = [
    (types.Bool, [True, np.False_], [True, False]),
    (types.Int32, [np.int8(-1), 7.0], [-1, 7]),
    (types.Int64, [np.uint64(BIG), -(2**63), pd.NA], [BIG, -(2**63), None]),
    (types.Float32, [np.float32(0.1), 2], [float(np.float32(0.1)), 2.0]),
    (types.Float64, [np.float64(0.1), Decimal("0.5"), math.inf], [0.1, 0.5, math.inf]),
    (types.String, ["", np.str_("é\0🍛"), uuid.UUID(int=0)], ["", "é\0🍛", str(uuid.UUID(int=0))]),
    (types.Bytes, [b"", bytearray(b"\xff\0")], [b"", b"\xff\0"]),
    (
        types.UnixTimestamp,
        [FINE, FINE.to_datetime64(), datetime(1700, 1, 1, 0, 0, 0, 1), pd.NaT],
        [FINE, FINE, datetime(1700, 1, 1, 0, 0, 0, 1, UTC), None],
    ),
    (
        types.UnixTimestamp,
        [datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2)))],
        [datetime(2023, 12, 31, 22, tzinfo=UTC)],
    ),
    (types.Date, [date(1, 1, 1), np.datetime64("2024-02-29")], [date(1, 1, 1), date(2024, 2, 29)]),
    (
        types.Decimal(38, 2),
        [Decimal("-1.5"), Decimal("1E+3"), 10**30 + 1],
        [Decimal("-1.50"), Decimal(1000), Decimal(10**30 + 1)],
    ),
    (types.Array(types.Int64), [[BIG, None], (), np.arange(2)], [[BIG, None], [], [0, 1]]),
    (types.Array(types.Float32), [np.ones(2, "f4"), pd.Series([0.5])], [[1.0, 1.0], [0.5]]),
    (types.Array(types.UnixTimestamp), [np.array([FINE.to_datetime64()])], [[FINE]]),
    (types.Array(types.Array(types.Int32)), [np.eye(2, dtype=int)], [[[1, 0], [0, 1]]]),
    (types.Map, [{"a": BIG}, {"b": [1.5, None]}, {}], [{"a": BIG}, {"b": [1.5, None]}, {}]),
    (types.Array(types.Map), [[{"a": 1}, None]], [[{"a": 1}, None]]),
    (
        PERSON,
        [{"age": BIG, "extra": {"a": "b"}}, {"age": None, "extra": None}],
        [{"age": BIG, "extra": {"a": "b"}}, {"age": None, "extra": None}],
    ),
]


@pytest.fixture
def round_trip(empty_store, tmp_path, hour):
    """Pushes values of a type, and gives the online response and the training job for them."""

    def run(dtype, values, make=dict):
        (tmp_path / "none.csv").write_text("id,event_timestamp,value\n")
        history = FileSource(path="none.csv", timestamp_field="event_timestamp")
        view = FeatureView(
            name="view",
            entities=[Entity(name="id", value_type=types.Int64)],
            schema=[Field(name="value", dtype=dtype)],
            source=PushSource(name="push", batch_source=history),
        )
        empty_store.apply(view)
        keys = {"id": list(range(len(values))), "event_timestamp": [hour(0)] * len(values)}
        empty_store.push("push", make({**keys, "value": values}), to=PushMode.ONLINE_AND_OFFLINE)
        return (
            empty_store.get_online_features(["view:value"], keys),
            empty_store.get_historical_features(pd.DataFrame(keys), ["view:value"]),
        )

    return run


def cells(frame):
    def plain(value):
        if isinstance(value, np.ndarray):
            return value.tolist()
        return None if pd.api.types.is_scalar(value) and pd.isna(value) else value

    return [plain(value) for value in frame["value"].tolist()]


@pytest.mark.parametrize(("dtype", "written", "expected"), CASES, ids=[str(c[0]) for c in CASES])
def test_values_survive(round_trip, dtype, written, expected):
    online, job = round_trip(dtype, [*written, None])
    expected = [*expected, None]
    served = online.to_dict()["value"]
    assert served == cells(online.to_df()) == cells(job.to_df()) == expected
    assert list(map(type, served)) == list(map(type, expected))
    assert online.to_arrow()["value"].equals(job.to_arrow()["value"])


def test_json_is_parsed_online_and_text_in_training_as_in_feast(round_trip):
    online, job = round_trip(types.Json, ['{"a":[1]}', {"a": [1]}, None])
    assert online.to_dict()["value"] == cells(online.to_df()) == [{"a": [1]}, {"a": [1]}, None]
    assert cells(job.to_df()) == ['{"a":[1]}', '{"a":[1]}', None]
    assert job.to_arrow().field("value").metadata == {b"tiffin.dtype": b"Json"}


def test_dicts_in_a_large_frame_keep_their_own_keys(round_trip):
    maps = [{f"key{number % 2}": number} for number in range(200)]
    online, _ = round_trip(types.Map, maps, pd.DataFrame)
    assert online.to_dict()["value"] == maps


@pytest.mark.parametrize(
    "maps",
    [
        [{"a": 1}, {"a": 2}],
        [{"a": 1}, {"b": "x"}],
        [{"a": 1}, {"a": 1.5}],
        [{"a": {"x": 1}}, {"a": {"y": 1}}],
    ],
)
def test_a_requests_dicts_are_the_same_in_training_and_online(store, stats, hour, maps):
    request = RequestSource(name="request", schema=[Field(name="extra", dtype=types.Map)])

    @on_demand_feature_view(
        sources=[stats, request], schema=[Field(name="seen", dtype=types.String)], mode="python"
    )
    def echo(inputs):
        return {"seen": [repr(extra) for extra in inputs["extra"]]}

    store.apply(echo)
    frame = pd.DataFrame({"driver_id": 1, "event_timestamp": hour(9), "extra": maps})
    trained = store.get_historical_features(frame, ["echo:seen"]).to_df()["seen"].tolist()
    served = store.get_online_features(["echo:seen"], frame).to_dict()["seen"]
    assert trained == served == list(map(repr, maps))


def test_nan_and_null_differ_inside_a_list(round_trip):
    online, job = round_trip(types.Array(types.Float64), [[math.nan, None]] * 200, pd.DataFrame)
    for nan, null in (online.to_dict()["value"][0], job.to_df()["value"][0]):
        assert math.isnan(nan)
        assert null is None


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (types.Int64, np.timedelta64(5, "ns")),
        (types.UnixTimestamp, datetime(2300, 1, 1)),
        (types.UnixTimestamp, np.datetime64("30000-01-01T00:00:00")),
        (types.Map, {1: "a"}),
        (types.Array(types.Int64), {1, 2}),
    ],
)
def test_a_value_that_would_bend_is_refused(round_trip, dtype, value):
    with pytest.raises(errors.InvalidError, match="column 'value', row 1"):
        round_trip(dtype, [value])
