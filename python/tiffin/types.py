"""The types of features. `str(dtype)` is the spelling that YAML definitions use."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from tiffin.errors import InvalidError, UnsupportedError
from tiffin.value_type import ValueType


class FeastType:
    """Any type. Two are equal when they are spelt alike."""

    def __init__(self, spelling: str, value_type: ValueType) -> None:
        self._spelling = spelling
        self._value_type = value_type

    def to_value_type(self) -> ValueType:
        return self._value_type

    @property
    def name(self) -> str:
        """Such as "INT64"."""
        return {"Float32": "FLOAT32", "Float64": "FLOAT64"}.get(str(self), self._value_type.name)

    def __repr__(self) -> str:
        return self._spelling

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FeastType) and self._spelling == other._spelling

    def __hash__(self) -> int:
        return hash(self._spelling)


class PrimitiveFeastType(FeastType):
    """A type that is not made of others."""


class ComplexFeastType(FeastType):
    """A type that is made of others."""


class DecimalType(PrimitiveFeastType):
    """`Decimal` takes its digits from the source, and `Decimal(10, 2)` states them."""

    def __call__(self, precision: int, scale: int = 0) -> PrimitiveFeastType:
        return PrimitiveFeastType(f"Decimal({precision},{scale})", ValueType.DECIMAL)


class Array(ComplexFeastType):
    """A list of any type."""

    def __init__(self, base_type: FeastType) -> None:
        self.base_type = _as_type(base_type)
        list_name = f"{self.base_type.to_value_type().name}_LIST"
        value_type = ValueType.__members__.get(list_name, ValueType.VALUE_LIST)
        super().__init__(f"Array({self.base_type})", value_type)


class Struct(ComplexFeastType):
    """Named, typed members: `Struct({"name": String, "age": Int32})`."""

    def __init__(self, fields: Mapping[str, FeastType]) -> None:
        self.fields = {name: _as_type(dtype) for name, dtype in fields.items()}
        members = {name: str(dtype) for name, dtype in self.fields.items()}
        super().__init__(f"Struct({json.dumps(members, ensure_ascii=False)})", ValueType.STRUCT)


Bool = PrimitiveFeastType("Bool", ValueType.BOOL)
Int32 = PrimitiveFeastType("Int32", ValueType.INT32)
Int64 = PrimitiveFeastType("Int64", ValueType.INT64)
Float32 = PrimitiveFeastType("Float32", ValueType.FLOAT)
Float64 = PrimitiveFeastType("Float64", ValueType.DOUBLE)
String = PrimitiveFeastType("String", ValueType.STRING)
Bytes = PrimitiveFeastType("Bytes", ValueType.BYTES)
UnixTimestamp = PrimitiveFeastType("UnixTimestamp", ValueType.UNIX_TIMESTAMP)
Date = PrimitiveFeastType("Date", ValueType.DATE)
Decimal = DecimalType("Decimal", ValueType.DECIMAL)
Map = PrimitiveFeastType("Map", ValueType.MAP)
Json = PrimitiveFeastType("Json", ValueType.JSON)
ImageBytes = PdfBytes = Bytes

_PRIMITIVES = {
    str(dtype): dtype
    for dtype in (
        *(Bool, Int32, Int64, Float32, Float64, String, Bytes),
        *(UnixTimestamp, Date, Decimal, Map, Json),
    )
}


def from_value_type(value_type: ValueType) -> FeastType:
    """The type that a `ValueType` stands for."""
    for dtype in _PRIMITIVES.values():
        for candidate in (dtype, Array(dtype)):
            if candidate.to_value_type() is value_type is not ValueType.VALUE_LIST:
                return candidate
    raise UnsupportedError(f"{value_type} does not say enough; use a type from tiffin.types")


def from_feast_type(feast_type: FeastType) -> ValueType:
    return feast_type.to_value_type()


def _parse(spelling: str) -> FeastType:
    if spelling in _PRIMITIVES:
        return _PRIMITIVES[spelling]
    if match := re.fullmatch(r"Decimal\((\d+), ?(\d+)\)", spelling):
        return Decimal(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"Array\((.+)\)", spelling):
        return Array(_parse(match[1]))
    if match := re.fullmatch(r"Struct\((\{.+\})\)", spelling):
        return Struct({name: _parse(dtype) for name, dtype in json.loads(match[1]).items()})
    raise InvalidError(f"{spelling!r} is not a type; use one such as Int64 from tiffin.types")


def _as_type(dtype: FeastType | ValueType | str) -> FeastType:
    if isinstance(dtype, FeastType):
        return dtype
    if isinstance(dtype, ValueType):
        return from_value_type(dtype)
    if isinstance(dtype, str):
        return _parse(dtype)
    raise TypeError(f"{dtype!r} is not a type; use one such as Int64 from tiffin.types")
