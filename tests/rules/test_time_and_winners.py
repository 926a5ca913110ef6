"""Rules 1 to 3: what a time is, which row wins, and what a training row sees."""

import time
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin.errors import InvalidError

from .repository import STATS, view
from .tables import HOUR, MAY, SECOND, hour, to_rows, to_table

CREATED = STATS | {"created": "UnixTimestamp"}
STATIC = {"id": "Int64", "x": "Int64"}

# ---- Time


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.jsonl"])
@pytest.mark.parametrize("instant", [MAY + 1, 0, -1, -(10**18) - 1])
def test_a_nanosecond_tells_times_apart(repo, name, instant):
    repo.write(name, [(1, instant, 10), (1, instant + 1, 20)])
    repo.apply(view(name))
    assert repo.train((1, instant - 1), (1, instant), (1, instant + 1)) == [None, 10, 20]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Kolkata"])
def test_units_and_zones_name_the_same_instant(repo, unit, zone):
    def times(*instants):
        return pa.array(instants, pa.timestamp("ns", zone)).cast(pa.timestamp(unit, zone))

    pq.write_table(pa.table({"id": [1], "at": times(MAY), "x": [5]}), repo.path / "data")
    repo.apply(view())
    entities = pa.table({"id": [1, 1], "when": times(MAY - SECOND, MAY)})
    found = repo.store.get_historical_features(entities, ["v:x"]).to_arrow()
    assert found["x"].to_pylist() == [None, 5]


def test_no_zone_means_utc_whatever_the_machines_zone(repo, run_tiffin):
    repo.write("a.csv", "id,at,x\n1,2024-05-01 12:00:00,1\n1,2024-05-01 15:00:00+02:00,2\n")
    repo.write(
        "labels.csv", "id,at\n1,2024-05-01T11:59:59Z\n1,2024-05-01 12:00\n1,2024-05-01 13:00"
    )
    repo.apply(view("a.csv"))
    arguments = ["get-historical-features", "labels.csv", "-f", "v:x", "-o", "out.parquet"]
    run_tiffin(*arguments, cwd=repo.path, env={"TZ": "Pacific/Auckland"})
    rows = to_rows(pq.read_table(repo.path / "out.parquet"))
    assert [row["x"] for row in rows] == [None, 1, 2]
    assert rows[1]["at"] == hour(12)


@pytest.mark.parametrize("year", [1, 1676, 2263, 9999])
def test_an_event_time_out_of_range_is_refused_by_name(repo, year):
    times = [datetime(2024, 1, 1), datetime(year, 1, 1)]
    pq.write_table(pa.table({"id": [1, 2], "at": times, "x": [1, 2]}), repo.path / "a.parquet")
    repo.apply(view("a.parquet"))
    for read in lambda: repo.train((1, MAY)), repo.load:
        with pytest.raises(InvalidError, match=r"a\.parquet, row 2: column 'at'.*out of range"):
            read()


def test_with_several_time_columns_the_user_chooses(repo):
    repo.write("a.parquet", [(1, hour(1), 5, hour(3))], CREATED)
    with pytest.raises(InvalidError, match=r"'at' and 'created'.*timestamp_field"):
        repo.apply(view("a.parquet"))
    for choice, expected in [
        ({"timestamp_field": "at"}, [None, 5]),
        ({"timestamp_field": "created"}, [None, None]),
        ({"static": True}, [5, 5]),
    ]:
        repo.apply(view("a.parquet", **choice))
        assert repo.train((1, hour(0)), (1, hour(2))) == expected


# ---- One winner


def test_event_time_then_created_time_then_file_then_row_then_push(repo):
    """Each key is decided by the next rule, and its winner has x = 1."""
    at, early, late = hour(2), hour(3), hour(4)
    first = [
        (1, at, 1, early),
        (2, at, 1, late),
        (3, at, 1, -5),
        (4, at, 0, late),
        (5, at, 0, None),
        (5, at, 1, None),
        (6, at, 0, late),
        (7, at, 1, late),
    ]
    second = [(1, hour(1), 0, late), (2, at, 0, early), (3, at, 0, None), (4, at, 1, late)]
    repo.write("data/b.csv", second, CREATED)
    repo.write("data/a.parquet", first, CREATED)
    repo.apply(view(timestamp_field="at", created_timestamp_column="created"))
    repo.push([(6, at, 1, late), (7, at, 0, early), (8, at, 0, None)], CREATED)
    repo.push([(8, at, 1, None)], CREATED)
    repo.load()
    ids = range(1, 9)
    assert repo.train(*[(i, at) for i in ids]) == repo.serve(*ids) == [1] * 8


