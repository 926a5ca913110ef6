"""Results as pandas columns, without the losses of Arrow's own conversion."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from tiffin import types

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def to_series(field: pa.Field, column: pa.ChunkedArray) -> pd.Series[Any]:
    import pandas as pd
    import pyarrow as pa

    dtype = declared_type(field)
    if dtype is not None and holds(dtype, types.Map):
        return objects([_with_maps(value, dtype) for value in column.to_pylist()])
    if pa.types.is_nested(field.type) and not _is_list_of_plain_values(column):
        return objects(column.to_pylist())
    nullable = None
    if pa.types.is_integer(field.type) and column.null_count:
        nullable = pd.api.types.pandas_dtype(str(field.type).title().replace("Ui", "UI"))
    # A table's conversion owns its memory. A column's may be a view that cannot be written to.
    series: pd.Series[Any] = pa.table([column], [""]).to_pandas(types_mapper=lambda _: nullable)[""]
    return series


def objects(values: list[Any]) -> pd.Series[Any]:
    import pandas as pd

    series: pd.Series[Any] = pd.Series(values, dtype=object)
    return series


def declared_type(field: pa.Field) -> types.FeastType | None:
    spelling = (field.metadata or {}).get(b"tiffin.dtype")
    return types._parse(spelling.decode()) if spelling else None


def holds(dtype: types.FeastType, wanted: types.FeastType) -> bool:
    if isinstance(dtype, types.Array):
        return holds(dtype.base_type, wanted)
    if isinstance(dtype, types.Struct):
        return any(holds(member, wanted) for member in dtype.fields.values())
    return dtype == wanted


def _with_maps(value: Any, dtype: types.FeastType) -> Any:
    """Arrow carries a Map as JSON text."""
    if value is None:
        return None
    if isinstance(dtype, types.Array):
        return [_with_maps(item, dtype.base_type) for item in value]
    if isinstance(dtype, types.Struct):
        return {name: _with_maps(value[name], member) for name, member in dtype.fields.items()}
    return json.loads(value) if dtype == types.Map else value


def _is_list_of_plain_values(column: pa.ChunkedArray) -> bool:
    """Whether NumPy arrays can hold its lists. They have no null, and no time zone."""
    import pyarrow as pa

    if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
        return False
    element = column.type.value_type
    if pa.types.is_nested(element) or pa.types.is_temporal(element):
        return False
    return not any(chunk.flatten().null_count for chunk in column.chunks)
