"""The real Feast, with `online_store: {type: remote}`, as a client of `tiffin serve`."""

import json
import subprocess

import pytest

pytestmark = pytest.mark.feast

# One file for both products. Its time columns have other names than those that Feast's client
# sends.
DEFINITIONS = """
from datetime import timedelta

from feast import Entity, FeatureService, FeatureView, Field, FileSource, ValueType
from feast.types import Array, Bool, Float32, Float64, Int64, Map, String, UnixTimestamp

driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
dtypes = dict(
    trips=Int64, rating=Float32, miles=Float64, city=String, active=Bool, seen=UnixTimestamp,
    scores=Array(Float64), extras=Map,
)
stats = FeatureView(
    name="stats",
    entities=[driver],
    ttl=timedelta(days=1),
    schema=[Field(name=name, dtype=dtype) for name, dtype in dict(dtypes, driver_id=Int64).items()],
    source=FileSource(
        name="stats_file", path="stats.parquet",
        timestamp_field="at", created_timestamp_column="made",
    ),
)
ranking = FeatureService(name="ranking", features=[stats[["trips", "city"]]])
"""

CLIENT = """
import json, sys
from datetime import datetime, timedelta, timezone

import pandas as pd
from feast import FeatureStore
from features import driver, dtypes, ranking, stats

now = datetime.now(timezone.utc)

def frame(ids, **changes):
    columns = dict(
        driver_id=ids, at=now - timedelta(hours=1), made=now, trips=2**53 + 1, rating=4.5,
        miles=2.0, city="Zoë", active=True, seen=datetime(2024, 1, 1, tzinfo=timezone.utc),
        scores=[[1.0, 0.1]] * len(ids), extras=[{"seats": 4}] * len(ids),
    )
    return pd.DataFrame({**columns, **changes})

frame([1, 2], at=[now - timedelta(hours=1), now - timedelta(days=2)]).to_parquet(sys.argv[1])
store = FeatureStore(".")
store.apply([driver, stats, ranking])
store.materialize(now - timedelta(days=3), now)
store.write_to_online_store("stats", frame([3], city=None, trips=-(2**63)))

def read(features, *ids):
    return store.get_online_features(features, [{"driver_id": id} for id in ids]).to_dict()

features = [f"stats:{name}" for name in dtypes]
answers = {"all": read(features, 1, 3), "ranking": read(ranking, 1, 2, 9)}
json.dump(answers, open("answers.json", "w"))
"""


def test_feast_materializes_writes_and_reads(feast_python, tmp_path, run_tiffin, serve):
    ours, theirs = tmp_path / "tiffin", tmp_path / "feast"
    for repo in (ours, theirs):
        repo.mkdir()
        (repo / "features.py").write_text(DEFINITIONS)
    (ours / "feature_store.yaml").write_text("project: demo")
    run_tiffin("apply", "--skip-source-validation", cwd=ours)
    server = serve(ours)

    config = {
        "project": "demo",
        "provider": "local",
        "registry": "registry.db",
        "entity_key_serialization_version": 3,
        "online_store": {"type": "remote", "path": server.url},
    }
    (theirs / "feature_store.yaml").write_text(json.dumps(config))
    (theirs / "stats.parquet").symlink_to(ours / "stats.parquet")
    subprocess.run(
        [feast_python, "-E", "-c", CLIENT, ours / "stats.parquet"],
        cwd=theirs,
        check=True,
        timeout=300,
    )

    answers = json.loads((theirs / "answers.json").read_text())
    assert answers["all"] == {
        "driver_id": [1, 3],
        "trips": [2**53 + 1, -(2**63)],
        "rating": [4.5, 4.5],
        "miles": [2.0, 2.0],
        "city": ["Zoë", None],
        "active": [True, True],
        "seen": [1704067200, 1704067200],
        "scores": [[1.0, 0.1], [1.0, 0.1]],
        "extras": [{"seats": 4}, {"seats": 4}],
    }
    assert isinstance(answers["all"]["miles"][0], float)
    assert answers["ranking"] == {
        "driver_id": [1, 2, 9],
        "trips": [2**53 + 1, None, None],
        "city": ["Zoë", None, None],
    }
