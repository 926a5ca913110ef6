"""What stored and on-demand views share: features, and ways to take a part of them."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TypeVar

from tiffin._definition import Definition, JsonObject, Tags
from tiffin.errors import InvalidError
from tiffin.feature_view_projection import FeatureViewProjection
from tiffin.field import Field

View = TypeVar("View", bound="BaseFeatureView")


class BaseFeatureView(Definition):
    """Each way to take a part gives a copy that differs only in its `projection`."""

    def __init__(
        self,
        name: str,
        features: Sequence[Field],
        description: str = "",
        owner: str = "",
        tags: Tags | None = None,
        attrs: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name, description, owner, tags, attrs)
        self.features = self._list_of("schema", features, Field)
        self.projection = FeatureViewProjection(name, self.features)

    def __getitem__(self: View, names: Sequence[str]) -> View:
        """`view[["rating", "trips"]]` takes those features, in that order."""
        if isinstance(names, (str, int)) or not names:
            raise TypeError(f'choose features with a list of names: {self.name}[["feature"]]')
        known = {field.name: field for field in self.features}
        # With no features listed, they are not known until apply infers them.
        if known and (unknown := [name for name in names if name not in known]):
            raise InvalidError(
                f"view {self.name!r} has no feature {unknown[0]!r}; it has {', '.join(known)}"
            )
        features = [known[name] for name in names if name in known]
        return self._projected(desired_features=list(names), features=features)

    def with_name(self: View, name: str) -> View:
        """Stands `name` for the view's own in full feature names."""
        return self._projected(name_alias=name)

    def with_join_key_map(self: View, join_key_map: Mapping[str, str]) -> View:
        """Joins on other columns: the view's key to the request's column."""
        return self._projected(join_key_map=dict(join_key_map))

    def _with_projection_json(self: View, data: JsonObject) -> View:
        view = self[data["features"]] if data.get("features") else self
        return view._projected(
            name_alias=data.get("alias"), join_key_map=data.get("join_key_map") or {}
        )

    def _projected(self: View, **changes: object) -> View:
        view = copy.copy(self)
        view.projection = copy.copy(self.projection)
        vars(view.projection).update(changes)
        return view
