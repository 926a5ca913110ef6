"""Results as pandas columns, without the losses of Arrow's own conversion."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from tiffin import types

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def to_column(field: pa.Field, column: pa.ChunkedArray) -> Any:
    """A Series with the default index, or an array. Unlike Arrow's memory, it can be written to."""
    import pandas as pd
    import pyarrow as pa

    is_integer = pa.types.is_integer(field.type)
    if pa.types.is_floating(field.type) or (is_integer and not column.null_count):
        numbers = column.to_numpy()  # The commonest case, and far quicker than what follows.
        return numbers if numbers.flags.writeable else numbers.copy()
    if is_integer:
        nulls = column.is_null().to_numpy()
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), nulls, copy=True)
    dtype = declared_type(field)
    if dtype is not None and holds(dtype, types.Map):
        return objects([_with_maps(value, dtype) for value in column.to_pylist()])
    if pa.types.is_nested(field.type) and not _is_list_of_plain_values(column):
        return objects(column.to_pylist())
    series = column.to_pandas()
    return series.copy() if series.dtype.kind in "mM" else series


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
