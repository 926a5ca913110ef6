"""The values that the extension cannot convert by itself: times, decimals, NumPy's and pandas'."""

from __future__ import annotations

import decimal
import json
import math
import sys
from collections.abc import Mapping
from datetime import date, datetime, timedelta, timezone
from typing import Any

from tiffin.errors import InvalidError

# Numbers of tiffin_kind. With _AS_IT_IS, the payload's own type gives the kind.
_AS_IT_IS, _FLOAT32, _TIMESTAMP, _DATE, _DECIMAL = 0, 4, 6, 7, 10

_TIMES = range(-(2**63) + 2, 2**63 - 1)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_MICROSECOND = timedelta(microseconds=1)

# Also a numpy.datetime64. Text is ISO 8601 or "now", and no zone means UTC.
Time = datetime | date | str


def nanoseconds(time: Time) -> int:
    """An argument that is a time, as the library counts it."""
    if isinstance(time, str):
        from tiffin import _native  # It imports this module.

        return _native.parse_time(time)
    kind, count = (_AS_IT_IS, None) if isinstance(time, (int, float)) else to_native(time)
    if kind == _DATE:
        return _in_range(count * 86_400 * 10**9, time)
    if kind != _TIMESTAMP:
        raise InvalidError(f"{time!r} is not a time; give a datetime, or text such as '2024-05-01'")
    return int(count)


def optional_nanoseconds(time: Time | None) -> int | None:
    return None if time is None else nanoseconds(time)


def timestamp(count: int) -> datetime:
    """In UTC. It is a pandas Timestamp if a datetime would lose some of it."""
    microseconds, rest = divmod(count, 1000)
    if rest:
        import pandas as pd

        return pd.Timestamp(count, tz=timezone.utc)
    return _EPOCH + microseconds * _MICROSECOND


def optional_timestamp(text: str | None) -> datetime | None:
    return None if text is None else timestamp(nanoseconds(text))


def time_text(time: Time) -> str:
    """RFC 3339, without loading the library, which a file of definitions has no need of."""
    seconds, fraction = divmod(nanoseconds(time), 10**9)
    return f"{(_NAIVE_EPOCH + timedelta(seconds=seconds)).isoformat()}.{fraction:09}Z"


def to_json(value: Any) -> Any:
    """A value as plain JSON, from which the library reads it back as its column's type."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if isinstance(value, dict):
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, bytes):
        return _bytes_as_text(value)
    kind, payload = to_native(value)
    if kind == _TIMESTAMP:
        return time_text(value)
    return str(from_native(kind, payload)) if kind == _DATE else to_json(payload)


def _bytes_as_text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise InvalidError(
            "JSON cannot carry bytes that are not UTF-8; pass them in an Arrow table to ingest, "
            "or to write_to_online_store"
        ) from None


def to_native(value: Any) -> tuple[int, Any]:
    """A kind, and a payload of a built-in type."""
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return _AS_IT_IS, None
    if isinstance(value, datetime):
        return _TIMESTAMP, _in_range(_datetime_nanoseconds(value), value)
    if isinstance(value, date):
        return _DATE, (value - _EPOCH.date()).days
    if isinstance(value, decimal.Decimal):
        return (_DECIMAL, f"{value:f}") if value.is_finite() else (_AS_IT_IS, float(value))
    if isinstance(value, (bytearray, memoryview)):
        return _AS_IT_IS, bytes(value)
    if type(value).__module__ == "uuid":
        return _AS_IT_IS, str(value)
    if isinstance(value, Mapping):
        return _AS_IT_IS, dict(value)
    if numpy and isinstance(value, (numpy.generic, numpy.ndarray)):
        return _numpy_to_native(value)
    for method in ("as_py", "to_pylist", "to_list", "tolist"):  # Arrow, Polars, pandas, tensors.
        if hasattr(value, method):
            return _AS_IT_IS, getattr(value, method)()
    raise InvalidError(f"Tiffin has no type for {value!r}, a {type(value).__name__}")


def from_native(kind: int, payload: Any) -> object:
    if kind == _TIMESTAMP:
        return timestamp(payload)
    if kind == _DATE:
        return _EPOCH.date() + timedelta(days=payload)
    return decimal.Decimal(payload) if kind == _DECIMAL else json.loads(payload)


def _datetime_nanoseconds(time: datetime) -> int:
    # A pandas Timestamp's own subtraction could overflow, so this calls datetime's.
    since = datetime.__sub__(time, _NAIVE_EPOCH if time.utcoffset() is None else _EPOCH)
    return since // _MICROSECOND * 1000 + int(getattr(time, "nanosecond", 0))


def _numpy_to_native(value: Any) -> tuple[int, Any]:
    # tolist() would turn a time in nanoseconds, or a duration, into a bare number.
    if value.dtype.kind == "m":
        raise InvalidError(f"Tiffin has no type for the duration {value!r}; give it as a number")
    if value.dtype.kind != "M":
        return _FLOAT32 if value.ndim == 0 and value.dtype == "f4" else _AS_IT_IS, value.tolist()
    if value.ndim > 0:
        return _AS_IT_IS, list(value)
    plain = value.tolist()
    if plain is None:
        return _AS_IT_IS, None
    if isinstance(plain, date):
        return to_native(plain)
    if value.dtype != "M8[ns]":
        raise InvalidError(f"{value!r} is not a time in whole nanoseconds from 1677 to 2262")
    return _TIMESTAMP, _in_range(plain, value)


def _in_range(count: int, time: object) -> int:
    if count not in _TIMES:
        raise InvalidError(f"{time} is outside the times that Tiffin holds, 1677 to 2262")
    return count
