"""A namespace in a registry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tiffin._definition import Definition, JsonObject, Tags, picked

if TYPE_CHECKING:
    from tiffin.feature_store import FeatureStore


class Project(Definition):
    """The project that the configuration names."""

    _kind = "projects"

    def __init__(
        self,
        *,
        name: str,
        description: str = "",
        tags: Tags | None = None,
        owner: str = "",
        attrs: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name, description, owner, tags, attrs)

    @classmethod
    def _from_json(cls, data: JsonObject, store: FeatureStore) -> Project:
        return cls(**picked(data))
