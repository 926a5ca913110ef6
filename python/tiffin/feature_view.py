"""Stored features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from tiffin._definition import Definition, JsonObject, Tags, given, picked
from tiffin.base_feature_view import BaseFeatureView
from tiffin.data_source import DataSource, FileSource, PushSource
from tiffin.entity import Entity
from tiffin.field import Field

if TYPE_CHECKING:
    from tiffin.feature_store import FeatureStore


class FeatureView(BaseFeatureView):
    """Typed fields under a key, with their history in a source.

    With no `entities` it joins on time alone. With no features in `schema`, every other column of
    the source is one. A `ttl` of zero or None means that values never expire. `batch_source` and
    `stream_source` are the old names of `source`.
    """

    _kind = "feature_views"

    def __init__(
        self,
        *,
        name: str,
        source: DataSource | None = None,
        schema: Sequence[Field] | None = None,
        entities: Sequence[Entity | str] | None = None,
        ttl: timedelta | None = timedelta(0),
        online: bool = True,
        offline: bool = False,
        description: str = "",
        tags: Tags | None = None,
        owner: str = "",
        attrs: Mapping[str, str] | None = None,
        org: str = "",
        enable_validation: bool = False,
        version: str = "latest",
        batch_source: DataSource | None = None,
        stream_source: DataSource | None = None,
        sink_source: DataSource | None = None,
        online_config: object = None,
        mode: object = None,
        enabled: bool = True,
    ) -> None:
        self.name = name
        members = self._list_of("entities", entities, Entity, str)
        self._entities = [entity for entity in members if isinstance(entity, Entity)]
        self.entities = [entity if isinstance(entity, str) else entity.name for entity in members]
        self.join_keys = [key for entity in self._entities for key in entity.join_keys]

        fields = self._list_of("schema", schema, Field)
        self.entity_columns = [field for field in fields if field.name in self.join_keys]
        features = [field for field in fields if field.name not in self.join_keys]
        super().__init__(name, features, description, owner, tags, attrs)
        self.attrs.update(given(org=org))

        source = source or stream_source or batch_source
        if sink_source or isinstance(source, (BaseFeatureView, list)):
            raise self._refuse(
                "a view as its source, nor sink_source",
                "use FileSource(columns=...) or an on-demand view to compute features",
            )
        if source is not None and not isinstance(source, (FileSource, PushSource)):
            raise self._refuse(
                f"a {type(source).__name__} as its source", "use a FileSource or a PushSource"
            )
        for extra in filter(None, (stream_source, batch_source)):
            if extra not in (source, getattr(source, "batch_source", None)):
                raise TypeError(f"FeatureView {name!r} has two sources; keep only source=")
        if online_config is not None:
            raise self._refuse("online_config", "leave it out, and each key's latest row is served")
        if mode is not None:
            raise self._refuse("mode", "put the transformation in an on-demand view")
        if not enabled:
            raise self._refuse("enabled=False", "remove the view, or set online=False")
        if ttl is not None and not isinstance(ttl, timedelta):
            raise TypeError(f"FeatureView {name!r}: ttl must be a timedelta, not {ttl!r}")

        self.source = source
        self.ttl = ttl
        self.online = online
        self.offline = offline
        self.enable_validation = enable_validation
        self.version = version

    @property
    def schema(self) -> list[Field]:
        return [*self.entity_columns, *self.features]

    @property
    def stream_source(self) -> PushSource | None:
        return self.source if isinstance(self.source, PushSource) else None

    @property
    def batch_source(self) -> FileSource | None:
        return self.source.batch_source if isinstance(self.source, PushSource) else self.source

    def _dependencies(self) -> Sequence[Definition]:
        return [*self._entities, *([self.source] if self.source else [])]

    def _to_json(self) -> JsonObject:
        seconds = self.ttl.total_seconds() if self.ttl else 0.0
        return {
            **super()._to_json(),
            "entities": self.entities,
            "schema": [field._to_json() for field in self.schema],
            "online": self.online,
            **given(
                source=self.source and self.source.name,
                ttl=int(seconds) if seconds.is_integer() else seconds,
                offline=self.offline,
                enable_validation=self.enable_validation,
                version=self.version != "latest" and self.version,
            ),
        }

    @classmethod
    def _from_json(cls, data: JsonObject, store: FeatureStore) -> FeatureView:
        from tiffin.labeling import LabelView  # A subclass, so it cannot be imported sooner.

        return (LabelView if data.get("label_view") else FeatureView)(
            **picked(data, "online", "offline", "enable_validation", "version"),
            entities=[store.get_entity(name) for name in data.get("entities", [])],
            source=store.get_data_source(data["source"]) if data.get("source") else None,
            schema=[Field._from_json(field) for field in data.get("schema", [])],
            ttl=timedelta(seconds=data.get("ttl") or 0),
        )
