"""Ingests that are too large to be written or compared in one go."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tiffin import FeatureStore


def table(ids, values):
    times = pa.array(np.zeros(len(ids), "datetime64[us]"))
    return pa.table({"id": ids, "time": times, "value": values})


def register(store, like):
    schema = store.extract_from_source(like)
    return store.register("v", schema, primary_key=["id"], timestamp_field="time")


@pytest.mark.parametrize("shuffled", [False, True])
def test_duplicates_beyond_the_memory_limit_are_skipped_and_come_back(store, shuffled):
    Path("feature_store.yaml").write_text("project: world\noffline_store: {memory_limit: 32MB}\n")
    ids = np.arange(400_000)
    view = register(FeatureStore(), table(ids, ids / 2))
    first = view.ingest(table(ids, ids / 2))

    again = np.concatenate([ids[:40_000], ids[-40_000:], ids[-100:] + 100])
    again = np.random.default_rng(0).permutation(again) if shuffled else again
    second = view.ingest(table(again, again / 2))
    assert (second.added, second.duplicates) == (100, 80_000)

    view.revert(first.version)
    left = view.retrieve().to_arrow().sort_by("id")
    assert left["id"].to_pylist() == sorted(again)
    assert left["value"].to_pylist() == sorted(again / 2)


def test_rows_hash_alike_before_and_after_their_files_are_merged(store):
    odd_nans = np.array([0x7FF8000000000001, 0xFFF8000000000000], np.uint64).view(np.float64)
    values = np.tile([*odd_nans, 0.0, -0.0, np.inf, 1.5], 50)
    parts = [table(np.arange(300) + 300 * i, pa.array(values, mask=values == 1.5)) for i in (0, 1)]
    view = register(store, parts[0])
    assert [view.ingest(part).added for part in parts] == [300, 300]
    assert store.gc()["files_merged"] == 2
    assert [view.ingest(part).added for part in parts] == [0, 0]


def test_rows_out_of_range_are_in_neither_the_index_nor_the_statistics(gdp, day):
    rows = ("NO", 0, 100.0), ("NO", 1, 1.0), ("SE", 0, 100.0), ("SE", 1, 3.0)
    commit = gdp.ingest(*rows, start_date_time=day(1))
    assert commit.statistics["gdp"]["mean"] == 2
    again = gdp.ingest(*rows)
    assert (again.added, again.duplicates) == (2, 2)
