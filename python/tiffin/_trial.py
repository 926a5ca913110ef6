"""Runs a function on sample input, so that what cannot work fails at `apply`."""

from __future__ import annotations

import copy
import datetime
import decimal
import json
import numbers
import os
import tempfile
from collections.abc import Mapping
from typing import Any

from tiffin import types
from tiffin._definition import JsonObject
from tiffin._document import document
from tiffin._functions import Columns, Function
from tiffin.errors import FunctionError, TiffinError
from tiffin.feature_store import FeatureStore
from tiffin.feature_view import FeatureView
from tiffin.field import Field
from tiffin.repo_config import RepoConfig
from tiffin.types import FeastType

# Close to Feast's, so that a function that passes its trial passes this one.
_SAMPLES: dict[FeastType, object] = {
    types.Bool: True,
    types.Int32: 1,
    types.Int64: 1,
    types.Float32: 1.0,
    types.Float64: 1.0,
    types.String: "hello world",
    types.Bytes: b"hello world",
    types.UnixTimestamp: datetime.datetime(2024, 1, 2, 3, 4, 5, tzinfo=datetime.timezone.utc),
    types.Date: datetime.date(2024, 1, 2),
    types.Map: {},
    types.Json: {},
}

_TYPES: tuple[tuple[type, FeastType], ...] = (
    (bool, types.Bool),
    (numbers.Integral, types.Int64),
    (decimal.Decimal, types.Decimal),
    (numbers.Real, types.Float64),
    (str, types.String),
    (bytes, types.Bytes),
    (datetime.datetime, types.UnixTimestamp),
    (datetime.date, types.Date),
    (Mapping, types.Map),
)


def inferred_features(view: FeatureView, repo_path: str) -> list[Field]:
    """What `apply` will make of the view, found by applying it in a scratch repository.

    There are none if that fails, and then it is for the real `apply` to say why.
    """
    definitions = document([view])
    for source in definitions.get("data_sources", ()):
        if "path" in source:
            source["path"] = os.path.join(repo_path, source["path"])
    with tempfile.TemporaryDirectory() as folder:
        store = FeatureStore(folder, RepoConfig(project="trial"))
        try:
            store._apply(json.dumps(definitions), skip_source_validation=True)
        except TiffinError:
            return []
        return store.get_feature_view(view.name).features


def try_out(view: JsonObject, sample: Mapping[str, object]) -> list[JsonObject]:
    """Takes a view as a runner does, and gives its outputs with every `dtype` filled in."""
    dtypes = {field["name"]: types._parse(field["dtype"]) for field in view["inputs"]}
    if unknown := sample.keys() - dtypes.keys():
        raise FunctionError(f"sample names {min(unknown)!r}; the inputs are {', '.join(dtypes)}")
    results = _run(Function(view), dtypes, sample)
    declared = {field["name"]: field["dtype"] for field in view["outputs"]}
    return [
        {"name": name, "dtype": str(_settle(name, declared.get(name), values[0]))}
        for name, values in results.items()
        if declared or name not in dtypes  # A function may add to its input and return that.
    ]


def _run(function: Function, dtypes: dict[str, FeastType], sample: Mapping[str, object]) -> Columns:
    def row(values: Mapping[str, object]) -> Columns:
        return {name: [copy.deepcopy(sample.get(name, values[name]))] for name in dtypes}

    values = {name: _sample(dtype) for name, dtype in dtypes.items()}
    try:
        return function(row(values))
    except FunctionError as error:
        if error.__cause__ is None:
            raise
        first = error
    try:  # Feast tries these types with nulls, so its functions may expect no empty map.
        return function(row({k: None if isinstance(v, dict) else v for k, v in values.items()}))
    except FunctionError:
        raise FunctionError(
            f"it fails on a sample row: {first}. Its inputs are {', '.join(dtypes)}. "
            "If it needs particular values, give them as sample={input: value}"
        ) from first.__cause__


def _sample(dtype: FeastType) -> object:
    if isinstance(dtype, types.Array):
        return [_sample(dtype.base_type)]
    if isinstance(dtype, types.Struct):
        return {name: _sample(member) for name, member in dtype.fields.items()}
    return _SAMPLES.get(dtype, decimal.Decimal(1))


def _type_of(value: Any) -> FeastType | None:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        items = {_type_of(item) for item in value if item is not None}
        item = types.Float64 if items == {types.Int64, types.Float64} else next(iter(items), None)
        return item and types.Array(item)
    return next((dtype for kind, dtype in _TYPES if isinstance(value, kind)), None)


def _settle(name: str, declared: str | None, value: Any) -> FeastType:
    found = _type_of(value)
    if declared is None:
        if found is None:
            raise FunctionError(
                f"the type of {name!r} cannot be told from {value!r}; list it in the schema"
            )
        return found
    wanted = types._parse(declared)
    if found and wanted != types.Json and not _could_hold(wanted, found, value):
        raise FunctionError(
            f"the schema says that {name!r} is {wanted}, but for a sample row the function gave "
            f"{value!r:.80}; change the one or the other"
        )
    return wanted


def _could_hold(wanted: FeastType, found: FeastType, value: Any) -> bool:
    """Catches the plain mistakes. The library has the last word, on every real value."""
    if found == types.String:  # Text may spell a number, a time or JSON.
        return value != _SAMPLES[types.String] or wanted in (types.String, types.Bytes)
    if found == types.Float64 and wanted in (types.Int32, types.Int64):
        return not value % 1 > 0
    return isinstance(wanted, types.Array) == isinstance(found, types.Array)
