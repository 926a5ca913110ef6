"""Online reads and writes, and materializing."""

import asyncio
import types
import warnings
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tiffin import FeatureService, PushMode, errors

FEATURES = ["stats:trips", "stats:rating"]
EXPECTED = {"driver_id": [2, 3, 1], "trips": [2**53 + 1, None, 11], "rating": [None, None, 4.5]}


def trips(store, *keys):
    return store.get_online_features(["stats:trips"], {"driver_id": keys}).to_dict()["trips"]


@pytest.mark.parametrize(
    "rows",
    [
        [{"driver_id": 2}, {"driver_id": 3}, {"driver_id": 1}],
        ({"driver": np.int32(2)}, {"driver": "3"}, types.MappingProxyType({"driver": 1.0})),
        ({"driver_id": key} for key in (2, 3, 1)),
        {"driver_id": [2, 3, 1], "unused": ["a", "b", "c"]},
        {"driver_id": np.array([2, 3, 1])},
        {"driver_id": pd.Series([2, 3, 1], index=[2, 1, 0])},
        pd.DataFrame({"driver_id": [2, 3, 1]}),
        pl.DataFrame({"driver_id": [2, 3, 1]}),
        pa.table({"driver_id": [2, 3, 1]}),
    ],
)
def test_each_form_of_rows(store, rows):
    result = store.get_online_features(FEATURES, rows).to_dict()
    assert list(result.items()) == list(EXPECTED.items())


def test_each_form_of_result(store, hour):
    response = store.get_online_features(FEATURES, {"driver_id": [2, 3, 1]})
    seconds = [hour(8).timestamp(), 0, hour(9).timestamp()]
    timed = {
        "driver_id": EXPECTED["driver_id"],
        "driver_id__ts": [0, 0, 0],
        "trips": EXPECTED["trips"],
        "trips__ts": seconds,
        "rating": EXPECTED["rating"],
        "rating__ts": seconds,
    }
    for include, expected in ((False, EXPECTED), (True, timed)):
        for result in (
            response.to_dict(include),
            response.to_arrow(include).to_pydict(),
            pa.table(response.to_df(include)).to_pydict(),
        ):
            assert list(result.items()) == list(expected.items())
    assert response.statuses["rating"] == ["PRESENT", "NOT_FOUND", "PRESENT"]


def test_a_response_outlives_later_reads_and_its_store(store, stats):
    responses = [store.get_online_features(FEATURES, [{"driver_id": n % 3}]) for n in range(99)]
    responses[1].to_dict()["trips"].clear()
    store.teardown()
    assert [r.to_dict()["trips"] for r in responses] == [[None], [11], [2**53 + 1]] * 33


def test_more_selections_than_are_kept(store, stats):
    first = store.get_online_features(FEATURES, [{"driver_id": 1}])
    for number in range(300):
        service = FeatureService(name="s", features=[stats[["trips"]].with_name(f"v{number}")])
        result = store.get_online_features(service, [{"driver_id": 1}], True).to_dict()
        assert result == {"driver_id": [1], f"v{number}__trips": [11]}
    assert first.to_dict()["trips"] == [11]


def test_a_service_from_the_registry_follows_apply(store, stats):
    own = FeatureService(name="ranking", features=[stats[["trips"]]])
    store.apply(own)
    applied = store.get_feature_service("ranking")
    assert list(store.get_online_features(applied, [{"driver_id": 1}]).to_dict())[1:] == ["trips"]
    store.apply(FeatureService(name="ranking", features=[stats[["rating"]]]))
    assert list(store.get_online_features(applied, [{"driver_id": 1}]).to_dict())[1:] == ["rating"]
    assert list(store.get_online_features(own, [{"driver_id": 1}]).to_dict())[1:] == ["trips"]


def test_expired_values_are_null_with_one_warning(store, stats, hour):
    stats.ttl = timedelta(hours=1)
    store.apply(stats)
    rows = {"driver_id": [1, 2]}
    with pytest.warns(errors.ExpiredFeaturesWarning, match="'stats'.*1:00:00") as caught:
        response = store.get_online_features(FEATURES, rows, at=hour(10))
    assert [warning.filename for warning in caught] == [__file__]
    assert response.to_dict()["trips"] == [11, None]
    assert response.statuses["trips"] == ["PRESENT", "OUTSIDE_MAX_AGE"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        late = pd.Timestamp(hour(10)) + pd.Timedelta(1)
        assert store.get_online_features(FEATURES, rows, at=late).to_dict()["trips"] == [None] * 2


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([{"driver_id": 1}, {"driver": 2}], "row 2 has no 'driver_id'"),
        ([{"driver_id": 1}, {"driver_id": 2, "more": 1}], "row 2 has a column that row 1 lacks"),
        ([1001], "row 1 must be a dict"),
        ({"driver_id": 1}, "'driver_id' must be a list"),
        ({"driver_id": "12"}, "'driver_id' must be a list"),
        ({"driver_id": [1], "more": [1, 2]}, "'more' has 2 values, but 'driver_id' has 1"),
        ({"driver_id\0": [1]}, "zero byte"),
        ({1: [1]}, "must be a str"),
        ({"driver_id": [1, object()]}, "column 'driver_id', row 2: Tiffin has no type"),
        ({"driver_id": [1, 1.5]}, "driver_id.*1.5"),
        ({"driver_id": [2**63]}, "driver_id.*9223372036854775808"),
        ({"driver_id": ["\ud800"]}, "column 'driver_id', row 1"),
        ({"other": [1]}, "driver_id"),
    ],
)
def test_wrong_rows_are_named(store, rows, words):
    with pytest.raises(errors.InvalidError, match=words):
        store.get_online_features(FEATURES, rows)
    assert trips(store, 1) == [11]


