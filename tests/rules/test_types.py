"""Rule 8: types never bend."""

import math
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin.errors import InvalidError

from .repository import STATS, view
from .tables import MAY, exactly


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("Int64", [2**63 - 1, None, -(2**63), 2**53 + 1, 0]),
        ("Float64", [math.nan, None, 0.0, -0.0, math.inf, 0.1]),
        ("String", ["", None, "NA", " ", "0"]),
        ("Array(Int64)", [[], None, [None], [0]]),
        ("Bool", [False, None, True]),
    ],
)
def test_null_nan_zero_and_empty_all_differ(repo, name, dtype, values):
    repo.write(name, [(i, MAY, x) for i, x in enumerate(values)], STATS | {"x": dtype})
    repo.apply(view(name, {"x": dtype}))
    repo.load()
    ids = range(len(values))
    assert exactly(repo.train(*[(i, MAY) for i in ids])) == exactly(values)
    assert exactly(repo.serve(*ids)) == exactly(values)


def write_column(repo, values):
    times = pa.array([MAY] * len(values), pa.timestamp("ns"))
    table = pa.table({"id": range(len(values)), "at": times, "x": values})
    pq.write_table(table, repo.path / "a.parquet")


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("Int64", [1.0, 1.9]),
        ("Int64", [1.0, 2.0**60]),
        ("Int64", ["1", "one"]),
        ("Int64", pa.array([1, 2**63], pa.uint64())),
        ("Int32", [1, 2**31]),
        ("Float32", [1.0, 1e39]),
        ("Bool", [1, 2]),
        ("Decimal(4,2)", [Decimal("1.500"), Decimal("1.505")]),
        ("Decimal(4,2)", [99, 100]),
        ("Date", ["2024-02-29", "2023-02-29"]),
        ("String", [b"ok", b"\xff"]),
        ("Array(Int32)", [[1], [1, 2**31]]),
        ("Json", ["{}", "{"]),
    ],
)
def test_a_value_that_does_not_fit_is_named_and_nothing_is_written(repo, dtype, values):
    write_column(repo, values)
    repo.apply(view("a.parquet", {"x": dtype}, timestamp_field="at"))
    for read in lambda: repo.train((1, MAY)), repo.load:
        with pytest.raises(InvalidError, match=r"a\.parquet, row 2: column 'x'"):
            read()
    assert repo.statuses(0) == ["NOT_FOUND"]


@pytest.mark.parametrize(
    ("dtype", "stored", "expected"),
    [
        ("Int32", [3.0], 3),
        ("Int64", pa.array([200], pa.uint8()), 200),
        ("Int64", [Decimal("12.00")], 12),
        ("Float64", pa.array([1.5], pa.float16()), 1.5),
        ("Float32", [0.1], 0.10000000149011612),
        ("String", pa.array(["a"]).dictionary_encode(), "a"),
        ("Decimal(6,3)", [1.25], Decimal("1.250")),
        ("Date", ["2024-02-29"], date(2024, 2, 29)),
        ("UnixTimestamp", [MAY // 10**9], MAY),
        ("Array(Int64)", pa.array([[1, 2]], pa.list_(pa.int8(), 2)), [1, 2]),
    ],
)
def test_a_value_that_fits_is_converted(repo, dtype, stored, expected):
    write_column(repo, stored)
    repo.apply(view("a.parquet", {"x": dtype}, timestamp_field="at"))
    assert exactly(repo.train((0, MAY))) == exactly([expected])


def test_a_key_may_be_spelt_any_way_but_not_be_fractional(repo):
    repo.write("data/a.parquet", [(1, MAY, 5)])
    repo.apply(view())
    repo.load()
    assert repo.train((1.0, MAY), key="Float64") == repo.train(("1", MAY), key="String") == [5]
    assert repo.serve(1, 1.0, "1") == [5, 5, 5]
    with pytest.raises(InvalidError, match=r"row 2: column 'id': 1\.9"):
        repo.train((1.0, MAY), (1.9, MAY), key="Float64")
    with pytest.raises(InvalidError, match=r"row 2.*'id'.*1\.9"):
        repo.serve(1, 1.9)


def test_one_bad_row_refuses_a_whole_write(repo):
    repo.write("data/a.parquet", [(1, MAY, 5)])
    repo.apply(view())
    for online in False, True:
        with pytest.raises(InvalidError, match=r"row 2.*'x'.*1\.9"):
            repo.push([(2, MAY, 1.0), (3, MAY, 1.9)], STATS | {"x": "Float64"}, online=online)
    assert repo.train((2, MAY)) == repo.serve(2) == [None]
