"""What an ingest reads, in the forms that the library takes."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sized
from typing import TYPE_CHECKING, Any, NamedTuple

from tiffin import _tables, _values
from tiffin._definition import JsonObject, given
from tiffin.data_source import FileSource
from tiffin.errors import InvalidError
from tiffin.postgres_source import PostgreSQLSource

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from tiffin.feature_store import FilePath, Rows
    from tiffin.spark_source import SparkSource

    Stored = FilePath | FileSource | PostgreSQLSource | SparkSource
    Source = Stored | Rows | pd.DataFrame | pl.LazyFrame

# A name to its secret, or to {"variable": the environment's name for it}.
Credentials = Mapping[str, str | Mapping[str, str]]

_READER_OPTIONS = (
    "file_format",
    "field_mapping",
    "columns",
    "null_values",
    "date_order",
    "decimal_mark",
    "s3_endpoint_override",
    "credentials",
)


class Input(NamedTuple):
    """A tiffin_input. `rows` is a path as bytes, JSON text, or the capsule of an Arrow stream."""

    rows: object
    label: str | None
    options: str


def to_input(
    source: Source, repository: str, credentials: Credentials | None, options: Mapping[str, Any]
) -> Input:
    settings = json.dumps(to_options(source, credentials, options))
    if isinstance(source, (str, os.PathLike, FileSource, PostgreSQLSource)):
        return Input(os.fsencode(to_path(source, repository)), None, settings)
    return Input(_to_rows(source), f"a {type(source).__name__}", settings)


def to_path(source: object, repository: str) -> str:
    """A `FileSource` starts at the repository, and a bare path at the working directory."""
    if isinstance(source, PostgreSQLSource):
        return source.path
    if isinstance(source, FileSource):
        return source.path if "://" in source.path else os.path.join(repository, source.path)
    if isinstance(source, (str, os.PathLike)):
        return os.fsdecode(source)
    raise TypeError(
        f"a task runs later, so it reads a path or a FileSource, not a {type(source).__name__}; "
        "write the rows to a file, or ingest them now"
    )


def to_options(
    source: object, credentials: Credentials | None, options: Mapping[str, Any]
) -> JsonObject:
    """The library refuses an option that it does not know."""
    described = source._to_json() if isinstance(source, (FileSource, PostgreSQLSource)) else {}
    settings = {name: described[name] for name in _READER_OPTIONS if name in described}
    settings |= {name: value for name, value in options.items() if value is not None}
    if "file_format" in settings:
        settings["file_format"] = str(settings["file_format"])
    if credentials is not None and not isinstance(credentials, Mapping):
        raise TypeError(f"credentials must be a dict, not a {type(credentials).__name__}")
    secrets = {
        name: dict(secret) if isinstance(secret, Mapping) else {"value": secret}
        for name, secret in (credentials or {}).items()
    }
    return settings | given(credentials=secrets)


def to_json_rows(table: Any) -> str:
    columns = _tables.to_columns(_tables.collected(table))
    for name, values in columns.items():
        if isinstance(values, (str, bytes, Mapping)) or not isinstance(values, Sized):
            raise TypeError(f"column {name!r} must be a list; to give one row, put it in a list")
    if len(set(map(len, columns.values()))) > 1:
        raise InvalidError("the columns differ in length; give each a value for every row")
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return json.dumps(_values.to_json(rows))


def _to_rows(table: Any) -> object:
    """Arrow where that is exact, and else JSON."""
    table = _tables.collected(table)
    if isinstance(table, (list, tuple, Mapping)):
        return to_json_rows(table)
    if _tables.is_pandas(table):
        arrow, stand_ins = _tables.pandas_to_arrow(table)
        return to_json_rows(table) if stand_ins else arrow.__arrow_c_stream__()
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(
            "expected a path, a FileSource, or a pandas, Polars or Arrow table, "
            f"not a {type(table).__name__}"
        )
    return table.__arrow_c_stream__()