def test_a_list_that_holds_itself_is_refused(store):
    loop = []
    loop.append(loop)
    with pytest.raises(errors.InvalidError, match="nested"):
        store.get_online_features(FEATURES, [{"driver_id": loop}])


@pytest.mark.parametrize("count", [2, 300])
@pytest.mark.parametrize(
    "make",
    [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pa.table(columns).to_pylist()],
)
def test_each_form_of_written_rows(store, hour, make, count):
    keys = list(range(10, 10 + count))
    values = [None, *keys[1:]]  # In pandas these are floats, and the first is NaN.
    columns = {"driver_id": keys, "event_timestamp": [hour(9)] * count, "trips": values}
    store.write_to_online_store("stats", make({**columns, "rating": [1.5] * count}))
    assert trips(store, *keys) == values


@pytest.mark.parametrize("to", PushMode)
def test_push_goes_where_it_is_told(store, hour, to):
    row = {"driver_id": [1], "event_timestamp": [hour(10)]}
    store.push("fresh", pd.DataFrame({**row, "rating": 5.0, "trips": 12}), to=to)
    trained = store.get_historical_features(pa.table(row), ["stats:trips"]).to_arrow()
    assert trained["trips"].to_pylist() == [11 if to is PushMode.ONLINE else 12]
    assert trips(store, 1) == [11 if to is PushMode.OFFLINE else 12]


def test_wrong_writes(store, hour):
    rows = {"driver_id": [1, 2], "event_timestamp": [hour(10)] * 2, "rating": [1, 1]}
    with pytest.raises(errors.InvalidError, match=r"trips.*1\.9"):
        store.write_to_online_store("stats", inputs={**rows, "trips": [12, 1.9]})
    with pytest.raises(errors.PushSourceNotFoundException):
        store.push("stale", {**rows, "trips": [12, 13]})
    with pytest.raises(TypeError, match="to=PushMode"):
        store.push("fresh", {**rows, "trips": [12, 13]}, PushMode.OFFLINE)
    assert trips(store, 1) == [11]


@pytest.mark.parametrize(
    "eight",
    [
        datetime(2024, 5, 1, 8),
        "2024-05-01 08:00",
        np.datetime64("2024-05-01T08"),
        pd.Timestamp("2024-05-01 13:45", tz="Asia/Kathmandu"),
    ],
)
def test_materialize_takes_each_form_of_time(empty_store, stats, eight):
    empty_store.apply(stats)
    (report,) = empty_store.materialize(date(2024, 5, 1), eight)
    assert (report["view"], report["written"]) == ("stats", 2)
    assert trips(empty_store, 1) == [10]


@pytest.mark.parametrize("time", [1714550400, None, pd.NaT, datetime(1, 1, 1), "yesterday-ish"])
def test_what_is_not_a_time_is_refused(store, time):
    with pytest.raises(errors.InvalidError):
        store.materialize(time, "now")


def test_no_views_means_none(empty_store, stats):
    empty_store.apply(stats)
    assert empty_store.materialize_incremental(feature_views=[]) == []
    assert trips(empty_store, 1) == [None]


def test_rebuild_and_compact(store, hour):
    row = {"driver_id": 7, "event_timestamp": hour(9), "rating": 1, "trips": 1}
    store.write_to_online_store("stats", [row])
    (report,) = store.materialize_incremental(feature_views=["stats"], rebuild=True)
    assert report["deleted"] == 1
    sizes = store.compact()
    assert 0 < sizes["bytes_after"] <= sizes["bytes_before"]
    assert trips(store, 1, 7) == [11, None]


def test_from_a_coroutine(store, hour):
    async def main():
        row = {"driver_id": 1, "event_timestamp": hour(10), "rating": 1, "trips": 12}
        await store.push_async("fresh", [row])
        return await store.get_online_features_async(FEATURES, entity_rows=[row])

    assert asyncio.run(main()).to_dict()["trips"] == [12]
