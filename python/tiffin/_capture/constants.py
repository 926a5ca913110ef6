"""Spells plain data as Python expressions. Equal data is spelt alike in every process."""

from __future__ import annotations

import collections
import datetime
import decimal
import fractions
import functools
import logging
import math
import pathlib
import re
import sys
import zoneinfo
from collections.abc import Callable
from typing import Any

Recipe = tuple[object, tuple[object, ...], dict[str, object]]  # A callable and its arguments.


def spell(value: Any, inner: Callable[[object], str]) -> str | None:
    """None if `value` is not plain data. `inner` spells the things that it is made of."""
    kind = type(value)
    if value is None or kind in (bool, int, str, bytes):
        return repr(value)
    if kind is float and math.isfinite(value):
        return repr(value)
    if kind is list:
        return f"[{', '.join(map(inner, value))}]"
    if kind is tuple:
        return f"({', '.join(map(inner, value))}{',' * (len(value) == 1)})"
    if kind is dict:
        return f"{{{', '.join(f'{inner(key)}: {inner(item)}' for key, item in value.items())}}}"
    if kind in (set, frozenset):
        return f"{kind.__name__}([{', '.join(sorted(map(inner, value)))}])"
    if kind is datetime.timezone and value is datetime.timezone.utc:
        return f"{inner(kind)}.utc"
    recipe = _standard_recipe(value) or _numpy_recipe(value) or _pandas_recipe(value)
    if recipe is None:
        return None
    maker, arguments, keywords = recipe
    listed = [*map(inner, arguments), *(f"{key}={inner(item)}" for key, item in keywords.items())]
    return f"{inner(maker)}({', '.join(listed)})"


def _standard_recipe(value: Any) -> Recipe | None:
    kind = type(value)
    if kind in (float, decimal.Decimal, fractions.Fraction, zoneinfo.ZoneInfo, pathlib.PosixPath):
        return kind, (str(value),), {}
    if kind is range:
        return kind, (value.start, value.stop, value.step), {}
    if kind is datetime.date:
        return kind, (value.year, value.month, value.day), {}
    if kind in (datetime.datetime, datetime.time):
        day = (value.year, value.month, value.day) if kind is datetime.datetime else ()
        clock = (value.hour, value.minute, value.second, value.microsecond, value.tzinfo)
        return kind, (*day, *clock), {"fold": 1} if value.fold else {}
    if kind is datetime.timedelta:
        return kind, (value.days, value.seconds, value.microseconds), {}
    if kind is datetime.timezone:
        return kind, (value.utcoffset(None),), {}
    if kind is collections.OrderedDict:
        return kind, (dict(value),), {}
    if kind is collections.defaultdict:
        return kind, (value.default_factory, dict(value)), {}
    if kind is re.Pattern:
        return re.compile, (value.pattern, value.flags), {}
    if kind is functools.partial:
        return kind, (value.func, *value.args), value.keywords
    if isinstance(value, logging.Logger):
        return logging.getLogger, (value.name,), {}
    return None


def _numpy_recipe(value: Any) -> Recipe | None:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.number, numpy.bool_, numpy.str_)):
        return (type(value), (value.item(),), {}) if value.dtype.kind in "biufU" else None
    if numpy and type(value) is numpy.ndarray and value.dtype.kind in "biufU":
        return numpy.array, (value.tolist(), value.dtype.str), {}
    return None


def _pandas_recipe(value: Any) -> Recipe | None:
    pandas = sys.modules.get("pandas")
    if pandas and type(value) is pandas.Timestamp:
        return pandas.Timestamp, (value.isoformat(),), {"tz": value.tz and str(value.tz)}
    if pandas and type(value) is pandas.Timedelta:
        return pandas.Timedelta, (value.isoformat(),), {}
    return None