def test_the_winner_is_taken_whole_nulls_included(repo):
    repo.write("data/a.parquet", [(1, hour(1), 5), (1, hour(2), None)])
    repo.apply(view())
    repo.load()
    assert repo.train((1, hour(3))) == repo.serve(1) == [None]
    assert repo.statuses(1) == ["PRESENT"]


def test_a_static_views_later_versions_count_from_their_arrival(repo):
    repo.write("data/a.csv", [(1, 10)], STATIC)
    repo.apply(view())
    repo.push([(1, 11), (2, 19), (2, 20)], STATIC)
    between = time.time_ns()
    repo.push([(1, 12), (2, 21)], STATIC)
    moments = [MAY, between, time.time_ns()]
    assert repo.train(*[(1, moment) for moment in moments]) == [10, 11, 12]
    assert repo.train(*[(2, moment) for moment in moments]) == [20, 20, 21]
    repo.load()
    assert repo.serve(1, 2) == [12, 21]


# ---- Training


def test_both_ends_of_the_ttl_are_included(repo):
    repo.write("data/a.parquet", [(1, MAY, 5)])
    repo.apply(view(ttl="1h"))
    moments = [MAY - 1, MAY, MAY + HOUR, MAY + HOUR + 1]
    assert repo.train(*[(1, moment) for moment in moments]) == [None, 5, 5, None]


def test_the_longest_ttl_does_not_overflow(repo):
    repo.write("data/a.parquet", [(1, -9 * 10**18, 5)])
    repo.apply(view(ttl="100000d"))
    assert repo.train((1, -9 * 10**18), (1, -(10**18)), (1, MAY)) == [5, 5, None]


def test_every_entity_row_comes_back_once_in_order_with_its_own_columns(repo):
    repo.write("data/a.parquet", [(1, MAY, 5, 6), (None, MAY, 7, 8)], STATS | {"y": "Int64"})
    repo.apply(view())
    dtypes = {"label": "Array(String)", "event_timestamp": "UnixTimestamp", "id": "Int32"}
    rows = [(["a"], MAY, 1), ([], MAY, 9), (["a"], MAY, 1), (None, None, 1), ([""], MAY, None)]
    rows = [dict(zip(dtypes, row, strict=True)) for row in rows]
    found = repo.store.get_historical_features(to_table(rows, dtypes), ["v:y", "v:x"]).to_arrow()
    assert found.column_names == [*dtypes, "y", "x"]
    hit, miss = {"y": 6, "x": 5}, {"y": None, "x": None}
    features = [hit, miss, hit, miss, miss]
    assert to_rows(found) == [row | more for row, more in zip(rows, features, strict=True)]


def test_a_row_created_later_can_be_hidden(repo):
    rows = [(1, hour(1), 1, hour(1)), (1, hour(1), 2, hour(5)), (1, hour(2), 3, hour(7))]
    repo.write("data/a.parquet", rows, CREATED)
    repo.apply(view(timestamp_field="at", created_timestamp_column="created"))
    entities = [(1, hour(h)) for h in (3, 5, 7)]
    assert repo.train(*entities) == [3, 3, 3]
    assert repo.train(*entities, filter_by_created_timestamp=True) == [1, 2, 3]


def test_a_views_own_rows_include_both_ends(repo):
    repo.write("data/a.parquet", [(1, hour(h), h) for h in range(5)])
    repo.apply(view())
    start = datetime(2024, 5, 1, 1, tzinfo=timezone.utc)
    job = repo.store.get_historical_features(
        features=["v:x"], start_date=start, end_date=start + timedelta(hours=2)
    )
    assert job.to_arrow()["x"].to_pylist() == [1, 2, 3]
