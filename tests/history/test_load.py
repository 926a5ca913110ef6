"""Histories of many chunks, and many writers and readers at once."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tiffin import FeatureStore

SLOT = ["id", "at"]


def random_load(random, count):
    return pd.DataFrame(
        {
            "id": random.integers(0, count // 8, count),
            "at": pd.to_datetime(random.integers(0, 4, count), unit="D", utc=True).as_unit("ns"),
            "text": np.array(["x" * 300, "y", "z"])[random.integers(0, 3, count)],
        }
    )


def distinct(frame):
    return frame.drop_duplicates().sort_values([*SLOT, "text"], ignore_index=True)


@pytest.mark.parametrize("settings", ["", "offline_store: {memory_limit: 4MB}"])
def test_large_overlapping_loads_and_reverts_agree_with_pandas(store, settings):
    Path("feature_store.yaml").write_text(f"project: world\n{settings}\n")
    store = FeatureStore()
    random = np.random.default_rng(7)
    loads = {f"1.{minor}": random_load(random, 16_000) for minor in (1, 2, 3)}
    view = store.register("v", store.extract_from_source(loads["1.1"]), ["id"], "at")
    for load in loads.values():
        view.ingest(load)
    assert view.ingest(loads["1.3"]).added == 0
    loads["1.4"] = loads["1.3"]
    store.materialize_incremental()

    for version in ("1.3", "1.1", "1.4"):
        view.revert(version)
        del loads[version]
        delivered, stored = pd.concat(loads.values()), view.retrieve().to_df()
        winners = delivered.drop_duplicates(SLOT, keep="last")
        assert distinct(stored).equals(distinct(delivered))
        assert distinct(stored.drop_duplicates(SLOT, keep="last")).equals(distinct(winners))
        latest = winners.sort_values("at").groupby("id")["text"].last().to_dict()
        served = store.get_online_features(["v:text"], {"id": list(range(2000))}).to_dict()
        assert served["text"] == [latest.get(key) for key in range(2000)]
        store.gc()


def test_a_reader_sees_whole_commits_while_others_write_revert_and_compact(gdp, store):
    def write(country):
        for number in range(6):
            commit = gdp.ingest(*((f"{country}{part}", number, 1.0) for part in range(3)))
            gdp.ingest_online(*((f"{country}{part}", 10 + number, 2.0) for part in range(3)))
            if number % 2:
                gdp.view.revert(commit)

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, country) for country in ("NO", "SE")]

        def compact():
            while not all(writer.done() for writer in writers):
                store.gc()

        for work in (*writers, pool.submit(compact)):
            while not work.done():
                rows = gdp.rows()
                assert len(rows) == len(set(rows)) == 3 * len({(c[:2], d) for c, d, _ in rows})
            work.result()
    assert {day for _, day, _ in gdp.rows()} == {0, 2, 4, *range(10, 16)}
    assert (len(gdp.rows()), gdp.served("SE2")) == (54, 2.0)
