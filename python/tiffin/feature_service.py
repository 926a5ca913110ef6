"""What one model reads."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tiffin._definition import Definition, JsonObject, Tags, picked
from tiffin.base_feature_view import BaseFeatureView
from tiffin.errors import InvalidError
from tiffin.feature_logging import LoggingConfig
from tiffin.feature_view_projection import FeatureViewProjection
from tiffin.query import Query

if TYPE_CHECKING:
    from tiffin._values import Time
    from tiffin.feature_store import FeatureStore, Rows

_PLAIN_KEYS = {"view", "features", "alias", "join_key_map"}  # What a projection can say.


class FeatureService(Definition):
    """A named query, or a list of queries, views, parts such as `view[["x"]]`, and "view:x".

    Feast's `precompute_` arguments change no value, and Tiffin has no need of them: views with the
    same keys share one online record already.
    """

    _kind = "feature_services"
    _bound_store: FeatureStore | None = None

    def __init__(
        self,
        *,
        name: str,
        features: Query | Sequence[Query | BaseFeatureView | str],
        tags: Tags | None = None,
        description: str = "",
        owner: str = "",
        attrs: Mapping[str, str] | None = None,
        logging_config: LoggingConfig | None = None,
        precompute_online: bool = False,
        precompute_omit_names: bool = False,
    ) -> None:
        super().__init__(name, description, owner, tags, attrs)
        listed = [features] if isinstance(features, Query) else features
        self._features = self._list_of("features", listed, Query, BaseFeatureView, str)
        self.logging_config = logging_config

    @property
    def feature_view_projections(self) -> list[FeatureViewProjection]:
        return [view.projection for view in self._dependencies()]

    def get_feature_vector(
        self,
        entry: Mapping[str, Any],
        passed_features: Mapping[str, Any] | None = None,
        *,
        at: Time | None = None,
    ) -> dict[str, Any]:
        """The online features for the keys and request fields in `entry`, in the service's order.

        `passed_features` replace stored values, also as foreign keys and as inputs of on-demand
        views. `at` moves the clock for TTLs and windows.
        """
        passed = [passed_features] if passed_features else None
        return self.get_feature_vectors([entry], passed, at=at)[0]

    def get_feature_vectors(
        self, entries: Rows, passed_features: Rows | None = None, *, at: Time | None = None
    ) -> list[dict[str, Any]]:
        """A vector for each entry, found or not. `passed_features` has a row for each too."""
        if self._bound_store is None:
            raise InvalidError(
                f"feature service {self.name!r} has no store; apply it, or get it with "
                "store.get_feature_service(name)"
            )
        return self._bound_store._look_up(self, entries, False, at, passed_features).features()

    @functools.cached_property
    def _selection(self) -> str | bytes:
        """Its name if it came from the registry, so that it follows an apply; or else its JSON."""
        return self.name if self._registered else json.dumps(self._to_json()).encode()

    def __setattr__(self, name: str, value: object) -> None:
        vars(self).pop("_selection", None)
        super().__setattr__(name, value)

    def _dependencies(self) -> Sequence[BaseFeatureView]:
        views: list[BaseFeatureView] = []
        for item in self._features:
            if not isinstance(item, str):
                views += item._views() if isinstance(item, Query) else [item]
        return views

    def _to_json(self) -> JsonObject:
        data = super()._to_json()
        data["features"] = [_entry_to_json(item) for item in self._features]
        if self.logging_config:
            data["logging"] = self.logging_config._to_json()
        return data

    @classmethod
    def _from_json(cls, data: JsonObject, store: FeatureStore) -> FeatureService:
        logging = data.get("logging")
        service = cls(
            **picked(data),
            features=[_entry_from_json(item, store) for item in data["features"]],
            logging_config=LoggingConfig._from_json(logging) if logging else None,
        )
        service._bound_store = store
        return service


def _entry_to_json(entry: Query | BaseFeatureView | str) -> JsonObject | str:
    if isinstance(entry, BaseFeatureView):
        return entry.projection._to_json()
    return entry if isinstance(entry, str) else entry._to_json()


def _entry_from_json(data: JsonObject, store: FeatureStore) -> Query | BaseFeatureView:
    if data.keys() <= _PLAIN_KEYS:
        return store._get_projected_view(data)
    return Query._from_json(data, store)
