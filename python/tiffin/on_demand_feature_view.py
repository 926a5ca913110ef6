"""Features that are computed as they are asked for."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any

from tiffin._definition import Definition, JsonObject, Tags, given, picked
from tiffin.base_feature_view import BaseFeatureView
from tiffin.data_source import RequestSource
from tiffin.entity import Entity
from tiffin.errors import FunctionError, InvalidError
from tiffin.feature_view import FeatureView
from tiffin.feature_view_projection import FeatureViewProjection
from tiffin.field import Field

if TYPE_CHECKING:
    from tiffin.feature_store import FeatureStore

Source = FeatureView | FeatureViewProjection | RequestSource


class OnDemandFeatureView(BaseFeatureView):
    """A function of stored features and request fields, run alike in training and serving.

    In "pandas" mode `udf` maps a DataFrame to a DataFrame. In "python" mode it maps a dict of lists
    to a dict of lists, or with `singleton` one row's dict to a dict. In "sql" mode `expressions`
    maps each output to a DuckDB expression. With no `schema`, the outputs are inferred.

    `apply` stores `udf` as source text and tries it on a made-up row, in which `sample` can set
    values. docs/on-demand.md has the details. Feast's `udf_string` and `track_metrics` change no
    value, and are not needed.
    """

    _kind = "on_demand_feature_views"

    def __init__(
        self,
        *,
        name: str,
        sources: Sequence[Source] | None = None,
        schema: Sequence[Field] | None = None,
        mode: str | None = None,
        udf: Callable[[Any], Any] | None = None,
        expressions: Mapping[str, str] | None = None,
        singleton: bool = False,
        sample: Mapping[str, object] | None = None,
        description: str = "",
        tags: Tags | None = None,
        owner: str = "",
        attrs: Mapping[str, str] | None = None,
        org: str = "",
        entities: Sequence[Entity] | None = None,
        input_schema: Sequence[Field] | None = None,
        udf_string: str | None = "",
        track_metrics: bool = False,
        version: str = "latest",
        enabled: bool = True,
        write_to_online_store: bool = False,
        aggregations: Sequence[object] | None = None,
        feature_transformation: object = None,
        explode: bool = False,
    ) -> None:
        self.name = name
        keys = {key for e in self._list_of("entities", entities, Entity) for key in e.join_keys}
        features = [f for f in self._list_of("schema", schema, Field) if f.name not in keys]
        super().__init__(name, features, description, owner, tags, attrs)
        self.attrs.update(given(org=org))

        precompute = "compute the values beforehand, and push them to a feature view"
        for asked, argument, way_out in (
            (write_to_online_store, "write_to_online_store=True", f"drop it, or {precompute}"),
            (aggregations, "aggregations", precompute),
            (explode, "explode=True", precompute),
            (feature_transformation, "feature_transformation", "pass the function as udf="),
            (not enabled, "enabled=False", "remove the view"),
            (version != "latest", f"version={version!r}", "leave it out; one version is served"),
        ):
            if asked:
                raise self._refuse(argument, way_out)

        self.mode = str(
            getattr(mode, "value", mode) or ("sql" if expressions else "pandas")
        ).lower()
        if self.mode not in ("pandas", "python", "sql"):
            raise self._refuse(f"mode={self.mode!r}", 'use "pandas", "python" or "sql"')
        self.sources: list[Source] = self._list_of(
            "sources", sources, FeatureView, FeatureViewProjection, RequestSource
        )
        if input_schema:
            self.sources.append(RequestSource(name=f"{name}_inputs", schema=input_schema))
        self.udf = udf
        self.expressions = dict(expressions or {})
        self.singleton = singleton
        self.sample = dict(sample or {})
        # Shared with the copies that view[[...]] makes, so that the work is done once.
        self._inferred: dict[str, list[Field]] = {}
        self._trials: dict[str, list[JsonObject]] = {}
        self._stored_function: JsonObject | None = None

    @property
    def schema(self) -> list[Field]:
        return self.features

    @property
    def source_feature_view_projections(self) -> dict[str, FeatureViewProjection]:
        views = (source for source in self.sources if not isinstance(source, RequestSource))
        return {view.name: _projection(view) for view in views}

    @property
    def source_request_sources(self) -> dict[str, RequestSource]:
        return {source.name: source for source in self.sources if isinstance(source, RequestSource)}

    def _dependencies(self) -> Sequence[Definition]:
        return [source for source in self.sources if isinstance(source, Definition)]

    def _prepare(self, repo_path: str) -> None:
        """Trying the function takes the types of its inputs, which a source may leave unsaid."""
        for view in self.sources if self.udf else ():
            if isinstance(view, FeatureView) and not _are_typed(view.projection.features):
                from tiffin._trial import inferred_features

                self._inferred[view.name] = inferred_features(view, repo_path)

    def __repr__(self) -> str:
        return f"OnDemandFeatureView(name={self.name!r}, mode={self.mode!r})"

    def _to_json(self) -> JsonObject:
        data = {
            **super()._to_json(),
            "sources": [
                {"request_source": source.name}
                if isinstance(source, RequestSource)
                else _projection(source)._to_json()
                for source in self.sources
            ],
            "schema": [field._to_json() for field in self.features],
            "mode": self.mode,
            **given(
                expressions=self.expressions,
                function=self._stored_function,
                singleton=self.singleton,
            ),
        }
        try:
            return data | self._captured()
        except (InvalidError, FunctionError) as error:
            raise InvalidError(f"on-demand view {self.name!r}: {error}") from error.__cause__

    def _captured(self) -> JsonObject:
        """The function as text that is known to run, and the schema with its types filled in."""
        if self.udf is None:
            return {}
        if self.mode == "sql":
            raise InvalidError('sql mode takes expressions={"output": "a + b"}, not a function')
        if not isinstance(self.udf, FunctionType):
            raise InvalidError(f"udf is a {type(self.udf).__name__}; pass a function made by `def`")
        # Imported here, since a process that only reads features needs none of it.
        from tiffin._capture import capture
        from tiffin._functions import Function
        from tiffin._trial import try_out

        inputs = self._inputs()
        outputs = [{"name": f.name, "dtype": f.dtype and str(f.dtype)} for f in self.features]
        view = {
            "mode": self.mode,
            "singleton": self.singleton,
            "function": capture(self.udf),
            "inputs": inputs or [],
            "outputs": outputs,
        }
        key = repr(view)
        if inputs and key not in self._trials:
            self._trials[key] = try_out(view, self.sample)
        if not inputs:
            Function(view)
        if not inputs and not _are_typed(self.features):
            raise InvalidError(
                "its schema cannot be inferred while the types of its inputs are unknown; "
                "list the fields of the one or the other, or apply its sources first"
            )
        notes = {field.name: field._to_json() for field in self.features}
        schema = [notes.get(out["name"], {}) | out for out in self._trials.get(key, outputs)]
        return {"function": view["function"], "schema": schema}

    def _inputs(self) -> list[JsonObject] | None:
        """Named as the library names them. None if the types of some are not known."""
        found: list[tuple[str | None, Field]] = []
        for source in self.sources:
            if isinstance(source, RequestSource):
                view, fields = None, source.schema
            else:
                view, fields = _projection(source).name_to_use(), self._fields(_projection(source))
            if not _are_typed(fields):
                return None
            found += [(view, field) for field in fields]
        uses = collections.Counter(field.name for _, field in found)
        return [
            {"name": f"{view}__{field.name}", "dtype": str(field.dtype)}
            if view and uses[field.name] > 1
            else {"name": field.name, "dtype": str(field.dtype), "view": view}
            for view, field in found
        ]

    def _fields(self, projection: FeatureViewProjection) -> list[Field]:
        wanted = projection.desired_features
        fields = self._inferred.get(projection.name, projection.features)
        return [field for field in fields if field.name in wanted or not wanted]

    @classmethod
    def _from_json(cls, data: JsonObject, store: FeatureStore) -> OnDemandFeatureView:
        sources: list[Any] = [
            store.get_data_source(source["request_source"])
            if "request_source" in source
            else store._get_projected_view(source)
            for source in data["sources"]
        ]
        view = cls(
            **picked(data, "mode", "expressions", "singleton"),
            sources=sources,
            schema=[Field._from_json(field) for field in data["schema"]],
        )
        view._stored_function = data.get("function")
        return view


def _are_typed(fields: Sequence[Field]) -> bool:
    return bool(fields) and all(field.dtype for field in fields)


def _projection(view: FeatureView | FeatureViewProjection) -> FeatureViewProjection:
    return view.projection if isinstance(view, FeatureView) else view


def on_demand_feature_view(
    *,
    sources: Sequence[Source] | None = None,
    schema: Sequence[Field] | None = None,
    name: str | None = None,
    mode: str = "pandas",
    singleton: bool = False,
    **arguments: Any,
) -> Callable[[Callable[[Any], Any]], OnDemandFeatureView]:
    """Makes an `OnDemandFeatureView` of a function, and by default gives it that function's name.

    The other `arguments` are those of that class.
    """

    def decorate(udf: Callable[[Any], Any]) -> OnDemandFeatureView:
        return OnDemandFeatureView(
            name=name or udf.__name__,
            sources=sources,
            schema=schema,
            mode=mode,
            singleton=singleton,
            udf=udf,
            **arguments,
        )

    return decorate
