"""A short answer that stands for a whole training set."""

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
