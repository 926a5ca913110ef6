"""Seeded Parquet files, made once and kept in build/bench/data. Rows are in no order."""

import hashlib
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.setting import BUILD

START = datetime(2024, 1, 1, tzinfo=timezone.utc)
END = START + timedelta(days=30)
TTL = timedelta(days=3)
FEATURE_COUNT = 10

_ROW_GROUP = 122_880
_SECOND = 1_000_000
# Named after this file's text, so that a change here never meets old data.
_FOLDER = BUILD / "bench" / "data" / hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]

Random = np.random.Generator


def features_of(view: int) -> list[str]:
    return [f"f{view}_{i}" for i in range(FEATURE_COUNT)]


def _write(name: str, rows: int, columns: Callable[[Random, int, int], dict[str, Any]]) -> Path:
    """`columns` makes the rows from a first to an end."""
    path = _FOLDER / f"{name}.parquet"
    if not path.exists():
        _FOLDER.mkdir(parents=True, exist_ok=True)
        random, draft = np.random.default_rng(list(name.encode())), path.with_suffix(".draft")
        schema = pa.table(columns(random, 0, 1)).schema
        with pq.ParquetWriter(draft, schema, use_dictionary=["id"]) as writer:
            for first in range(0, rows, _ROW_GROUP):
                writer.write_table(pa.table(columns(random, first, min(first + _ROW_GROUP, rows))))
        draft.rename(path)
    return path


def _ids(random: Random, count: int, keys: int, kind: str) -> Any:
    ids = random.integers(keys, size=count)
    if kind == "hot":
        ids[random.random(count) < 0.3] = 0
    return ids


def _key_column(ids: Any, kind: str) -> Any:
    if kind != "string":
        return ids
    digits = pc.utf8_lpad(pa.array(ids).cast(pa.string()), 8, "0")
    return pc.binary_join_element_wise("customer", digits, "_")


def _times(random: Random, count: int) -> Any:
    return random.integers(int(START.timestamp()), int(END.timestamp()), size=count) * _SECOND


def _time_column(microseconds: Any) -> Any:
    return pa.array(microseconds, pa.timestamp("us", "UTC"))


def _view_columns(random: Random, view: int, keys: Any, times: Any) -> dict[str, Any]:
    return {
        "id": keys,
        "event_timestamp": _time_column(times),
        "created": _time_column(times + random.integers(3600 * _SECOND, size=len(times))),
        **{name: random.random(len(times)) for name in features_of(view)},
    }


def entity_rows(rows: int, keys: int, kind: str) -> Path:
    """`kind` is "integer", "string", or "hot" for one integer key in 30% of the rows.

    The label numbers the rows, so that a result can be checked in any order.
    """

    def columns(random: Random, first: int, end: int) -> dict[str, Any]:
        return {
            "id": _key_column(_ids(random, end - first, keys, kind), kind),
            "event_timestamp": _time_column(_times(random, end - first)),
            "label": np.arange(first, end),
        }

    return _write(f"entities-{rows}-{keys}-{kind}", rows, columns)


def history(rows: int, keys: int, kind: str, view: int = 0) -> Path:
    """One row in 50 has another's key and time, and only the created time tells them apart."""

    def columns(random: Random, first: int, end: int) -> dict[str, Any]:
        count = end - first
        ids, times = _ids(random, count, keys, kind), _times(random, count)
        copies, originals = random.integers(count, size=(2, count // 50))
        ids[copies], times[copies] = ids[originals], times[originals]
        return _view_columns(random, view, _key_column(ids, kind), times)

    return _write(f"history-{rows}-{keys}-{kind}-{view}", rows, columns)


def snapshot(entities: int, view: int = 0) -> Path:
    """One row for each id from 0 up."""
    ids = np.random.default_rng(view).permutation(entities)

    def columns(random: Random, first: int, end: int) -> dict[str, Any]:
        return _view_columns(random, view, ids[first:end], _times(random, end - first))

    return _write(f"snapshot-{entities}-{view}", entities, columns)


def features_in(path: Path) -> list[str]:
    return list(pq.read_schema(path).names[-FEATURE_COUNT:])


def vectors_in(path: Path, ids: list[int]) -> dict[str, list[float]]:
    """What an online store should give for some ids of a snapshot, in ascending order."""
    return dict(
        pq.read_table(path, columns=["id", *features_in(path)], filters=[("id", "in", ids)])
        .sort_by("id")
        .to_pydict()
    )
