"""A repository on disk, with short words for what these tests do to one."""

import json

from tiffin import FeatureStore

from .tables import MAY, iso, to_rows, to_table, write_rows

STATS = {"id": "Int64", "at": "UnixTimestamp", "x": "Int64"}


class Repository:
    def __init__(self, path):
        self.path = path
        self.store = self.open()

    def open(self, **settings):
        """Another store on this repository. JSON is YAML."""
        (self.path / "feature_store.yaml").write_text(json.dumps({"project": "rules"} | settings))
        return FeatureStore(self.path)

    def write(self, name, content, dtypes=STATS):
        """`content` is the file's text or bytes, or its rows as dicts or tuples."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            write_rows(path, as_dicts(content, dtypes), dtypes)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def define(self, *views, **sections):
        """Writes the definitions, with an entity for each key that the views use."""
        keys = sorted({key for view in views for key in view["entities"]})
        document = {"entities": [{"name": key} for key in keys], "feature_views": views}
        text = json.dumps(document | sections, ensure_ascii=False)
        (self.path / "features.yaml").write_text(text, encoding="utf-8")

    def apply(self, *views, **sections):
        self.define(*views, **sections)
        return self.store.apply()

    def push(self, rows, dtypes=STATS, *, online=False, view="v"):
        write = self.store.write_to_online_store if online else self.store.write_to_offline_store
        write(view, to_table(as_dicts(rows, dtypes), dtypes))

    def load(self, end=None, **options):
        """Materializes incrementally, and returns the first view's counts."""
        return self.store.materialize_incremental("now" if end is None else iso(end), **options)[0]

    def train(self, *entities, feature="v:x", key="Int64", **options):
        """One feature's values for (id, time) pairs."""
        dtypes = {"id": key, "event_timestamp": "UnixTimestamp"}
        table = to_table(as_dicts(entities, dtypes), dtypes)
        job = self.store.get_historical_features(table, [feature], **options)
        return [row[feature.split(":")[1]] for row in to_rows(job.to_arrow())]

    def serve(self, *ids, feature="v:x", at=MAY):
        response = self.store.get_online_features([feature], {"id": list(ids)}, at=iso(at))
        return [row[feature.split(":")[1]] for row in to_rows(response.to_arrow())]

    def statuses(self, *ids, feature="v:x", at=MAY):
        response = self.store.get_online_features([feature], {"id": list(ids)}, at=iso(at))
        return response.statuses[feature.split(":")[1]]


def as_dicts(rows, names):
    return [row if isinstance(row, dict) else dict(zip(names, row, strict=True)) for row in rows]


def view(path="data", schema=None, *, name="v", keys=("id",), ttl=None, **source):
    """A view's definition. `schema` maps names to types, and is inferred if left out."""
    fields = [{"name": field, "dtype": dtype} for field, dtype in (schema or {}).items()]
    definition = {
        "name": name,
        "entities": list(keys),
        "source": {"name": f"{name}_source", "path": str(path)} | source,
        "schema": fields,
    }
    return definition if ttl is None else definition | {"ttl": ttl}
