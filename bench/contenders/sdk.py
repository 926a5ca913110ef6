"""Tiffin and Feast, through the same calls. `product` is the name of the package."""

import importlib
import random
import runpy
from datetime import datetime
from functools import cache
from typing import Any

import pyarrow.parquet as pq

from bench.contenders.digest import digest, totals
from bench.worker import Watch


@cache
def _store(product: str, repository: str) -> Any:
    return importlib.import_module(product).FeatureStore(repo_path=repository)


def apply(watch: Watch, product: str, repository: str) -> None:
    """For Feast, whose `apply` command takes seconds to start."""
    package = importlib.import_module(product)
    names = runpy.run_path(f"{repository}/features.py", run_name="__main__")
    kinds = (
        package.Entity,
        package.FeatureView,
        package.OnDemandFeatureView,
        package.FeatureService,
    )
    _store(product, repository).apply([one for one in names.values() if isinstance(one, kinds)])


def train(
    watch: Watch, product: str, repository: str, entities: str, features: list[str]
) -> object:
    store = _store(product, repository)
    with watch.timing():
        rows = entities if product == "tiffin" else pq.read_table(entities).to_pandas()
        table = store.get_historical_features(entity_df=rows, features=features).to_arrow()
    return digest(table)


def aggregate(watch: Watch, product: str, repository: str, entities: str) -> object:
    store = _store(product, repository)
    service = store.get_feature_service("narrow")
    with watch.timing():
        table = store.get_historical_features(entity_df=entities, features=service).to_arrow()
    return totals(table)


def materialize(watch: Watch, product: str, repository: str, start: str, end: str) -> None:
    store = _store(product, repository)
    with watch.timing():
        store.materialize(datetime.fromisoformat(start), datetime.fromisoformat(end))


def vectors(
    watch: Watch, product: str, repository: str, features: list[str], ids: list[int]
) -> object:
    rows = [{"id": one} for one in ids]
    return _store(product, repository).get_online_features(features, rows).to_dict()


def read(
    watch: Watch,
    product: str,
    repository: str,
    features: list[str],
    entities: int,
    rows: int,
    seconds: float,
    fields: dict[str, float],
) -> object:
    """Times requests for `rows` random entities, and answers with the first few replies."""
    store, draw = _store(product, repository), random.Random(0)
    requests = [
        [{"id": one, **fields} for one in draw.sample(range(entities), rows)]
        for _ in range(entities // rows)
    ]

    def get(request: list[dict[str, float]]) -> object:
        return store.get_online_features(features=features, entity_rows=request).to_dict()

    replies = [get(request) for request in requests[:3]]
    watch.time_calls(get, requests, seconds)
    return replies
