"""Entity tables of each kind going in, and training sets of each kind coming out."""

from datetime import datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin import FeatureService, errors

FEATURES = ["stats:rating", "stats:trips"]
TRIPS = [11, None, 2**53 + 1, 10]


@pytest.fixture
def labels(hour):
    times = [hour(9), hour(9), hour(9), hour(8.5)]
    return pa.table({"driver_id": [1, 3, 2, 1], "event_timestamp": times, "label": list("abcd")})


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda table, path: table, id="arrow"),
        pytest.param(lambda table, path: table.to_reader(max_chunksize=3), id="one-shot reader"),
        pytest.param(lambda table, path: table.to_pandas(), id="pandas"),
        pytest.param(lambda table, path: table.to_pandas(types_mapper=pd.ArrowDtype), id="backed"),
        pytest.param(lambda table, path: pl.DataFrame(table), id="polars"),
        pytest.param(lambda table, path: pl.DataFrame(table).lazy(), id="lazy polars"),
        pytest.param(lambda table, path: duckdb.from_arrow(table), id="duckdb relation"),
        pytest.param(lambda table, path: path, id="path"),
        pytest.param(lambda table, path: str(path), id="path as text"),
        pytest.param(lambda table, path: f"\n  Select * from '{path}'", id="sql"),
    ],
)
def test_each_input_gives_each_output(store, labels, tmp_path, make):
    pq.write_table(labels, tmp_path / "labels.parquet")
    job = store.get_historical_features(make(labels, tmp_path / "labels.parquet"), FEATURES)
    assert job.to_parquet(tmp_path / "out.parquet") == 4
    for result in (
        job.to_arrow(),
        job.to_polars().to_arrow(),
        pa.table(job.to_df()),
        pq.read_table(tmp_path / "out.parquet"),
    ):
        assert result.to_pydict() == {
            **labels.to_pydict(),
            "rating": [4.5, None, None, 4.0],
            "trips": TRIPS,
        }


def test_an_integer_is_nullable_only_beside_a_null(store, labels):
    frame = labels.to_pandas()
    assert store.get_historical_features(frame, FEATURES).to_df()["trips"].dtype == "Int64"
    assert store.get_historical_features(frame[2:], FEATURES).to_df()["trips"].dtype == "int64"


def test_a_pandas_frame_comes_back_as_it_went_in(store, hour):
    token = object()
    frame = pd.DataFrame(
        {
            "driver_id": pd.Categorical([1, 3, 2]),
            "event_timestamp": [hour(9)] * 3,
            "local": [datetime(2024, 5, 1, 9)] * 3,
            "size": pd.Categorical(["s", "l", "s"], categories=["s", "m", "l"], ordered=True),
            "anything": [token, 1, "two"],
            "dicts": [{"a": 1}, {"b": 2}, None],
            "wave": [1j, 2j, 3j],
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "wait": pd.to_timedelta([1, 2, None], unit="s"),
            7: pd.array([1, None, 3], "UInt8"),
        },
    ).set_axis(pd.MultiIndex.from_tuples([("x", 2), ("x", 2), ("a", 0)], names=["p", "q"]))
    job = store.get_historical_features(frame, ["stats:trips"])
    result = job.to_df()
    pd.testing.assert_frame_equal(result.drop(columns="trips"), frame)
    assert result["anything"].iloc[0] is token
    assert result["trips"].tolist() == [11, pd.NA, 2**53 + 1]
    with pytest.raises(errors.InvalidError, match=r"'anything'.*to_df"):
        job.to_arrow()


def test_a_polars_frame_comes_back_as_it_went_in(store, labels):
    frame = pl.DataFrame(labels).with_columns(
        local=pl.col("event_timestamp").dt.convert_time_zone("Asia/Kathmandu"),
        grade=pl.col("label").cast(pl.Enum(list("dcbaz"))),
        kind=pl.col("label").cast(pl.Categorical),
        both=pl.struct("driver_id", "label"),
    )
    result = store.get_historical_features(frame, ["stats:trips"]).to_polars()
    assert result.drop("trips").schema == frame.schema
    assert result.drop("trips").equals(frame)
    assert result["trips"].to_list() == TRIPS


