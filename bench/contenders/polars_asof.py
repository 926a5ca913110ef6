"""Training sets by Polars: sort, join row numbers with join_asof, and gather the features."""

from datetime import timedelta

import polars as pl

from bench.contenders.digest import digest
from bench.worker import Watch

# What both sides are sorted by. join_asof takes either.
_FORMS = {
    "sorted by key and time": ["id", "event_timestamp"],
    "sorted by time": ["event_timestamp"],
}


def forms(watch: Watch) -> list[str]:
    return list(_FORMS)


def _features(spine: pl.DataFrame, source: str, order: list[str], ttl: int) -> pl.DataFrame:
    history = pl.read_parquet(source)
    ranked = history.select("id", "event_timestamp", "created").with_row_index("r")
    winners = spine.join_asof(
        ranked.sort(*order, "created", "r").drop("created"),
        on="event_timestamp",
        by="id",
        tolerance=timedelta(seconds=ttl),
        check_sortedness=False,
    )
    rows = winners.select("n", "r").sort("n")["r"]
    return history.select(pl.col("^f[0-9].*$").gather(rows))


def train(
    watch: Watch, form: str, entities: str, sources: list[str], ttl: int, threads: int
) -> object:
    assert pl.thread_pool_size() == threads
    with watch.timing():
        frame = pl.read_parquet(entities)
        spine = frame.select("id", "event_timestamp").with_row_index("n").sort(_FORMS[form])
        for source in sources:
            frame = frame.hstack(_features(spine, source, _FORMS[form], ttl))
    return digest(frame.to_arrow())
