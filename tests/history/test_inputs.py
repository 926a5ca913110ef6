"""What an ingest reads, and what it refuses."""

import gzip
import json
import math
import statistics
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin import FeatureStore, Field, FileSource, errors, types

ROWS = [("NO", 1, 1.5), ("SE", 2, 2.5)]


def written(name, text):
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return name


def parquet(table, name="gdp.parquet"):
    Path(name).parent.mkdir(exist_ok=True)
    pq.write_table(table, name)
    return Path(name)


def folder(table):
    parquet(table[1:], "parts/b.parquet")
    return parquet(table[:1], "parts/a.parquet").parent


FORMS = {
    "csv": lambda table: written("gdp.csv", table.to_pandas().to_csv(index=False)),
    "csv.gz": lambda table: written("gdp.csv.gz", table.to_pandas().to_csv(index=False)),
    "jsonl": lambda table: written("gdp.jsonl", pl.DataFrame(table).write_ndjson()),
    "parquet": parquet,
    "folder": folder,
    "glob": lambda table: f"{folder(table)}/*.parquet",
    "FileSource": lambda table: FileSource(path=parquet(table)),
    "pandas": pa.Table.to_pandas,
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": lambda table: table,
    "arrow reader": lambda table: table.to_reader(max_chunksize=1),
    "duckdb": duckdb.from_arrow,
    "dicts": pa.Table.to_pylist,
    "lists": pa.Table.to_pydict,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_schema_and_rows(gdp, store, form):
    table = gdp.table(*ROWS)
    assert store.extract_from_source(form(table)) == gdp.view.schema
    assert gdp.view.ingest(form(table)).added == 2
    assert gdp.view.ingest_async(form(table)).wait().duplicates == 2
    assert gdp.rows() == ROWS


def test_a_file_source_starts_at_the_repository(gdp, monkeypatch):
    gdp.file("gdp.csv", ROWS[0])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    gdp.file("gdp.csv", ROWS[1])
    gdp.view.ingest(FileSource(path="gdp.csv"))
    gdp.view.ingest("gdp.csv")
    assert gdp.rows() == ROWS


def test_the_readers_options_come_by_keyword_or_in_a_file_source(gdp):
    path = written("gdp.txt", "land;date;gdp\nNO;02/01/2024;1,500\nSE;03/01/2024;?\n")
    options = {
        "file_format": "csv",
        "field_mapping": {"land": "country"},
        "date_order": "day_first",
        "decimal_mark": ",",
        "null_values": ["?"],
    }
    assert gdp.view.ingest(path, **options).added == 2
    assert gdp.view.ingest(FileSource(path=path, **options)).duplicates == 2
    assert gdp.rows() == [("NO", 1, 1.5), ("SE", 2, None)]
    with pytest.raises(errors.InvalidError, match="date_ordre"):
        gdp.view.ingest(path, date_ordre="day_first")


def test_an_ambiguous_date_is_refused_and_a_key_keeps_its_zeros(gdp, store):
    path = written("gdp.csv", "country,date,gdp\n007,02/01/2024,1.5\n")
    with pytest.raises(errors.InvalidError, match="date_order"):
        gdp.view.ingest(path)
    assert store.extract_from_source(path, date_order="day_first")["country"].dtype == types.String
    gdp.view.ingest(path, date_order="day_first")
    assert gdp.rows() == [("007", 1, 1.5)]


def test_a_range_takes_both_its_ends(gdp, day):
    rows = [("NO", number, 1.0) for number in range(5)]
    result = gdp.ingest(*rows, start_date_time=day(1), end_date_time=date(2024, 1, 4))
    assert (result.added, result.out_of_range, gdp.rows()) == (3, 2, rows[1:4])


def test_columns_match_in_any_letter_case(gdp):
    gdp.view.ingest(gdp.table(ROWS[0]).rename_columns(["COUNTRY", "DaTe", "Gdp"]))
    gdp.view.ingest(written("gdp.csv", "GDP,CoUnTrY,DATE\n2.5,SE,2024-01-03\n"))
    gdp.view.ingest_online('{"Country": "DK", "DATE": "2024-01-01", "gDp": 0.5}')
    assert gdp.rows() == [*ROWS, ("DK", 0, 0.5)]


def test_keys_and_times_are_named_in_any_letter_case(new_gdp):
    gdp = new_gdp("gdp", primary_key=["COUNTRY"], timestamp_field="Date")
    gdp.ingest(*ROWS)
    assert ([field.name for field in gdp.view.features], gdp.trained("NO", 1)) == (["gdp"], 1.5)


def test_two_features_that_differ_only_by_case_are_refused(gdp, store):
    with pytest.raises(errors.InvalidError, match="'city' and 'CITY'"):
        store.register("v", [Field(name=name, dtype=types.String) for name in ("city", "CITY")])
    with pytest.raises(errors.InvalidError, match="GDP"):
        gdp.view.create_new_version([*gdp.view.schema, Field(name="GDP", dtype=types.Int64)])
    with pytest.raises(errors.InvalidError, match="GDP"):
        gdp.view.ingest(gdp.table(*ROWS).append_column("GDP", [[1, 2]]))


def test_a_missing_or_an_extra_column_is_refused(gdp):
    table = gdp.table(*ROWS)
    with pytest.raises(errors.InvalidError, match="'gdp'"):
        gdp.view.ingest(table.drop_columns("gdp"))
    with pytest.raises(errors.InvalidError, match=r"'note'.*ignore_extra_columns"):
        gdp.view.ingest(table.append_column("note", [[1, 2]]))
    assert gdp.view.ingest(table.append_column("note", [[1, 2]]), ignore_extra_columns=True).added
    assert gdp.view.version == "1.1"


def test_a_stream_that_fails_adds_nothing(gdp):
    def batches():
        yield from gdp.table(*ROWS).to_batches()
        raise OSError("the line went dead")

    with pytest.raises(errors.TiffinError, match="the line went dead"):
        gdp.view.ingest(pa.RecordBatchReader.from_batches(gdp.table().schema, batches()))
    assert (gdp.view.version, gdp.rows()) == ("1.0", [])


def test_a_frames_own_objects_keep_their_values(store):
    schema = [Field(name="id", dtype=types.Int64), Field(name="facts", dtype=types.Map)]
    view = store.register("v", schema)
    facts = [{"a": 1}, {"b": "x"}, None]
    view.ingest(pd.DataFrame({"id": [1, 2, 2**53 + 1], "facts": facts}))
    assert view.retrieve().to_df().to_dict("list") == {"id": [1, 2, 2**53 + 1], "facts": facts}
    with pytest.raises(errors.InvalidError, match="no type for"):
        view.ingest(pd.DataFrame({"id": [1], "facts": [object()]}))
    with pytest.raises(TypeError, match="not a set"):
        view.ingest({1})


def test_a_dict_must_hold_whole_columns(gdp):
    with pytest.raises(TypeError, match="'country' must be a list"):
        gdp.view.ingest({"country": "NO", "date": "2024-01-01", "gdp": 1})
    with pytest.raises(errors.InvalidError, match="length"):
        gdp.view.ingest({"country": ["NO"], "date": [], "gdp": []})


def test_credentials_are_never_stored(gdp, store, files_holding, monkeypatch):
    monkeypatch.setenv("GDP_TOKEN", "hunter2-from-outside")
    path, named = gdp.file("gdp.csv", *ROWS), {"token": {"variable": "GDP_TOKEN"}}
    gdp.view.ingest(path, credentials={"token": "hunter2"})
    gdp.view.ingest_async(path, credentials={"key": "hunter2", **named}).wait()
    with pytest.raises(errors.InvalidError, match="variable") as refusal:
        gdp.view.ingest_lazy(path, credentials={"token": "hunter2"})
    assert "hunter2" not in str(refusal.value)
    assert gdp.view.ingest_lazy(path, credentials=named).options == {"credentials": named}
    assert gdp.view.schedule("s", path, "@daily", credentials=named).options["credentials"] == named
    assert gdp.rows() == ROWS
    assert files_holding("GDP_TOKEN")
    assert files_holding("hunter2") == []


def test_each_commit_records_statistics(gdp):
    values = [1.0, 2.0, 2.0, 7.0]
    gdp.ingest(*(("NO", day, value) for day, value in enumerate([*values, None, math.nan])))
    found = FeatureStore().log("gdp")[-1].statistics["gdp"]
    assert (found["nulls"], found["nans"], found["min"], found["max"]) == (1, 1, 1.0, 7.0)
    assert (found["mean"], found["stddev"]) == pytest.approx((3.0, statistics.stdev(values)))
    assert gdp.ingest(("SE", 1, 4.0), ("DK", 1, 5.0)).statistics["gdp"]["mean"] == 4.5


@pytest.mark.parametrize(
    ("checks", "good", "bad"),
    [
        ({"not_null": True}, 0.0, None),
        ({"min": 0}, 0.0, -0.5),
        ({"min": 0}, None, math.nan),
        ({"max": 9.5}, 9.5, 9.75),
        ({"values": [1, 2.5]}, 2.5, 3.5),
    ],
    ids=str,
)
def test_a_load_that_breaks_a_check_is_refused_whole(new_gdp, checks, good, bad):
    gdp = new_gdp("gdp", checks=checks)
    assert gdp.view.schema["gdp"] == Field(name="gdp", dtype=types.Float64, **checks)
    for load in (gdp.ingest, gdp.ingest_online):
        with pytest.raises(errors.InvalidError, match=r"row 2\b") as refusal:
            load(("NO", 1, good), ("SE", 1, bad))
        assert "'gdp'" in str(refusal.value)
    assert (gdp.rows(), gdp.served("NO"), gdp.view.version) == ([], None, "1.0")
    assert gdp.ingest(("NO", 1, good)).added == 1


def test_a_refusal_shows_the_first_bad_rows(new_gdp):
    gdp = new_gdp("gdp", checks={"max": 99_999})
    with pytest.raises(errors.InvalidError) as refusal:
        gdp.ingest(*(("NO", 1, float(n)) for n in range(90_000, 200_000)))
    assert "row 10001:" in str(refusal.value) and "100001.0" in str(refusal.value)
    assert "199999" not in str(refusal.value)


def test_a_fractional_limit_bounds_a_decimal_exactly(store):
    view = store.register("v", [Field(name="price", dtype=types.Decimal(4, 2), min=0.1)])
    assert view.ingest({"price": ["0.10"]}).added == 1
    with pytest.raises(errors.InvalidError, match=r"min of 0\.1$"):
        view.ingest({"price": ["0.09"]})


def test_checks_take_dates_and_text(store):
    opened = Field(name="opened", dtype=types.Date, min=date(2020, 1, 1))
    size = Field(name="size", dtype=types.String, values=["S", "L"])
    view = store.register("shops", [opened, size], static=True)
    assert view.ingest([{"opened": date(2020, 1, 1), "size": "S"}]).added == 1
    for row in ({"opened": "2019-12-31", "size": "S"}, {"opened": "2020-01-01", "size": "s"}):
        with pytest.raises(errors.InvalidError, match="row 1"):
            view.ingest([row])


@pytest.mark.parametrize("column", ["country", "date"])
def test_a_null_key_or_time_is_refused(gdp, column):
    rows = gdp.table(*ROWS).to_pylist()
    rows[1][column] = None
    with pytest.raises(errors.InvalidError, match=r"row 2\b") as refusal:
        gdp.view.ingest(rows)
    assert column in str(refusal.value)
    assert gdp.rows() == []


def test_an_online_ingest_is_served_at_once_and_reaches_history(gdp, day):
    row = {"country": "NO", "date": "2024-01-02", "gdp": 1.5}
    gdp.view.ingest_online(json.dumps(row))
    assert (gdp.served("NO"), gdp.trained("NO", 1), gdp.view.version) == (1.5, 1.5, "1.0")
    gdp.view.ingest_online(json.dumps([row, {**row, "country": "DK"}]))
    gdp.view.ingest_online({"country": "SE", "date": day(2), "gdp": math.inf})
    assert gdp.rows() == [("NO", 1, 1.5), ("DK", 1, 1.5), ("SE", 2, math.inf)]
    commit = gdp.view.log()[-1]
    assert (commit.version, commit.kind, commit.added, commit.duplicates) == ("1.1", "online", 3, 1)


def test_a_view_with_no_primary_key_can_only_be_ingested_into_and_retrieved(new_gdp, store):
    gdp = new_gdp("gdp", primary_key=None)
    assert gdp.ingest(*ROWS, ROWS[0]).added == 2
    for use in (
        lambda: gdp.ingest_online(ROWS[0]),
        lambda: gdp.trained("NO", 1),
        lambda: gdp.served("NO"),
        lambda: store.materialize_incremental(feature_views=["gdp"]),
    ):
        with pytest.raises(errors.InvalidError, match=r"primary.key"):
            use()
    assert (store.materialize_incremental(), gdp.rows()) == ([], ROWS)


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pd.PeriodIndex(["2024-01"], freq="M"), "periods"),
        (pd.to_timedelta([1], unit="s"), "durations"),
    ],
)
def test_periods_and_durations_are_not_taken_for_numbers(store, gdp, form, column, cause):
    frame = form(gdp.table(ROWS[0]).to_pandas().assign(gdp=column))
    with pytest.raises(errors.InvalidError, match=f"'gdp' holds {cause}"):
        gdp.view.ingest(frame)
    with pytest.raises(errors.InvalidError, match=f"'gdp' holds {cause}"):
        store.extract_from_source(frame)
