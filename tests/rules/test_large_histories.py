"""Enough rows for several row groups, threads, slices and passes. The oracle here is a sort."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from .repository import Repository, view
from .tables import MAY, SECOND, hour, iso

KEYS, ROWS, ENTITY_ROWS, SPAN, TTL = 30_000, 150_000, 60_000, 400, 120
FEATURES = ["v:serial", "v:note"]


def draw(random, count):
    """A fifth of the rows have one key."""
    numbers = np.where(random.random(count) < 0.2, 7, random.integers(0, KEYS, count))
    times = pd.to_datetime(MAY + random.integers(0, SPAN, count) * SECOND, utc=True)
    return pd.DataFrame({"id": numbers, "at": times.as_unit("ns")})


@pytest.fixture(scope="module", params=["Int64", "String"])
def large(request, tmp_path_factory):
    """A repository, its history with each key's winner last, and entity rows."""
    repo = Repository(tmp_path_factory.mktemp("large"))
    random = np.random.default_rng(1)
    history, entities = draw(random, ROWS), draw(random, ENTITY_ROWS)
    if request.param == "String":
        for frame in history, entities:
            frame["id"] = "customer-number-" + frame["id"].astype(str)
    history["created"] = draw(random, ROWS)["at"].dt.floor("200s").mask(random.random(ROWS) < 0.3)
    history["serial"] = np.arange(ROWS)
    history["note"] = "note " + history["serial"].astype(str)
    for part, first in enumerate(range(0, ROWS, ROWS // 3)):
        (repo.path / f"data/part={part}").mkdir(parents=True)
        rows = pa.Table.from_pandas(history[first : first + ROWS // 3], preserve_index=False)
        pq.write_table(rows, repo.path / f"data/part={part}/rows.parquet", row_group_size=9000)
    repo.apply(view(ttl=TTL, timestamp_field="at", created_timestamp_column="created"))
    ranked = history.sort_values(["at", "created", "serial"], na_position="first")
    return repo, ranked, entities


def assert_features(found, expected):
    for name in "serial", "note":
        wanted = pa.array(expected[name], from_pandas=True).cast(found[name].type)
        assert found[name].combine_chunks().equals(pa.chunked_array(wanted).combine_chunks()), name


@pytest.mark.parametrize(("threads", "memory_limit"), [(1, "1GB"), (4, "1GB"), (3, "8MB")])
def test_training(large, threads, memory_limit):
    repo, ranked, entities = large
    store = repo.open(offline_store={"threads": threads, "memory_limit": memory_limit})
    found = store.get_historical_features(entities, FEATURES).to_arrow()

    in_time_order = entities.reset_index().sort_values("at")
    expected = pd.merge_asof(
        in_time_order, ranked, on="at", by="id", tolerance=pd.Timedelta(seconds=TTL)
    ).sort_values("index")
    assert 0.3 < expected["serial"].notna().mean() < 0.9
    assert found["id"].to_pylist() == entities["id"].tolist()
    assert_features(found, expected.reset_index(drop=True))


@pytest.mark.parametrize("memory_limit", ["1GB", "2MB"])
def test_materialize_in_one_pass_or_several(large, memory_limit):
    repo, ranked, _ = large
    store = repo.open(
        offline_store={"threads": 3, "memory_limit": memory_limit},
        online_store={"serve_expired": True},
    )
    winners = ranked.drop_duplicates("id", keep="last").reset_index(drop=True)
    # Each of these is newer than history, so that only a rebuild can take it away.
    strays = winners[:200].assign(at=pd.Timestamp(hour(1), tz="UTC"), serial=-1, part=0)
    store.write_to_online_store("v", strays)

    (report,) = store.materialize_incremental(rebuild=True)
    assert report["rows_read"] == ROWS
    assert report["written"] + report["skipped"] == report["expired"] == len(winners)
    assert_features(store.get_online_features(FEATURES, winners[["id"]]).to_arrow(), winners)


def test_a_views_own_rows_come_once_each_however_little_memory_there_is(large):
    repo, ranked, _ = large
    store = repo.open(offline_store={"memory_limit": "6MB"})
    end = MAY + SPAN // 4 * SECOND
    found = store.get_historical_features(None, FEATURES, start_date=iso(MAY), end_date=iso(end))
    events = ranked[ranked["at"] <= iso(end)].drop_duplicates(["id", "at"], keep="last")
    assert sorted(found.to_arrow()["serial"].to_pylist()) == sorted(events["serial"])


def test_a_slice_whose_text_proves_too_large_is_halved(repo):
    """Entity rows come in small batches, and their text takes many times the memory limit."""
    count = 600
    notes = [f"{number:05}" * 4000 for number in range(count)]
    dtypes = {"id": "Int64", "at": "UnixTimestamp", "note": "String"}
    repo.write("data.parquet", [(i, MAY, note) for i, note in enumerate(notes)], dtypes)
    repo.apply(view("data.parquet"))
    ids = np.random.default_rng(2).integers(0, count, 2 * count)
    entities = pa.table({"id": ids, "at": pa.array([MAY] * len(ids), pa.timestamp("ns"))})
    store = repo.open(offline_store={"memory_limit": "8MB"})
    batches = pa.Table.from_batches(entities.to_batches(50))
    found = store.get_historical_features(batches, ["v:note"]).to_arrow()
    assert found["note"].num_chunks == len(ids) // 50, "one batch alone could not be halved"
    assert found["note"].to_pylist() == [notes[i] for i in ids]
