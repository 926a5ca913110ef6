"""Rows as lists of dicts, to and from files and Arrow. A time is an integer of nanoseconds."""

import gzip
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SECOND = 10**9
HOUR = 3600 * SECOND
MAY = 1714521600 * SECOND  # 2024-05-01T00:00:00Z
STRUCT = 'Struct({"name": "String", "age": "Int32"})'

ARROW_TYPES = {
    "Bool": pa.bool_(),
    "Int32": pa.int32(),
    "Int64": pa.int64(),
    "Float32": pa.float32(),
    "Float64": pa.float64(),
    "String": pa.string(),
    "Bytes": pa.binary(),
    "UnixTimestamp": pa.timestamp("ns", "UTC"),
    "Date": pa.date32(),
    "Decimal(10,2)": pa.decimal128(10, 2),
    "Decimal(38,9)": pa.decimal128(38, 9),
    "Array(Int64)": pa.list_(pa.int64()),
    "Array(String)": pa.list_(pa.string()),
    "Array(Array(Float64))": pa.list_(pa.list_(pa.float64())),
    "Map": pa.map_(pa.string(), pa.int64()),
    STRUCT: pa.struct([("name", pa.string()), ("age", pa.int32())]),
    "Json": pa.string(),
}


def hour(hours):
    return MAY + round(hours * HOUR)


def iso(nanoseconds):
    return f"{np.datetime64(nanoseconds, 'ns')}Z"


def to_table(rows, dtypes):
    columns = {
        name: pa.array([row[name] for row in rows], ARROW_TYPES[dtype])
        for name, dtype in dtypes.items()
    }
    return pa.table(columns)


def to_rows(table):
    columns = {}
    for field, column in zip(table.schema, table.columns, strict=True):
        if pa.types.is_timestamp(field.type):
            column = column.cast(pa.timestamp("ns", field.type.tz)).cast(pa.int64())
        values = column.to_pylist()
        if (field.metadata or {}).get(b"tiffin.dtype") == b"Map":
            values = [value and json.loads(value) for value in values]
        columns[field.name] = values
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def exactly(value):
    """A form in which NaN equals itself, and 0, 0.0, -0.0 and False all differ."""
    if isinstance(value, dict):
        return {name: exactly(item) for name, item in value.items()}
    return [exactly(item) for item in value] if isinstance(value, list) else repr(value)


def spelled(value, dtype):
    """The value as JSON can hold it."""
    if value is None:
        return None
    if dtype == "UnixTimestamp":
        return iso(value)
    if isinstance(value, bytes):
        return value.decode()
    return str(value) if isinstance(value, (date, Decimal)) else value


def csv_field(value):
    if isinstance(value, (list, dict)):
        value = json.dumps(value)
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return "" if value is None else str(value)


def write_rows(path, rows, dtypes):
    """Writes the format that the path's extension names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(to_table(rows, dtypes), path, row_group_size=7)
        return
    rows = [{name: spelled(row[name], dtype) for name, dtype in dtypes.items()} for row in rows]
    if ".csv" in path.suffixes:
        lines = [",".join(map(csv_field, row)) for row in [dtypes, *map(dict.values, rows)]]
    else:
        lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    content = "".join(line + "\n" for line in lines).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
