"""However Arrow lays a column out, and wherever a batch starts in it, the values are the same."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from .repository import STATS, view
from .tables import MAY, SECOND, STRUCT, exactly

KEYED = STATS | {"id": "String"}
TEXTS = ["a", None, "", "longer than twelve bytes"]
LISTS = [[1, None], None, [], [2]]
DAYS = [date(1969, 12, 31), None, date(2024, 2, 29)]
DECIMALS = [Decimal("-1.50"), None, Decimal("99.99")]
PEOPLE = [{"name": "a", "age": None}, None, {"name": None, "age": 7}]

LAYOUTS = [
    ("Bool", [True, None, False], pa.bool_()),
    *[("Int64", [-128, None, 127], kind) for kind in (pa.int8(), pa.int16(), pa.int32())],
    *[("Int64", [255, None, 0], kind) for kind in (pa.uint8(), pa.uint32(), pa.uint64())],
    ("Int64", [None], pa.null()),
    ("Float64", [1.5, None, -0.0, 2.0**-24], pa.float16()),
    *[("String", TEXTS, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())],
    ("String", TEXTS, pa.dictionary(pa.int8(), pa.string())),
    ("Bytes", [b"ab", None, b"\0\xff"], pa.binary(2)),
    ("Bytes", [b"", None, b"\xff" * 20], pa.binary_view()),
    *[("Date", DAYS, kind) for kind in (pa.date32(), pa.date64())],
    ("UnixTimestamp", [-SECOND, None, MAY], pa.timestamp("ns", "America/Lima")),
    ("Decimal(10,2)", DECIMALS, pa.decimal128(4, 2)),
    *[("Array(Int64)", LISTS, kind(pa.int32())) for kind in (pa.list_, pa.large_list)],
    ("Array(Int64)", [[1, None], None, [2, 3]], pa.list_(pa.int64(), 2)),
    ("Array(String)", [TEXTS, None, []], pa.list_(pa.dictionary(pa.int32(), pa.string()))),
    ("Map", [{"a": 1, "b": None}, None, {}], pa.map_(pa.string(), pa.int16())),
    (STRUCT, PEOPLE, pa.struct([("age", pa.int8()), ("name", pa.large_string())])),
]


@pytest.mark.parametrize(("dtype", "values", "layout"), LAYOUTS, ids=[str(x[2]) for x in LAYOUTS])
def test_a_written_column(repo, dtype, values, layout):
    repo.write("data/a.parquet", [], STATS | {"x": dtype})
    repo.apply(view(schema={"x": dtype}, timestamp_field="at"))
    values = (values * 20)[:20]
    times = pa.array([MAY // SECOND] * 20, pa.timestamp("s"))
    table = pa.table({"id": range(20), "at": times, "x": pa.array(values, layout)})
    pieces = pa.Table.from_batches(table.slice(3).to_batches(max_chunksize=7))
    repo.store.write_to_online_store("v", pieces)
    assert exactly(repo.serve(*range(20))) == exactly([None] * 3 + values[3:])


def test_entity_columns_of_any_layout_pass_through_slices(repo):
    repo.write("data/a.parquet", [(text, MAY, len(text)) for text in TEXTS if text], KEYED)
    repo.apply(view())
    count = 60
    columns = {
        f"c{i}": pa.array((values * count)[:count], layout)
        for i, (_, values, layout) in enumerate(LAYOUTS)
    }
    keys = (TEXTS * count)[:count]
    columns |= {
        "runs": pc.run_end_encode(pa.array([i // 7 for i in range(count)])),
        "spans": pa.array(LISTS * (count // 4), pa.list_view(pa.int64())),
        "waited": pa.array(range(count), pa.duration("ms")),
        "id": pa.array(keys).dictionary_encode(),
        "event_timestamp": pa.array([MAY] * count, pa.timestamp("ns", "UTC")),
    }
    entities = pa.table(columns).slice(5)
    store = repo.open(offline_store={"memory_limit": "20KB"})
    found = store.get_historical_features(entities, ["v:x"]).to_arrow()
    found.validate(full=True)
    assert found["x"].num_chunks > 2
    assert found["x"].to_pylist() == [len(key) if key else None for key in keys[5:]]
    for name in entities.column_names:
        assert found[name].type == entities[name].type
        assert exactly(found[name].to_pylist()) == exactly(entities[name].to_pylist()), name
