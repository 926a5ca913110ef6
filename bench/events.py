"""Payments and their window views, which the benchmarks of training and of serving share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench.products import TIFFIN

WINDOWS = [15 * 60, 3600, 86400, 7 * 86400]
FUNCTIONS = ["count", "min", "max", "mean", "sum"]
AGGREGATIONS = [
    {
        "name": f"{function}_{window}",
        "function": function,
        "column": "amount",
        "time_window": window,
    }
    for window in WINDOWS
    for function in FUNCTIONS
]


def write(path: Path, columns: Mapping[str, Any]) -> Path:
    pq.write_table(pa.table(dict(columns)), path, row_group_size=122_880, use_dictionary=["id"])
    return path


def time_column(microseconds: Any) -> Any:
    return pa.array(microseconds, pa.timestamp("us", "UTC"))


def view(name: str, key: str, path: Path) -> dict[str, object]:
    return {"name": name, "entities": [key], "source": {"name": name, "path": str(path)}}


def window_view(path: Path) -> dict[str, object]:
    return {**view("activity", "id", path), "aggregations": AGGREGATIONS}


def apply(folder: Path, views: list[dict[str, Any]], features: object, threads: int = 2) -> Path:
    """A repository of those views, with `features` as the service "narrow". JSON is YAML."""
    config = {"project": "bench", "offline_store": {"type": "file", "threads": threads}}
    definitions = {
        "entities": [{"name": one["entities"][0]} for one in views],
        "feature_views": views,
        "feature_services": [{"name": "narrow", "features": features}],
    }
    (folder / "feature_store.yaml").write_text(json.dumps(config))
    (folder / "features.yaml").write_text(json.dumps(definitions))
    return TIFFIN.apply(folder)