@pytest.mark.parametrize("nine", ["2024-05-01 09:00", "2024-05-01 14:45+05:45"])
def test_the_time_comes_back_in_utc(store, hour, nine):
    frame = pd.DataFrame({"driver_id": [1], "event_timestamp": [pd.Timestamp(nine)]})
    job = store.get_historical_features(frame, FEATURES)
    for time in (job.to_df()["event_timestamp"][0], job.to_polars()["event_timestamp"][0]):
        assert time.isoformat() == hour(9).isoformat()


def test_frames_are_independent_of_the_job(store, labels):
    frame = labels.to_pandas()
    job = store.get_historical_features(frame, FEATURES)
    frame.loc[0, "driver_id"] = 2
    first = job.to_df()
    first.loc[0, ["driver_id", "rating", "trips"]] = 0
    first.loc[0, "event_timestamp"] = pd.NaT
    assert job.to_df().loc[0, ["driver_id", "rating", "trips"]].tolist() == [1, 4.5, 11]


@pytest.mark.parametrize("dtype", [None, object])
def test_a_nanosecond_decides(store, dtype):
    nine = pd.Timestamp("2024-05-01 09:00:00.000000002")
    store.write_to_offline_store(
        "stats", {"driver_id": [1], "event_timestamp": [nine], "rating": [5], "trips": [12]}
    )
    times = pd.Series([nine - pd.Timedelta(1), nine], dtype=dtype)
    frame = pd.DataFrame({"driver_id": 1, "event_timestamp": times})
    assert store.get_historical_features(frame, FEATURES).to_df()["trips"].tolist() == [11, 12]


def test_no_rows_give_typed_columns(store, labels):
    for empty in (labels.slice(0, 0), labels.to_pandas()[:0]):
        frame = store.get_historical_features(empty, FEATURES).to_df()
        assert (len(frame), frame["trips"].dtype, frame["rating"].dtype) == (0, "int64", "float64")


def test_dates_in_place_of_a_table(store, hour):
    job = store.get_historical_features(
        features=FEATURES, start_date=datetime(2024, 5, 1, 9), end_date="2024-05-01T09:00:00Z"
    )
    assert job.to_arrow().to_pylist() == [
        {"driver_id": 1, "event_timestamp": hour(9), "rating": 4.5, "trips": 11}
    ]


def test_a_service_need_not_be_applied(store, stats, labels):
    rival = stats[["trips"]].with_name("rival").with_join_key_map({"driver_id": "rival_id"})
    service = FeatureService(name="duel", features=[stats[["trips"]], rival])
    labels = labels.append_column("rival_id", [[2, 1, 1, 3]])
    result = store.get_historical_features(labels, service, full_feature_names=True).to_arrow()
    assert result["stats__trips"].to_pylist() == TRIPS
    assert result["rival__trips"].to_pylist() == [2**53 + 1, 11, 11, None]
    with pytest.raises(errors.FeatureNameCollisionError):
        store.get_historical_features(labels, service)


def test_a_relative_path_outlives_a_change_of_directory(store, labels, tmp_path, monkeypatch):
    pq.write_table(labels, tmp_path / "select me.parquet")
    monkeypatch.chdir(tmp_path)
    job = store.get_historical_features("select me.parquet", FEATURES)
    monkeypatch.chdir("/")
    assert job.to_arrow()["trips"].to_pylist() == job.to_arrow()["trips"].to_pylist() == TRIPS


def test_a_wrong_request_fails_before_any_result_is_asked_for(store, labels):
    with pytest.raises(errors.NotFoundError, match=r"'ratng'.*'rating'"):
        store.get_historical_features(labels, ["stats:ratng"])
    with pytest.raises(errors.FeatureViewNotFoundException):
        store.get_historical_features(labels, ["stat:rating"])
    with pytest.raises(errors.InvalidError, match="driver_id"):
        store.get_historical_features(labels.drop_columns("driver_id"), FEATURES)
    with pytest.raises(errors.NotFoundError, match=r"absent\.csv"):
        store.get_historical_features("absent.csv", FEATURES)
    with pytest.raises(TypeError, match="must be a list"):
        store.get_historical_features(labels, "stats:rating")
    with pytest.raises(TypeError, match="not a list"):
        store.get_historical_features([1, 2], FEATURES)
