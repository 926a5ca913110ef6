"""The user's tables, on their way into the library. Nothing here changes a value."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

from tiffin.errors import InvalidError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# How their names start. Others, such as UUIDs, mean more as Python's values than as their bytes.
_PLAIN_ARROW_TYPES = (
    *("bool", "int", "uint", "float", "double", "date", "timestamp"),
    *("string", "large_string", "binary", "large_binary"),
)


def is_pandas(table: object) -> TypeGuard[pd.DataFrame]:
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def is_spark(table: object) -> bool:
    return "pyspark.sql" in sys.modules and isinstance(table, sys.modules["pyspark.sql"].DataFrame)


def collected(table: Any) -> Any:
    """Runs a lazy Polars or Spark frame, and leaves anything else as it is."""
    if is_spark(table):
        from tiffin._spark.frames import to_stream

        return to_stream(table)
    lazy = "polars" in sys.modules and isinstance(table, sys.modules["polars"].LazyFrame)
    return table.collect() if lazy else table


def to_rows(table: Any) -> list[Any] | dict[str, Any]:
    """Any table as a list of dicts or a dict of lists, whichever it is nearer to."""
    return list(table) if _is_rows(table) else to_columns(table)


def to_entities(table: Any) -> list[Any] | dict[str, Any] | pa.RecordBatch:
    """What a lookup takes: Arrow if the columns are arrays of plain values, and else `to_rows`."""
    if type(table) is dict and list in map(type, table.values()):
        return table  # The common case, in which a microsecond counts.
    if isinstance(table, Mapping):
        batch = _batch_of_arrays(table)
    elif hasattr(table, "__arrow_c_stream__") and not is_pandas(table):
        table = to_arrow(table)
        batch = _batch_of_arrays(dict(zip(table.column_names, table.columns, strict=True)))
    else:
        batch = None
    return to_rows(table) if batch is None else batch


def _batch_of_arrays(columns: Mapping[Any, Any]) -> pa.RecordBatch | None:
    """None also for a table that is wrong, so that its mistake is told in one way."""
    arrays = {}
    for name, column in columns.items():
        array = _plain_array(column)
        if array is None or not isinstance(name, str) or "\0" in name:
            return None
        arrays[name] = array
    if len(set(map(len, arrays.values()))) != 1:
        return None
    return sys.modules["pyarrow"].RecordBatch.from_arrays(list(arrays.values()), list(arrays))


def _plain_array(column: Any) -> pa.Array | None:
    numpy, arrow = sys.modules.get("numpy"), sys.modules.get("pyarrow")
    if numpy and type(column) is numpy.ndarray:
        import pyarrow as pa

        dtype = column.dtype
        is_plain = column.ndim == 1 and dtype.kind in "biuf" and dtype.isnative
        return pa.array(column) if is_plain and dtype.itemsize <= 8 else None
    if not (arrow and isinstance(column, (arrow.Array, arrow.ChunkedArray))):
        return None
    kind = column.type.value_type if arrow.types.is_dictionary(column.type) else column.type
    if not str(kind).startswith(_PLAIN_ARROW_TYPES):
        return None
    return column.combine_chunks() if isinstance(column, arrow.ChunkedArray) else column


def to_columns(table: Any) -> dict[str, Any]:
    """Any table as a dict of lists."""
    if isinstance(table, Mapping):
        return dict(table)
    if _is_rows(table):
        table = list(table)
        names = dict.fromkeys(name for row in table for name in row)
        for number, row in enumerate(table, 1):
            if missing := [name for name in names if name not in row]:
                raise InvalidError(f"row {number} has no {missing[0]!r}, which other rows have")
        return {name: [row[name] for row in table] for name in names}
    if is_pandas(table):
        _refuse_repeated_names(table)
        return {str(name): _series_to_list(series) for name, series in table.items()}
    return dict(to_arrow(table).to_pydict())


def to_arrow(table: Any) -> pa.Table:
    import pyarrow as pa

    table = collected(table)
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"expected a pandas, Polars or Arrow table, not a {type(table).__name__}")
    return pa.table(table)


def to_written(table: Any) -> object:
    """What `Store.write` takes: Arrow where that is exact, and else Python's values."""
    table = collected(table)
    if isinstance(table, Mapping) or _is_rows(table):
        return to_rows(table)
    if is_pandas(table):
        # Arrow would bend Python's objects to one type, and is slow to start.
        if len(table) < 100 or any(_holds_objects(series) for _, series in table.items()):
            return to_columns(table)
        table, _ = pandas_to_arrow(table)
    if not hasattr(table, "__arrow_c_stream__"):
        table = to_arrow(table)
    return table.__arrow_c_stream__()


def pandas_to_arrow(frame: pd.DataFrame) -> tuple[pa.Table, list[str]]:
    """Also names the columns that Arrow cannot hold, for which text stands in."""
    import pyarrow as pa

    _refuse_repeated_names(frame)
    columns, stand_ins = {}, []
    for name, series in frame.items():
        column = _series_to_arrow(series)
        if column is None:
            stand_ins.append(str(name))
            column = pa.array(map(_as_text, _series_to_list(series)), pa.large_string())
        columns[str(name)] = column
    return pa.table(columns), stand_ins


def _series_to_arrow(series: pd.Series[Any]) -> pa.Array | None:
    import pandas as pd
    import pyarrow as pa

    try:
        if series.dtype != object:
            return pa.array(series)
        # With a mask, a NaN inside a list stays NaN.
        column = pa.array(series.to_numpy(), mask=series.isna().to_numpy(), from_pandas=False)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None
    if pa.types.is_timestamp(column.type) and any(getattr(t, "nanosecond", 0) for t in series):
        times = pa.array(pd.to_datetime(series, utc=True))  # Arrow's own reading drops them.
        return times.cast(pa.timestamp("ns", column.type.tz))
    if _has_struct(column.type):
        # Arrow gives each dict the keys of all the others, and one type for each key.
        pairs = zip(column.to_pylist(), _series_to_list(series), strict=True)
        if any(_as_text(converted) != _as_text(given) for converted, given in pairs):
            return None
    return column


def _has_struct(arrow_type: pa.DataType) -> bool:
    import pyarrow as pa

    while pa.types.is_list(arrow_type):
        arrow_type = arrow_type.value_type
    return bool(pa.types.is_struct(arrow_type))


def _is_rows(table: object) -> bool:
    is_table = hasattr(table, "__arrow_c_stream__")  # Arrow's readers are iterators too.
    return isinstance(table, (Sequence, Iterator)) and not (is_table or isinstance(table, str))


def _series_to_list(series: pd.Series[Any]) -> list[Any]:
    """In pandas, NaN is how a column says null."""
    values = series.tolist()
    if series.hasnans:
        return [None if null else v for v, null in zip(values, series.isna(), strict=True)]
    return values


def _holds_objects(series: pd.Series[Any]) -> bool:
    import pandas as pd

    return series.dtype == object and pd.api.types.infer_dtype(series) != "string"


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, (dict, list, tuple)) or getattr(value, "ndim", 0) > 0:
        return json.dumps(value, skipkeys=True, default=_as_json)
    return str(value)


def _as_json(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _refuse_repeated_names(frame: pd.DataFrame) -> None:
    names = [str(label) for label in frame.columns]
    if len(set(names)) < len(names):
        name = max(names, key=names.count)
        raise InvalidError(f"the frame has two columns named {name!r}; rename or drop one")
