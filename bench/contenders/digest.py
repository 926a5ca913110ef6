"""A short answer that stands for a whole table."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def digest(table: Any) -> dict[str, object]:
    """The sums tie every bit of each value to its row's label. A null adds nothing."""
    labels = table["label"].to_numpy().astype(np.uint64)
    weights = labels * np.uint64(0x9E3779B97F4A7C15) | np.uint64(1)
    return {
        "rows": len(labels),
        "in_order": bool(np.all(labels[1:] > labels[:-1])),
        "sums": {
            name: int(np.nan_to_num(table[name].to_numpy()).view(np.uint64) @ weights)
            for name in table.column_names
            if name.startswith("f")
        },
    }


def digest_rows(batches: Iterable[Any]) -> dict[str, int]:
    """Of a view's rows, in any order. The sums tie each value to its row's key and time."""
    sums = {"rows": 0}
    for batch in batches:
        times = batch["event_timestamp"].to_numpy().astype("datetime64[us]").view(np.uint64)
        keys = batch["id"].to_numpy().view(np.uint64)
        weights = (keys * np.uint64(0x9E3779B97F4A7C15) + times) * np.uint64(2) + np.uint64(1)
        sums["rows"] += len(batch)
        for name in batch.schema.names:
            if name.startswith("f"):
                more = int(batch[name].to_numpy().view(np.uint64) @ weights)
                sums[name] = (sums.get(name, 0) + more) % 2**64
    return sums


def totals(table: Any) -> dict[str, float]:
    """For aggregates, whose last bits depend on the order of adding: sums weighted by row."""
    weights = 1 + np.arange(len(table)) * 0.6180339887 % 1
    return {
        name: float(np.nan_to_num(table[name].to_numpy(), nan=-1) @ weights)
        for name in table.column_names
        if name not in ("id", "event_timestamp")
    }
