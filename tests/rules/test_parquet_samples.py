"""Files from other writers, each read as a source and as entity rows."""

import csv
import json
import math
from decimal import Decimal

import pyarrow as pa
import pytest

from tiffin.errors import InvalidError

from .repository import view
from .tables import to_rows

SAMPLES = [
    "alltypes_plain",
    "alltypes_plain.snappy",
    "alltypes_tiny_pages",
    "byte_stream_split.zstd",
    "data_index_bloom_encoding_stats",
    "datapage_v2.snappy",
    "delta_encoding_optional_column",
    "fixed_length_decimal",
    "int32_with_null_pages",
    "int64_decimal",
    "list_columns",
    "lz4_raw_compressed",
]


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data/parquet-samples"


@pytest.fixture(scope="module")
def answers(folder):
    return json.loads((folder / "answers.json").read_text())


def as_answered(column):
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz)).cast(pa.int64()).to_pylist()
    if pa.types.is_binary(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    return column.to_pylist()


def assert_answers(table, answer):
    assert table.num_rows == answer["rows"]
    for name, facts in answer["columns"].items():
        values = as_answered(table[name])
        present = [value for value in values if value is not None]
        found = {"nulls": values.count(None), "values": values}
        found |= {"first": values[0], "last": values[-1], "type": facts["type"]}
        if "min" in facts:
            found |= {"min": min(present), "max": max(present)}
        if "total_bytes" in facts:
            found["total_bytes"] = len("".join(present).encode())
        if isinstance(facts.get("sum"), float):
            found["sum"] = pytest.approx(math.fsum(present), rel=1e-12)
        elif "sum" in facts:
            found["sum"] = type(facts["sum"])(sum(map(Decimal, present)))
        assert {fact: found[fact] for fact in facts} == facts, name


def read_as_source(repo, path, rows):
    """The samples have no keys, so a computed column numbers their rows."""
    repo.apply(view(path, static=True, columns={"row": "tiffin_row"}, keys=["row"]))
    features = [f"v:{field.name}" for field in repo.store.get_feature_view("v").features]
    entities = pa.table({"row": range(rows)})
    repo.load()
    online = repo.store.get_online_features(features, entities).to_arrow()
    training = repo.store.get_historical_features(entities, features).to_arrow()
    assert to_rows(online) == to_rows(training)
    return training


def read_as_entity_rows(repo, path):
    repo.write("constant.csv", "constant\n1\n")
    repo.apply(view("constant.csv", keys=[]))
    return repo.store.get_historical_features(path, ["v:constant"]).to_arrow()


def test_no_sample_is_left_out(folder):
    assert {path.stem for path in folder.glob("*.parquet")} == {*SAMPLES, "int96_from_spark"}


@pytest.mark.parametrize("name", SAMPLES)
def test_known_answers(repo, folder, answers, name):
    path, answer = folder / f"{name}.parquet", answers[f"{name}.parquet"]
    assert_answers(read_as_source(repo, path, answer["rows"]), answer)
    assert_answers(read_as_entity_rows(repo, path), answer)


def test_a_time_beyond_nanoseconds_is_refused_by_name(repo, folder):
    path = folder / "int96_from_spark.parquet"
    with pytest.raises(InvalidError, match=r"int96_from_spark.*row 3: column 'a'.*out of range"):
        read_as_source(repo, path, 6)
    with pytest.raises(InvalidError, match=r"int96_from_spark.*row 3: column 'a'.*out of range"):
        read_as_entity_rows(repo, path)


def test_the_csv_twin_of_a_sample(repo, folder):
    path = folder / "delta_encoding_optional_column_expect.csv"
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    table = read_as_source(repo, path, len(rows))
    assert table.column_names[1:] == [name.strip() for name in header]
    found = [["" if x is None else str(x) for x in list(r.values())[1:]] for r in to_rows(table)]
    assert found == rows
