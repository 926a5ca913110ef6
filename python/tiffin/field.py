"""A typed column."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from tiffin._definition import Described, JsonObject, Tags, given, picked
from tiffin._values import to_json
from tiffin.types import Bool, FeastType, Float32, Float64, Int32, Int64, _as_type


class Field(Described):
    """A feature, a key or a request field. With no `dtype`, `apply` takes the source's.

    `not_null`, `min`, `max` and `values` are checks: one row that breaks them refuses a whole load.
    The `vector_` arguments only matter to Feast's vector search. The values are stored and served
    like any other array.
    """

    def __init__(
        self,
        *,
        name: str,
        dtype: FeastType | None = None,
        description: str = "",
        tags: Tags | None = None,
        owner: str = "",
        attrs: Mapping[str, str] | None = None,
        not_null: bool = False,
        min: object = None,
        max: object = None,
        values: Iterable[object] | None = None,
        vector_index: bool = False,
        vector_length: int = 0,
        vector_search_metric: str | None = None,
    ) -> None:
        super().__init__(name, description, owner, tags, attrs)
        self.dtype = None if dtype is None else _as_type(dtype)
        self.not_null = not_null
        self.min = min
        self.max = max
        self.values = None if values is None else self._list_of("values", values, object)
        self.vector_index = vector_index
        self.vector_length = vector_length
        self.vector_search_metric = vector_search_metric

    def _to_json(self) -> JsonObject:
        data = super()._to_json()
        if self.dtype is not None:
            data["dtype"] = str(self.dtype)
        limits = {"min": self.min, "max": self.max, "values": self.values}
        checks = {name: to_json(limit) for name, limit in limits.items() if limit is not None}
        return data | given(not_null=self.not_null) | checks

    @classmethod
    def _from_json(cls, data: JsonObject) -> Field:
        field = cls(**picked(data, "dtype", "not_null", "min", "max", "values"))
        if field.dtype in (Bool, Int32, Int64, Float32, Float64):
            field.min, field.max = _unquoted(field.min), _unquoted(field.max)
            field.values = field.values and list(map(_unquoted, field.values))
        return field


def _unquoted(limit: object) -> object:
    """The registry keeps a check's limits as text, in any spelling that a source may use."""
    try:
        return json.loads(limit) if isinstance(limit, str) else limit
    except ValueError:
        return limit
