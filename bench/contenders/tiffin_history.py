"""Tiffin's own history, in one view called v0."""

from functools import cache

import pyarrow.parquet as pq

from bench.contenders.digest import digest_rows
from bench.worker import Watch
from tiffin import FeatureStore, FeatureView


@cache
def _view(repository: str) -> FeatureView:
    return FeatureStore(repo_path=repository).get_feature_view("v0")


def register(watch: Watch, repository: str, like: str) -> None:
    store = FeatureStore(repo_path=repository)
    schema = store.extract_from_source(like)
    store.register("v0", schema, primary_key=["id"], timestamp_field="event_timestamp")


def ingest(watch: Watch, repository: str, source: str) -> int:
    view = _view(repository)
    with watch.timing():
        commit = view.ingest(source)
    return commit.added


def ingest_in_parts(watch: Watch, repository: str, source: str, commits: int) -> int:
    view, rows = _view(repository), pq.read_table(source)
    ends = [len(rows) * part // commits for part in range(commits + 1)]
    with watch.timing():
        added = [view.ingest(rows[ends[i] : ends[i + 1]]).added for i in range(commits)]
    return sum(added)


def contents(watch: Watch, repository: str) -> object:
    return digest_rows(_view(repository).retrieve().to_arrow().to_batches())
