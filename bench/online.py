"""The loaded stores and the requests that the SDK's reads and the server's share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from bench import data, repository, servers
from bench.products import FEAST, TIFFIN, Product
from bench.setting import Setting

ENTITIES = 10_000
VIEWS = 5

_IN_PANDAS = """
import pandas as pd
from feast import RequestSource
from feast.on_demand_feature_view import on_demand_feature_view

offer = RequestSource(name="offer", schema=[Field(name="fare", dtype=Float64)])
outputs = [Field(name="price", dtype=Float64), Field(name="margin", dtype=Float64)]


@on_demand_feature_view(sources=[v0[["f0_0", "f0_1"]], offer], schema=outputs)
def in_pandas(inputs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"price": inputs["fare"] * inputs["f0_0"], "margin": inputs["fare"] - inputs["f0_1"]}
    )
"""

_IN_SQL = """
on_demand_feature_views:
  - name: in_sql
    mode: sql
    sources: [{view: v0, features: [f0_0, f0_1]}, {request_source: offer}]
    schema: [{name: price, dtype: Float64}, {name: margin, dtype: Float64}]
    expressions: {price: fare * f0_0, margin: fare - f0_1}
"""


@dataclass(frozen=True)
class Request:
    rows: int
    features: list[str]
    fields: dict[str, float] = field(default_factory=dict)


SHAPES = {
    "1 by 10": Request(1, repository.references(1)),
    "100 by 50": Request(100, repository.references(VIEWS)),
}
IN_PANDAS = Request(1, ["in_pandas:price", "in_pandas:margin"], {"fare": 12.5})
IN_SQL = Request(1, ["in_sql:price", "in_sql:margin"], {"fare": 12.5})

Stores = dict[Product, Path]


def sources(setting: Setting) -> list[Path]:
    return [data.snapshot(setting.size(ENTITIES), view) for view in range(VIEWS)]


@cache
def embedded(setting: Setting) -> Stores:
    stores = {}
    for product in (TIFFIN, FEAST):
        folder = repository.write(setting.folder("embedded"), sources(setting), more=_IN_PANDAS)
        (folder / "in_sql.yaml").write_text(_IN_SQL)  # Feast reads no YAML.
        product.materialize(product.apply(folder))
        stores[product] = folder
    return stores


@contextmanager
def on_redis(setting: Setting, core: int | None = None) -> Iterator[tuple[Stores, servers.Redis]]:
    """Both read the same keys, which Tiffin wrote."""
    with servers.redis(setting.work, core) as redis:
        stores = {
            product: product.apply(
                repository.write(setting.folder("redis"), sources(setting), redis=redis.address)
            )
            for product in (TIFFIN, FEAST)
        }
        TIFFIN.materialize(stores[TIFFIN])
        yield stores, redis
