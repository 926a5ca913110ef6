"""A small repository for the SDK's tests: two drivers, with hourly rows on one morning."""

import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin import Entity, FeatureStore, FeatureView, Field, FileSource, PushSource
from tiffin.types import Float64, Int64


@pytest.fixture
def hour():
    """`hour(9)` is nine o'clock on that morning."""
    return lambda hours: datetime(2024, 5, 1, tzinfo=timezone.utc) + timedelta(hours=hours)


@pytest.fixture
def empty_store(tmp_path):
    (tmp_path / "feature_store.yaml").write_text("project: sdk\n")
    return FeatureStore(tmp_path)


@pytest.fixture
def stats(tmp_path, hour):
    """The view, not yet applied. Driver 2's only row has no rating, and an enormous `trips`."""
    rows = {
        "driver_id": [1, 1, 2],
        "event_timestamp": [hour(8), hour(9), hour(8)],
        "rating": [4.0, 4.5, None],
        "trips": [10, 11, 2**53 + 1],
    }
    pq.write_table(pa.table(rows), tmp_path / "stats.parquet")
    history = FileSource(name="history", path="stats.parquet", timestamp_field="event_timestamp")
    return FeatureView(
        name="stats",
        entities=[Entity(name="driver", join_keys=["driver_id"])],
        schema=[Field(name="rating", dtype=Float64), Field(name="trips", dtype=Int64)],
        source=PushSource(name="fresh", batch_source=history),
    )


@pytest.fixture
def store(empty_store, stats):
    """With `stats` applied and materialized."""
    empty_store.apply(stats)
    empty_store.materialize_incremental()
    return empty_store


@pytest.fixture
def run_python(tmp_path):
    """Runs a program in a new interpreter, in the repository, and returns what it printed."""

    def run(program):
        done = subprocess.run(
            [sys.executable, "-c", program],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
