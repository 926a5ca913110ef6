"""The part of a view that a service or an on-demand view reads."""

from __future__ import annotations

from tiffin._definition import JsonObject, given
from tiffin.field import Field


class FeatureViewProjection:
    """`desired_features` is empty where the whole view is meant."""

    def __init__(self, name: str, features: list[Field]) -> None:
        self.name = name
        self.features = features
        self.desired_features: list[str] = []
        self.version: str | None = None
        self.name_alias: str | None = None
        self.join_key_map: dict[str, str] = {}

    def name_to_use(self) -> str:
        return self.name_alias or self.name

    def _to_json(self) -> JsonObject:
        return given(
            view=f"{self.name}@{self.version}" if self.version else self.name,
            features=self.desired_features,
            alias=self.name_alias,
            join_key_map=self.join_key_map,
        )

    def __repr__(self) -> str:
        return f"FeatureViewProjection({self._to_json()})"
