"""Which rows an ingest adds, and which it skips."""

import math
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from tiffin import Entity, FeatureView, Field, FileSource, errors, types

A, B, C = ("NO", 1, 1.0), ("NO", 1, 2.0), ("NO", 1, 3.0)
SWEDEN = ("SE", 1, 1.0)


def test_a_stored_row_is_skipped_and_counted(gdp):
    first, second = gdp.ingest(A), gdp.ingest(SWEDEN, A)
    assert (first.added, first.duplicates, first.version) == (1, 0, "1.1")
    assert (second.added, second.duplicates, second.version) == (1, 1, "1.2")
    assert gdp.rows() == [A, SWEDEN]


def test_an_earlier_row_of_the_input_is_skipped_and_counted(gdp):
    result = gdp.ingest(A, SWEDEN, A, A)
    assert (result.rows_read, result.added, result.duplicates) == (4, 2, 2)
    assert gdp.rows() == [A, SWEDEN]


def test_an_ingest_that_adds_nothing_is_still_a_commit(gdp):
    gdp.ingest(A)
    assert [(r.version, r.added) for r in (gdp.ingest(A), gdp.ingest())] == [("1.2", 0), ("1.3", 0)]
    assert gdp.rows() == [A]


def test_other_values_at_one_key_and_time_are_a_correction(gdp):
    gdp.ingest(A)
    assert gdp.ingest(B).added == 1
    gdp.store.materialize_incremental()
    assert (gdp.rows(), gdp.trained("NO", 1), gdp.served("NO")) == ([A, B], 2.0, 2.0)


@pytest.mark.parametrize(
    ("loads", "stored"),
    [
        ([[A], [B], [A]], [A, B, A]),
        ([[A, B, A]], [A, B, A]),
        ([[A], [B, A]], [A, B, A]),
        ([[A, B], [A, B]], [A, B]),
        ([[A, B], [B, A]], [A, B, A]),
        ([[A, B, A], [A, B, A]], [A, B, A]),
        ([[A, B], [A, C]], [A, B, C]),
    ],
)
def test_the_inputs_own_winner_always_wins(gdp, loads, stored):
    for rows in loads:
        gdp.ingest(*rows)
        gdp.store.materialize_incremental()
        assert gdp.trained("NO", 1) == gdp.served("NO") == rows[-1][2]
    assert gdp.rows() == stored


def test_a_later_created_time_beats_a_later_arrival(store, day):
    old = {"id": 1, "at": day(1), "made": day(2), "value": "old"}
    new = {**old, "made": day(3), "value": "new"}
    schema = store.extract_from_source(pa.Table.from_pylist([old]))
    view = store.register("v", schema, ["id"], "at", created_timestamp_column="made")
    assert [view.ingest([row]).added for row in (new, old, new, old)] == [1, 1, 0, 0]
    entities = pa.table({"id": [1], "event_timestamp": [day(9)]})
    assert store.get_historical_features(entities, view).to_df()["value"][0] == "new"


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (types.Float64, [None, math.nan, 0.0, 1e-320, math.inf]),
        (types.Int64, [None, 0, 2**53, 2**53 + 1]),
        (types.String, [None, "", "\0", "a", "A", "a "]),
        (types.Bytes, [None, b"", b"\0", b"\xff"]),
        (types.Bool, [None, False, True]),
        (types.Decimal(10, 2), [None, Decimal("0.00"), Decimal("0.01")]),
        (types.Array(types.String), [None, [], [None], [""], ["ab"], ["a", "b"]]),
        (types.Struct({"a": types.Int64}), [None, {"a": None}, {"a": 0}]),
        (types.Map, [None, "{}", '{"a":1}', '{"a":"1"}']),
        (types.Json, [None, "[]", "[1]"]),
    ],
    ids=str,
)
def test_values_that_nearly_match_are_told_apart(store, dtype, values):
    view = store.register("v", [Field(name="value", dtype=dtype)])
    table = pa.table({"value": values})
    assert [view.ingest(table).added for _ in range(2)] == [len(values), 0]
    assert repr(view.retrieve().to_arrow()["value"].to_pylist()) == repr(values)


def test_text_does_not_run_from_one_column_into_the_next(store):
    view = store.register("v", [Field(name=name, dtype=types.String) for name in "ab"])
    assert view.ingest({"a": ["x", "xy", "", None], "b": ["y", "", "xy", "xy"]}).added == 4


def test_a_hash_match_alone_drops_no_row(gdp, new_gdp):
    gdp.ingest(A)
    [index] = Path(".tiffin").rglob("*.index")
    new_gdp("other").ingest(B)
    [others] = set(Path(".tiffin").rglob("*.index")) - {index}
    index.write_bytes(others.read_bytes())  # So the stored A has the hash of B.
    assert (gdp.ingest(B).added, gdp.rows()) == (1, [A, B])


def test_new_rows_are_told_by_the_index_without_reading_history(gdp):
    gdp.ingest(*((f"c{number}", 1, 1.0) for number in range(1000)))
    [stored] = Path(".tiffin").rglob("*.parquet")
    stored.write_bytes(b"unreadable")
    assert gdp.ingest(A, SWEDEN).added == 2
    with pytest.raises(errors.TiffinError):
        gdp.rows()


def test_a_lost_index_is_made_again(gdp):
    gdp.ingest(A)
    [index] = Path(".tiffin").rglob("*.index")
    index.unlink()
    assert gdp.ingest(A, SWEDEN).duplicates == 1


def test_a_row_is_the_same_in_every_form(gdp):
    gdp.view.ingest(gdp.file("gdp.csv", A))
    other_zone = {"gdp": 1, "country": "NO", "date": "2024-01-02T01:00:00+01:00"}
    assert gdp.ingest(A).duplicates == gdp.view.ingest([other_zone]).duplicates == 1


def test_a_row_in_the_tail_counts_as_stored(gdp):
    gdp.ingest_online(A)
    assert gdp.ingest(A).duplicates == 1
    assert gdp.rows() == [A]


def test_a_sources_rows_come_first_and_are_not_compared(gdp, store):
    source = FileSource(path=gdp.file("gdp.csv", A, B), timestamp_field="date")
    view = FeatureView(name="filed", entities=[Entity(name="country")], source=source)
    store.apply(view)
    assert [view.ingest(gdp.table(A)).added for _ in range(2)] == [1, 0]
    assert gdp.tuples(view.retrieve()) == [A, B, A]
    assert gdp.trained("NO", 1, ["filed:gdp"]) == 1.0


def test_two_processes_add_one_file_once(gdp, race):
    rows = [(f"c{number}", number % 9, float(number)) for number in range(5000)]
    gdp.file("gdp.csv", *rows)
    assert race("gdp.ingest('gdp.csv').added", count=3) == ["0", "0", "5000"]
    assert gdp.rows() == rows
    assert gdp.view.version == "1.3"
