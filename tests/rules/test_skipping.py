"""Row groups that hold no wanted key or time are not read, and no answer changes by it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin.errors import TiffinError

from .repository import view
from .tables import MAY, SECOND, iso

ROWS, GROUP = 60_000, 5_000
START = MAY // SECOND


def write(repo, ids, times):
    """`x` is the row's number, but in the first and last groups, where reading it fails."""
    x = np.arange(ROWS, dtype="float64")
    x[[0, -1]] = 0.5
    padding = np.random.default_rng(1).random((3, ROWS))
    table = pa.table({"id": ids, "at": times, "x": x} | dict(zip("abc", padding, strict=True)))
    pq.write_table(table, repo.path / "data.parquet", row_group_size=GROUP)


def seconds(numbers, unit="us", zone="UTC"):
    return pa.array(START + numbers, pa.timestamp("s", zone)).cast(pa.timestamp(unit, zone))


@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_times_out_of_reach(repo, unit, zone):
    write(repo, np.arange(ROWS) % 100, seconds(np.arange(ROWS), unit, zone))
    repo.apply(view("data.parquet", {"x": "Int64"}, ttl=50))
    oldest, newest = 4 * GROUP - 1, 6 * GROUP
    rows = [(oldest % 100, MAY + (oldest + 50) * SECOND), (newest % 100, MAY + newest * SECOND)]
    assert repo.train(*rows) == [oldest, newest]
    with pytest.raises(TiffinError, match="row 1"):
        repo.train((0, MAY))

    start, end = (iso(MAY + row * SECOND) for row in (oldest, newest))
    job = repo.store.get_feature_view("v").retrieve(start_date_time=start, end_date_time=end)
    assert job.to_arrow()["x"].to_pylist() == list(range(oldest, newest + 1))


@pytest.mark.parametrize("key", ["Int64", "String"])
def test_keys_that_are_not_asked_for(repo, key):
    ids = list(range(ROWS)) if key == "Int64" else [f"it's {row:06}" for row in range(ROWS)]
    write(repo, ids, seconds(np.zeros(ROWS, "int64")))
    repo.apply(view("data.parquet", {"x": "Int64"}))
    wanted = [GROUP, 3 * GROUP - 1]
    assert repo.train(*[(ids[row], MAY) for row in wanted], key=key) == wanted


def test_a_time_out_of_range_is_still_refused(repo):
    numbers = np.arange(ROWS)
    numbers[-2] = 10**11
    write(repo, np.arange(ROWS) % 100, seconds(numbers))
    repo.apply(view("data.parquet", {"x": "Float64"}, ttl=50))
    with pytest.raises(TiffinError, match=f"row {ROWS - 1}"):
        repo.train((0, MAY + 4 * GROUP * SECOND))
