"""The things that features describe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tiffin._definition import Definition, JsonObject, Tags, picked
from tiffin.types import FeastType, _as_type, from_value_type
from tiffin.value_type import ValueType

if TYPE_CHECKING:
    from tiffin.feature_store import FeatureStore


class Entity(Definition):
    """A name and its key columns.

    The only key is the name unless `join_keys` says otherwise. With no `value_type`, each view
    takes the type from its schema or its source.
    """

    _kind = "entities"

    def __init__(
        self,
        *,
        name: str,
        join_keys: Sequence[str] | None = None,
        value_type: ValueType | FeastType | None = None,
        description: str = "",
        tags: Tags | None = None,
        owner: str = "",
        attrs: Mapping[str, str] | None = None,
        join_key: str | None = None,
    ) -> None:
        super().__init__(name, description, owner, tags, attrs)
        self.join_keys = self._list_of("join_keys", join_keys, str) or [join_key or name]
        if join_key and self.join_keys != [join_key]:
            raise TypeError(f"Entity {name!r}: give join_keys or join_key, not both")
        if value_type is None or value_type is ValueType.UNKNOWN:
            self.value_type = ValueType.UNKNOWN
        else:
            self.value_type = _as_type(value_type).to_value_type()

    @property
    def join_key(self) -> str:
        """The first of `join_keys`."""
        return self.join_keys[0]

    def _to_json(self) -> JsonObject:
        data = {**super()._to_json(), "join_keys": self.join_keys}
        if self.value_type is not ValueType.UNKNOWN:
            data["value_type"] = str(from_value_type(self.value_type))
        return data

    @classmethod
    def _from_json(cls, data: JsonObject, store: FeatureStore) -> Entity:
        return cls(**picked(data, "join_keys", "value_type"))
