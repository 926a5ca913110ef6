"""What one model reads."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tiffin._definition import Definition, JsonObject, Tags, picked
from tiffin.base_feature_view import BaseFeatureView
from tiffin.feature_logging import LoggingConfig
from tiffin.feature_view_projection import FeatureViewProjection

if TYPE_CHECKING:
    from tiffin.feature_store import FeatureStore


class FeatureService(Definition):
    """A named list of views, parts of views such as `view[["rating"]]`, and "view:feature".

    Feast's `precompute_` arguments change no value, and Tiffin has no need of them: views with the
    same keys share one online record already.
    """

    _kind = "feature_services"

    def __init__(
        self,
        *,
        name: str,
        features: Sequence[BaseFeatureView | str],
        tags: Tags | None = None,
        description: str = "",
        owner: str = "",
        attrs: Mapping[str, str] | None = None,
        logging_config: LoggingConfig | None = None,
        precompute_online: bool = False,
        precompute_omit_names: bool = False,
    ) -> None:
        super().__init__(name, description, owner, tags, attrs)
        self._features = self._list_of("features", features, BaseFeatureView, str)
        self.logging_config = logging_config

    @property
    def feature_view_projections(self) -> list[FeatureViewProjection]:
        return [view.projection for view in self._dependencies()]

    @functools.cached_property
    def _selection(self) -> str | bytes:
        """Its name if it came from the registry, so that it follows an apply; or else its JSON."""
        return self.name if self._registered else json.dumps(self._to_json()).encode()

    def __setattr__(self, name: str, value: object) -> None:
        vars(self).pop("_selection", None)
        super().__setattr__(name, value)

    def _dependencies(self) -> Sequence[BaseFeatureView]:
        return [view for view in self._features if not isinstance(view, str)]

    def _to_json(self) -> JsonObject:
        data = super()._to_json()
        data["features"] = [
            item if isinstance(item, str) else item.projection._to_json() for item in self._features
        ]
        if self.logging_config:
            data["logging"] = self.logging_config._to_json()
        return data

    @classmethod
    def _from_json(cls, data: JsonObject, store: FeatureStore) -> FeatureService:
        logging = data.get("logging")
        return cls(
            **picked(data),
            features=[store._get_projected_view(item) for item in data["features"]],
            logging_config=LoggingConfig._from_json(logging) if logging else None,
        )
